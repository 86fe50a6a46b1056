//! Serves one follower: the handshake, then records as they are written.

use super::{KEEP_ALIVE, patience};
use crate::agent::Agent;
use crate::extract::Lead;
use crate::heartbeats;
use crate::protocol::chain;
use crate::protocol::handshake::{self, Claim, Holding, Lookup, Refusal};
use crate::repair::binlog::Extraction;
use crate::trouble::{Result, Trouble, within};
use scheelite_proto::grpc::FromWire;
use scheelite_proto::grpc::pb::{self, follower_message, sender_message};
use scheelite_proto::{Generation, NodeName, Seqno};
use scheelite_thl::Record;
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::{mpsc, watch};
use tonic::{Status, Streaming};

/// With one more record of the largest size, a message stays well under gRPC's 4 MiB.
const BATCH_BYTES: usize = 1 << 20;
/// The follower may have heard of a promotion a moment before this agent.
const CATCH_UP_ON_NEWS: Duration = Duration::from_secs(1);
/// How long news of a commit waits for records to travel with.
const LINGER: Duration = Duration::from_millis(5);

pub type Outbox = mpsc::Sender<Result<pb::SenderMessage, Status>>;
type Inbox = Streaming<pb::FollowerMessage>;

pub async fn serve(agent: &Agent, mut inbox: Inbox, outbox: Outbox) {
    let mut wanted = None;
    let Err(trouble) = session(agent, &mut inbox, &outbox, &mut wanted).await;
    let last_word = match trouble {
        Trouble::Passing(cause) => Err(Status::unavailable(cause)),
        Trouble::Lasting(reason) => {
            tracing::warn!(reason, "refused a follower");
            Ok(pb::SenderMessage {
                message: Some(sender_message::Message::Refusal(reason)),
                lacks_records: wanted.is_some_and(|wanted| lacks(agent, wanted)),
            })
        }
    };
    let _ = outbox
        .send_timeout(last_word, patience(&agent.config))
        .await;
}

/// Whether the log fails a follower that asked for `wanted` and all after it. The handshake reads the
/// record before.
fn lacks(agent: &Agent, wanted: Seqno) -> bool {
    let tip = agent.store.tip.borrow();
    let first = tip.first.unwrap_or(Seqno::after(tip.written_seqno()));
    wanted < first || (agent.store.unreadable()).is_some_and(|flaw| flaw.next() >= wanted)
}

async fn session(
    agent: &Agent,
    inbox: &mut Inbox,
    outbox: &Outbox,
    wanted: &mut Option<Seqno>,
) -> Result<Infallible> {
    let follower_message::Message::Hello(hello) = hear(agent, inbox).await? else {
        return Err(Trouble::lasting("a follower must begin with Hello"));
    };
    *wanted = Some(Seqno::after(hello.last.as_ref().map(|it| Seqno(it.seqno))));
    let (node, generation) = (
        NodeName::from_wire(hello.node.clone())?,
        Generation(hello.generation),
    );
    let mut fence = agent.store.fence.clone();
    let sealed = async {
        Ok(fence
            .wait_for(|fence| fence.sealed() >= generation)
            .await?
            .clone())
    };
    let fence = within(
        CATCH_UP_ON_NEWS,
        "waiting for news of the generation",
        sealed,
    )
    .await?;
    // A new member may have heard of its place before this agent has.
    if fence.directive.duty(&node).is_none() || (node == agent.name && hello.binlog.is_none()) {
        return Err(Trouble::Passing(format!(
            "{node} is not another member of this service"
        )));
    }
    let work = async {
        let outcome = if hello.tail {
            kept_alive(outbox, serve_tail(agent, &node, &hello, inbox, outbox)).await
        } else {
            let waiting = format!("waiting for the replicator of {} to go online", agent.name);
            let lead = within(CATCH_UP_ON_NEWS, &waiting, Lead::of(agent, generation)).await?;
            lead.during(kept_alive(
                outbox,
                serve_follower(agent, &lead, &node, &hello, inbox, outbox),
            ))
            .await
        };
        Ok(outcome)
    };
    // A follower of another generation will soon be told so by the managers.
    agent
        .during(generation, work)
        .await
        .map_err(Trouble::passing)?
}

/// Reading past a huge transaction can take longer than a follower waits in silence.
async fn kept_alive(
    outbox: &Outbox,
    work: impl Future<Output = Result<Infallible>>,
) -> Result<Infallible> {
    let tick = async {
        loop {
            tokio::time::sleep(KEEP_ALIVE).await;
            send(outbox, pb::Batch::default()).await?;
        }
    };
    tokio::select! {
        outcome = work => outcome,
        outcome = tick => outcome,
    }
}

async fn send(outbox: &Outbox, batch: pb::Batch) -> Result<()> {
    let message = pb::SenderMessage {
        message: Some(sender_message::Message::Batch(batch)),
        lacks_records: false,
    };
    outbox
        .send(Ok(message))
        .await
        .map_err(|_| Trouble::passing("the follower has gone"))
}

async fn serve_tail(
    agent: &Agent,
    node: &NodeName,
    hello: &pb::Hello,
    inbox: &mut Inbox,
    outbox: &Outbox,
) -> Result<Infallible> {
    let supply = async {
        if let Some(stretch) = hello.binlog.clone() {
            let after = FromWire::from_wire(hello.last.clone())?;
            return stream_binlog(Extraction::begin(agent, after, stretch).await?, outbox).await;
        }
        let from = shake_hands(agent, node, hello).await?;
        stream(agent, from, None, &watch::Sender::default(), outbox).await
    };
    let listen = async {
        loop {
            hear(agent, inbox).await?;
        }
    };
    tokio::select! {
        outcome = listen => outcome,
        outcome = supply => outcome,
    }
}

/// The follower ends the stream once it has synced all of it.
async fn stream_binlog(mut rest: Extraction, outbox: &Outbox) -> Result<Infallible> {
    while !rest.is_done() {
        let records;
        (records, rest) = rest.next_batch().await?;
        let frames = records.iter().map(|it| it.frame().clone()).collect();
        let batch = pb::Batch {
            frames,
            ..pb::Batch::default()
        };
        send(outbox, batch).await?;
    }
    std::future::pending().await
}

async fn serve_follower(
    agent: &Agent,
    lead: &Lead,
    node: &NodeName,
    hello: &pb::Hello,
    inbox: &mut Inbox,
    outbox: &Outbox,
) -> Result<Infallible> {
    let from = lead.vet(shake_hands(agent, node, hello).await)?;
    let _attached = lead.attach(node);
    lead.stored(node, FromWire::from_wire(hello.last.clone())?);
    let count = async {
        loop {
            if let follower_message::Message::Stored(stored) = hear(agent, inbox).await? {
                lead.stored(node, FromWire::from_wire(stored.last)?);
            }
        }
    };
    // A heartbeat lies after everything that the follower can have acknowledged before its loss.
    let whole_at = watch::Sender::default();
    let find_whole_at = async {
        if hello.refilling {
            let seqno = lead
                .insist_on_heartbeat(agent, heartbeats::REFILL)
                .await
                .map_err(Trouble::passing)?;
            whole_at.send_replace(seqno);
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = count => outcome,
        outcome = find_whole_at => outcome,
        outcome = stream(agent, from, Some(lead), &whole_at, outbox) => outcome,
    }
}

/// Gives the first seqno to send, once the follower's last record is known to be ours too.
async fn shake_hands(agent: &Agent, node: &NodeName, hello: &pb::Hello) -> Result<Seqno> {
    let tip = agent.store.tip.borrow().clone();
    let holding = Holding {
        first: tip.first,
        last: tip.written_seqno(),
    };
    if hello.anywhere {
        return Ok(holding.first.unwrap_or(Seqno::after(holding.last)));
    }
    let fence = agent.fence();
    let history = &fence.directive.history;
    let theirs = Claim {
        last: FromWire::from_wire(hello.last.clone())?,
        checksum: hello.checksum,
    };
    let claimed = theirs.last.as_ref().map(|link| link.seqno);
    let refuse = |refusal: Refusal| Trouble::Lasting(refusal.message(&agent.name, node, history));
    let ours = match handshake::lookup(claimed, holding) {
        Lookup::Ahead => {
            return Err(Trouble::passing(
                "this log is ahead of its sender's; waiting for it",
            ));
        }
        Lookup::Missing => return Err(refuse(Refusal::Missing { theirs, holding })),
        Lookup::Anchor => Claim {
            last: tip.written,
            checksum: None,
        },
        Lookup::Before(first) => {
            let last = chain::predecessor(last_fragment(agent, first).await?.header(), history);
            Claim {
                last,
                checksum: None,
            }
        }
        Lookup::Record(seqno) => {
            let record = last_fragment(agent, seqno).await?;
            Claim {
                last: Some(record.header().link()),
                checksum: Some(record.checksum()),
            }
        }
    };
    if !handshake::agree(&theirs, &ours) {
        return Err(refuse(Refusal::Differs { theirs, ours }));
    }
    Ok(Seqno::after(claimed))
}

async fn last_fragment(agent: &Agent, seqno: Seqno) -> Result<Record> {
    let mut cursor = agent.store.cursor(seqno);
    loop {
        let last = cursor.read(Some(seqno), BATCH_BYTES).await?.pop();
        if let Some(record) = last.filter(|record| record.header().last_fragment) {
            return Ok(record);
        }
    }
}

async fn stream(
    agent: &Agent,
    from: Seqno,
    lead: Option<&Lead>,
    whole_at: &watch::Sender<Option<Seqno>>,
    outbox: &Outbox,
) -> Result<Infallible> {
    let (mut cursor, mut tip) = (agent.store.cursor(from), agent.store.tip.clone());
    let mut whole_at = whole_at.subscribe();
    loop {
        let written = tip.borrow().written_seqno();
        let records = (agent.store.read_on(&mut cursor, written, BATCH_BYTES)).await?;
        let committed = lead.and_then(Lead::committed);
        let batch = pb::Batch {
            frames: records
                .iter()
                .map(|record| record.frame().clone())
                .collect(),
            committed: committed.map(|seqno| seqno.0),
            whole_at: whole_at.borrow_and_update().map(|seqno| seqno.0),
        };
        send(outbox, batch).await?;

        let unsent = Some(cursor.next());
        let more_committed = async {
            match lead {
                Some(lead) => lead.until_committed(Some(Seqno::after(committed))).await?,
                None => std::future::pending().await,
            }
            tokio::time::sleep(LINGER).await;
            Ok::<_, Trouble>(())
        };
        tokio::select! {
            more = async { tip.wait_for(|tip| tip.written_seqno() >= unsent).await.map(drop) } => more?,
            more = more_committed => more?,
            changed = whole_at.changed() => changed?,
        }
    }
}

async fn hear(agent: &Agent, inbox: &mut Inbox) -> Result<follower_message::Message> {
    let next = async { Ok(inbox.message().await?) };
    let message = within(patience(&agent.config), "waiting for the follower", next).await?;
    message
        .and_then(|message| message.message)
        .ok_or_else(|| Trouble::passing("the follower has gone"))
}
