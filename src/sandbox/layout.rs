//! The nodes of a sandbox, and where their files and programs lie.

use super::netns::Netns;
use super::process::Process;
use super::record::Record;
use anyhow::{Context, Result};
use scheelite_config::{Config, Member};
use scheelite_proto::NodeName;
use std::path::PathBuf;

/// One of a node's processes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Database,
    Agent,
    Manager,
}

pub struct Node {
    /// From 1. It is also the server id.
    pub number: u16,
    pub name: NodeName,
    pub witness: bool,
    pub dir: PathBuf,
    pub netns: Option<Netns>,
}

pub fn nodes(record: &Record) -> Result<Vec<Node>> {
    let node = |number: u16| {
        let name: NodeName = format!("db{number}").parse()?;
        Ok(Node {
            number,
            witness: number > record.nodes,
            dir: record.dir.join(name.as_str()),
            netns: record.namespaces.get(usize::from(number) - 1).cloned(),
            name,
        })
    };
    let members = record.nodes.saturating_add(record.witnesses);
    (1..=members).map(node).collect()
}

impl Node {
    pub fn has(&self, part: Part) -> bool {
        !(self.witness && part == Part::Database)
    }

    pub fn config_file(&self) -> PathBuf {
        self.dir.join("scheelite.ini")
    }

    /// The agent's and the manager's `data-directory`.
    pub fn state_dir(&self) -> PathBuf {
        self.dir.join("state")
    }

    pub fn server_config_file(&self) -> PathBuf {
        self.dir.join("my.cnf")
    }

    /// The server's `init_file`.
    pub fn server_boot_file(&self) -> PathBuf {
        self.dir.join("boot.sql")
    }

    pub fn server_data_dir(&self) -> PathBuf {
        self.dir.join("data")
    }

    /// A server that starts deletes the temporary tables that it finds, so each needs its own.
    pub fn server_tmp_dir(&self) -> PathBuf {
        self.dir.join("tmp")
    }

    pub fn binlog_dir(&self) -> PathBuf {
        self.dir.join("binlog")
    }

    pub fn socket(&self) -> PathBuf {
        self.dir.join("mysql.sock")
    }

    pub fn process(&self, part: Part) -> Process {
        Process {
            title: format!("the {part} of {}", self.name),
            pid_file: self.dir.join(format!("{part}.pid")),
            log_file: self.dir.join(format!("{part}.log")),
            // MySQL refuses to start while the pid in it exists, even as a zombie.
            leftover: (part == Part::Database).then(|| self.socket().with_added_extension("lock")),
        }
    }

    pub fn config(&self) -> Result<Config> {
        Ok(Config::load(&self.config_file())?)
    }

    /// The node as its own configuration has it now.
    pub fn member(&self) -> Result<Member> {
        let member = self.config()?.member(&self.name).cloned();
        member.with_context(|| {
            let (file, name) = (self.config_file(), &self.name);
            format!("{}: members no longer lists {name}", file.display())
        })
    }
}
