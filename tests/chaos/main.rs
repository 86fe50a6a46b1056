//! A service on real servers, each node in a network of its own, through a seeded series of faults.
//!
//! These tests take minutes and one needs root, so they run only when asked: see docs/chaos.md.

// clippy.toml lifts these inside `#[test]` functions, but not in the helpers that they call.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod checker;
mod disks;
mod enclosure;
mod interrupt;
mod network;
mod saturation;
mod schedule;
mod strike;
mod summary;
mod support;

use schedule::{Kind, Schedule};
use summary::Summary;
use support::{Cluster, Ledger, setting};

#[test]
#[ignore = "needs root and minutes; run it with `make chaos`"]
fn faults() {
    let seed = setting("SCHEELITE_SEED", 1);
    let count = setting("SCHEELITE_FAULTS", 40).try_into().unwrap();
    let durability = std::env::var("SCHEELITE_DURABILITY").unwrap_or("quorum".into());
    assert!(
        ["quorum", "strict"].contains(&durability.as_str()),
        "the durability is quorum or strict"
    );
    let kinds = Kind::named(&std::env::var("SCHEELITE_KINDS").unwrap_or_default());
    let name = format!("chaos-{durability}-{seed}");
    enclosure::run("faults", name, || {
        survive(Schedule::new(seed, kinds).take(count), &durability);
    });
}

fn survive(faults: impl Iterator<Item = schedule::Fault>, durability: &str) {
    // It is dropped last, so that it follows the logs that a failure prints.
    let mut summary = Summary::default();
    network::build();
    let cluster = Cluster::start_with(&format!(
        "{} --set http-tls=false --set failover-backoff=0s --set durability={durability}",
        network::sandbox_options()
    ));
    disks::mount(&cluster);
    let version: String = cluster.root("db1").value("SELECT VERSION()");
    println!("Server {version}, durability={durability}");

    for fault in faults {
        let mut ledger = Ledger::start_on_hosts(&cluster, network::enter);
        let before = checker::Before::note(&cluster);
        summary.begin(&fault, &before.ls);
        let struck = strike::strike(&cluster, &ledger, &fault, &before.ls);
        checker::await_mending(&cluster, &mut ledger);
        ledger.wait_for_more(50);
        let findings = checker::check(&cluster, &mut ledger, &before);
        summary.pass(&findings, struck);
    }
    cluster.sandbox("down");
    disks::unmount(&cluster);
}
