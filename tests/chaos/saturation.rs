//! Overload is not a fault: with no CPU to spare, the primary stays where it is.

use crate::checker::await_health;
use crate::support::{Cluster, Ledger, NODES, setting};
use procfs::{CurrentSI, KernelStats};
use std::thread;
use std::time::{Duration, Instant};

const SESSIONS_PER_CORE: usize = 4;
const BURN: &str = "DO BENCHMARK(100000, SHA2(RAND(), 256))";

#[test]
#[ignore = "takes every core for minutes; run it with `make saturate`"]
fn causes_no_failover() {
    let time = Duration::from_secs(setting("SCHEELITE_SECONDS", 600));
    let sessions = SESSIONS_PER_CORE * thread::available_parallelism().unwrap().get();
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    let generation = cluster.ls().generation;
    let known = cluster.events().last().unwrap().number;

    let burners = NODES.iter().flat_map(|node| vec![node; sessions]);
    let burners: Vec<_> = burners.map(|node| cluster.app(node)).collect();
    let (end, before) = (Instant::now() + time, ticks());
    thread::scope(|scope| {
        for mut session in burners {
            scope.spawn(move || {
                while Instant::now() < end {
                    session.run(BURN);
                }
            });
        }
        while Instant::now() < end {
            ledger.wait_for_more(10);
        }
    });
    let after = ticks();
    let busy = 100 * (after.0 - before.0) / (after.1 - before.1);
    assert!(busy >= 95, "the CPUs were only {busy}% busy");

    let events = cluster.events().into_iter();
    let events: Vec<_> = events.filter(|event| event.number > known).collect();
    assert_eq!(await_health(&cluster).generation, generation, "{events:#?}");
    ledger.verify(&["db1"]);
    println!("No failover in {time:?} with the CPUs {busy}% busy. Events meanwhile: {events:#?}");
}

/// The time that the machine's CPUs have been busy, and all their time.
fn ticks() -> (u64, u64) {
    let cpu = KernelStats::current().unwrap().total;
    let busy = cpu.user + cpu.nice + cpu.system;
    (busy, busy + cpu.idle + cpu.iowait.unwrap_or(0))
}
