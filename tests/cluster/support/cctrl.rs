//! Operating a cluster through cctrl.

use super::{CCTRL, Cluster, Run, command, wait_for, wait_until};
use serde::Deserialize;
use serde_json::Value;
use std::process::Command;

/// The result of `ls`.
#[derive(Debug, Deserialize)]
pub struct Ls {
    pub manager: String,
    pub coordinator: Option<String>,
    pub stale: Option<String>,
    pub policy: String,
    pub protection: String,
    pub generation: u64,
    pub primary: Option<String>,
    pub operation: Option<Value>,
    pub datasources: Vec<Datasource>,
}

#[derive(Debug, Deserialize)]
pub struct Datasource {
    pub name: String,
    pub role: String,
    pub state: String,
    pub cause: Option<String>,
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    pub manager: String,
    pub replicator: String,
    pub dataserver: String,
    pub disk: Option<String>,
    pub progress: i64,
    pub stored: i64,
    /// In seconds, if it is known.
    pub latency: Option<f64>,
}

/// An entry of the audit log.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Event {
    pub number: u64,
    pub alarm: bool,
    pub text: String,
}

impl Ls {
    pub fn node(&self, name: &str) -> &Datasource {
        let found = self.datasources.iter().find(|node| node.name == name);
        found.expect("no such datasource")
    }

    pub fn is_primary(&self, name: &str) -> bool {
        self.primary.as_deref() == Some(name)
    }

    /// The databases that clients may use.
    pub fn in_service(&self) -> Vec<String> {
        let serves = |node: &&Datasource| node.state == "ONLINE" && node.role != "witness";
        self.datasources
            .iter()
            .filter(serves)
            .map(|node| node.name.clone())
            .collect()
    }
}

impl Datasource {
    pub fn is_online_replica(&self) -> bool {
        self.role == "slave" && self.state == "ONLINE" && self.replicator == "ONLINE"
    }

    /// It also has nothing wrong with it.
    pub fn is_sound_replica(&self) -> bool {
        self.is_online_replica() && self.reasons.is_empty()
    }
}

impl Cluster {
    /// cctrl with db1's configuration, for the caller to add flags to.
    pub fn cctrl_command(&self) -> Command {
        let mut cctrl = command(CCTRL);
        cctrl.arg("-conf").arg(self.config_file("db1"));
        cctrl
    }

    /// Runs a script, which must succeed.
    #[track_caller]
    pub fn cctrl(&self, script: &str) -> Run {
        self.try_cctrl(script).succeeds()
    }

    pub fn try_cctrl(&self, script: &str) -> Run {
        self.cctrl_with("", script)
    }

    /// With flags such as `-json -y` or `-host db2`.
    pub fn cctrl_with(&self, flags: &str, script: &str) -> Run {
        Run::of(
            self.cctrl_command()
                .args(flags.split_whitespace())
                .args(["-c", script]),
        )
    }

    /// Runs one command, which must fail with an error of this kind, and gives the message.
    #[track_caller]
    pub fn cctrl_fails(&self, command: &str, kind: &str) -> String {
        let run = self.cctrl_with("-json", command).exits(1);
        let reply = &run.json_lines()[0];
        assert!(
            reply["ok"] == false && reply["error"]["kind"] == kind,
            "expected {kind}\n{run}"
        );
        reply["error"]["message"].as_str().unwrap().to_owned()
    }

    /// As [`Self::cctrl_fails`], with `text` in the message.
    #[track_caller]
    pub fn cctrl_fails_saying(&self, command: &str, kind: &str, text: &str) {
        let message = self.cctrl_fails(command, kind);
        assert!(message.contains(text), "no {text:?} in: {message}");
    }

    /// The state as a majority of the managers confirms it.
    #[track_caller]
    pub fn ls(&self) -> Ls {
        self.wait_for_ls("the managers have a majority", |_| true)
    }

    /// Waits until a confirmed state meets `condition`.
    #[track_caller]
    pub fn wait_for_ls(&self, what: &str, condition: impl Fn(&Ls) -> bool) -> Ls {
        wait_for(what, || {
            Some(self.ls_with("")).filter(|ls| ls.stale.is_none() && condition(ls))
        })
    }

    /// Waits until `ls`, as people read it, has this text.
    #[track_caller]
    pub fn wait_for_listing(&self, text: &str) {
        wait_until(&format!("ls says: {text}"), || {
            self.cctrl("ls").stdout.contains(text)
        });
    }

    /// From `ls NODE`.
    #[track_caller]
    pub fn datasource(&self, node: &str) -> Datasource {
        let run = self.cctrl_with("-json", &format!("ls {node}"));
        let found = Datasource::deserialize(&run.json_lines()[0]["result"]["datasources"][0]);
        found.unwrap_or_else(|error| panic!("{error}\n{run}"))
    }

    /// The first answer, even if it is stale.
    #[track_caller]
    pub fn ls_with(&self, flags: &str) -> Ls {
        let run = self.cctrl_with(&format!("-json {flags}"), "ls");
        let ls = Ls::deserialize(&run.json_lines().pop().unwrap_or_default()["result"]);
        ls.unwrap_or_else(|error| panic!("{error}\n{run}"))
    }

    /// Waits until `host`'s own manager answers, and confirms that `primary` is the primary.
    #[track_caller]
    pub fn wait_for_manager_to_name(&self, host: &str, primary: &str) {
        wait_for(&format!("the manager of {host} names {primary}"), || {
            let run = self.cctrl_with(&format!("-json -host {host}"), "ls");
            let ls = Ls::deserialize(&run.json_lines().pop()?["result"]).ok()?;
            (ls.stale.is_none() && ls.is_primary(primary)).then_some(())
        });
    }

    /// The whole audit log.
    pub fn events(&self) -> Vec<Event> {
        let run = self.cctrl_with("-json", "events 1000").succeeds();
        Vec::deserialize(&run.json_lines()[0]["result"]["events"]).unwrap()
    }

    #[track_caller]
    pub fn assert_event(&self, text: &str) {
        let events: Vec<_> = self.events().into_iter().map(|it| it.text).collect();
        let found = events.iter().any(|event| event.contains(text));
        assert!(found, "no event says {text:?}: {events:#?}");
    }

    #[track_caller]
    pub fn wait_for_alarm(&self, text: &str) {
        wait_for(&format!("an alarm says: {text}"), || {
            (self.events().into_iter()).find(|event| event.alarm && event.text.contains(text))
        });
    }

    #[track_caller]
    pub fn wait_until_failed(&self, node: &str) {
        self.wait_for_ls(&format!("{node} is FAILED"), |ls| {
            ls.node(node).state == "FAILED"
        });
    }

    /// Waits until another node has taken over from `old`, and names it.
    #[track_caller]
    pub fn wait_for_successor(&self, old: &str) -> String {
        let ls = self.wait_for_ls(&format!("{old} is replaced as the primary"), |ls| {
            ls.primary.is_some() && !ls.is_primary(old) && ls.operation.is_none()
        });
        ls.primary.unwrap()
    }

    /// Waits until `node` is an ONLINE replica that replicates, and no operation runs.
    #[track_caller]
    pub fn wait_for_replica(&self, node: &str) -> Ls {
        self.wait_for_ls(&format!("{node} is an online replica"), |ls| {
            ls.node(node).is_online_replica() && ls.operation.is_none()
        })
    }
}
