//! What trepctl and dsctl ask of an agent: unpack, call, pack.

mod adjust;
mod erase;
mod force;
mod inspect;
pub mod local;
mod locate;
mod resume;
mod set;
pub mod table;

use crate::agent::Agent;
use crate::api::{Api, Reply};
use crate::protocol::stance::ServerDuty;
use crate::trouble::{Result, Trouble};
use scheelite_proto::grpc::{FromWire, IntoWire, pb};
use scheelite_proto::{AdjustRequest, Seqno};
use tonic::{Request, Response};

/// As the heartbeat table has it.
const LONGEST_NAME: usize = 128;

#[tonic::async_trait]
impl pb::replicator_server::Replicator for Api {
    async fn inspect(&self, _: Request<pb::Empty>) -> Reply<pb::Inspection> {
        Ok(Response::new(inspect::inspect(&self.0).await.into_wire()))
    }

    async fn beat(&self, request: Request<pb::BeatRequest>) -> Reply<pb::Reached> {
        let seqno = beat(&self.0, &request.into_inner().name).await?.into_wire();
        Ok(Response::new(pb::Reached { seqno }))
    }

    async fn adjust(&self, request: Request<pb::AdjustRequest>) -> Reply<pb::Adjusted> {
        let (agent, request) = (
            self.0.clone(),
            AdjustRequest::from_wire(request.into_inner())?,
        );
        // It is finished even if its caller goes away.
        let work = async move { adjust::run(&agent, &request, adjust::Daemon::Running).await };
        let adjusted = tokio::spawn(work).await.map_err(Trouble::from)??;
        Ok(Response::new(adjusted.into_wire()))
    }

    async fn examine(&self, _: Request<pb::Empty>) -> Reply<pb::Examination> {
        Ok(Response::new(match &self.0.server {
            Some(server) => crate::server::examine::examine(server).await,
            None => pb::Examination::default(),
        }))
    }

    async fn locate(&self, request: Request<pb::Reached>) -> Reply<pb::Bookmarked> {
        let seqno = request.into_inner().seqno.map(Seqno);
        Ok(Response::new(locate::answer(&self.0, seqno).await?))
    }
}

/// Gives a seqno at or after the heartbeat.
async fn beat(agent: &Agent, name: &str) -> Result<Option<Seqno>> {
    let (node, lead) = (&agent.name, agent.lead.borrow().clone());
    let why = match (lead, agent.stance().server) {
        _ if name.chars().count() > LONGEST_NAME => {
            format!("a heartbeat's name has at most {LONGEST_NAME} characters")
        }
        (Some(lead), ServerDuty::Primary { .. }) => {
            return lead.during(lead.heartbeat(agent, name)).await;
        }
        (None, ServerDuty::Primary { .. }) => {
            format!("the replicator of {node} is not online; run `trepctl online` first")
        }
        _ => match agent.fence().directive.reign() {
            Some(reign) => format!(
                "{node} is not the primary, and only that writes heartbeats; add `-host {}`",
                reign.primary
            ),
            None => "the service has no primary just now; see `ls` in cctrl".into(),
        },
    };
    Err(Trouble::Lasting(why))
}
