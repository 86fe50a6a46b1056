//! Under `async` no acknowledgement fences the primary. So it takes writes only while a majority of
//! managers keeps confirming its generation, and they wait out the lease before they replace it.

use crate::agent::Agent;
use crate::server::{Server, depose::depose};
use crate::trouble::{Result, Trouble, within};
use futures::future::select_ok;
use scheelite_proto::grpc::pb;
use scheelite_proto::{Generation, Incarnation};
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

const RENEWAL_INTERVAL: Duration = Duration::from_millis(250);
const LOOK_AGAIN: Duration = Duration::from_millis(50);
const CLOSE_LIMIT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Lease {
    /// The generation that was confirmed, and when the lease on it ends.
    term: watch::Sender<Option<(Generation, Instant)>>,
    /// The run of the server that was made read-only for want of it.
    closed: watch::Sender<Option<Incarnation>>,
}

impl Lease {
    pub fn is_lacking(&self, agent: &Agent) -> bool {
        let held = |(of, end), generation| of == generation && Instant::now() < end;
        let term = *self.term.borrow();
        leased_reign(agent).is_some_and(|reign| !term.is_some_and(|term| held(term, reign)))
            && !agent.fence().is_released()
    }

    /// Returns at once if none is needed.
    pub async fn until_held(&self, agent: &Agent) -> Result<()> {
        let (mut term, mut fence) = (self.term.subscribe(), agent.store.fence.clone());
        while self.is_lacking(agent) {
            tokio::select! {
                changed = term.changed() => changed?,
                changed = fence.changed() => changed?,
            }
        }
        Ok(())
    }

    pub fn has_closed(&self, run: Incarnation) -> bool {
        *self.closed.borrow() == Some(run)
    }
}

fn leased_reign(agent: &Agent) -> Option<Generation> {
    let fence = agent.fence();
    let leads = agent.stance().server.is_primary();
    (leads && fence.directive.leased).then(|| fence.sealed())
}

pub async fn run(agent: &Agent, server: &Server) -> Result<Infallible> {
    tokio::select! {
        outcome = keep_renewing(agent) => outcome,
        outcome = enforce(agent, server) => outcome,
    }
}

async fn keep_renewing(agent: &Agent) -> Result<Infallible> {
    let mut fence = agent.store.fence.clone();
    loop {
        if let Some(generation) = leased_reign(agent)
            && let Err(error) = renew(agent, generation).await
        {
            tracing::debug!(%error, "the lease was not renewed");
        }
        timeout(RENEWAL_INTERVAL, fence.changed())
            .await
            .unwrap_or(Ok(()))?;
    }
}

async fn renew(agent: &Agent, generation: Generation) -> Result<()> {
    let (asked, length) = (Instant::now(), agent.config.lease());
    let members = agent.fence().directive.members.clone();
    let ask = members.iter().map(|member| {
        Box::pin(async move {
            let request = pb::LeaseRequest {
                generation: generation.0,
            };
            Ok::<_, Trouble>(agent.manager(&member.node)?.renew_lease(request).await?)
        })
    });
    within(length / 3, "asking the managers", select_ok(ask)).await?;
    agent
        .lease
        .term
        .send_replace(Some((generation, asked + length)));
    // The majority is back, which ends what an operator did in its absence.
    if agent.fence().is_released() && agent.fence().grant().is_some() {
        agent.store.run(|vault| vault.set_released(None)).await?;
    }
    Ok(())
}

async fn enforce(agent: &Agent, server: &Server) -> Result<Infallible> {
    loop {
        // An agent that has just started, or just been told to hold a lease, must first ask for one.
        while leased_reign(agent).is_none() {
            sleep(RENEWAL_INTERVAL).await;
        }
        let _ = timeout(agent.config.lease() / 3, agent.lease.until_held(agent)).await;
        while leased_reign(agent).is_some() {
            if agent.lease.is_lacking(agent)
                && server.facts.borrow().report.writable
                && let Err(error) =
                    within(CLOSE_LIMIT, "stopping writes", close(agent, server)).await
            {
                tracing::warn!(%error, "the lease has run out, and the server still takes writes");
            }
            sleep(LOOK_AGAIN).await;
        }
    }
}

async fn close(agent: &Agent, server: &Server) -> Result<()> {
    let mut admin = server.admin().await?;
    let run = server.facts.borrow().report.incarnation;
    agent.lease.closed.send_replace(Some(run));
    depose(server, &mut admin).await?;
    agent.raise(format!(
        "the primary {} went read-only, because no majority of managers renewed its lease",
        agent.name
    ));
    server.refresh().await.map(drop)
}
