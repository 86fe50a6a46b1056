//! Scheelite's manager: the replicated state of a service, its rules and its operations.
//!
//! It knows nothing of SQL or binlogs. `state` is what Raft replicates, `observe` what this manager
//! sees, and `decide` the pure rules over both. `leader` and `operation` carry decisions out through
//! the agents, and `api` and `http` serve operators.

// The futures of commands nest deeply.
#![recursion_limit = "256"]

mod api;
mod daemon;
mod decide;
mod http;
mod leader;
mod manager;
mod observe;
mod operation;
mod raft;
mod state;
mod workers;

pub use daemon::{StartAgain, run};

/// What the simulator runs. It is no public API.
#[doc(hidden)]
pub mod internals {
    pub use crate::decide::{Situation, command, maintenance, membership};
    pub use crate::leader::lead;
    pub use crate::manager::Author;
    pub use crate::observe::Tracker;
    pub use crate::operation::seat::{Commands, Reply, Seat};
    pub use crate::raft::{Machine, RaftError};
    pub use crate::state::{Action, Change, Conflict, Finished, Proposal, Purpose, State};
}
