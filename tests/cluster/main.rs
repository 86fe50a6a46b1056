//! Whole services on real servers, driven only through the shipped programs and SQL.

// clippy.toml lifts these inside `#[test]` functions, but not in the helpers that they call.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod support;

mod configuration;
mod demo;
mod failover;
mod managers;
mod policies;
mod protection;
mod sandbox;
mod scripts;
mod shell;
mod switch;
