//! The hosts of one service, and the kept streams between their managers and agents.

use crate::env::{Env, Host, Lane, Millis, Sabotage};
use crate::node::{Agent, Node};
use crate::server::Server;
use crate::store::Store;
use fastrand::Rng;
use scheelite_config::Config;
use scheelite_manager::internals::{Situation, State, Tracker};
use scheelite_proto::Timestamp;
use std::sync::Arc;
use std::time::Duration;

/// Between regular reports, keep-alives and elections.
const BEAT: Millis = 500;

pub struct World {
    pub env: Env,
    pub config: Arc<Config>,
    pub nodes: Vec<Node>,
    pub managers: Vec<Manager>,
    /// What Raft has committed.
    pub state: Arc<State>,
    /// The winner of the last election.
    pub leader: Host,
    /// When the faults end.
    pub calm_from: Millis,
    pub ambushes_left: u32,
}

pub struct Manager {
    pub running: bool,
    pub term: Option<u64>,
    /// The applied state, which survives a crash, and the newest observations.
    pub situation: Situation,
    /// The wall clock at the start of the run.
    pub clock_base: Millis,
    tracker: Tracker,
    tracked_until: Millis,
    has_news: bool,
}

impl Manager {
    pub fn new(host: Host, config: &Arc<Config>, state: Arc<State>, now: Millis) -> Self {
        let names: Vec<_> = config.members.iter().map(|it| it.name.clone()).collect();
        Self {
            running: true,
            term: None,
            situation: Situation {
                state,
                seen: Arc::default(),
                config: config.clone(),
            },
            clock_base: 1_800_000_000_000,
            tracker: Tracker::new(names[host].clone(), names, config.silence_timeout),
            tracked_until: now,
            has_news: true,
        }
    }

    pub fn wall_clock(&self, now: Millis) -> Timestamp {
        Timestamp(self.clock_base + now)
    }

    fn tracker(&mut self, now: Millis) -> &mut Tracker {
        let elapsed = now - std::mem::replace(&mut self.tracked_until, now);
        self.tracker.advance(Duration::from_millis(elapsed));
        self.has_news = true;
        &mut self.tracker
    }

    /// False if nothing has happened since the last time.
    pub fn observe(&mut self, now: Millis) -> bool {
        if !self.has_news {
            return false;
        }
        let (state, clock) = (self.situation.state.clone(), self.wall_clock(now));
        self.situation.seen = Arc::new(self.tracker(now).observe(&state, clock));
        self.has_news = false;
        true
    }
}

impl World {
    pub fn new(config: Arc<Config>, rng: Rng, sabotage: Option<Sabotage>) -> Self {
        let names = config.members.iter().map(|it| it.name.clone()).collect();
        let mut env = Env::new(rng, names, sabotage);
        let (mut nodes, mut managers) = (Vec::new(), Vec::new());
        for (host, member) in config.members.iter().enumerate() {
            let mut node = Node {
                host,
                name: member.name.clone(),
                store: Store::blank(&mut env),
                server: member.database.as_ref().map(|_| Server::default()),
                agent: Agent::default(),
            };
            node.server.iter_mut().for_each(Server::boot);
            node.start_agent(&mut env);
            nodes.push(node);
            managers.push(Manager::new(host, &config, Arc::default(), 0));
        }
        env.after(0, Self::beat);
        Self {
            env,
            config,
            nodes,
            managers,
            state: Arc::default(),
            leader: 0,
            calm_from: 0,
            ambushes_left: 0,
        }
    }

    pub fn run_until(&mut self, time: Millis) {
        while let Some(event) = self.env.next_event(time) {
            event(self);
        }
        self.env.now = time;
    }

    pub fn primary(&self) -> Host {
        (self.state.primary()).map_or(0, |primary| self.env.host(&primary.name))
    }

    /// Lets a running agent handle something, and do whatever follows from it.
    pub fn with_agent(&mut self, host: Host, handle: impl FnOnce(&mut Node, &mut Env)) {
        let node = &mut self.nodes[host];
        if node.agent.run.is_none() {
            return;
        }
        handle(node, &mut self.env);
        node.advance(&mut self.env);
        let headline = Some(node.headline());
        if std::mem::replace(&mut node.agent.reported, headline) != headline {
            // The other managers decide nothing, and wait for the regular report.
            self.report(host, |manager| manager.term.is_some());
        }
    }

    fn report(&mut self, host: Host, wanted: fn(&Manager) -> bool) {
        for to in 0..self.managers.len() {
            if wanted(&self.managers[to]) && self.env.reaches(host, to) {
                let report = self.nodes[host].report(&self.env);
                self.stream_report(host, to, Some(report));
            }
        }
    }

    /// None ends the stream.
    pub fn stream_report(
        &mut self,
        host: Host,
        to: Host,
        report: Option<scheelite_proto::AgentReport>,
    ) {
        self.env.send((host, to), Lane::Reports, move |world| {
            let tracker = world.managers[to].tracker(world.env.now);
            tracker.agent_said(&world.env.names[host], report);
        });
    }

    pub fn learn(&mut self, host: Host, state: Arc<State>) {
        let manager = &mut self.managers[host];
        if manager.running && state.revision > manager.situation.state.revision {
            (manager.situation.state, manager.has_news) = (state, true);
            self.direct(host);
        }
    }

    /// Every manager delivers its own, possibly old, directive.
    fn direct(&mut self, from: Host) {
        let state = &self.managers[from].situation.state;
        for node in &self.nodes {
            let news = state.revision > node.store.fence.directive.revision;
            if news && self.env.reaches(from, node.host) {
                let state = state.clone();
                (self.env).send_to_agent((from, node.host), Lane::Calls, move |node, env| {
                    node.adopt(state.directive(), env);
                });
            }
        }
    }

    fn beat(&mut self) {
        self.env.after(BEAT, Self::beat);
        self.mind_raft();
        for host in 0..self.nodes.len() {
            if self.nodes[host].agent.run.is_some() {
                self.with_agent(host, Node::beat);
                self.report(host, |manager| manager.running);
            }
            if self.managers[host].running {
                self.direct(host);
                self.share_opinion(host);
            }
        }
    }

    fn share_opinion(&mut self, from: Host) {
        let opinion = self.managers[from].tracker(self.env.now).opinion();
        for to in 0..self.managers.len() {
            if to != from && self.term(to).is_some() && self.env.reaches(from, to) {
                let opinion = opinion.clone();
                self.env.send((from, to), Lane::Reports, move |world| {
                    let tracker = world.managers[to].tracker(world.env.now);
                    tracker.manager_said(&world.env.names[from], Some(opinion));
                });
            }
        }
    }
}
