//! Receives records, syncs them, and only then says so.

use super::{KEEP_ALIVE, patience};
use crate::agent::Agent;
use crate::meters::Station;
use crate::protocol::chain;
use crate::server::{Server, tracking::Position};
use crate::trouble::{Result, Trouble, within};
use futures::StreamExt;
use scheelite_proto::grpc::IntoWire;
use scheelite_proto::grpc::pb::{self, follower_message, sender_message};
use scheelite_proto::{Generation, Link, NodeName, Seqno, Standing};
use scheelite_thl::Record;
use std::sync::atomic::Ordering;
use std::time::Instant;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;

/// Messages that have already arrived share one fsync, up to this many.
const MESSAGES_PER_SYNC: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub enum Goal {
    /// Follow the primary for as long as it reigns.
    Follow,
    /// Copy a sealed log up to this seqno.
    Through(Seqno),
    /// Fetch what the primary's log lacks.
    Stretch {
        through: Seqno,
        /// Without it, from the source's log.
        binlog: Option<pb::BinlogStretch>,
        /// Stop early, once this many bytes and a whole transaction have come.
        portion: Option<u64>,
    },
}

impl Goal {
    fn is_met(&self, [start, now]: [Option<Seqno>; 2], bytes: u64) -> bool {
        match *self {
            Self::Follow => false,
            Self::Through(through) => now >= Some(through),
            Self::Stretch {
                through, portion, ..
            } => now >= Some(through) || (now > start && portion.is_some_and(|it| bytes >= it)),
        }
    }
}

pub async fn run(
    agent: &Agent,
    generation: Generation,
    primary: NodeName,
    stop: CancellationToken,
) -> Result<()> {
    agent.refused_for_want.store(false, Ordering::Relaxed);
    let following = receive(agent, generation, &primary, Goal::Follow);
    let outcome = stop.run_until_cancelled(following).await.unwrap_or(Ok(()));
    outcome.map_err(|trouble| {
        trouble.during(format_args!(
            "Event extraction failed, receiving from {primary}"
        ))
    })
}

pub async fn receive(
    agent: &Agent,
    generation: Generation,
    source: &NodeName,
    goal: Goal,
) -> Result<()> {
    let _turn = agent.log_turn.lock().await;
    agent.store.run(|vault| vault.settle()).await?;
    anchor_empty_log(agent).await?;
    let (start, mut bytes) = (agent.store.tip.borrow().synced_seqno(), 0);
    let arrived = |bytes| goal.is_met([start, agent.store.tip.borrow().synced_seqno()], bytes);
    if arrived(0) {
        return Ok(());
    }

    let (outbox, outgoing) = mpsc::channel(4);
    let send = async |message| {
        let message = pb::FollowerMessage {
            message: Some(message),
        };
        outbox
            .send(message)
            .await
            .map_err(|_| Trouble::passing("the stream was closed"))
    };
    send(follower_message::Message::Hello(hello(
        agent, generation, &goal,
    )))
    .await?;
    let limit = patience(&agent.config);
    let call = async {
        Ok(agent
            .peer(source)?
            .follow(ReceiverStream::new(outgoing))
            .await?)
    };
    let mut inbox = within(limit, "connecting", call)
        .await?
        .into_inner()
        .ready_chunks(MESSAGES_PER_SYNC);

    let mut answered = Instant::now();
    while !arrived(bytes) {
        let next = async {
            inbox
                .next()
                .await
                .ok_or_else(|| Trouble::passing("the stream ended"))
        };
        let messages = within(limit, "waiting for the sender", next).await?;
        if goal == Goal::Follow && messages.iter().flatten().any(|it| it.lacks_records) {
            agent.refused_for_want.store(true, Ordering::Relaxed);
        }
        let batch = merge(messages)?;
        bytes += batch.frames.iter().map(|it| it.len() as u64).sum::<u64>();
        let brought_records = !batch.frames.is_empty();
        store(agent, generation, batch).await?;
        if goal == Goal::Follow {
            agent.log_stage.running();
        }
        if brought_records || answered.elapsed() >= KEEP_ALIVE / 2 {
            let last = agent.store.tip.borrow().synced.clone().into_wire();
            send(follower_message::Message::Stored(pb::Stored { last })).await?;
            answered = Instant::now();
        }
    }
    Ok(())
}

fn hello(agent: &Agent, generation: Generation, goal: &Goal) -> pb::Hello {
    let tip = agent.store.tip.borrow().clone();
    pb::Hello {
        node: agent.name.to_string(),
        generation: generation.into_wire(),
        last: tip.synced.clone().into_wire(),
        checksum: tip.last.as_ref().map(|(_, checksum)| *checksum),
        anywhere: begins_anywhere(agent),
        refilling: tip.standing == Standing::Refilling,
        tail: *goal != Goal::Follow,
        binlog: match goal {
            Goal::Stretch { binlog, .. } => binlog.clone(),
            _ => None,
        },
    }
}

fn begins_anywhere(agent: &Agent) -> bool {
    agent.server.is_none() && agent.store.tip.borrow().synced.is_none()
}

fn merge(messages: Vec<Result<pb::SenderMessage, tonic::Status>>) -> Result<pb::Batch> {
    let mut merged = pb::Batch::default();
    for message in messages {
        match message?.message {
            Some(sender_message::Message::Batch(batch)) => {
                merged.frames.extend(batch.frames);
                merged.committed = merged.committed.max(batch.committed);
                merged.whole_at = merged.whole_at.or(batch.whole_at);
            }
            Some(sender_message::Message::Refusal(reason)) => return Err(Trouble::Lasting(reason)),
            None => {
                return Err(Trouble::lasting(
                    "the sender speaks a newer protocol; upgrade this agent",
                ));
            }
        }
    }
    Ok(merged)
}

async fn store(agent: &Agent, generation: Generation, batch: pb::Batch) -> Result<()> {
    // A frame damaged on its way here is asked for again.
    let records: Result<Vec<_>, _> = batch.frames.into_iter().map(Record::decode).collect();
    let records = records.map_err(Trouble::passing)?;
    if let Some(first) = records.first() {
        if begins_anywhere(agent) {
            agent
                .store
                .anchor(chain::predecessor(
                    first.header(),
                    &agent.fence().directive.history,
                ))
                .await?;
        }
        let (began, load) = (Instant::now(), crate::meters::Load::of(&records));
        agent
            .store
            .run(move |vault| vault.append(generation, &records))
            .await?;
        agent.meters.applied(Station::RemoteToLog, began);
        agent.meters.count(Station::RemoteToLog, load);
    }
    if let Some(seqno) = batch.committed {
        agent.note_committed(generation, Some(Seqno(seqno)));
    }

    let tip = agent.store.tip.borrow().clone();
    if tip.standing == Standing::Refilling
        && batch
            .whole_at
            .is_some_and(|at| tip.synced_seqno() >= Some(Seqno(at)))
    {
        agent
            .store
            .run(move |vault| vault.refilled(generation))
            .await?;
    }
    Ok(())
}

/// An empty log continues from what the database holds.
async fn anchor_empty_log(agent: &Agent) -> Result<()> {
    let Some(server) = agent
        .server
        .as_ref()
        .filter(|_| agent.store.tip.borrow().first.is_none())
    else {
        return Ok(());
    };
    let anchor = database_position(agent, server).await?;
    agent.store.anchor(anchor).await
}

/// The last transaction of the history that the tracking table shows.
pub async fn database_position(agent: &Agent, server: &Server) -> Result<Option<Link>> {
    let fence = agent.fence();
    let history = &fence.directive.history;
    let led = fence.led(&agent.name);
    let position = server
        .tracking
        .position(&mut server.connect().await?)
        .await?;
    let link = |position: &Position| position.link(history);
    Ok(
        match (
            position.as_ref().map(link),
            led.and_then(|led| history.limit(led)),
        ) {
            (None, _) => None,
            (Some(Some(link)), _) => Some(link),
            // A former primary's row can name one of its orphans.
            (Some(None), Some(limit)) => history.link_before(limit),
            (Some(None), None) => return Err(crate::apply::foreign_position(server)),
        },
    )
}
