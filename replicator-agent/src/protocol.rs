//! The log protocol, with no I/O: what may be stored, what is committed, what is cut, whom a sender
//! serves, and what a directive asks of this node.

pub mod chain;
pub mod commit;
pub mod fence;
pub mod handshake;
pub mod stance;

#[cfg(test)]
pub mod fixtures;
