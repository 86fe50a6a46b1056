//! A stream of records: the handshake at both ends, and the follower's side of what comes after.

use super::Node;
use crate::env::{Env, Host, Lane, Millis, Sabotage};
use crate::store::Record;
use scheelite_proto::{Generation, Link, Seqno, Standing};
use scheelite_replicator_agent::internals::chain;
use scheelite_replicator_agent::internals::handshake::{self, Claim, Holding, Lookup, Refusal};
use scheelite_replicator_agent::internals::stance::LogJob;
use std::sync::Arc;

/// For how long either end puts up with silence.
pub const PATIENCE: Millis = 3000;

pub struct Session {
    pub id: u64,
    /// It follows a primary, and has heard from it.
    pub flowing: bool,
    /// Why the sender will not serve this tail.
    pub refusal: Option<String>,
    sender: Host,
    generation: Generation,
    tail: bool,
    heard: Millis,
    whole_at: Option<Seqno>,
}

pub struct Hello {
    pub host: Host,
    pub session: u64,
    pub last: Option<Link>,
    pub refilling: bool,
    generation: Generation,
    anywhere: bool,
    tail: bool,
}

#[derive(Default)]
pub struct Batch {
    pub session: u64,
    pub records: Vec<Arc<Record>>,
    pub committed: Option<Seqno>,
    pub whole_at: Option<Seqno>,
}

impl Node {
    pub(super) fn follow(&mut self, env: &mut Env) {
        if let Some(LogJob::Follow(generation, primary)) = &self.agent.stance.log
            && self.agent.session.is_none()
            && self.agent.fault.is_none()
        {
            self.connect(*generation, env.host(primary), false, env);
        }
    }

    /// Gives the new session, unless an empty log cannot learn what it continues from.
    pub(super) fn connect(
        &mut self,
        generation: Generation,
        sender: Host,
        tail: bool,
        env: &mut Env,
    ) -> Option<u64> {
        self.end_session(env);
        self.store.settle();
        if let Some(server) = self.server.as_ref().filter(|_| self.store.log.is_empty()) {
            let tracked = server.running.then(|| server.tracked.clone())?;
            // A former primary's row can name one of its orphans.
            let history = self.store.history();
            self.store.anchor = match tracked.as_ref().and_then(|it| chain::cut(it, history)) {
                Some(limit) => history.link_before(limit),
                None => tracked,
            };
        }
        let id = env.unique();
        self.agent.session = Some(Session {
            id,
            flowing: false,
            refusal: None,
            sender,
            generation,
            tail,
            heard: env.now,
            whole_at: None,
        });
        let hello = Hello {
            host: self.host,
            session: id,
            last: self.store.stored(),
            refilling: self.standing() == Standing::Refilling,
            generation,
            anywhere: self.begins_anywhere(),
            tail,
        };
        let route = (self.host, sender);
        env.send_to_agent(route, Lane::Log, |node, env| node.greet(hello, env));
        Some(id)
    }

    fn begins_anywhere(&self) -> bool {
        self.server.is_none() && self.store.written().is_none()
    }

    fn greet(&mut self, hello: Hello, env: &mut Env) {
        let serves = self.store.fence.admit(hello.generation).is_ok()
            && (hello.tail || self.agent.lead.is_some());
        match serves.then(|| self.shake_hands(&hello)).flatten() {
            Some(Ok(next)) if hello.tail => {
                let batch = Batch {
                    session: hello.session,
                    records: self.store.from(next).to_vec(),
                    ..Batch::default()
                };
                let route = (self.host, hello.host);
                env.send_to_agent(route, Lane::Log, |node, env| node.receive(batch, env));
            }
            Some(Ok(next)) => self.attach(hello, next, env),
            Some(Err(refusal)) => {
                let why = refusal.message(&self.name, &env.names[hello.host], self.store.history());
                self.turn_away(hello.host, hello.session, Some(why), env);
            }
            None => self.turn_away(hello.host, hello.session, None, env),
        }
    }

    /// Gives the first seqno to send, or None if the follower is to try again.
    fn shake_hands(&self, hello: &Hello) -> Option<Result<Seqno, Box<Refusal>>> {
        let written = self.store.written();
        let holding = Holding {
            first: self.store.first(),
            last: written.as_ref().map(|link| link.seqno),
        };
        if hello.anywhere {
            return Some(Ok(holding.first.unwrap_or(Seqno::after(holding.last))));
        }
        let claim = |last| Claim {
            last,
            checksum: None,
        };
        let header = |seqno| &self.store.from(seqno)[0].header;
        let claimed = hello.last.as_ref().map(|link| link.seqno);
        let theirs = claim(hello.last.clone());
        let ours = claim(match handshake::lookup(claimed, holding) {
            Lookup::Ahead => return None,
            Lookup::Missing => return Some(Err(Refusal::Missing { theirs, holding }.into())),
            Lookup::Anchor => written,
            Lookup::Before(first) => chain::predecessor(header(first), self.store.history()),
            Lookup::Record(seqno) => Some(header(seqno).link()),
        });
        Some(match handshake::agree(&theirs, &ours) {
            true => Ok(Seqno::after(claimed)),
            false => Err(Refusal::Differs { theirs, ours }.into()),
        })
    }

    pub(super) fn turn_away(&self, follower: Host, id: u64, why: Option<String>, env: &mut Env) {
        env.send_to_agent((self.host, follower), Lane::Log, move |node, env| {
            node.lose_session(id, why, env);
        });
    }

    fn lose_session(&mut self, id: u64, why: Option<String>, env: &mut Env) {
        match (self.agent.session.as_mut().filter(|it| it.id == id), why) {
            (None, _) => {}
            (Some(_), None) => self.agent.session = None,
            (Some(session), why) if session.tail => session.refusal = why,
            (Some(_), Some(why)) => self.fail(why, env),
        }
    }

    pub(super) fn receive(&mut self, batch: Batch, env: &mut Env) {
        let session = self.agent.session.as_mut();
        let Some(session) = session.filter(|session| session.id == batch.session) else {
            return;
        };
        let sealed_out = self.store.fence.admit(session.generation).is_err();
        if sealed_out && env.sabotage != Some(Sabotage::NoSeal) {
            return self.end_session(env);
        }
        let keep_alive = batch.records.is_empty() && batch.committed <= self.agent.told;
        (session.heard, session.flowing) = (env.now, !session.tail);
        session.whole_at = session.whole_at.or(batch.whole_at);
        if let Some(first) = batch.records.first().filter(|_| self.begins_anywhere()) {
            self.store.anchor = chain::predecessor(&first.header, self.store.history());
        }
        for record in batch.records {
            if let Err(error) = self.store.append(record) {
                return self.lose_session(batch.session, Some(error.to_string()), env);
            }
        }
        self.agent.told = self.agent.told.max(batch.committed);
        if keep_alive {
            self.answer_sender(env);
        }
    }

    pub(super) fn answer_sender(&mut self, env: &mut Env) {
        let Some(session) = self.agent.session.as_ref().filter(|it| it.flowing) else {
            return;
        };
        let (id, last) = (session.id, self.store.stored());
        let whole = (session.whole_at).is_some_and(|at| self.store.stored_seqno() >= Some(at));
        if whole && self.standing() == Standing::Refilling {
            env.count("logs refilled");
            self.store.lost = false;
        }
        env.send_to_agent((self.host, session.sender), Lane::Log, move |node, env| {
            node.hear_stored(id, last, env);
        });
    }

    pub(super) fn end_session(&mut self, env: &mut Env) {
        if let Some(Session { id, sender, .. }) = self.agent.session.take() {
            env.send_to_agent((self.host, sender), Lane::Log, move |node, _| {
                node.detach(id);
            });
        }
    }

    pub(super) fn mind_sender(&mut self, env: &mut Env) {
        if (self.agent.session.as_ref()).is_some_and(|it| env.now - it.heard >= PATIENCE) {
            self.end_session(env);
        }
    }
}
