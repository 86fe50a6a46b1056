//! Answers the other managers.

use super::join;
use super::leadership::Heard;
use super::node::Node;
use super::types::{LogId, Member, Proposal, Types, Vote};
use super::wire::{FORMAT, Wire, required};
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest};
use scheelite_proto::grpc::pb;
use tokio::time::Instant;
use tonic::{Request, Response, Status};

type Answer<T> = Result<Response<T>, Status>;

pub fn unavailable(error: impl ToString) -> Status {
    Status::unavailable(error.to_string())
}

impl Node {
    fn understand(&self, format: u32) -> Result<(), Status> {
        if format > FORMAT {
            return Err(Status::unimplemented(format!(
                "manager {0} reads Raft messages up to format {FORMAT}, not format {format}; \
                 upgrade Scheelite on {0}",
                self.name
            )));
        }
        Ok(())
    }

    fn hear(&self, leader: Vote) {
        let at = Instant::now();
        self.heard.send_replace(Some(Heard { leader, at }));
    }

    /// openraft answers a heartbeat only after every pending fsync, so a slow disk would look like
    /// a dead follower. A heartbeat claims nothing past `previous`, so it need not wait.
    async fn accept(
        &self,
        request: AppendEntriesRequest<Types>,
    ) -> Result<AppendEntriesResponse<Types>, Status> {
        let (leader, previous) = (request.vote.clone(), request.prev_log_id);
        let heartbeat = request.entries.is_empty();
        tokio::select! {
            // First, so that the core gets the request whichever branch answers.
            biased;
            response = self.core.append_entries(request) => response.map_err(unavailable),
            true = self.has_synced(leader, previous), if heartbeat => {
                Ok(AppendEntriesResponse::Success)
            }
        }
    }

    /// Whether `leader` is still followed, and its log is on this disk up to `id`.
    async fn has_synced(&self, leader: Vote, id: Option<LogId>) -> bool {
        let synced = self.core.watch_log_progress().get();
        if !synced.is_some_and(|synced| synced.vote == leader && synced.last_log_id >= id) {
            return false;
        }
        let followed = self
            .core
            .with_raft_state(move |state| *state.vote_ref() == leader);
        followed.await.unwrap_or(false)
    }
}

#[tonic::async_trait]
impl pb::raft_server::Raft for Node {
    async fn append(
        &self,
        request: Request<pb::RaftAppendRequest>,
    ) -> Answer<pb::RaftAppendAnswer> {
        self.understand(request.get_ref().format)?;
        let request = AppendEntriesRequest::unpack(request.into_inner())?;
        self.gate.admit().await?;
        self.admit_era(&request.vote)?;
        let leader = request.vote.clone();
        let response = self.accept(request).await?;
        if !matches!(response, AppendEntriesResponse::HigherVote(_)) {
            self.hear(leader);
        }
        Ok(Response::new(response.pack()))
    }

    async fn vote(&self, request: Request<pb::RaftVoteRequest>) -> Answer<pb::RaftVoteAnswer> {
        self.understand(request.get_ref().format)?;
        let request = Wire::unpack(request.into_inner())?;
        self.gate.admit_candidate(&request).await?;
        self.admit_era(&request.vote)?;
        let response = self.core.vote(request).await.map_err(unavailable)?;
        Ok(Response::new(response.pack()))
    }

    async fn pre_vote(&self, request: Request<pb::RaftVoteRequest>) -> Answer<pb::RaftVoteAnswer> {
        self.understand(request.get_ref().format)?;
        let request = Wire::unpack(request.into_inner())?;
        self.gate.admit_candidate(&request).await?;
        self.admit_era(&request.vote)?;
        let response = self.core.pre_vote(request).await.map_err(unavailable)?;
        Ok(Response::new(response.pack()))
    }

    async fn install(&self, request: Request<pb::RaftInstallRequest>) -> Answer<pb::RaftVote> {
        let request = request.into_inner();
        self.understand(request.format)?;
        let vote = required(request.vote, "vote")?;
        let snapshot = required(request.snapshot, "snapshot")?;
        self.gate.admit().await?;
        self.admit_era(&vote)?;
        let response = self.core.install_full_snapshot(vote, snapshot).await;
        Ok(Response::new(response.map_err(unavailable)?.vote.pack()))
    }

    async fn hand_over(&self, request: Request<pb::RaftHandOverRequest>) -> Answer<pb::Empty> {
        self.understand(request.get_ref().format)?;
        let request = TransferLeaderRequest::unpack(request.into_inner())?;
        self.gate.admit().await?;
        self.admit_era(request.from_leader())?;
        let response = self.core.handle_transfer_leader(request).await;
        (response.map_err(unavailable)?)
            .map_err(|refusal| Status::failed_precondition(refusal.to_string()))?;
        Ok(Response::new(pb::Empty {}))
    }

    async fn survey(
        &self,
        request: Request<pb::RaftSurveyRequest>,
    ) -> Answer<pb::RaftSurveyAnswer> {
        self.understand(request.get_ref().format)?;
        let answer = join::answer(self).await.map_err(unavailable)?;
        Ok(Response::new(answer))
    }

    async fn confirm(&self, request: Request<pb::RaftConfirmRequest>) -> Answer<pb::RaftLogId> {
        self.understand(request.get_ref().format)?;
        Ok(Response::new(self.confirm_majority().await?.pack()))
    }

    async fn submit(
        &self,
        request: Request<pb::RaftSubmitRequest>,
    ) -> Answer<pb::RaftSubmitAnswer> {
        let request = request.into_inner();
        self.understand(request.format)?;
        let proposal: Proposal = required(request.proposal, "proposal")?;
        (self.check(&proposal.change))
            .map_err(|refusal| Status::invalid_argument(refusal.to_string()))?;
        let declined = self.append_unless_declined(request.term, proposal).await?;
        Ok(Response::new(pb::RaftSubmitAnswer { declined }))
    }

    async fn transfer(
        &self,
        request: Request<pb::RaftTransferRequest>,
    ) -> Answer<pb::RaftTransferAnswer> {
        let request = request.into_inner();
        self.understand(request.format)?;
        let Member(to) = Wire::unpack(request.to)?;
        let refusal = self.step_aside(&to).await.err();
        Ok(Response::new(pb::RaftTransferAnswer { refusal }))
    }
}
