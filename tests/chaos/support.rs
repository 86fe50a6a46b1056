//! The parts of the cluster tests' harness that a chaos run shares.

// The cluster tests use the rest of them.
#![allow(dead_code)]

#[path = "../cluster/support/cctrl.rs"]
mod cctrl;
#[path = "../cluster/support/cluster.rs"]
mod cluster;
#[path = "../cluster/support/history.rs"]
pub mod history;
#[path = "../cluster/support/ledger.rs"]
mod ledger;
#[path = "../cluster/support/panics.rs"]
mod panics;
#[path = "../cluster/support/run.rs"]
mod run;
#[path = "../cluster/support/sql.rs"]
mod sql;
#[path = "../cluster/support/wait.rs"]
mod wait;

pub use cctrl::Ls;
pub use cluster::{Cluster, NODES, WHOLE_HOST, slot_locks};
pub use ledger::Ledger;
pub use nix::sys::signal::Signal;
#[allow(unused_imports, reason = "only the benchmark uses it")]
pub use run::Background;
pub use run::{AGENT, CCTRL, CONNECTOR, MANAGER, Run, SCHEELITE, command, setting};
pub use sql::Session;
pub use wait::{PATIENCE, wait_for, wait_until};
