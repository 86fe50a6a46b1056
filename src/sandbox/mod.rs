//! A whole service on one machine: real servers and the shipped programs, in one folder.
//!
//! Nothing supervises the processes. Each command learns what runs from the folder alone.

mod command;
mod connector;
mod control;
mod create;
mod layout;
mod my_cnf;
mod netns;
mod ports;
mod process;
mod record;
mod server;
mod settings;
mod status;
mod up;

pub use command::Command;
pub use layout::{Node, Part};
pub use record::Options;
pub use server::APP;

use crate::programs::shell_word;
use anyhow::{Context, Result};
use record::Record;
use scheelite_proto::list_names;
use std::path::Path;

pub struct Sandbox {
    record: Record,
    nodes: Vec<Node>,
}

impl Sandbox {
    pub fn open(dir: &Path) -> Result<Self> {
        Self::find(dir)?.with_context(|| {
            let dir = shell_word(dir);
            format!("{dir} is not a sandbox; make one with: scheelite sandbox up --dir {dir}")
        })
    }

    pub fn find(dir: &Path) -> Result<Option<Self>> {
        Record::read(dir)?.map(Self::new).transpose()
    }

    fn new(record: Record) -> Result<Self> {
        let nodes = layout::nodes(&record)?;
        Ok(Self { record, nodes })
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn node(&self, name: &str) -> Result<&Node> {
        let named = |node: &&Node| node.name.as_str().eq_ignore_ascii_case(name);
        self.nodes.iter().find(named).with_context(|| {
            let names = list_names(self.nodes.iter().map(|node| &node.name));
            format!("the sandbox has no node {name:?}; its nodes are {names}")
        })
    }

    /// The password of the [`APP`] account.
    pub fn password(&self) -> &str {
        &self.record.password
    }
}
