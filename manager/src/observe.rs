//! What this manager sees of the agents and of the other managers. None of it goes into Raft.

mod streams;
mod timers;
mod tracker;

pub use streams::{Observer, watch_all};
pub use tracker::Tracker;

use scheelite_proto::{AgentReport, ConnectorReport, NodeName, Revision};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The facts that decisions rest on, with all timeouts already applied.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Observations {
    /// The agents that this manager hears.
    pub reports: BTreeMap<NodeName, AgentReport>,
    /// The agents that a majority of managers have not heard for the silence timeout. One that is
    /// neither here nor in `reports` is unknown.
    pub silent: BTreeSet<NodeName>,
    /// The managers that this one hears, itself included.
    pub managers: BTreeSet<NodeName>,
    /// For some time now, the primary has not been extracting, or too few logs have been following it.
    pub starved: bool,
    /// One has just failed, and another is not to begin unasked yet.
    pub promotion_cooling: bool,
    pub recovery_cooling: bool,
    /// The revision that set a MAINTENANCE whose time is up.
    pub maintenance_over: Option<Revision>,
    /// For how long the newest of the failovers in a row has been known, in whole seconds.
    pub since_failover: Duration,
    /// While a candidate applies the log: how long the rest would take at its pace so far.
    pub apply_estimate: Option<Duration>,
    /// The connectors that this manager hears, by name.
    pub connectors: Vec<ConnectorReport>,
}
