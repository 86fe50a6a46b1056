//! The thread that owns the disk. What queues up during one fsync shares the next.

use super::disk::{Disk, Write};
use crate::raft::timing::LINGER;
use crate::raft::types::Types;
use openraft::storage::IOFlushed;
use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use tokio::sync::watch;

enum Job {
    Write(Vec<Write>, Option<IOFlushed<Types>>),
    Close,
    #[cfg(test)]
    Stall(Receiver<()>),
}

#[derive(Clone)]
pub struct Writer {
    /// Bounded in effect: whoever adds entries waits for them.
    jobs: Sender<Job>,
    /// Closes when the thread has let go of the disk.
    running: watch::Receiver<()>,
}

pub fn closed() -> io::Error {
    io::Error::other("the Raft store is closed")
}

impl Writer {
    pub fn spawn(disk: Disk) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let (alive, running) = watch::channel(());
        let thread = std::thread::Builder::new().name("raft-store".into());
        thread.spawn(move || {
            serve(&disk, queue);
            if let Err(error) = disk.close() {
                tracing::warn!("could not close the Raft store: {error}");
            }
            drop(alive);
        })?;
        Ok(Self { jobs, running })
    }

    /// The writes reach the disk together or not at all. `synced` is told after an fsync.
    pub fn write(&self, writes: Vec<Write>, synced: Option<IOFlushed<Types>>) -> io::Result<()> {
        let job = Job::Write(writes, synced);
        self.jobs.send(job).map_err(|_| closed())
    }

    pub async fn close(&self) {
        // Both fail only when the thread has ended, which is the aim.
        self.jobs.send(Job::Close).ok();
        self.running.clone().changed().await.ok();
    }

    #[cfg(test)]
    pub fn stall(&self) -> Sender<()> {
        let (release, released) = mpsc::channel();
        self.jobs.send(Job::Stall(released)).unwrap();
        release
    }
}

#[derive(Default)]
struct Round {
    writes: Vec<Write>,
    waiting: Vec<IOFlushed<Types>>,
    last: bool,
}

impl Round {
    fn gather(queue: &Receiver<Job>) -> Self {
        let mut round = Self::default();
        let mut next = Some(queue.recv().unwrap_or(Job::Close));
        while let Some(job) = next {
            match job {
                Job::Write(writes, synced) => {
                    round.writes.extend(writes);
                    round.waiting.extend(synced);
                }
                Job::Close => round.last = true,
                #[cfg(test)]
                Job::Stall(released) => released.recv().unwrap_or_default(),
            }
            next = if round.needs_sync() {
                queue.try_recv().ok()
            } else {
                queue.recv_timeout(LINGER).ok()
            };
        }
        round
    }

    fn needs_sync(&self) -> bool {
        self.last || !self.waiting.is_empty()
    }
}

fn serve(disk: &Disk, queue: Receiver<Job>) {
    // After a failed write or fsync nothing is known of the file, so nothing succeeds any more.
    let mut health = Ok(());
    loop {
        let round = Round::gather(&queue);
        let sync = round.needs_sync();
        health = health.and_then(|()| disk.write(round.writes, sync).map_err(|e| format!("{e:#}")));
        for synced in round.waiting {
            synced.io_completed(health.clone().map_err(io::Error::other));
        }
        if round.last {
            return;
        }
    }
}
