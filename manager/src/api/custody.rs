//! The managers' part in `scheelite adopt` and `scheelite release`.

use super::execute::{EFFECT_LIMIT, PATIENCE};
use super::{Api, Reply, desk::LONGEST_ACTOR};
use crate::decide::{Situation, custody};
use crate::manager::Author;
use crate::operation::seat::Seat;
use crate::raft::RaftError;
use crate::state::{Proposal, State};
use scheelite_proto::grpc::actor;
use scheelite_proto::grpc::pb::{Empty, adopt};
use scheelite_proto::grpc::{FromWire, IntoWire};
use scheelite_proto::{BinlogPosition, Generation, NodeName, Revision};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::timeout;
use tonic::{Request, Response, Status};

struct Failed(Status);

impl From<RaftError> for Failed {
    fn from(error: RaftError) -> Self {
        Self(Status::unavailable(error.to_string()))
    }
}

impl Api {
    async fn confirm(&self) -> Result<(), Status> {
        let read = self.0.raft.read().await;
        read.map(drop).map_err(|error| Failed::from(error).0)
    }

    /// Gives a refusal `patience` to pass, and gives the state that the decision was made on.
    async fn enact(
        &self,
        actor: &str,
        patience: Duration,
        decide: impl Fn(&Situation) -> Result<Option<Proposal>, Status> + Sync,
    ) -> Result<Arc<State>, Status> {
        let actor = &actor[..actor.floor_char_boundary(LONGEST_ACTOR)];
        self.confirm().await?;
        let _ = timeout(patience, self.0.until(|now| decide(now).ok())).await;
        let commit = (self.0).commit(Author::Operator(actor), |now| decide(now).map_err(Failed));
        commit.await.map_err(|Failed(status)| status)
    }
}

fn decided(outcome: Result<Proposal, String>) -> Result<Option<Proposal>, Status> {
    outcome.map(Some).map_err(Status::failed_precondition)
}

fn done(_: Arc<State>) -> Response<Empty> {
    Response::new(Empty {})
}

#[tonic::async_trait]
impl adopt::custody_server::Custody for Api {
    async fn begin_adoption(&self, request: Request<adopt::Operator>) -> Reply<adopt::Attempt> {
        let begin = |now: &Situation| match now.state.founded() {
            true => Err(Status::already_exists("the service has begun already")),
            false => Ok(Some(custody::begin_adoption())),
        };
        let actor = actor::of(&request, &request.get_ref().actor);
        let basis = self.enact(&actor, Duration::ZERO, begin).await?;
        let revision = basis.revision.next().into_wire();
        Ok(Response::new(adopt::Attempt { revision }))
    }

    async fn adopt(&self, request: Request<adopt::Founding>) -> Reply<Empty> {
        let actor = actor::of(&request, &request.get_ref().actor);
        let founding = request.into_inner();
        let attempt = Revision(founding.attempt.unwrap_or_default().revision);
        let primary = NodeName::from_wire(founding.primary)?;
        let start = BinlogPosition::from_wire(founding.start)?;
        let adopt = |now: &Situation| decided(custody::adopt(now, attempt, &primary, &start));
        self.enact(&actor, PATIENCE, adopt).await.map(done)
    }

    async fn plan_release(&self, _: Request<Empty>) -> Reply<adopt::ReleasePlan> {
        self.confirm().await?;
        let ready = self.0.until(|now| plan_release(now).ok());
        let plan = timeout(PATIENCE, ready).await;
        let plan = plan.or_else(|_| plan_release(&self.0.situation()));
        plan.map(Response::new).map_err(Status::failed_precondition)
    }

    async fn begin_release(&self, request: Request<adopt::ReleaseStep>) -> Reply<Empty> {
        let actor = actor::of(&request, &request.get_ref().actor);
        let planned = Generation(request.get_ref().generation);
        let begin = |now: &Situation| decided(custody::begin_release(now, planned));
        self.enact(&actor, PATIENCE, begin).await.map(done)
    }

    async fn abandon_release(&self, request: Request<adopt::Operator>) -> Reply<Empty> {
        let abandon = |now: &Situation| match now.state.founded() {
            true => Ok(custody::abandon_release(now)),
            false => Err(Status::already_exists("the release has committed")),
        };
        let actor = actor::of(&request, &request.get_ref().actor);
        self.enact(&actor, Duration::ZERO, abandon).await.map(done)
    }

    async fn release(&self, request: Request<adopt::ReleaseStep>) -> Reply<Empty> {
        let actor = actor::of(&request, &request.get_ref().actor);
        let planned = Generation(request.get_ref().generation);
        let release = |now: &Situation| decided(custody::release(now, planned));
        self.enact(&actor, EFFECT_LIMIT, release).await.map(done)
    }
}

fn plan_release(now: &Situation) -> Result<adopt::ReleasePlan, String> {
    let state = &now.state;
    let (primary, replicas): (_, Vec<_>) = match &state.released_with {
        Some(primary) => (primary, state.released_replicas.iter().collect()),
        None => (
            &custody::releasable(now)?.name,
            state.replicas().map(|member| &member.name).collect(),
        ),
    };
    Ok(adopt::ReleasePlan {
        primary: primary.to_string(),
        replicas: replicas.iter().map(ToString::to_string).collect(),
        generation: state.generation.into_wire(),
        begun: state.is_being_released(),
        committed: state.released_with.is_some(),
        cautions: custody::release_cautions(now),
    })
}
