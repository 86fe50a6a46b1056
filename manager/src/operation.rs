//! Runs the journalled operation on the leader. Every step can be repeated, and ends by committing
//! the next, so a new leader goes on from the journal alone.

pub mod calls;
mod membership;
mod promotion;
mod provision;
mod rebuild;
pub mod recovery;
mod sealing;
pub mod seat;
pub mod supply;

use crate::decide::Situation;
use crate::manager::Author;
use crate::raft::RaftError;
use crate::state::{Action, Operation, Proposal, Purpose, State, Step, Task};
use scheelite_proto::grpc::WireError;
use scheelite_proto::{OperationId, Policy};
use seat::Seat;
use std::sync::Arc;

/// Why a step did not complete.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("{0}")]
    Failed(String),
    #[error("the operation has moved on")]
    Superseded,
    #[error(transparent)]
    Raft(#[from] RaftError),
}

impl From<WireError> for Halt {
    fn from(error: WireError) -> Self {
        Self::Failed(error.to_string())
    }
}

/// A switch that an earlier leader had begun to carry out. It goes back unless it has committed.
pub fn inherited(state: &State) -> Option<OperationId> {
    let promotion = state.promotion()?;
    let under_way = promotion.purpose == Purpose::Switch
        && matches!(promotion.step, Step::Quiesce | Step::Freeze | Step::Seal);
    state
        .operation
        .as_ref()
        .filter(|_| under_way)
        .map(|operation| operation.id)
}

pub async fn run(manager: Arc<impl Seat>, id: OperationId, inherited: bool) {
    loop {
        let situation = manager.situation();
        let Some(operation) = situation
            .state
            .operation
            .clone()
            .filter(|operation| operation.id == id)
        else {
            return;
        };
        let turn = Turn {
            manager: &*manager,
            began: situation,
            operation,
        };
        let outcome = match &turn.operation.task {
            Task::Promotion(promotion) => promotion::take_step(&turn, promotion, inherited).await,
            Task::Provision(running) => provision::take_step(&turn, running).await,
            Task::Recovery {
                nodes,
                whole_service,
                ..
            } => recovery::run(&turn, nodes, *whole_service).await,
            Task::Rebuild { nodes, dir, .. } => rebuild::run(&turn, nodes, dir.as_deref()).await,
            Task::Membership { node, joins } => membership::take_step(&turn, node, *joins).await,
        };
        if let Err(error @ (Halt::Raft(_) | Halt::Failed(_))) = outcome {
            tracing::warn!(%error, "repeating a step of operation {id}");
            tokio::time::sleep(calls::RETRY_PAUSE).await;
        }
    }
}

/// One step of an operation.
pub struct Turn<'a, S> {
    pub manager: &'a S,
    /// Agents are commanded under this state's generation, whatever happens later.
    pub began: Situation,
    pub operation: Operation,
}

impl<S: Seat> Turn<'_, S> {
    /// Commits only while the journal and the generation are as this step found them.
    pub async fn commit_with(
        &self,
        decide: impl Fn(&Situation) -> Result<Option<Proposal>, Halt> + Sync,
    ) -> Result<(), Halt> {
        let guarded = |now: &Situation| {
            let same = now.state.operation.as_ref() == Some(&self.operation)
                && now.state.generation == self.began.state.generation;
            if same {
                decide(now)
            } else {
                Err(Halt::Superseded)
            }
        };
        self.manager
            .commit(Author::Operation, guarded)
            .await
            .map(drop)
    }

    /// The same, but what nobody asked for is repaired only while the policy is AUTOMATIC.
    pub async fn repair(
        &self,
        decide: impl Fn(&Situation) -> Result<Option<Proposal>, Halt> + Sync,
    ) -> Result<(), Halt> {
        self.commit_with(|now| match now.state.policy {
            policy if policy != Policy::Automatic && self.operation.task.is_automatic() => {
                Err(Halt::Failed(format!("the policy is now {policy}")))
            }
            _ => decide(now),
        })
        .await
    }

    pub async fn commit(&self, proposal: Proposal) -> Result<(), Halt> {
        self.commit_with(|_| Ok(Some(proposal.clone()))).await
    }

    pub async fn succeed(&self, summary: String) -> Result<(), Halt> {
        self.commit(Action::Finish { success: true }.saying(summary))
            .await
    }

    pub async fn fail(&self, summary: String) -> Result<(), Halt> {
        self.commit(Action::Finish { success: false }.alarming(summary))
            .await
    }
}
