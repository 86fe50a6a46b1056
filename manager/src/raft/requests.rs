//! Reads, proposals and transfers, from whichever manager is asked.
//!
//! A proposal is sent only to a leader that has just confirmed its majority, and is bound to that
//! leader's term. The proposer then watches its own log: either the entry is applied, or an entry of
//! a later term is, which proves that it never will be. Only then, or if the leader declined it, is
//! it sent again. So no change is applied twice, and no leader's answer is needed.

use super::RaftError;
use super::machine::Outcome;
use super::network::Client;
use super::node::Node;
use super::timing::{PATIENCE, RETRY};
use super::types::{LogId, Proposal, term_of};
use super::wire::{FORMAT, Wire};
use scheelite_proto::NodeName;
use scheelite_proto::grpc::{explain, pb};
use std::future::pending;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tonic::Status;

/// A leader that a majority has just confirmed.
pub struct Confirmed {
    leader: NodeName,
    term: u64,
}

impl Node {
    /// Returns once everything committed before this call is applied here.
    pub async fn catch_up(&self) -> Result<Confirmed, RaftError> {
        self.catch_up_by(Instant::now() + PATIENCE).await
    }

    async fn catch_up_by(&self, deadline: Instant) -> Result<Confirmed, RaftError> {
        tokio::select! {
            biased;
            cause = self.stopped() => Err(RaftError::Stopped { cause }),
            confirmed = timeout_at(deadline, self.find_leader()) => {
                confirmed.map_err(|_| self.no_majority())
            }
        }
    }

    async fn find_leader(&self) -> Confirmed {
        let mut leadership = self.leadership.subscribe();
        loop {
            let leader = leadership.borrow_and_update().leader(&self.name);
            let attempt = async {
                let Some(leader) = leader else {
                    return pending().await;
                };
                loop {
                    match self.catch_up_with(&leader).await {
                        Ok(term) => return Confirmed { leader, term },
                        Err(_) => sleep(RETRY).await,
                    }
                }
            };
            tokio::select! {
                confirmed = attempt => return confirmed,
                _ = leadership.changed() => {}
            }
        }
    }

    async fn catch_up_with(&self, leader: &NodeName) -> Result<u64, Status> {
        let target = if *leader == self.name {
            self.confirm_majority().await?
        } else {
            let request = pb::RaftConfirmRequest { format: FORMAT };
            let call = async |mut client: Client| client.confirm(request).await;
            LogId::unpack(self.peers.get(leader)?.call(PATIENCE, call).await?)?
        };
        self.applied(|id| id >= target).await;
        Ok(term_of(&target))
    }

    async fn applied(&self, enough: impl Fn(LogId) -> bool) {
        let mut applied = self.progress.applied.subscribe();
        // The sender lives as long as `self`.
        drop(applied.wait_for(|id| id.is_some_and(&enough)).await);
    }

    fn no_majority(&self) -> RaftError {
        let mut causes = self.peers.troubles();
        if !self.gate.is_open() {
            causes.push(format!(
                "{} has a new Raft store, and takes no part until it has heard the other managers",
                self.name
            ));
        }
        if causes.is_empty() {
            causes.push(format!("no leader was confirmed within {PATIENCE:?}"));
        }
        let cause = causes.join("; ");
        RaftError::NoMajority { cause }
    }

    pub async fn propose(&self, change: String) -> Result<Outcome, RaftError> {
        let deadline = Instant::now() + PATIENCE;
        let confirmed = self.catch_up_by(deadline).await?;
        self.propose_to(confirmed, change, deadline).await
    }

    /// Turns to later leaders until `deadline`. An attempt once made gets its full time, so that a
    /// late start does not end in an unknown outcome.
    pub async fn propose_to(
        &self,
        mut confirmed: Confirmed,
        change: String,
        deadline: Instant,
    ) -> Result<Outcome, RaftError> {
        loop {
            let attempt = tokio::select! {
                biased;
                attempt = self.attempt(&confirmed, change.clone()) => attempt,
                cause = self.stopped() => Err(format!("this manager stopped: {cause}")),
                () = sleep(PATIENCE) => Err(format!("no majority confirmed it within {PATIENCE:?}")),
            };
            if let Some(outcome) = attempt.map_err(|cause| RaftError::OutcomeUnknown { cause })? {
                return Ok(outcome);
            }
            confirmed = self.catch_up_by(deadline).await?;
        }
    }

    /// None if this attempt can never be applied; an error if that cannot be known.
    async fn attempt(&self, to: &Confirmed, change: String) -> Result<Option<Outcome>, String> {
        let ticket = rand::random();
        let mut outcome = self.progress.outcome_of(ticket);
        let declined = async {
            if !matches!(self.send(to, Proposal { ticket, change }).await, Ok(true)) {
                pending().await
            }
        };
        let arrived = tokio::select! {
            arrived = &mut outcome => arrived.map_err(|_| TryRecvError::Closed),
            () = self.applied(|id| term_of(&id) > to.term) => outcome.try_recv(),
            () = declined => return Ok(None),
        };
        match arrived {
            Ok(outcome) => Ok(Some(outcome)),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Closed) => Err("this manager fell behind meanwhile".to_owned()),
        }
    }

    /// Whether the leader declined.
    async fn send(&self, to: &Confirmed, proposal: Proposal) -> Result<bool, Status> {
        if to.leader == self.name {
            return self.append_unless_declined(to.term, proposal).await;
        }
        let request = pb::RaftSubmitRequest {
            format: FORMAT,
            term: to.term,
            proposal: Some(proposal.pack()),
        };
        let call = async |mut client: Client| client.submit(request).await;
        let answer = self.peers.get(&to.leader)?.call(PATIENCE, call).await?;
        Ok(answer.declined)
    }

    pub async fn transfer(&self, to: &NodeName) -> Result<(), RaftError> {
        if !self.peers.listed().contains(to) {
            return Err(RaftError::NotAMember { node: to.clone() });
        }
        let Confirmed { leader, .. } = self.catch_up().await?;
        if leader == *to {
            return Ok(());
        }
        let failure = |cause| RaftError::NotTransferred {
            to: to.clone(),
            cause,
        };
        self.ask_to_step_aside(&leader, to).await.map_err(failure)?;
        let mut leadership = self.leadership.subscribe();
        let leads = leadership.wait_for(|now| now.leader(&self.name).as_ref() == Some(to));
        match timeout(PATIENCE, leads).await {
            Ok(Ok(_)) => Ok(()),
            _ => Err(failure("it did not win the election".to_owned())),
        }
    }

    async fn ask_to_step_aside(&self, leader: &NodeName, to: &NodeName) -> Result<(), String> {
        if *leader == self.name {
            return self.step_aside(to).await;
        }
        let request = pb::RaftTransferRequest {
            format: FORMAT,
            to: to.to_string(),
        };
        let call = async |mut client: Client| client.transfer(request).await;
        let answer = async { self.peers.get(leader)?.call(PATIENCE, call).await };
        let answer = answer.await.map_err(|status| explain(&status))?;
        answer.refusal.map_or(Ok(()), Err)
    }
}
