//! A database server with a synced binlog and semi-sync that never times out.

use crate::env::{Env, Host};
use crate::oracle::{Commit, Transaction};
use scheelite_proto::{BinlogFile, BinlogPosition, Generation, Link};
use std::sync::LazyLock;

static FILE: LazyLock<BinlogFile> = LazyLock::new(|| "bin.000001".parse().unwrap());

/// An offset is the number of transactions before it.
pub fn position(offset: usize) -> BinlogPosition {
    BinlogPosition {
        file: FILE.clone(),
        offset: offset as u64,
    }
}

#[derive(Default)]
pub struct Server {
    pub running: bool,
    /// The generation in which it was opened, until it is read-only again.
    pub writable: Option<Generation>,
    pub semi_sync: bool,
    /// None is a heartbeat. What the applier writes is not logged.
    pub binlog: Vec<Option<Transaction>>,
    pub data: Vec<Transaction>,
    /// The row of the tracking table.
    pub tracked: Option<Link>,
    /// Each with the offset at which it ends.
    pub waiting: Vec<(u64, Commit)>,
}

impl Server {
    pub fn boot(&mut self) {
        (self.running, self.semi_sync) = (true, true);
    }

    pub fn crash(&mut self) {
        self.depose();
        self.running = false;
    }

    /// Waiting clients get an error, and their transactions stay.
    pub fn depose(&mut self) {
        self.writable = None;
        self.waiting.clear();
    }

    pub fn write(&mut self, host: Host, env: &mut Env) {
        let Some(generation) = self.writable else {
            return;
        };
        let commit = env.oracle.begin(host, generation);
        self.binlog.push(Some(commit.transaction));
        self.data.push(commit.transaction);
        self.waiting.push((self.binlog.len() as u64, commit));
        self.set_semi_sync(self.semi_sync, env);
    }

    /// Gives the offset at which it ends.
    pub fn heartbeat(&mut self) -> u64 {
        self.binlog.push(None);
        self.binlog.len() as u64
    }

    pub fn acknowledge(&mut self, through: &BinlogPosition, env: &mut Env) {
        let done = (self.waiting).partition_point(|(end, _)| *end <= through.offset);
        for (_, commit) in self.waiting.drain(..done) {
            env.count("commits acknowledged while protected");
            env.oracle.acknowledge(commit, true);
        }
    }

    /// Turning it off tells every waiting client that its commit succeeded.
    pub fn set_semi_sync(&mut self, on: bool, env: &mut Env) {
        self.semi_sync = on;
        if !on {
            for (_, commit) in self.waiting.drain(..) {
                env.count("commits acknowledged while UNPROTECTED");
                env.oracle.acknowledge(commit, false);
            }
        }
    }
}
