//! Typing at a member's shell, as a runbook does.

use super::{CCTRL, Cluster, Run, command, wait_for};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

/// `trepctl status -json`.
pub type Replicator = BTreeMap<String, String>;

impl Cluster {
    /// The shipped programs are in its PATH, and find that member's configuration by themselves.
    pub fn program_on(&self, node: &str, program: &str) -> Command {
        let programs = Path::new(CCTRL).parent().unwrap().display();
        let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
        let mut program = command(program);
        program.env("PATH", path).env("TZ", "UTC");
        program.env("SCHEELITE_CONFIG", self.config_file(node));
        program
    }

    pub fn shell(&self, node: &str, line: &str) -> Command {
        let mut shell = self.program_on(node, "sh");
        shell.args(["-c", line]);
        shell
    }

    /// Runs a line, which must succeed.
    #[track_caller]
    pub fn on(&self, node: &str, line: &str) -> Run {
        self.try_on(node, line).succeeds()
    }

    pub fn try_on(&self, node: &str, line: &str) -> Run {
        Run::of(&mut self.shell(node, line))
    }

    #[track_caller]
    pub fn replicator(&self, node: &str) -> Replicator {
        serde_json::from_str(&self.on(node, "trepctl -retry 30 status -json").stdout).unwrap()
    }

    #[track_caller]
    pub fn applied(&self, node: &str) -> i64 {
        self.replicator(node)["appliedLastSeqno"].parse().unwrap()
    }

    /// From the agent itself: `ls` shows its last report, which may not have the newest commits.
    #[track_caller]
    pub fn stored(&self, node: &str) -> i64 {
        self.replicator(node)["maximumStoredSeqNo"].parse().unwrap()
    }

    /// `trepctl flush`: the seqno of a heartbeat that follows all that has been committed.
    #[track_caller]
    pub fn flush(&self, primary: &str) -> i64 {
        let said = self.on(primary, "trepctl flush -limit 90").stdout;
        let seqno =
            said.strip_prefix("Master log is synchronized with database at log sequence number: ");
        seqno.expect(&said).trim().parse().unwrap()
    }

    #[track_caller]
    pub fn wait_for_state(&self, node: &str, state: &str) -> Replicator {
        wait_for(&format!("the replicator of {node} is {state}"), || {
            Some(self.replicator(node)).filter(|status| status["state"] == state)
        })
    }
}
