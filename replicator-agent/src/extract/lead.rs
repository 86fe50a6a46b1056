//! The running state of a reign: who follows, what is committed, and how far extraction has come.

use super::RETRY_PAUSE;
use super::waits::Waits;
use crate::agent::Agent;
use crate::protocol::commit::Tally;
use crate::trouble::{Result, Trouble};
use scheelite_proto::{BinlogPosition, Generation, Link, NodeName, Quorum, Seqno};
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub struct Lead {
    pub generation: Generation,
    /// Why the log is served to nobody and confirms nothing.
    pub misnumbered: Option<String>,
    /// Changes when a newer record is confirmed.
    pub tally: watch::Sender<Tally>,
    /// One entry for each open stream, so a node that reconnects may stand twice for a moment.
    followers: watch::Sender<Vec<NodeName>>,
    /// All of the binlog up to here is in the log.
    pub(super) extracted: watch::Sender<Option<BinlogPosition>>,
    pub(super) waits: Waits,
    ended: CancellationToken,
}

/// Runs a closure when dropped.
pub struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Lead {
    pub(super) fn new(
        generation: Generation,
        quorum: Quorum,
        misnumbered: Option<String>,
        waits: Waits,
    ) -> Self {
        Self {
            generation,
            misnumbered,
            tally: watch::Sender::new(Tally::new(quorum)),
            followers: watch::Sender::default(),
            extracted: watch::Sender::default(),
            waits,
            ended: CancellationToken::new(),
        }
    }

    /// Offers this lead to senders and commands until the guard is dropped.
    pub(super) fn publish<'a>(self: &'a Arc<Self>, agent: &'a Agent) -> OnDrop<impl FnMut() + 'a> {
        agent.lead.send_replace(Some(self.clone()));
        OnDrop(|| {
            agent.lead.send_replace(None);
            self.ended.cancel();
        })
    }

    /// Waits until this agent extracts for `generation`.
    pub async fn of(agent: &Agent, generation: Generation) -> Result<Arc<Self>> {
        let mut lead = agent.lead.subscribe();
        loop {
            let current = lead.borrow_and_update().clone();
            match current {
                Some(lead) if lead.generation == generation => return Ok(lead),
                _ => lead.changed().await?,
            }
        }
    }

    /// Runs `work` for as long as extraction does.
    pub async fn during<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.ended.run_until_cancelled(work).await;
        outcome.unwrap_or_else(|| Err(Trouble::passing("the primary's replicator has stopped")))
    }

    /// The outcome of a follower's handshake. A misnumbered log refuses all, and says so.
    pub fn vet<T>(&self, handshake: Result<T>) -> Result<T> {
        match (&self.misnumbered, handshake) {
            (None, outcome) => outcome,
            (Some(flaw), Err(Trouble::Lasting(refusal))) => {
                Err(Trouble::Lasting(format!("{refusal}; {flaw}")))
            }
            (Some(flaw), _) => Err(Trouble::Lasting(format!(
                "Client handshake failure: {flaw}"
            ))),
        }
    }

    /// Lists `node` as a follower until the guard is dropped.
    pub fn attach<'a>(&'a self, node: &'a NodeName) -> OnDrop<impl FnMut() + 'a> {
        self.followers
            .send_modify(|followers| followers.push(node.clone()));
        OnDrop(move || {
            self.followers.send_modify(|followers| {
                if let Some(index) = followers.iter().position(|follower| follower == node) {
                    followers.swap_remove(index);
                }
            });
        })
    }

    pub fn followers(&self) -> Vec<NodeName> {
        let mut followers = self.followers.borrow().clone();
        followers.sort();
        followers.dedup();
        followers
    }

    pub fn stored(&self, node: &NodeName, last: Option<Link>) {
        let Some(last) = last.filter(|_| self.misnumbered.is_none()) else {
            return;
        };
        self.tally.send_if_modified(|tally| {
            let before = tally.confirmed().map(|link| link.seqno);
            tally.record(node, last);
            tally.confirmed().map(|link| link.seqno) != before
        });
        self.waits.end(self.committed(), Instant::now());
    }

    /// From here on, commits need the majorities of the agent's newest directive.
    pub fn follow_members(&self, agent: &Agent) {
        // Read under the lock, so that of two callers the later has the newer directive.
        self.tally.send_if_modified(|tally| {
            let quorum = agent.fence().directive.quorum();
            std::mem::replace(&mut tally.quorum, quorum) != tally.quorum
        });
    }

    pub fn committed(&self) -> Option<Seqno> {
        self.tally.borrow().confirmed().map(|link| link.seqno)
    }

    pub async fn until_committed(&self, seqno: Option<Seqno>) -> Result<()> {
        let reached = |tally: &Tally| tally.confirmed().map(|link| link.seqno) >= seqno;
        self.tally.subscribe().wait_for(reached).await?;
        Ok(())
    }

    /// Waits until the binlog up to `position` is in the log, and gives the log's last seqno.
    pub async fn until_extracted(
        &self,
        agent: &Agent,
        position: BinlogPosition,
    ) -> Result<Option<Seqno>> {
        let position = Some(position);
        self.extracted
            .subscribe()
            .wait_for(|extracted| *extracted >= position)
            .await?;
        Ok(agent.store.tip.borrow().synced_seqno())
    }

    /// Writes a heartbeat, and gives a seqno at or after it.
    pub async fn heartbeat(&self, agent: &Agent, name: &str) -> Result<Option<Seqno>> {
        let server = agent.server()?;
        let position = server.tracking.heartbeat(server, name).await?;
        self.until_extracted(agent, position).await
    }

    /// Writes a heartbeat, and waits until it is committed or extraction ends.
    pub async fn commit_heartbeat(&self, agent: &Agent, name: &str) -> Result<()> {
        let commit = async {
            self.until_committed(self.heartbeat(agent, name).await?)
                .await
        };
        self.during(commit).await
    }

    pub async fn insist_on_heartbeat(&self, agent: &Agent, name: &str) -> Result<Option<Seqno>> {
        loop {
            match self.heartbeat(agent, name).await {
                Err(Trouble::Passing(_)) => tokio::time::sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
    }
}
