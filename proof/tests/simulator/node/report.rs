//! What the simulated agent tells the managers.

use super::Node;
use crate::env::Env;
use scheelite_proto::{
    AgentReport, Fault, ReplicatorState, Revision, ServerReport, ServerState, Standing,
};
use scheelite_replicator_agent::internals::stance::ServerDuty;

/// When any of this changes, a report goes out at once.
pub type Headline = (Revision, ReplicatorState, Option<(bool, bool, bool)>);

impl Node {
    pub fn headline(&self) -> Headline {
        let server = self.server.as_ref();
        (
            self.store.fence.directive.revision,
            self.replicator_state(),
            server.map(|it| (it.running, it.writable.is_some(), it.semi_sync)),
        )
    }

    pub fn report(&self, env: &Env) -> AgentReport {
        let (fence, agent) = (&self.store.fence, &self.agent);
        let server = self.server.as_ref().map(|server| ServerReport {
            state: match server.running {
                true => ServerState::Online,
                false => ServerState::Stopped,
            },
            incarnation: agent.incarnation,
            writable: server.writable.is_some(),
            semi_sync: server.running && server.semi_sync,
            ..ServerReport::default()
        });
        let told = (agent.lead.as_ref()).map_or(agent.told, |lead| lead.committed());
        let followers = self.followers().iter();
        AgentReport {
            agent: fence.agent,
            revision: fence.directive.revision,
            sealed: fence.sealed(),
            given_up: fence.given_up,
            standing: self.standing(),
            replicator: self.replicator_state(),
            log_fault: agent.fault.clone().map(|message| Fault {
                seqno: None,
                message,
            }),
            first_stored: self.store.first(),
            last_stored: self.store.stored(),
            committed: told.max(self.store.history().committed()),
            applied: match agent.stance.server {
                ServerDuty::Primary { .. } => self.store.stored(),
                _ => self.server.as_ref().and_then(|it| it.tracked.clone()),
            },
            followers: followers.map(|it| env.names[it.host].clone()).collect(),
            server: server.unwrap_or_default(),
            uptime_millis: env.now,
            ..AgentReport::default()
        }
    }

    fn replicator_state(&self) -> ReplicatorState {
        let agent = &self.agent;
        let server_down = self.server.as_ref().is_some_and(|server| !server.running);
        let receiving = agent.session.as_ref().is_some_and(|it| it.flowing);
        if agent.fault.is_some() {
            ReplicatorState::Error
        } else if agent.stance.log.is_none() && self.standing() == Standing::Unadmitted {
            ReplicatorState::Start
        } else if !agent.stance.online {
            ReplicatorState::Offline
        } else if (agent.lead.is_some() && !server_down)
            || (receiving && !(server_down && agent.stance.applies))
        {
            ReplicatorState::Online
        } else {
            ReplicatorState::Synchronizing
        }
    }
}
