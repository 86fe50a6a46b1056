//! Judges a run by what clients saw and what the databases hold.

use crate::env::Host;
use scheelite_proto::Generation;

pub type Transaction = u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Violation {
    /// A client saw it succeed, and a primary that took writes later lacks it.
    Lost(Transaction),
    /// It began after another server had taken over, and succeeded.
    TwoWriters(Transaction),
    /// It did not wait for the logs, although Raft said that the service was protected.
    Unannounced(Transaction),
    /// The service did not return to full health after the faults had ended.
    Stuck,
}

#[derive(Debug, Clone, Copy)]
pub struct Commit {
    pub transaction: Transaction,
    /// In which its server was opened.
    generation: Generation,
    superseded: bool,
}

/// The server that was opened in the highest generation, and what it held then.
struct Writer {
    host: Host,
    generation: Generation,
    data: Vec<Transaction>,
}

#[derive(Default)]
pub struct Oracle {
    pub acknowledged: Vec<Transaction>,
    pub violations: Vec<Violation>,
    /// Raft has recorded UNPROTECTED, and the durability allows commits to go unreplicated.
    pub announced: bool,
    pub begun: Transaction,
    writer: Option<Writer>,
}

impl Oracle {
    pub fn opened(&mut self, host: Host, generation: Generation, data: &[Transaction]) {
        if (self.writer.as_ref()).is_none_or(|writer| writer.generation <= generation) {
            self.must_hold_all(data);
            self.writer = Some(Writer {
                host,
                generation,
                data: data.to_vec(),
            });
        }
    }

    /// No failover is forced, so this holds for commits made while UNPROTECTED too.
    pub fn must_hold_all(&mut self, data: &[Transaction]) {
        if let Some(missing) = self.acknowledged.iter().find(|it| !data.contains(it)) {
            self.report(Violation::Lost(*missing));
        }
    }

    pub fn begin(&mut self, host: Host, generation: Generation) -> Commit {
        self.begun += 1;
        Commit {
            transaction: self.begun,
            generation,
            superseded: self.writer.as_ref().is_some_and(|it| it.host != host),
        }
    }

    /// A deposed primary may still answer a commit that its successor has.
    pub fn acknowledge(&mut self, commit: Commit, waited: bool) {
        let transaction = commit.transaction;
        let left_behind = self.writer.as_ref().is_some_and(|writer| {
            writer.generation > commit.generation && !writer.data.contains(&transaction)
        });
        if commit.superseded {
            self.report(Violation::TwoWriters(transaction));
        } else if left_behind {
            self.report(Violation::Lost(transaction));
        } else if !waited && !self.announced {
            self.report(Violation::Unannounced(transaction));
        }
        self.acknowledged.push(transaction);
    }

    pub fn report(&mut self, violation: Violation) {
        self.violations.push(violation);
    }
}
