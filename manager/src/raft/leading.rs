//! What the leader does for a request, its own or another manager's.

use super::join;
use super::node::Node;
use super::service::unavailable;
use super::timing::SURVEY;
use super::types::{LogId, Member, Metrics, Proposal};
use openraft::async_runtime::watch::WatchReceiver;
use openraft::errors::ClientWriteError;
use openraft::impls::ProgressResponder;
use openraft::{LogIdOptionExt, ReadPolicy};
use scheelite_proto::NodeName;
use scheelite_proto::grpc::explain;
use tonic::Status;

impl Node {
    /// Costs a round of heartbeats and no fsync. The entry it names is of this leader's term, and
    /// covers everything committed.
    pub async fn confirm_majority(&self) -> Result<LogId, Status> {
        match self.core.get_read_log_id(ReadPolicy::ReadIndex).await {
            Ok((read, _)) => Ok(*read.log_id()),
            Err(error) => Err(Status::failed_precondition(error.to_string())),
        }
    }

    /// True if the proposal was declined, and so is in no log: this manager does not lead in
    /// `term`, is stepping aside, or has lost its majority.
    pub async fn append_unless_declined(
        &self,
        term: u64,
        proposal: Proposal,
    ) -> Result<bool, Status> {
        let (responder, result) = ProgressResponder::complete_only();
        let write = self.core.write(proposal).with_leader(term);
        write.responder(responder).await.map_err(unavailable)?;
        let result = result.await.map_err(unavailable)?;
        Ok(matches!(result, Err(ClientWriteError::ForwardToLeader(_))))
    }

    /// There is no way back from stepping aside but an election, so `to` must first prove fit.
    pub async fn step_aside(&self, to: &NodeName) -> Result<(), String> {
        self.prove_fit(to).await?;
        let stepped = self
            .core
            .trigger()
            .transfer_leader(Member(to.clone()))
            .await;
        stepped.map_err(|fatal| fatal.to_string())
    }

    /// It answers, and holds the log as it is now.
    pub async fn prove_fit(&self, to: &NodeName) -> Result<(), String> {
        let alive = async { join::ask(self, &self.peers.get(to)?).await };
        let answer = alive.await.map_err(|status| explain(&status))?;
        let to = Member(to.clone());
        let end = self.core.metrics().borrow_watched().last_log_index;
        let holds_log = |metrics: &Metrics| {
            let matched = metrics.replication.as_ref().and_then(|all| all.get(&to));
            matched.is_some_and(|matched| matched.index() >= end)
        };
        let wait = self.core.wait(Some(SURVEY));
        if !answer.joined || wait.metrics(holds_log, "transfer").await.is_err() {
            return Err("it has not caught up with the leader".to_owned());
        }
        Ok(())
    }
}
