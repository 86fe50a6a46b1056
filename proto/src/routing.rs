//! What managers and connectors tell each other.

use crate::{NodeName, Revision, ServiceView, Timestamp};

/// One manager's routes, and how far they can be believed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    pub routes: Routes,
    /// They were current at some moment since the stream began.
    pub confirmed: bool,
    /// How many agents this manager hears.
    pub heard: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Routes {
    /// Of the replicated state that they come from.
    pub revision: Revision,
    pub primary: Option<NodeName>,
    pub writes: Writes,
    /// Why the primary takes no new clients. Empty if it does.
    pub reason: String,
    pub datasources: Vec<Route>,
}

/// What becomes of the primary's clients.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Writes {
    Open,
    /// Its server is about to be made writable. New clients wait.
    Opening,
    /// A switch is about to freeze it. New clients wait, and open connections finish.
    Leaving,
    /// There is none until a switch or a failover ends. New clients wait, and connections are closed.
    #[default]
    Moving,
    /// There is none until an operator acts. New clients are refused, and connections are closed.
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    pub node: NodeName,
    /// Its server's `host:port`, if the manager's configuration has it.
    pub address: Option<String>,
    pub reads: Reads,
    /// How long a drain lets connections stay, if it has a limit.
    pub drain_millis: Option<u64>,
}

/// What becomes of a datasource's clients from the read-only port.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reads {
    /// It is a replica that takes new ones.
    Take,
    /// It keeps those that it has.
    Keep,
    /// They end their transactions and go.
    Finish,
    Close,
}

impl Routes {
    pub fn datasource(&self, node: &NodeName) -> Option<&Route> {
        self.datasources.iter().find(|route| route.node == *node)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConnectorReport {
    pub name: NodeName,
    pub pid: u64,
    /// Of the routes that it obeys.
    pub revision: Revision,
    /// It was asked to end, and lets its clients finish.
    pub stopping: bool,
    /// Open connections from its read-write port.
    pub writers: u64,
    pub connections: Vec<Connections>,
    pub version: String,
    pub certificate_expiry: Option<Timestamp>,
}

/// To one datasource, from both ports.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Connections {
    pub node: NodeName,
    /// Since the connector started.
    pub created: u64,
    pub active: u64,
}

impl Connections {
    pub fn none(node: &NodeName) -> Self {
        Self {
            node: node.clone(),
            created: 0,
            active: 0,
        }
    }
}

/// A sum of [`Connections`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(feature = "json", derive(utoipa::ToSchema))]
pub struct ConnectionCount {
    /// Since the connectors started.
    pub created: u64,
    pub active: u64,
}

impl<'a> std::iter::Sum<&'a Connections> for ConnectionCount {
    fn sum<All: Iterator<Item = &'a Connections>>(all: All) -> Self {
        all.fold(Self::default(), |sum, it| Self {
            created: sum.created.saturating_add(it.created),
            active: sum.active.saturating_add(it.active),
        })
    }
}

impl std::fmt::Display for ConnectionCount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "created={}, active={}", self.created, self.active)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConnectorView {
    pub name: NodeName,
    /// None if it is listed and does not answer.
    pub report: Option<ConnectorReport>,
}

impl ConnectorView {
    pub fn state(&self) -> &'static str {
        match &self.report {
            None => "STOPPED",
            Some(report) if report.stopping => "DRAINING",
            Some(_) => "ONLINE",
        }
    }

    /// To one datasource, or to all.
    pub fn count(&self, node: Option<&NodeName>) -> ConnectionCount {
        self.connections(node).sum()
    }

    fn connections(&self, node: Option<&NodeName>) -> impl Iterator<Item = &Connections> {
        let all = self.report.iter().flat_map(|report| &report.connections);
        all.filter(move |it| node.is_none_or(|node| it.node == *node))
    }
}

impl ServiceView {
    /// Through all the connectors that answer.
    pub fn connections(&self, node: &NodeName) -> ConnectionCount {
        (self.connectors.iter())
            .flat_map(|connector| connector.connections(Some(node)))
            .sum()
    }
}
