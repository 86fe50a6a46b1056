//! A simulated agent. The production `protocol` module makes its decisions; what carries them out
//! follows the real agent, without the threads, sockets and SQL.

pub mod commands;
mod follow;
mod lead;
mod report;
mod steward;

use crate::env::{Env, Host, Sabotage};
use crate::server::Server;
use crate::store::Store;
use scheelite_proto::{Directive, Incarnation, NodeName, Seqno, Standing};
use scheelite_replicator_agent::internals::stance::{LogJob, Stance, stance};

pub use report::Headline;

pub struct Node {
    pub host: Host,
    pub name: NodeName,
    pub store: Store,
    /// None on a witness.
    pub server: Option<Server>,
    pub agent: Agent,
}

/// What a crash of the agent forgets.
#[derive(Default)]
pub struct Agent {
    /// None while it is not running.
    pub run: Option<u64>,
    pub incarnation: Incarnation,
    /// Stops the log's job until the replicator is restarted.
    pub fault: Option<String>,
    pub reported: Option<Headline>,
    stance: Stance,
    lead: Option<lead::Lead>,
    session: Option<follow::Session>,
    /// The highest seqno that a primary has said is committed.
    told: Option<Seqno>,
    commands: Vec<commands::Running>,
    seal_answer: Option<(scheelite_proto::Generation, scheelite_proto::SealAnswer)>,
    busy: [bool; 5],
}

/// Each takes time, and only one of a kind runs at once.
#[derive(Clone, Copy)]
enum Work {
    Extract,
    Sync,
    Apply,
    Chore,
    Connect,
}

impl Node {
    pub fn start_agent(&mut self, env: &mut Env) {
        self.store.settle();
        self.agent = Agent {
            run: Some(env.unique()),
            incarnation: Incarnation(env.unique()),
            stance: stance(&self.store.fence, &self.name),
            ..Agent::default()
        };
    }

    pub fn standing(&self) -> Standing {
        self.store.fence.standing(&self.name, self.store.lost)
    }

    pub fn adopt(&mut self, directive: Directive, env: &mut Env) {
        let Some(adoption) = self.store.fence.adopt(&self.name, directive) else {
            return;
        };
        self.store.lost |= adoption.replaces_lost_log;
        self.store.fence = adoption.fence;
        self.store.cut(env);
        self.take_stance(env);
    }

    fn take_stance(&mut self, env: &mut Env) {
        let (old, mut new) = (&self.agent.stance, stance(&self.store.fence, &self.name));
        let directive = &self.store.fence.directive;
        let sealed = old.log.is_some() && directive.reign().is_none();
        if sealed && env.sabotage == Some(Sabotage::NoSeal) {
            new = old.clone();
        }
        if (&old.log, old.restarts) != (&new.log, new.restarts) {
            self.stop_log(env);
            self.agent.fault = None;
        }
        self.agent.stance = new;
    }

    pub fn stop_log(&mut self, env: &mut Env) {
        self.end_lead(env);
        self.end_session(env);
    }

    pub fn fail(&mut self, cause: impl ToString, env: &mut Env) {
        let cause = cause.to_string();
        env.tell(format_args!(
            "the replicator of {} stops: {cause}",
            self.name
        ));
        self.stop_log(env);
        self.agent.fault = Some(cause);
    }

    fn live_server(&mut self) -> Option<&mut Server> {
        self.server.as_mut().filter(|server| server.running)
    }

    /// Does, or begins, whatever has become possible.
    pub fn advance(&mut self, env: &mut Env) {
        match &self.agent.stance.log {
            _ if self.agent.fault.is_some() => {}
            Some(LogJob::Lead(generation)) => self.lead(*generation, env),
            Some(LogJob::Follow(..)) if self.agent.session.is_none() => {
                self.begin(Work::Connect, env, Self::follow);
            }
            _ => {}
        }
        self.run_commands(env);
        if self.store.synced < self.store.log.len() {
            self.begin(Work::Sync, env, |node, env| {
                node.store.sync();
                node.answer_sender(env);
            });
        }
        if !self.applicable().is_empty() {
            self.begin(Work::Apply, env, Self::apply);
        }
        if self.next_chore(env).is_some() {
            self.begin(Work::Chore, env, Self::do_chore);
        }
    }

    /// Keeps the streams alive, and ends those that have gone silent.
    pub fn beat(&mut self, env: &mut Env) {
        self.mind_followers(env);
        self.mind_sender(env);
    }

    fn begin(&mut self, work: Work, env: &mut Env, finish: fn(&mut Self, &mut Env)) {
        if std::mem::replace(&mut self.agent.busy[work as usize], true) {
            return;
        }
        let longest = match work {
            Work::Connect => 300,
            _ => env.sluggishness,
        };
        let (host, run, delay) = (self.host, self.agent.run, env.rng.u64(1..=longest));
        env.after(delay, move |world| {
            world.with_agent(host, |node, env| {
                if node.agent.run == run {
                    node.agent.busy[work as usize] = false;
                    finish(node, env);
                }
            });
        });
    }

    fn applied(&self) -> Option<Seqno> {
        Some(self.server.as_ref()?.tracked.as_ref()?.seqno)
    }

    /// The records that are stored and committed, and not applied yet.
    fn applicable(&self) -> &[std::sync::Arc<crate::store::Record>] {
        if !self.agent.stance.applies || !self.server.as_ref().is_some_and(|it| it.running) {
            return &[];
        }
        let committed = self.agent.told.max(self.store.history().committed());
        let applied = self.applied();
        if committed <= applied {
            return &[];
        }
        let records = self.store.from(Seqno::after(applied));
        let count = Seqno::distance(applied, committed.min(self.store.stored_seqno()));
        &records[..records.len().min(count as usize)]
    }

    fn apply(&mut self, _: &mut Env) {
        for record in self.applicable().to_vec() {
            let server = self.server.as_mut().unwrap();
            server.data.extend(record.transaction);
            server.tracked = Some(record.header.link());
        }
    }
}
