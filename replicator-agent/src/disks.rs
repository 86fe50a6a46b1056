//! Watches the disks that this node writes to: the agent's own, and its server's.

mod commits;
mod space;

pub use space::{binlog_disk_is_full, is_no_space};

use crate::agent::Agent;
use crate::trouble::Result;
use scheelite_proto::{DiskState, DiskTrouble};
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

const INTERVAL: Duration = Duration::from_millis(500);

/// What each watcher has found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Disks {
    space: Option<DiskTrouble>,
    store_stuck: bool,
    commits_stuck: bool,
}

impl Disks {
    /// A server waits for space, so a full disk comes first as the cause of the rest.
    pub fn worst(&self, limit: Duration) -> Option<DiskTrouble> {
        let stuck = |what| DiskTrouble {
            state: DiskState::Stuck,
            text: format!(
                "{what} for over {}, so its disk is stuck or full",
                humantime::format_duration(limit)
            ),
        };
        match &self.space {
            Some(full) if full.stops_writes() => Some(full.clone()),
            _ if self.store_stuck => Some(stuck("the agent has been writing its log")),
            _ if self.commits_stuck => Some(stuck("the server has been writing a commit")),
            low => low.clone(),
        }
    }
}

pub async fn run(agent: &Agent) -> Result<Infallible> {
    tokio::select! {
        ended = watch_space(agent) => ended,
        ended = watch_store(agent) => ended,
        ended = commits::watch(agent) => ended,
    }
}

/// For work that has just failed: whether lack of space can be the cause.
pub async fn full_now(agent: &Agent) -> bool {
    let look = timeout(INTERVAL, space::look(agent, DiskState::Ok)).await;
    matches!(look, Ok(Ok(Some(trouble))) if trouble.stops_writes())
}

/// Waits for clearly more room than there was, so that the work does not fail again at once.
pub async fn until_room(agent: &Agent) {
    loop {
        sleep(INTERVAL).await;
        let found = space::look(agent, DiskState::Full).await;
        if found.is_ok_and(|found| found.is_none_or(|trouble| !trouble.stops_writes())) {
            return;
        }
    }
}

async fn watch_space(agent: &Agent) -> Result<Infallible> {
    let mut before = DiskState::Ok;
    loop {
        let found = space::look(agent, before).await?;
        before = found.as_ref().map_or(DiskState::Ok, |it| it.state);
        note(&agent.disks, |disks| disks.space = found);
        sleep(INTERVAL).await;
    }
}

/// It counts its own waits and not the clock, so a pause of the whole agent proves nothing.
async fn watch_store(agent: &Agent) -> Result<Infallible> {
    loop {
        let mut turn = pin!(agent.store.run(|_| Ok(())));
        let mut waited = Duration::ZERO;
        while timeout(INTERVAL, &mut turn).await.is_err() {
            waited += INTERVAL;
            let stuck = waited >= agent.config.disk_timeout;
            note(&agent.disks, |disks| disks.store_stuck = stuck);
        }
        note(&agent.disks, |disks| disks.store_stuck = false);
        sleep(INTERVAL).await;
    }
}

fn note(disks: &watch::Sender<Disks>, edit: impl FnOnce(&mut Disks)) {
    disks.send_if_modified(|disks| {
        let before = disks.clone();
        edit(disks);
        *disks != before
    });
}
