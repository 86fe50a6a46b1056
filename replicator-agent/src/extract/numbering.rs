//! Whether extraction gives each transaction the seqno that it has everywhere else.
//!
//! An operator can make it resume at any seqno and event. If the two do not go together, the log is
//! *misnumbered* from there on: it is served to nobody, confirms no commit and counts in no seal,
//! until those records are purged. The test is to count the binlog's transactions from a *landmark*,
//! the last position that this agent recorded from a sound log.

use super::boundaries;
use crate::agent::Agent;
use crate::notebook;
use crate::trouble::{Result, Trouble};
use scheelite_proto::{BinlogPosition, Generation, Link, NodeName, Seqno};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use tokio::sync::watch;

const LANDMARK: &str = "landmark.json";
const FLAW: &str = "misnumbered.json";

pub struct Numbering {
    flaw: watch::Sender<Option<Flaw>>,
    /// It is kept only in memory, and taken by the next extraction, so it cannot be followed twice.
    detour: watch::Sender<Option<Detour>>,
}

/// This reign's records are misnumbered from a seqno on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Flaw {
    generation: Generation,
    from: Seqno,
    why: String,
}

/// `-from-event` on a log that has records: the one after `last` is to be read from elsewhere.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Detour {
    pub last: Link,
    pub from: BinlogPosition,
}

impl Flaw {
    fn is_in_log(&self, last: &Link) -> bool {
        last.generation == self.generation && last.seqno >= self.from
    }

    fn sentence(&self, node: &NodeName) -> String {
        let Self { from, why, .. } = self;
        format!(
            "the log of {node} is misnumbered from seqno {from}, and counts for nothing: {why}. \
             On {node}, run `trepctl offline`, `thl purge`, and `dsctl set -reset` with a replica's position"
        )
    }
}

impl Detour {
    pub fn consequence(&self) -> String {
        let (Self { last, from }, seqno) = (self, self.last.seqno);
        let effect = if *from < last.position {
            "repeat"
        } else {
            "lose"
        };
        format!(
            "seqno {seqno} ends at {}, so going on from {from} would make replicas {effect} transactions",
            last.position
        )
    }
}

impl Numbering {
    pub fn open(data_dir: &Path) -> Result<Self> {
        let flaw = notebook::read::<Option<Flaw>>(data_dir.join(FLAW))?;
        Ok(Self {
            flaw: watch::Sender::new(flaw.flatten()),
            detour: watch::Sender::default(),
        })
    }

    pub fn plan(&self, detour: Option<Detour>) {
        self.detour.send_replace(detour);
    }
}

/// Why this log counts for nothing, if that is so.
pub fn misnumbered(agent: &Agent) -> Option<String> {
    let leading = (agent.lead.borrow().as_ref()).and_then(|lead| lead.misnumbered.clone());
    leading.or_else(|| Some(stored_flaw(agent)?.sentence(&agent.name)))
}

fn last_record(agent: &Agent) -> Option<Link> {
    agent.store.tip.borrow().last_link()
}

fn stored_flaw(agent: &Agent) -> Option<Flaw> {
    let (flaw, last) = (agent.numbering.flaw.borrow().clone()?, last_record(agent)?);
    flaw.is_in_log(&last).then_some(flaw)
}

/// Before sound records take the seqnos of misnumbered ones that have been purged.
pub async fn forget_purged(agent: &Agent) -> Result<()> {
    note(agent, stored_flaw(agent)).await
}

async fn note(agent: &Agent, flaw: Option<Flaw>) -> Result<()> {
    if *agent.numbering.flaw.borrow() != flaw {
        notebook::write(agent.data_dir.join(FLAW), &flaw).await?;
        if let Some(flaw) = &flaw {
            agent.raise(flaw.sentence(&agent.name));
        }
        agent.numbering.flaw.send_replace(flaw);
    }
    Ok(())
}

/// For an extraction that is about to begin, with an empty log anchored: whether its records will be
/// misnumbered, which is then on disk, and the detour that it is to take.
pub async fn establish(
    agent: &Agent,
    generation: Generation,
) -> Result<(Option<String>, Option<Detour>)> {
    let (last, tail) = (last_record(agent), agent.store.tip.borrow().synced.clone());
    let detour = agent.numbering.detour.send_replace(None);
    let detour = detour.filter(|detour| Some(&detour.last) == last.as_ref());
    let why = match (&detour, &last, &tail) {
        (Some(detour), ..) => Some(detour.consequence()),
        (None, None, Some(anchor)) if anchor.generation == generation => doubt(agent, anchor).await,
        _ => None,
    };
    let new = why.map(|why| Flaw {
        generation,
        from: Seqno::after(tail.map(|link| link.seqno)),
        why,
    });
    let flaw = stored_flaw(agent).or(new);
    note(agent, flaw.clone()).await?;
    Ok((flaw.map(|flaw| flaw.sentence(&agent.name)), detour))
}

/// What is wrong with resuming after `anchor`. With no landmark there is only the replicas' handshake.
pub async fn doubt(agent: &Agent, anchor: &Link) -> Option<String> {
    let Link {
        seqno, position, ..
    } = anchor;
    match seqno_at(agent, anchor.generation, position).await {
        Ok(None) => None,
        Ok(Some(right)) if right == *seqno => None,
        Ok(Some(right)) => Some(format!(
            "{position} is the end of seqno {right}, not of {seqno}, so replicas would {} transactions",
            if right > *seqno { "lose" } else { "repeat" }
        )),
        Err(cause) => Some(format!(
            "it cannot be shown that seqno {seqno} ends at {position} ({cause})"
        )),
    }
}

/// Of the transaction that ends at `position`. None with no landmark.
pub async fn seqno_at(
    agent: &Agent,
    generation: Generation,
    position: &BinlogPosition,
) -> Result<Option<Seqno>> {
    // A torn one only loses a safeguard.
    let landmark = notebook::read::<Link>(landmark_path(agent)).unwrap_or_default();
    let Some(landmark) = landmark.filter(|link| link.generation == generation) else {
        return Ok(None);
    };
    if landmark.position == *position {
        return Ok(Some(landmark.seqno));
    }
    let (dir, position) = (agent.server_files().await?.binlog_dir, position.clone());
    let count = move || {
        let (known, seqno) = (&landmark.position, landmark.seqno.0);
        let found = match position > *known {
            true => seqno.checked_add(boundaries::count(&dir, known, &position)?),
            false => seqno.checked_sub(boundaries::count(&dir, &position, known)?),
        };
        let early = || Trouble::lasting("it lies before the first transaction");
        found.map(|seqno| Some(Seqno(seqno))).ok_or_else(early)
    };
    tokio::task::spawn_blocking(count).await?
}

/// It is written every second, and an older one serves as well, so it is not synced.
pub async fn leave_landmark(agent: &Agent, link: &Link) {
    let write = async { tokio::fs::write(landmark_path(agent), serde_json::to_vec(link)?).await };
    if let Err(error) = write.await {
        tracing::debug!(%error, "cannot write the landmark");
    }
}

/// An operator's `-force`: from now on, this is what the seqno means.
pub async fn accept(agent: &Agent, anchor: &Link) -> Result<()> {
    notebook::write(landmark_path(agent), anchor).await
}

fn landmark_path(agent: &Agent) -> PathBuf {
    agent.data_dir.join(LANDMARK)
}
