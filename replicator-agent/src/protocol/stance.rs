//! What the newest directive asks of this node's log, applier and server.

use super::fence::Fence;
use scheelite_proto::{Generation, NodeName, Orders, Policy};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stance {
    pub log: Option<LogJob>,
    pub applies: bool,
    pub server: ServerDuty,
    pub online: bool,
    pub restarts: u64,
    pub orders: Orders,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LogJob {
    Lead(Generation),
    Follow(Generation, NodeName),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ServerDuty {
    /// There is no service yet, or it has been released.
    #[default]
    Untouched,
    Primary {
        commits_wait: bool,
        writes_allowed: bool,
    },
    /// A primary that was sealed and has not rejoined, or no member at all: no commit may complete on it.
    Deposed,
    /// Under MAINTENANCE an operator may have made it writable on purpose.
    Replica { keep_read_only: bool },
}

impl ServerDuty {
    pub fn is_primary(self) -> bool {
        matches!(self, Self::Primary { .. })
    }

    pub fn is_replica(self) -> bool {
        matches!(self, Self::Replica { .. })
    }
}

pub fn stance(fence: &Fence, node: &NodeName) -> Stance {
    let directive = &fence.directive;
    let Some(duty) = directive.duty(node) else {
        let server = match directive.members.is_empty() {
            true => ServerDuty::Untouched,
            false => ServerDuty::Deposed,
        };
        return Stance {
            server,
            ..Stance::default()
        };
    };
    let admitted = fence.admission(node).is_some();
    let working = admitted && duty.replicator_online;
    let job = directive.reign().map(|reign| match &reign.primary {
        primary if primary == node => LogJob::Lead(reign.generation),
        primary => LogJob::Follow(reign.generation, primary.clone()),
    });
    let server = match job {
        // An agent that lost its state cannot know which grants it gave up.
        Some(LogJob::Lead(_)) => ServerDuty::Primary {
            commits_wait: !admitted || !fence.lets_commits_go(),
            writes_allowed: directive.writes_allowed,
        },
        _ if duty.led.is_some() => ServerDuty::Deposed,
        _ => ServerDuty::Replica {
            keep_read_only: directive.policy != Policy::Maintenance,
        },
    };
    Stance {
        log: job.filter(|_| working),
        applies: working && duty.copying.is_none() && server.is_replica(),
        server,
        online: duty.replicator_online,
        restarts: duty.restarts,
        orders: duty.orders.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::fixtures::*;
    use scheelite_proto::{AgentId, Grant};

    fn stance_of(name: &str, edit: impl FnOnce(&mut Fence)) -> Stance {
        let mut fence = Fence {
            agent: AGENT,
            directive: directive(),
            ..Fence::default()
        };
        edit(&mut fence);
        stance(&fence, &node(name))
    }

    const WAITING: ServerDuty = ServerDuty::Primary {
        commits_wait: true,
        writes_allowed: true,
    };

    #[test]
    fn a_former_primary_stores_the_log_but_applies_nothing() {
        let former = stance_of("db1", |_| {});
        assert_eq!(former.log, Some(LogJob::Follow(Generation(3), node("db2"))));
        assert_eq!(
            (former.applies, former.server),
            (false, ServerDuty::Deposed)
        );
    }

    #[test]
    fn a_seal_deposes_the_primary_and_stops_the_log_but_not_the_appliers() {
        assert_eq!(
            stance_of("db2", |_| {}).log,
            Some(LogJob::Lead(Generation(3)))
        );
        let seal = |fence: &mut Fence| fence.directive.generation = Generation(4);
        let (primary, replica) = (stance_of("db2", seal), stance_of("db3", seal));
        assert_eq!((primary.log, primary.server), (None, ServerDuty::Deposed));
        assert_eq!((replica.log, replica.applies), (None, true));
    }

    #[test]
    fn going_offline_does_not_by_itself_stop_commits_waiting() {
        let offline = stance_of("db2", |fence| {
            fence.directive.members[1].replicator_online = false
        });
        assert_eq!((offline.log, offline.server), (None, WAITING));
    }

    #[test]
    fn an_unadmitted_agent_does_no_work_and_uses_no_grant() {
        let grant = |fence: &mut Fence| fence.directive.grant = Some(Grant(1));
        assert_ne!(stance_of("db2", grant).server, WAITING);
        let stranger = stance_of("db2", |fence| {
            grant(fence);
            fence.agent = AgentId(99);
        });
        assert_eq!((stranger.log, stranger.server), (None, WAITING));
    }
}
