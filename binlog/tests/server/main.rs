//! The crate against real servers, one for each test.
#![cfg(test)]

mod compression;
mod context;
mod failures;
mod harness;
mod images;
mod installation;
mod reading;
mod replay;
mod semi_sync;
