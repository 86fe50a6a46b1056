//! Scheelite's agent: extracts, ships and applies the log, and operates the local server.
//!
//! It knows nothing of Raft. The managers send it directives, which say what should be, and commands
//! for the steps that need an answer. `protocol` holds the rules, and the rest carries them out.

mod agent;
mod api;
mod apply;
mod certificates;
mod check;
mod control;
mod daemon;
mod disks;
mod errant;
mod escapes;
mod extract;
mod heartbeats;
mod hooks;
mod lease;
mod meters;
mod metrics;
mod native;
mod notebook;
mod operator;
mod orphans;
mod protocol;
mod provision;
mod reign_notes;
mod repair;
mod report;
mod restore;
mod server;
pub mod setup;
mod ship;
mod stage;
mod stops;
mod store;
mod trouble;

pub use daemon::run;
pub use operator::local as position;

/// What the simulator runs. It is no public API.
#[doc(hidden)]
pub mod internals {
    pub use crate::protocol::{chain, commit, fence, handshake, stance};
}
