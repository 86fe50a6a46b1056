//! What all simulated programs share: time, chance and the network.

use crate::node::Node;
use crate::oracle::Oracle;
use crate::world::World;
use fastrand::Rng;
use scheelite_proto::NodeName;
use std::collections::BTreeMap;

pub type Millis = u64;
/// An index into the members.
pub type Host = usize;
type Event = Box<dyn FnOnce(&mut World) + Send>;

/// A deliberate fault in the simulated agent, which the checks must catch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sabotage {
    /// It answers a seal, but serves the old reign until it hears of the next.
    NoSeal,
    /// It acknowledges what its own log has.
    EarlyAcknowledgement,
    /// It lets commits go when it has no followers, without a grant.
    NoGrant,
    /// It keeps records that the history excludes.
    NoCut,
    /// It confirms a change of members without committing anything.
    NoJointMajority,
}

/// Messages of one stream keep their order. Calls overtake each other.
#[derive(Clone, Copy)]
pub enum Lane {
    Log,
    Reports,
    Calls,
}

/// One direction between two hosts.
#[derive(Clone, Default)]
pub struct Wire {
    pub cut_until: Millis,
    /// Only the agents' log streams get through.
    pub managers_cut_until: Millis,
    pub slow_until: Millis,
    last_arrival: [Millis; 2],
}

impl Wire {
    fn opens(&self, lane: Lane) -> Millis {
        match lane {
            Lane::Log => self.cut_until,
            Lane::Reports | Lane::Calls => self.cut_until.max(self.managers_cut_until),
        }
    }
}

pub struct Env {
    pub now: Millis,
    pub rng: Rng,
    pub names: Vec<NodeName>,
    pub wires: Vec<Vec<Wire>>,
    pub oracle: Oracle,
    pub sabotage: Option<Sabotage>,
    /// The longest that a disk or a server takes in this run.
    pub sluggishness: Millis,
    pub story: Vec<String>,
    /// How often each thing of note has happened.
    pub counts: BTreeMap<&'static str, u64>,
    events: BTreeMap<(Millis, u64), Event>,
    serial: u64,
}

impl Env {
    pub fn new(mut rng: Rng, names: Vec<NodeName>, sabotage: Option<Sabotage>) -> Self {
        Self {
            now: 0,
            wires: vec![vec![Wire::default(); names.len()]; names.len()],
            sluggishness: [5, 40, 200][rng.usize(..3)],
            rng,
            names,
            oracle: Oracle::default(),
            sabotage,
            story: Vec::new(),
            counts: BTreeMap::new(),
            events: BTreeMap::new(),
            serial: 0,
        }
    }

    pub fn host(&self, name: &NodeName) -> Host {
        self.names.iter().position(|it| it == name).unwrap()
    }

    pub fn unique(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn one_in(&mut self, cases: u32) -> bool {
        self.rng.u32(..cases) == 0
    }

    pub fn tell(&mut self, text: impl std::fmt::Display) {
        self.story.push(format!("{:>6} {text}", self.now));
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn after(&mut self, delay: Millis, event: impl FnOnce(&mut World) + Send + 'static) {
        let key = (self.now + delay, self.unique());
        self.events.insert(key, Box::new(event));
    }

    /// Moves time on to the next event, if it is due by `limit`.
    pub fn next_event(&mut self, limit: Millis) -> Option<Event> {
        let due = self.events.first_entry().filter(|it| it.key().0 <= limit)?;
        self.now = due.key().0;
        Some(due.remove())
    }

    /// For what a manager sends or receives.
    pub fn reaches(&self, from: Host, to: Host) -> bool {
        self.wires[from][to].opens(Lane::Calls) <= self.now
    }

    pub fn connected(&self, one: Host, other: Host) -> bool {
        self.reaches(one, other) && self.reaches(other, one)
    }

    /// As with TCP, what is sent into a partition arrives when it ends.
    pub fn send(
        &mut self,
        (from, to): (Host, Host),
        lane: Lane,
        arrival: impl FnOnce(&mut World) + Send + 'static,
    ) {
        let wire = &mut self.wires[from][to];
        let longest = if wire.slow_until > self.now { 1200 } else { 12 };
        let mut at = self.now.max(wire.opens(lane)) + self.rng.u64(1..longest);
        if let Some(last) = wire.last_arrival.get_mut(lane as usize) {
            at = at.max(*last);
            *last = at;
        }
        self.after(at - self.now, arrival);
    }

    /// It is lost if the agent is not running then.
    pub fn send_to_agent(
        &mut self,
        (from, to): (Host, Host),
        lane: Lane,
        arrival: impl FnOnce(&mut Node, &mut Env) + Send + 'static,
    ) {
        self.send((from, to), lane, move |world| world.with_agent(to, arrival));
    }
}
