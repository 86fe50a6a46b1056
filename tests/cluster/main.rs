//! Whole services on real servers, driven only through the shipped programs and SQL.

// clippy.toml lifts these inside `#[test]` functions, but not in the helpers that they call.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod support;

mod adopt;
mod asynchronous;
mod certificates;
mod channels;
mod check;
mod clocks;
mod configuration;
mod connector;
mod coverage;
mod crashes;
mod damaged_logs;
mod dashboard;
mod demo;
mod disks;
mod errant;
mod escapes;
mod failover;
mod fencing;
mod generated;
mod gtids;
mod half_open;
mod haproxy;
mod hooks;
mod http;
mod large;
mod lost_logs;
mod managers;
mod membership;
mod monitoring;
mod obstacles;
mod online_schema_change;
mod operators;
mod orphans;
mod point_in_time;
mod policies;
mod preflight;
mod protection;
mod provision;
mod rebuild;
mod refusals;
mod released;
mod replication;
mod restarts;
mod restores;
mod retention;
mod runbooks;
mod sandbox;
mod scripts;
mod secrecy;
mod setup;
mod shell;
mod sizes;
mod switch;
mod thl_tool;
mod trepctl;
mod upgrades;
