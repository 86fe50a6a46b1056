//! Notices writes made directly on a replica, by following its own binlog files.

mod footprint;

pub use footprint::Footprint;

use crate::agent::Agent;
use crate::server::{self, binlog_files, dialect::Dialect};
use crate::store::{Finding, Trail};
use crate::trouble::{Result, Trouble};
use mysql_async::prelude::Queryable;
use scheelite_binlog::{Error, FileReader};
use scheelite_proto::{BinlogFile, BinlogPosition, Errant};
use std::convert::Infallible;
use std::path::Path;
use std::time::{Duration, Instant};
use tokio::sync::{Mutex, watch};

const INTERVAL: Duration = Duration::from_millis(500);
/// Reading a stretch again after a restart does no harm, so mere progress is seldom saved.
const SAVE_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Lookout {
    /// Held while the trail is read or moved, with when it was last saved.
    turn: Mutex<Option<Instant>>,
    pub found: watch::Sender<Option<Errant>>,
}

pub async fn run(agent: &Agent) -> Result<Infallible> {
    let mut last_trouble = None;
    loop {
        let trouble = look(agent).await.err();
        if let Some(cause) = trouble.as_ref().filter(|_| trouble != last_trouble) {
            tracing::warn!(%cause, "cannot look for errant writes; trying again");
        }
        last_trouble = trouble;
        tokio::time::sleep(INTERVAL).await;
    }
}

/// What the binlog holds before `from` is accounted for.
pub async fn watch_from(agent: &Agent, from: BinlogPosition) -> Result<()> {
    let _turn = agent.lookout.turn.lock().await;
    let finding = stored(agent).await?.and_then(|trail| trail.finding);
    keep(agent, Trail { from, finding }, true).await
}

/// For a database that has been replaced, and so holds none of the writes that were found.
pub async fn begin_afresh(agent: &Agent, from: BinlogPosition) -> Result<()> {
    let (_turn, finding) = (agent.lookout.turn.lock().await, None);
    keep(agent, Trail { from, finding }, true).await
}

/// Reads the binlog to its end, and gives the errant writes that have not been accepted.
pub async fn look(agent: &Agent) -> Result<Option<Errant>> {
    let server = agent.server()?;
    let mut saved = agent.lookout.turn.lock().await;
    let is_replica = || {
        let copying = (agent.fence().directive.duty(&agent.name)).and_then(|duty| duty.copying);
        copying.is_none() && agent.stance().server.is_replica()
    };
    let readable = is_replica() && server.facts.borrow().online();
    let Some(old) = stored(agent).await? else {
        // The agent has lost its state, and cannot tell which of its binlog was a reign.
        if readable {
            let from = server::binlog_end(&mut server.connect().await?).await?;
            let finding = None;
            keep(agent, Trail { from, finding }, true).await?;
        }
        return Ok(None);
    };
    let accepted = (agent.fence().directive.duty(&agent.name)).and_then(|duty| duty.accepted);
    let mut trail = old.clone();
    trail.finding.take_if(|it| Some(it.id) == accepted);
    publish(agent, &trail);
    if readable {
        let further = follow(agent, trail.clone()).await?;
        // A node takes writes only after it has stopped being a replica.
        if is_replica() {
            trail = further;
        }
    }
    if trail != old {
        let due = saved.is_none_or(|saved| saved.elapsed() > SAVE_INTERVAL);
        let durably = due || trail.finding != old.finding || trail.from.file != old.from.file;
        keep(agent, trail, durably).await?;
        *saved = durably.then(Instant::now).or(*saved);
    }
    Ok(agent.lookout.found.borrow().clone())
}

async fn stored(agent: &Agent) -> Result<Option<Trail>> {
    agent.store.run(|vault| Ok(vault.trail())).await
}

async fn keep(agent: &Agent, trail: Trail, durably: bool) -> Result<()> {
    publish(agent, &trail);
    let keep = move |vault: &mut crate::store::Vault| vault.set_trail(trail, durably);
    agent.store.run(keep).await
}

fn publish(agent: &Agent, trail: &Trail) {
    let errant = trail.finding.as_ref().map(|finding| {
        let (count, show) = (finding.count, &finding.show);
        let text = match &finding.unreadable {
            None => format!(
                "it holds {count} errant transaction(s), written directly on it; `{show}` shows them"
            ),
            Some(cause) => {
                format!("its binlog could not be searched for errant writes ({cause}); try `{show}`")
            }
        };
        let id = finding.id;
        Errant { id, text }
    });
    agent.lookout.found.send_replace(errant);
}

/// Takes the trail to the end of the binlog.
async fn follow(agent: &Agent, mut trail: Trail) -> Result<Trail> {
    let (server, binlog_dir) = (agent.server()?, agent.server_files().await?.binlog_dir);
    let (place, from) = (binlog_dir.clone(), trail.from.clone());
    if tokio::task::spawn_blocking(move || ends_at(&place, &from)).await? {
        return Ok(trail);
    }
    let mut conn = server.connect().await?;
    let dialect = Dialect::of(&conn);
    let local = conn.query_first("SELECT @@global.server_id").await?;
    let local = local.ok_or_else(|| Trouble::passing("the server did not tell its id"))?;
    loop {
        let (dir, schema) = (binlog_dir.clone(), server.tracking.schema.clone());
        let mut from = trail.from.clone();
        let search = move || (search(&dir, &mut from, &schema, local), from);
        let ((errant, outcome), reached) = tokio::task::spawn_blocking(search).await?;
        trail.from = reached;
        if let Some((first, count)) = errant {
            note(&mut trail, dialect.show_events(&first)).count += count;
        }
        let cause = match outcome {
            Ok(()) => return Ok(trail),
            Err(cause @ Error::File(_)) => return Err(cause.into()),
            Err(cause) => cause,
        };
        let purged = matches!(
            cause,
            Error::MissingFile { .. } | Error::Gap { .. } | Error::BadPosition { .. }
        );
        let (ends, place) = (server::file_ends(&mut conn).await?, binlog_dir.clone());
        let files = ends.into_iter().map(|end| end.file).collect();
        let sort = move || own_files(&place, files, local);
        let (files, restored) = tokio::task::spawn_blocking(sort).await?;
        let replaced = restored && !files.contains(&trail.from.file);
        if !purged && !replaced {
            let show = dialect.show_events(&trail.from);
            note(&mut trail, show).unreadable = Some(cause.to_string());
            trail.from = server::binlog_end(&mut conn).await?;
            return Ok(trail);
        }
        let next = resume(&cause, &trail.from, &files);
        trail.from = next.ok_or_else(|| Trouble::from(cause.clone()))?;
        tracing::warn!(%cause, from = %trail.from, "the binlog was purged, reset or restored; watching what is left");
    }
}

/// A new id, so that accepting the earlier writes does not accept these.
fn note(trail: &mut Trail, show: String) -> &mut Finding {
    let finding = trail.finding.get_or_insert(Finding {
        id: 0,
        count: 0,
        show,
        unreadable: None,
    });
    finding.id = rand::random();
    finding
}

fn ends_at(dir: &Path, at: &BinlogPosition) -> bool {
    let size = |file: &BinlogFile| Some(dir.join(file.to_string()).metadata().ok()?.len());
    size(&at.file) == Some(at.offset) && size(&at.file.next()).is_none()
}

/// Gives where the first errant transaction begins and how many there are, up to any error.
fn search(
    dir: &Path,
    from: &mut BinlogPosition,
    tracking_schema: &str,
    local: u32,
) -> (Option<(BinlogPosition, u64)>, Result<(), Error>) {
    let mut errant = None;
    let fold = |footprint: &mut Footprint, event: &_| footprint.add(event, tracking_schema);
    let outcome = binlog_files::walk(dir, from, fold, |footprint, start| {
        if footprint.is_errant_on(local) {
            errant.get_or_insert((start.clone(), 0)).1 += 1;
        }
    });
    (errant, outcome)
}

/// Leaves out the files that came with a snapshot of another server, and tells whether there are any.
fn own_files(dir: &Path, mut files: Vec<BinlogFile>, local: u32) -> (Vec<BinlogFile>, bool) {
    let writer = |file: &BinlogFile| {
        let mut events = FileReader::open(dir, &binlog_files::start_of(file)).ok()?;
        Some(events.next()?.ok()?.event.server_id())
    };
    let foreign = (files.iter()).rposition(|file| writer(file).is_some_and(|id| id != local));
    let own = files.split_off(foreign.map_or(0, |last| last + 1));
    (own, foreign.is_some())
}

/// Where to go on when the place after `from` has gone. None if the server still has that file, so
/// that the agent must be looking in the wrong directory.
fn resume(cause: &Error, from: &BinlogPosition, files: &[BinlogFile]) -> Option<BinlogPosition> {
    let file = match cause {
        Error::Gap { found, .. } => found,
        Error::MissingFile { file, .. } if files.contains(file) => return None,
        // The binlog has gone back, as with a snapshot of this server. Its older files may hold a reign.
        _ if files.first().is_some_and(|first| *first < from.file) => files.last()?,
        _ => files.first()?,
    };
    let next = binlog_files::start_of(file);
    (next != *from).then_some(next)
}
