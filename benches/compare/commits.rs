//! What a commit costs, beside native replication.

use crate::native::{Native, Tuning};
use crate::rounds::Rounds;
use crate::site::{self, Logging, Marker};
use crate::support::{Cluster, NODES};
use crate::sysbench::Sysbench;
use crate::table::{Row, Target};

const REPLICAS: [&str; 2] = ["db2", "db3"];
const WARM_UP: &str = "oltp_write_only --threads=16 --time=3";
const MANY: &str = "oltp_write_only --threads=16 --time=10";
const ONE: &str = "oltp_write_only --threads=1 --time=5";

/// More threads would take more of the machine from the primary.
const TUNING: Tuning = Tuning {
    threads: 1,
    durable: true,
};

#[derive(Debug)]
enum Contender {
    Scheelite,
    SemiSync,
    /// Its replicas sync before they acknowledge, as Scheelite's do.
    SyncedSemiSync,
    Async,
}

pub fn run(rounds: Rounds) -> Vec<Row> {
    println!("Commits: `{MANY}` and `{ONE}` on {}", Sysbench::DATA);
    println!(
        "  Replicas log nothing. Native: {TUNING:?}; semi-sync is AFTER_SYNC, for one replica"
    );
    use Contender::{Async, Scheelite, SemiSync, SyncedSemiSync};
    let contenders = [Scheelite, SemiSync, SyncedSemiSync, Async];
    let [[rate, behind, p95], semi, synced, unsafe_] = rounds.alternate(&contenders, measure);
    let (one, syncing) = ("p95 latency, 1 thread, ms", "Semi-sync, `sync_relay_log=1`");
    let (many, lag) = ("Commits/s, 16 threads", "Replicas' lag after that, s");
    vec![
        Row::new(many, &rate, Target::AtLeast(1.2)).beside("Semi-sync", &semi[0]),
        Row::new(many, &rate, Target::AtLeast(1.0)).beside("Async", &unsafe_[0]),
        Row::new(many, &rate, Target::None).beside(syncing, &synced[0]),
        Row::new(lag, &behind, Target::None).beside("Semi-sync", &semi[1]),
        Row::new(lag, &behind, Target::None).beside("Async", &unsafe_[1]),
        Row::new(one, &p95, Target::AtMost(1.0)).beside("Semi-sync", &semi[2]),
        Row::new(one, &p95, Target::None).beside(syncing, &synced[2]),
    ]
}

fn measure(contender: &Contender) -> [f64; 3] {
    let cluster = site::start(Logging::Off, "");
    let sysbench = Sysbench::prepare(&cluster);
    match contender {
        Contender::Scheelite => {
            let known = cluster.events().len();
            let figures = load(&cluster, &sysbench);
            let events = cluster.events().split_off(known);
            let quiet = events.iter().all(|event| !event.alarm);
            assert!(
                quiet,
                "it may not have been protected throughout: {events:#?}"
            );
            figures
        }
        Contender::SemiSync | Contender::SyncedSemiSync => {
            let native = hand_over(&cluster);
            if let Contender::SyncedSemiSync = contender {
                for node in REPLICAS {
                    cluster.root(node).run("SET GLOBAL sync_relay_log = 1");
                }
            }
            native.start_semi_sync(&REPLICAS);
            let escaped = native.semi_sync_status("no_tx");
            let figures = load(&cluster, &sysbench);
            assert_eq!(native.semi_sync_status("no_tx"), escaped);
            figures
        }
        Contender::Async => {
            let native = hand_over(&cluster);
            REPLICAS.iter().for_each(|node| native.start(node));
            load(&cluster, &sysbench)
        }
    }
}

fn hand_over(cluster: &Cluster) -> Native<'_> {
    site::end_daemons(cluster);
    let native = Native::from_here(cluster);
    for node in REPLICAS {
        native.configure(node, TUNING);
    }
    native
}

fn load(cluster: &Cluster, sysbench: &Sysbench) -> [f64; 3] {
    let drain = || {
        let marker = Marker::on(cluster, "db1");
        let waits = REPLICAS.map(|node| marker.reaches(cluster, node, || ()));
        waits.iter().sum()
    };
    sysbench.run(WARM_UP);
    drain();
    let rate = sysbench.run(MANY).per_second;
    let behind = drain();
    let p95 = sysbench.run(ONE).p95_ms;
    drain();
    site::assert_same_checksums(cluster, &NODES);
    [rate, behind, p95]
}
