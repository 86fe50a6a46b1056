//! A service with no processes: its state, what is seen of it, and what its managers have said.

use crate::decide::{Errand, Situation, decide};
use crate::observe::Observations;
use crate::raft::Machine;
use crate::state::{Action, Proposal, State, tests::change};
use scheelite_config::Config;
use scheelite_proto::*;
use std::sync::Arc;
use std::time::Duration;

pub const CONFIG: &str = "[alpha]\nmaster = db1\nmembers = db1, db2, db3\nreplication-user = u\nreplication-password = p";

pub struct World {
    pub state: State,
    pub seen: Observations,
    pub config: Arc<Config>,
    pub said: Vec<String>,
}

pub fn node(name: &str) -> NodeName {
    name.parse().unwrap()
}

pub fn link(generation: u64, seqno: u64) -> Link {
    Link {
        seqno: Seqno(seqno),
        generation: Generation(generation),
        source: node("db1"),
        position: format!("bin.000001:{seqno}").parse().unwrap(),
    }
}

pub fn healthy_report() -> AgentReport {
    AgentReport {
        standing: Standing::Whole,
        replicator: ReplicatorState::Online,
        server: ServerReport {
            state: ServerState::Online,
            ..ServerReport::default()
        },
        ..AgentReport::default()
    }
}

impl World {
    /// Three healthy nodes, with db1 taking writes.
    pub fn new() -> Self {
        let config = Arc::new(Config::parse("test.ini".as_ref(), CONFIG, "db2").unwrap());
        let names = || config.members.iter().map(|member| member.name.clone());
        let seen = Observations {
            reports: names().map(|name| (name, healthy_report())).collect(),
            managers: names().collect(),
            ..Observations::default()
        };
        let mut world = Self {
            state: State::default(),
            seen,
            config,
            said: Vec::new(),
        };
        let errands = decide(&world.situation(), &node("db2")).errands;
        let [Errand::Found(members)] = errands.as_slice() else {
            panic!("{errands:?}")
        };
        world.commit(
            Action::Found {
                members: members.clone(),
                primary: node("db1"),
            }
            .saying(""),
        );
        world.finish_promotion();
        world.said.clear();
        world
    }

    pub fn situation(&self) -> Situation {
        let mut seen = self.seen.clone();
        seen.reports
            .values_mut()
            .for_each(|report| report.revision = self.state.revision);
        Situation {
            state: Arc::new(self.state.clone()),
            seen: Arc::new(seen),
            config: self.config.clone(),
        }
    }

    pub fn commit(&mut self, proposal: Proposal) {
        if !proposal.text.is_empty() {
            self.said.push(format!("commit: {}", proposal.text));
        }
        self.state.apply(change(&self.state, proposal)).unwrap();
    }

    pub fn finish_promotion(&mut self) {
        let to = self.state.promotion().unwrap().to.clone();
        if self.state.history.current().unwrap().generation < self.state.generation {
            self.commit(
                Action::Appoint {
                    last: Some(link(1, 9)),
                }
                .saying(""),
            );
        }
        self.commit(
            Action::Start {
                position: link(1, 4).position,
            }
            .saying(""),
        );
        self.commit(Action::Finish { success: true }.saying(""));
        self.seen.since_failover = Duration::ZERO;
        let others = self
            .seen
            .reports
            .keys()
            .filter(|name| **name != to)
            .cloned()
            .collect();
        let primary = self.seen.reports.get_mut(&to).unwrap();
        (primary.followers, primary.server.writable) = (others, true);
    }

    /// Commits what the rules decide until they are content, and tells what is left to do.
    pub fn settle(&mut self) {
        let verdict = loop {
            let mut verdict = decide(&self.situation(), &node("db2"));
            if verdict.changes.is_empty() {
                break verdict;
            }
            assert!(
                self.said.len() < 20,
                "the rules never settle: {:#?}",
                self.said
            );
            self.commit(verdict.changes.remove(0));
        };
        self.said
            .extend(verdict.errands.iter().map(|errand| match errand {
                Errand::Found(_) => "errand: found".into(),
                Errand::Open(node, generation, _) => {
                    format!("errand: open {node} in generation {generation}")
                }
                Errand::EndRelease(node, _) => format!("errand: end the release on {node}"),
                Errand::Alarm(event) => format!("errand: pass on `{}`", event.text),
                Errand::Protect(node, _, grant) => format!("errand: end grant {grant} on {node}"),
            }));
        self.said.extend(
            verdict
                .better_leader
                .map(|node| format!("errand: let {node} lead the managers")),
        );
        self.said
            .extend(verdict.alarms.iter().map(|alarm| format!("alarm: {alarm}")));
    }
}
