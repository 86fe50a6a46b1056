//! Turns what arrived, and when, into observations. It has no I/O, and is told the time.

use super::Observations;
use super::timers::Timers;
use crate::state::State;
use scheelite_proto::{AgentReport, ConnectorReport, NodeName, Timestamp, majority};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// After a power cut the hosts come back at different moments, which is no reason to fail over.
const FIRST_CONTACT: Duration = Duration::from_secs(10);

pub struct Tracker {
    me: NodeName,
    members: Vec<NodeName>,
    silence: Duration,
    /// Monotonic time for which this process has been running and able to listen.
    now: Duration,
    heard: BTreeMap<NodeName, Duration>,
    reports: BTreeMap<NodeName, AgentReport>,
    opinions: BTreeMap<NodeName, (Duration, BTreeSet<NodeName>)>,
    timers: Timers,
    /// By the number of the stream, which grows.
    connectors: BTreeMap<u64, ConnectorReport>,
}

impl Tracker {
    pub fn new(me: NodeName, members: Vec<NodeName>, silence: Duration) -> Self {
        Self {
            me,
            members,
            silence,
            now: Duration::ZERO,
            heard: BTreeMap::new(),
            reports: BTreeMap::new(),
            opinions: BTreeMap::new(),
            timers: Timers::default(),
            connectors: BTreeMap::new(),
        }
    }

    /// These are the hosts that are watched from now on.
    pub fn watch(&mut self, members: Vec<NodeName>) {
        self.reports.retain(|node, _| members.contains(node));
        self.members = members;
    }

    pub fn advance(&mut self, elapsed: Duration) {
        self.now += elapsed;
    }

    /// None when the stream has ended.
    pub fn agent_said(&mut self, node: &NodeName, report: Option<AgentReport>) {
        if let Some(report) = report {
            self.heard.insert(node.clone(), self.now);
            self.reports.insert(node.clone(), report);
        } else {
            self.reports.remove(node);
        }
    }

    /// None when the stream has ended.
    pub fn manager_said(&mut self, node: &NodeName, silent: Option<BTreeSet<NodeName>>) {
        match silent {
            Some(silent) => self.opinions.insert(node.clone(), (self.now, silent)),
            None => self.opinions.remove(node),
        };
    }

    /// None when the stream has ended.
    pub fn connector_said(&mut self, stream: u64, report: Option<ConnectorReport>) {
        match report {
            Some(report) => self.connectors.insert(stream, report),
            None => self.connectors.remove(&stream),
        };
    }

    /// One that has connected again counts once, though its old stream may not have timed out yet.
    fn connectors(&self) -> Vec<ConnectorReport> {
        let by_process = self.connectors.values().map(|it| ((&it.name, it.pid), it));
        let newest: BTreeMap<_, _> = by_process.collect();
        newest.into_values().cloned().collect()
    }

    /// The agents that are silent to this manager.
    pub fn opinion(&self) -> BTreeSet<NodeName> {
        let silent = |node: &&NodeName| match self.heard.get(*node) {
            Some(last) => self.now - *last >= self.silence,
            None => self.now >= FIRST_CONTACT.max(self.silence),
        };
        self.members.iter().filter(silent).cloned().collect()
    }

    pub fn observe(&mut self, state: &State, clock: Timestamp) -> Observations {
        let own = self.opinion();
        self.reports.retain(|node, _| !own.contains(node));
        self.opinions
            .retain(|_, (at, _)| self.now - *at < self.silence);
        let silent = self.silent_to_a_majority(state, &own);
        let (timers, reports, now) = (&mut self.timers, &self.reports, self.now);
        let (promotion_cooling, recovery_cooling) = timers.cooling(state, now);
        Observations {
            silent,
            starved: timers.starving_for(state, reports, now) >= Some(self.silence * 2),
            reports: reports.clone(),
            managers: self.opinions.keys().chain([&self.me]).cloned().collect(),
            promotion_cooling,
            recovery_cooling,
            maintenance_over: timers.maintenance_over(state, clock, now),
            since_failover: timers.since_failover(state, now),
            apply_estimate: timers.apply_estimate(state, reports, now),
            connectors: self.connectors(),
        }
    }

    fn silent_to_a_majority(&self, state: &State, own: &BTreeSet<NodeName>) -> BTreeSet<NodeName> {
        let opinions = self
            .opinions
            .iter()
            .map(|(node, (_, silent))| (node, silent));
        let opinions = opinions.chain([(&self.me, own)]);
        let opinions = opinions.filter(|(node, _)| !state.founded() || state.votes(node));
        let needed = match state.founded() {
            true => state.majority(),
            false => majority(self.members.len()),
        };
        let votes = |node| {
            opinions
                .clone()
                .filter(|(_, set)| set.contains(node))
                .count()
        };
        let agreed = |node| !self.reports.contains_key(node) && votes(node) >= needed;
        self.members
            .iter()
            .filter(|node| agreed(*node))
            .cloned()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(name: &str) -> NodeName {
        name.parse().unwrap()
    }

    fn tracker() -> Tracker {
        Tracker::new(
            node("db2"),
            ["db1", "db2", "db3"].map(node).into(),
            Duration::from_millis(1500),
        )
    }

    fn db1_silent(tracker: &mut Tracker) -> bool {
        tracker
            .observe(&State::default(), Timestamp(0))
            .silent
            .contains(&node("db1"))
    }

    #[test]
    fn silence_needs_the_timeout_and_a_majority() {
        let mut tracker = tracker();
        tracker.agent_said(&node("db1"), Some(AgentReport::default()));
        tracker.agent_said(&node("db1"), None);
        tracker.advance(Duration::from_millis(1499));
        tracker.manager_said(&node("db3"), Some([node("db1")].into()));
        assert!(!db1_silent(&mut tracker));
        tracker.advance(Duration::from_millis(1));
        assert!(db1_silent(&mut tracker));
        tracker.manager_said(&node("db3"), Some([].into()));
        assert!(!db1_silent(&mut tracker));
    }

    #[test]
    fn the_opinion_of_a_manager_that_has_gone_quiet_lapses() {
        let mut tracker = tracker();
        tracker.manager_said(&node("db3"), Some([node("db1")].into()));
        tracker.advance(FIRST_CONTACT);
        assert!(tracker.opinion().contains(&node("db1")));
        assert!(!db1_silent(&mut tracker));
    }

    #[test]
    fn an_agent_never_heard_gets_time_to_boot() {
        let mut tracker = tracker();
        tracker.advance(Duration::from_secs(5));
        assert_eq!(tracker.opinion(), [].into());
    }
}
