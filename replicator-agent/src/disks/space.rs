//! How much room the disks have left.

use crate::agent::Agent;
use crate::server::Server;
use crate::trouble::Result;
use scheelite_proto::{DiskState, DiskTrouble};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

/// InnoDB grows a file by 4 MiB at a time, so with less than this a write can fail at any moment.
const LEAST_BYTES: u64 = 4 << 20;

pub fn is_no_space(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

/// The directory with the least room, if that is too little.
pub async fn look(agent: &Agent, before: DiskState) -> Result<Option<DiskTrouble>> {
    if let Some(server) = &agent.server {
        binlog_disk_is_full(server).await?;
    }
    let own = [agent.data_dir.clone(), agent.thl_dir.clone()];
    let servers: Vec<PathBuf> = (agent.server.iter())
        .flat_map(|server| server.directories.borrow().clone())
        .collect();
    let measure = move || {
        let own = own.into_iter().map(|dir| (own_room(&dir), dir));
        let servers = servers.into_iter().map(|dir| (room(&dir), dir));
        let known = own
            .chain(servers)
            .filter_map(|(room, dir)| Some((room?, dir)));
        known.min_by_key(|(room, _)| *room)
    };
    let tightest = tokio::task::spawn_blocking(measure).await?;
    Ok(tightest.and_then(|(room, dir)| {
        let state = judge(room, agent.config.disk_warning, before);
        let text = match state {
            DiskState::Full => format!("the disk of {} is full", dir.display()),
            DiskState::Low => format!(
                "the disk of {} has only {} MiB free",
                dir.display(),
                room >> 20
            ),
            _ => return None,
        };
        Some(DiskTrouble { state, text })
    }))
}

/// Also notes the time on the server if it is.
pub async fn binlog_disk_is_full(server: &Server) -> Result<bool> {
    let dir = server.newest_binlog.borrow().clone();
    let room = tokio::task::spawn_blocking(move || room(dir?.parent()?)).await?;
    let full = room.is_some_and(|room| room < LEAST_BYTES);
    if full {
        server.last_without_room.send_replace(Some(Instant::now()));
    }
    Ok(full)
}

/// None for a directory that cannot be seen. Whatever needs it reports that.
fn room(dir: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(dir).ok()?;
    // A filesystem that tells no size tells no room either.
    (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Only a write shows a quota, or that the inodes have run out.
fn own_room(dir: &Path) -> Option<u64> {
    match tempfile::tempfile_in(dir).and_then(|mut file| file.write_all(&[1; 4096])) {
        Err(error) if is_no_space(&error) => Some(0),
        _ => room(dir),
    }
}

/// A state ends only well above where it began, so that a disk at the edge raises one alarm.
fn judge(room: u64, warning: u64, before: DiskState) -> DiskState {
    let below = |edge: u64, held: bool| {
        room < if held {
            edge.saturating_add(edge / 2)
        } else {
            edge
        }
    };
    if below(LEAST_BYTES, before == DiskState::Full) {
        DiskState::Full
    } else if below(warning, before == DiskState::Low) {
        DiskState::Low
    } else {
        DiskState::Ok
    }
}

#[test]
fn a_disk_at_an_edge_does_not_flap() {
    use DiskState::{Full, Low, Ok};
    let mut state = Ok;
    let states = [100, 99, 101, 150, 4, 3, 5, 6, 0, 120].map(|mib| {
        state = judge(mib << 20, 100 << 20, state);
        state
    });
    assert_eq!(states, [Ok, Low, Low, Ok, Low, Full, Full, Low, Full, Ok]);
}
