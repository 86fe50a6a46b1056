//! The crate against real MariaDB servers, one for each test.
#![cfg(test)]

mod failures;
mod harness;
mod reading;
mod replay;
mod semi_sync;
