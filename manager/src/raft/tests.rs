//! Whole clusters in one process, over loopback gRPC.

mod cluster;
mod faults;
mod joining;
mod requests;

use super::Machine;
use serde::{Deserialize, Serialize};

/// Remembers every change in order, so that a lost or repeated one shows.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Journal {
    pub lines: Vec<String>,
}

/// The line that a [`Journal`] panics at.
const POISON: &str = "poison";

impl Machine for Journal {
    type Change = String;
    /// The line's number, from 1.
    type Outcome = usize;

    fn apply(&mut self, line: String) -> usize {
        assert_ne!(line, POISON);
        self.lines.push(line);
        self.lines.len()
    }
}
