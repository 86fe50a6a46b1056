//! The sandbox's connector. It has a host of its own, which is no member.

use super::Sandbox;
use super::process::Process;
use crate::programs::program;
use anyhow::Result;
use scheelite_config::{Config, Connector};
use std::path::PathBuf;
use std::process::Command;

/// Its host's name, and what commands call it.
pub const CONNECTOR: &str = "connector";

pub struct ConnectorHost {
    pub dir: PathBuf,
}

impl Sandbox {
    pub fn connector(&self) -> ConnectorHost {
        let dir = self.record.dir.join(CONNECTOR);
        ConnectorHost { dir }
    }
}

impl ConnectorHost {
    pub fn config_file(&self) -> PathBuf {
        self.dir.join("scheelite.ini")
    }

    /// As its configuration has them now.
    pub fn settings(&self) -> Result<Connector> {
        Ok(Config::load(&self.config_file())?
            .daemon_connector()?
            .clone())
    }

    pub(super) fn process(&self) -> Process {
        Process {
            title: "the connector".into(),
            pid_file: self.dir.join("connector.pid"),
            log_file: self.dir.join("connector.log"),
            leftover: None,
        }
    }

    /// In the caller's network namespace, from where the members' addresses can be reached.
    pub(super) fn spawn(&self) -> Result<()> {
        let mut command = Command::new(program("scheelite-connector")?);
        command.arg("-conf").arg(self.config_file());
        command.current_dir(&self.dir);
        self.process().spawn(command.into())
    }

    pub(super) fn listens(&self) -> Result<bool> {
        let settings = self.settings()?;
        let last_opened = settings.readonly_port.unwrap_or(settings.port);
        self.process().listens_on(last_opened)
    }
}
