//! Scheelite's manager: the replicated state of a service, its rules and its operations.
//!
//! It knows nothing of SQL or binlogs. `state` is what Raft replicates, `observe` what this manager
//! sees, and `decide` the pure rules over both. `leader` and `operation` carry decisions out through
//! the agents, and `api` serves operators.

// The futures of commands nest deeply.
#![recursion_limit = "256"]

mod api;
mod daemon;
mod decide;
mod leader;
mod manager;
mod observe;
mod operation;
mod raft;
mod state;

pub use daemon::run;
