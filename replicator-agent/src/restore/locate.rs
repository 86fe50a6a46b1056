//! Runs a search over a reign's transactions: in any member's log, or in its primary's binlog.

use super::search::{self, Found, Mark, Search, Step, Verdict};
use crate::agent::Agent;
use crate::heartbeats;
use crate::server::{binlog_files, tracking::Position};
use crate::trouble::{Result, Trouble, within};
use scheelite_binlog::{Error, Event, GtidId, Place, Splitter};
use scheelite_proto::grpc::pb::{
    self, locate_request, location, restoring_client::RestoringClient,
};
use scheelite_proto::grpc::{FromWire, IntoWire};
use scheelite_proto::{
    BinlogPosition, EventId, Generation, Link, NodeName, Reign, Seqno, Timestamp,
};
use scheelite_thl::Record;
use std::path::Path;
use std::time::Duration;

const BATCH_BYTES: usize = 1 << 20;
const HEARTBEAT_LIMIT: Duration = Duration::from_secs(10);

/// Asks the members in turn, this one first, until one can tell.
pub async fn anywhere(
    agent: &Agent,
    reign: &Reign,
    known: Option<&Link>,
    mark: Mark,
) -> Result<Verdict> {
    let fence = agent.fence();
    let mut nodes: Vec<_> = fence.directive.members.iter().map(|it| &it.node).collect();
    nodes.sort_by_key(|node| **node != agent.name);
    let mut reasons = Vec::new();
    for node in nodes {
        match ask(agent, node, reign, known, mark.clone()).await {
            Err(why) => reasons.push(format!("{node}: {why}")),
            verdict => return verdict,
        }
    }
    Err(Trouble::Lasting(format!(
        "this database was restored from a backup of a primary, and no member can tell which \
         transactions after seqno {} it holds ({}); try again, or provision it",
        Seqno::signed(known.map(|link| link.seqno)),
        reasons.join("; ")
    )))
}

async fn ask(
    agent: &Agent,
    node: &NodeName,
    reign: &Reign,
    known: Option<&Link>,
    mark: Mark,
) -> Result<Verdict> {
    // This node's own binlog, if it had one of that reign, may have been replaced with the data.
    if *node == agent.name {
        return in_log(agent, reign, known, begin(reign, known, mark)?).await;
    }
    let request = pb::LocateRequest {
        generation: reign.generation.0,
        after: known.cloned().into_wire(),
        mark: Some(match mark {
            Mark::Coordinates(at) => locate_request::Mark::Coordinates(at.into_wire()),
            Mark::Gtids(set) => locate_request::Mark::Gtids(set),
        }),
    };
    let mut peer = RestoringClient::new(agent.channel(node)?);
    Ok(match peer.locate(request).await?.into_inner().kind {
        Some(location::Kind::Unmoved(_)) => Ok(None),
        Some(location::Kind::Refusal(why)) => Err(why),
        Some(location::Kind::Moved(last)) => Ok(Some(Found {
            span: Duration::from_millis(last.span_millis),
            position: Position {
                seqno: Seqno(last.seqno),
                fragno: last.fragno,
                epoch: reign.epoch,
                source: reign.primary.clone(),
                event_id: last.event_id.parse().map_err(Trouble::lasting)?,
                commit_time: Timestamp(last.commit_time),
            },
        })),
        None => return Err(Trouble::lasting("it speaks a newer protocol")),
    })
}

/// For another agent.
pub async fn answer(agent: &Agent, request: pb::LocateRequest) -> Result<pb::Location> {
    let fence = agent.fence();
    let reign = fence
        .directive
        .history
        .reign(Generation(request.generation));
    let reign = reign.ok_or_else(|| Trouble::passing("it has not heard of that reign"))?;
    let known: Option<Link> = FromWire::from_wire(request.after)?;
    let mark = match request.mark {
        Some(locate_request::Mark::Coordinates(at)) => Mark::Coordinates(FromWire::from_wire(at)?),
        Some(locate_request::Mark::Gtids(set)) => Mark::Gtids(set),
        None => return Err(Trouble::lasting("it speaks an older protocol")),
    };
    let search = begin(reign, known.as_ref(), mark)?;
    let verdict = match in_log(agent, reign, known.as_ref(), search.clone()).await {
        Err(_) if reign.primary == agent.name => {
            mark_the_end(agent, reign).await?;
            let (dir, reign) = (agent.server_files().await?.binlog_dir, reign.clone());
            let read = move || in_binlog(&dir, &reign, known.as_ref(), search);
            tokio::task::spawn_blocking(read).await??
        }
        verdict => verdict?,
    };
    let kind = match verdict {
        Err(why) => location::Kind::Refusal(why),
        Ok(None) => location::Kind::Unmoved(pb::Empty {}),
        Ok(Some(Found { position, span })) => location::Kind::Moved(pb::LastHeld {
            seqno: position.seqno.0,
            fragno: position.fragno,
            event_id: position.event_id.to_string(),
            commit_time: position.commit_time.0,
            span_millis: span.as_millis().try_into().unwrap_or(u64::MAX),
        }),
    };
    Ok(pb::Location { kind: Some(kind) })
}

fn begin(reign: &Reign, known: Option<&Link>, mark: Mark) -> Result<Search> {
    Ok(Search::new(mark, &reign.primary, start(reign, known)?))
}

fn start<'a>(reign: &'a Reign, known: Option<&'a Link>) -> Result<&'a BinlogPosition> {
    search::start(reign, known).ok_or_else(|| Trouble::passing("that reign has not begun"))
}

/// In the reign that is in force, a new heartbeat lies after whatever any backup holds.
async fn mark_the_end(agent: &Agent, reign: &Reign) -> Result<bool> {
    let lead = agent.lead.borrow().clone();
    let Some(lead) = lead.filter(|lead| lead.generation == reign.generation) else {
        return Ok(false);
    };
    let heartbeat = lead.during(lead.heartbeat(agent, heartbeats::RESTORE));
    within(HEARTBEAT_LIMIT, "writing a heartbeat", heartbeat).await?;
    Ok(true)
}

async fn in_log(
    agent: &Agent,
    reign: &Reign,
    known: Option<&Link>,
    mut search: Search,
) -> Result<Verdict> {
    if let Some(verdict) = search.verdict() {
        return Ok(verdict);
    }
    let limit = agent.fence().directive.history.limit(reign.generation);
    let mut cursor = agent.store.cursor(Seqno::after(known.map(|it| it.seqno)));
    let (mut reached, mut opening, mut marked) = (start(reign, known)?.clone(), None, false);
    while Some(cursor.next()) != limit {
        let stored = agent.store.tip.borrow().synced_seqno();
        let through = limit.map_or(stored, |limit| stored.min(limit.previous()));
        let records = cursor.read(through, BATCH_BYTES).await?;
        if records.is_empty() {
            if marked {
                break;
            }
            marked = mark_the_end(agent, reign).await?;
            if !marked {
                let next = cursor.next();
                return Err(Trouble::Passing(format!(
                    "its log ends before seqno {next}"
                )));
            }
        }
        for record in records {
            let header = record.header();
            if (header.generation, &header.continues_from) != (reign.generation, &reached) {
                return Err(Trouble::Lasting(format!(
                    "its seqno {} does not continue from {reached}",
                    header.seqno
                )));
            }
            if header.fragno == 0 {
                opening = Some(first_event(&record)?);
            }
            let Some(first) = opening.take_if(|_| header.last_fragment) else {
                continue;
            };
            reached = header.event_id.position.clone();
            let begins = BinlogPosition {
                file: reached.file.clone(),
                offset: offset_of(&first),
            };
            if let Some(verdict) = search.take(step(begins, header.into(), &first)?) {
                return Ok(verdict);
            }
        }
    }
    Ok(search.exhausted())
}

/// The Gtid event, which follows the format description.
fn first_event(record: &Record) -> Result<Event> {
    let mut events = Splitter::default();
    events.push(record.payload());
    events.next_event()?;
    let empty = || Trouble::Lasting(format!("seqno {} is empty", record.header().seqno));
    events.next_event()?.ok_or_else(empty)
}

/// By its header, whose count wraps at 4 GiB. Too low an offset only makes the search stricter.
fn offset_of(event: &Event) -> u64 {
    const END_OFFSET: std::ops::Range<usize> = 13..17;
    let field = event.bytes().get(END_OFFSET);
    let end = (field.and_then(|it| it.try_into().ok())).map_or(0, u32::from_le_bytes);
    u64::from(end).saturating_sub(event.size() as u64)
}

fn step(begins: BinlogPosition, position: Position, first: &Event) -> Result<Step, Error> {
    let gtid = match first.gtid()?.id {
        GtidId::MySql(id) => Some(id),
        GtidId::MariaDb { .. } | GtidId::Anonymous => None,
    };
    Ok(Step {
        begins,
        position,
        gtid,
    })
}

/// It blocks.
fn in_binlog(
    dir: &Path,
    reign: &Reign,
    known: Option<&Link>,
    mut search: Search,
) -> Result<Verdict> {
    enum Stop {
        Decided(Verdict),
        Unreadable(Error),
    }
    impl From<Error> for Stop {
        fn from(error: Error) -> Self {
            Self::Unreadable(error)
        }
    }
    let (mut seqno, mut opening) = (Seqno::after(known.map(|link| link.seqno)), None);
    let mut from = start(reign, known)?.clone();
    let outcome = binlog_files::each_piece(dir, &mut from, |piece, place, begins| {
        if let Place::First { .. } = place {
            opening = Some((begins.clone(), piece.event.clone()));
        }
        let (Place::Last { thread }, Some((begins, first))) = (place, &opening) else {
            return Ok(());
        };
        if reign.end.as_ref().is_some_and(|end| piece.end > *end) {
            return Err(Stop::Decided(search.exhausted()));
        }
        let position = Position {
            seqno,
            fragno: 0,
            epoch: reign.epoch,
            source: reign.primary.clone(),
            event_id: EventId {
                position: piece.end.clone(),
                thread: *thread,
            },
            commit_time: Timestamp::from_seconds(first.timestamp()),
        };
        seqno = seqno.next();
        let verdict = search.take(step(begins.clone(), position, first)?);
        verdict.map_or(Ok(()), |verdict| Err(Stop::Decided(verdict)))
    });
    match outcome {
        Ok(()) => Ok(search.exhausted()),
        Err(Stop::Decided(verdict)) => Ok(verdict),
        Err(Stop::Unreadable(cause)) => Err(cause.into()),
    }
}
