//! The harness: a [`Cluster`] to operate, a [`Ledger`] that writes to it, and ways to wait.

mod applier;
mod backup;
pub mod browser;
mod cctrl;
mod cluster;
mod connector;
mod disk;
mod history;
mod http;
mod https;
mod ledger;
mod logs;
mod panics;
mod run;
mod shell;
mod sql;
mod terminal;
mod wait;

pub use applier::wait_for_fault;
pub use cctrl::Event;
pub use cluster::{Cluster, NODES, WHOLE_HOST};
pub use connector::wait_for_sample;
pub use disk::{HungSyncs, SmallDisk};
pub use http::Http;
pub use ledger::Ledger;
pub use logs::flip_a_bit;
pub use nix::sys::signal::Signal;
pub use run::{
    AGENT, Background, CCTRL, CONNECTOR, MANAGER, Run, SCHEELITE, command, setting, signal_child,
};
pub use sql::{AWKWARD, Session, awkward};
pub use terminal::{PROMPT, Terminal};
pub use wait::{PATIENCE, assert_stays, wait_for, wait_until};
