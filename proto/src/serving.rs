//! Which nodes are fit for clients, by a manager's view. Connectors and load balancers go by the same rules.

use crate::{
    AgentReport, DatasourceState, NodeView, ParseError, ReplicatorState, Role, ServerState,
    ServiceView,
};
use std::time::Duration;

/// More is a number of bytes, which is what Patroni's `lag` counts.
const LONGEST_LAG: Duration = Duration::from_secs(24 * 60 * 60);

/// Why a node should get no clients of some kind.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    #[error("it is a witness, and has no database")]
    Witness,
    #[error("its datasource is {0}")]
    Datasource(DatasourceState),
    #[error("its agent does not answer")]
    Unheard,
    #[error("its server is {0}")]
    Server(ServerState),
    #[error("it is not the primary")]
    NotPrimary,
    #[error("its server is read-only")]
    ReadOnly,
    #[error("it is not a replica")]
    NotReplica,
    #[error("its data is not known to be the primary's")]
    Unmatched,
    #[error("its lag is not known, because it is not replicating")]
    NotReplicating,
    #[error("it is {:.3} s behind", .0.as_secs_f64())]
    Behind(Duration),
}

impl NodeView {
    /// Its agent's report, if the node is in service and its server is alive.
    pub fn in_service(&self) -> Result<&AgentReport, Unfit> {
        if self.role == Role::Witness {
            return Err(Unfit::Witness);
        }
        if self.state != DatasourceState::Online {
            return Err(Unfit::Datasource(self.state));
        }
        let report = self.agent.as_ref().ok_or(Unfit::Unheard)?;
        match report.server.state {
            // To take clients off a busy server only moves the overload on.
            ServerState::Online | ServerState::Saturated => Ok(report),
            state => Err(Unfit::Server(state)),
        }
    }
}

impl ServiceView {
    pub fn is_primary(&self, node: &NodeView) -> bool {
        self.primary.as_ref() == Some(&node.name)
    }

    pub fn primary_node(&self) -> Option<&NodeView> {
        self.nodes.iter().find(|node| self.is_primary(node))
    }

    /// How far a database is behind the primary now. The latency that `ls` shows is that of the
    /// last transaction, and stays when an idle replica has caught up.
    pub fn lag(&self, node: &NodeView) -> Option<Duration> {
        let report = node.agent.as_ref()?;
        if self.is_primary(node) {
            return Some(Duration::ZERO);
        }
        if node.role != Role::Replica || report.replicator != ReplicatorState::Online {
            return None;
        }
        let primary = self.primary_node().and_then(|it| it.agent.as_ref());
        let committed = primary.and_then(|it| it.committed).max(report.committed);
        let millis = match report.applied_seqno() < committed {
            true => report.latency_millis?,
            false => report.backlog_millis,
        };
        Some(Duration::from_millis(millis))
    }

    /// Transactions a second that have reached the primary's log since a view of `ago` earlier.
    pub fn throughput_since(&self, earlier: &Self, ago: Duration) -> Option<f64> {
        let end = |view: &Self| view.primary_node()?.agent.as_ref()?.stored_seqno();
        // A failover can leave transactions behind.
        let gained = end(self)?.0.checked_sub(end(earlier)?.0)?;
        (!ago.is_zero()).then(|| (gained as f64 / ago.as_secs_f64() * 10.0).round() / 10.0)
    }

    pub fn serves_writes(&self, node: &NodeView) -> Result<(), Unfit> {
        let report = node.in_service()?;
        // An agent can hear of a promotion before this view does.
        if !self.is_primary(node) || report.sealed > self.generation {
            return Err(Unfit::NotPrimary);
        }
        // A saturated server could not be asked.
        let writable = report.server.writable || report.server.state == ServerState::Saturated;
        writable.then_some(()).ok_or(Unfit::ReadOnly)
    }

    /// With no limit, a replica serves even while it is not replicating.
    pub fn serves_reads(&self, node: &NodeView, limit: Option<Duration>) -> Result<(), Unfit> {
        if node.in_service()?.unmatched {
            return Err(Unfit::Unmatched);
        }
        if node.role != Role::Replica {
            return Err(Unfit::NotReplica);
        }
        limit.map_or(Ok(()), |limit| self.keeps_up(node, limit))
    }

    pub fn keeps_up(&self, node: &NodeView, limit: Duration) -> Result<(), Unfit> {
        match self.lag(node) {
            None => Err(Unfit::NotReplicating),
            Some(lag) if lag > limit => Err(Unfit::Behind(lag)),
            Some(_) => Ok(()),
        }
    }
}

/// A limit on lag: seconds, or a time with its unit.
pub fn parse_lag(text: &str) -> Result<Duration, ParseError> {
    let lag = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    lag.filter(|lag| *lag <= LONGEST_LAG)
        .ok_or_else(|| ParseError::new(text, "a time of up to 24h, such as 2, 1.5s or 500ms"))
}

#[test]
fn a_lag_is_a_time_and_never_a_size() {
    let millis = |text| parse_lag(text).ok().map(|lag| lag.as_millis());
    let times = ["0", "2", "0.25", "1.5s", "500ms", "2m"].map(millis);
    assert_eq!(times, [0, 2000, 250, 1500, 500, 120_000].map(Some));
    for text in ["", "-1", "NaN", "inf", "1048576", "16kB", "10M", "1,5"] {
        assert_eq!(millis(text), None, "{text}");
    }
}
