//! The primary's side: extracting, serving followers, and acknowledging to the server.

use super::follow::{Batch, Hello, PATIENCE};
use super::{Node, Work};
use crate::env::{Env, Host, Lane, Millis, Sabotage};
use crate::server::position;
use crate::store::Record;
use scheelite_proto::{EventId, Generation, Link, Seqno, Standing, Timestamp};
use scheelite_replicator_agent::internals::chain;
use scheelite_replicator_agent::internals::commit::{Tally, acknowledgeable, semi_sync_start};
use scheelite_thl::Header;
use std::sync::Arc;

pub struct Lead {
    pub id: u64,
    pub generation: Generation,
    tally: Tally,
    followers: Vec<Follower>,
    /// The run of the server on which a semi-sync dump is open.
    semi_sync_dump: Option<scheelite_proto::Incarnation>,
    /// The end of the heartbeat that makes this agent's own log whole.
    refill: Option<u64>,
    /// What the tracking table is to say next, once it is committed.
    checkpoint: Option<Link>,
}

pub struct Follower {
    pub host: Host,
    session: u64,
    next: Seqno,
    told: Option<Seqno>,
    heard: Millis,
    refilling: bool,
    /// The end of the heartbeat that makes its log whole.
    refill: Option<u64>,
}

impl Lead {
    pub fn committed(&self) -> Option<Seqno> {
        self.tally.confirmed().map(|link| link.seqno)
    }
}

impl Node {
    pub(super) fn followers(&self) -> &[Follower] {
        self.agent.lead.as_ref().map_or(&[], |it| &it.followers)
    }

    pub(super) fn lead(&mut self, generation: Generation, env: &mut Env) {
        if self.agent.lead.is_none() && !self.begin_lead(generation, env) {
            return;
        }
        let (lead, stored) = (self.agent.lead.as_mut().unwrap(), self.store.stored());
        lead.tally.quorum = self.store.fence.directive.quorum();
        if let Some(stored) = stored {
            lead.tally.record(&self.name, stored);
        }
        self.refill(env);
        self.ship(false, env);
        if self.live_server().is_some()
            && let Err(cause) = self.dump(generation, env)
        {
            self.fail(cause, env);
        }
    }

    fn begin_lead(&mut self, generation: Generation, env: &mut Env) -> bool {
        self.store.settle();
        if self.store.log.is_empty() {
            let Some(tracked) = self.live_server().map(|server| server.tracked.clone()) else {
                return false;
            };
            let history = self.store.history();
            self.store.anchor = (tracked.filter(|link| link.generation == generation))
                .or_else(|| history.link_before(history.reign(generation)?.epoch));
        }
        self.agent.lead = Some(Lead {
            id: env.unique(),
            generation,
            tally: Tally::new(self.store.fence.directive.quorum()),
            followers: Vec::new(),
            semi_sync_dump: None,
            refill: None,
            checkpoint: None,
        });
        true
    }

    pub(super) fn end_lead(&mut self, env: &mut Env) {
        for follower in self
            .agent
            .lead
            .take()
            .into_iter()
            .flat_map(|it| it.followers)
        {
            self.turn_away(follower.host, follower.session, None, env);
        }
    }

    fn dump(&mut self, generation: Generation, env: &mut Env) -> Result<(), String> {
        let (lead, server) = (self.agent.lead.as_mut(), self.server.as_mut());
        let (lead, server) = (lead.unwrap(), server.unwrap());
        let tail = self.store.written();
        let next = chain::continuation(tail.as_ref(), self.store.history());
        let next = next.map_err(|error| error.to_string())?;
        let own = next.reign.start.as_ref();
        let start = own.filter(|_| next.reign.generation == generation);
        let start = start.ok_or("the log lacks records from before this node was primary")?;
        let stored = self.store.stored();
        let confirmed = match env.sabotage {
            Some(Sabotage::EarlyAcknowledgement) => stored.as_ref(),
            _ => lead.tally.confirmed(),
        };
        if lead.semi_sync_dump == Some(self.agent.incarnation) {
            if let Some(through) = acknowledgeable(confirmed, generation) {
                server.acknowledge(through, env);
            }
        } else if let Some(from) = semi_sync_start(generation, start, next.from, confirmed) {
            // Opening the dump acknowledges all before it.
            server.acknowledge(from, env);
            lead.semi_sync_dump = Some(self.agent.incarnation);
        }
        if next.from.offset < server.binlog.len() as u64 {
            self.begin(Work::Extract, env, |node, _| {
                let reign = node.agent.lead.as_ref().map(|lead| lead.generation);
                if let Some(reign) = reign.filter(|_| node.live_server().is_some()) {
                    node.extract(reign);
                }
            });
        }
        Ok(())
    }

    /// Appends the rest of the binlog. False if the log does not end within `generation`'s reign.
    pub(super) fn extract(&mut self, generation: Generation) -> bool {
        loop {
            let tail = self.store.written();
            let next = chain::continuation(tail.as_ref(), self.store.history()).ok();
            let Some(next) = next.filter(|next| next.reign.generation == generation) else {
                return false;
            };
            let offset = next.from.offset as usize;
            let Some(&transaction) = self.server.as_ref().unwrap().binlog.get(offset) else {
                return true;
            };
            let header = Header {
                seqno: next.seqno,
                fragno: 0,
                last_fragment: true,
                generation,
                epoch: next.reign.epoch,
                source: self.name.clone(),
                commit_time: Timestamp(0),
                event_id: EventId {
                    position: position(offset + 1),
                    thread: None,
                },
                continues_from: next.from.clone(),
            };
            let record = Arc::new(Record {
                header,
                transaction,
            });
            self.store.append(record).unwrap();
        }
    }

    /// The log's last seqno, once the running reign's binlog is stored up to `offset`.
    pub(super) fn extracted(&self, offset: u64) -> Option<Option<Seqno>> {
        let generation = self.agent.lead.as_ref()?.generation;
        let stored = self.store.stored();
        let start = self.store.history().reign(generation)?.start.as_ref();
        let reached = acknowledgeable(stored.as_ref(), generation).or(start)?;
        (reached.offset >= offset).then(|| self.store.stored_seqno())
    }

    fn refill(&mut self, env: &mut Env) {
        let (lead, server) = (self.agent.lead.as_mut(), self.server.as_mut());
        let (lead, server) = (lead.unwrap(), server.unwrap());
        if server.running {
            for follower in lead.followers.iter_mut().filter(|it| it.refilling) {
                follower.refill.get_or_insert_with(|| server.heartbeat());
            }
            if self.store.lost {
                lead.refill.get_or_insert_with(|| server.heartbeat());
            }
        }
        let heartbeat = lead
            .refill
            .filter(|_| self.standing() == Standing::Refilling);
        if heartbeat.is_some_and(|end| self.extracted(end).is_some()) {
            env.count("logs refilled");
            self.store.lost = false;
        }
    }

    /// Records are shipped while they are being synced.
    fn ship(&mut self, keep_alive: bool, env: &mut Env) {
        let committed = self.agent.lead.as_ref().and_then(Lead::committed);
        for index in 0..self.followers().len() {
            let heartbeat = self.followers()[index].refill;
            let whole_at = heartbeat.and_then(|end| self.extracted(end)).flatten();
            let follower = &mut self.agent.lead.as_mut().unwrap().followers[index];
            let records = self.store.from(follower.next);
            if records.is_empty() && follower.told == committed && !keep_alive {
                continue;
            }
            follower.next.0 += records.len() as u64;
            follower.told = committed;
            let batch = Batch {
                session: follower.session,
                records: records.to_vec(),
                committed,
                whole_at,
            };
            let route = (self.host, follower.host);
            env.send_to_agent(route, Lane::Log, |node, env| node.receive(batch, env));
        }
    }

    pub(super) fn attach(&mut self, hello: Hello, next: Seqno, env: &mut Env) {
        let followers = &mut self.agent.lead.as_mut().unwrap().followers;
        followers.retain(|follower| follower.host != hello.host);
        followers.push(Follower {
            host: hello.host,
            session: hello.session,
            next,
            told: None,
            heard: env.now,
            refilling: hello.refilling,
            refill: None,
        });
        self.hear_stored(hello.session, hello.last, env);
        self.ship(true, env);
    }

    pub(super) fn hear_stored(&mut self, session: u64, last: Option<Link>, env: &mut Env) {
        let Some(lead) = &mut self.agent.lead else {
            return;
        };
        if let Some(follower) = lead.followers.iter_mut().find(|it| it.session == session) {
            follower.heard = env.now;
            if let Some(last) = last {
                lead.tally.record(&env.names[follower.host], last);
            }
        }
    }

    pub(super) fn detach(&mut self, session: u64) {
        if let Some(lead) = &mut self.agent.lead {
            lead.followers.retain(|it| it.session != session);
        }
    }

    pub(super) fn mind_followers(&mut self, env: &mut Env) {
        let Some(lead) = &mut self.agent.lead else {
            return;
        };
        lead.followers.retain(|it| env.now - it.heard < PATIENCE);
        let own = (self.store.stored()).filter(|link| link.generation == lead.generation);
        if let Some(due) = std::mem::replace(&mut lead.checkpoint, own)
            && (lead.committed() >= Some(due.seqno) || self.store.fence.grant().is_some())
            && let Some(server) = self.live_server()
        {
            server.tracked = Some(due);
        }
        self.ship(true, env);
    }
}
