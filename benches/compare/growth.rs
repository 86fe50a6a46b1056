//! Time and memory at ten times the size, beside the same at the usual size.

use crate::catch_up;
use crate::rounds::{Rounds, seconds_of};
use crate::site::{self, Logging, Marker};
use crate::support::{Cluster, NODES, Run, command};
use crate::sysbench::Sysbench;
use crate::table::{Row, Series, Target};
use crate::usage::Daemon;

const THL: &str = env!("CARGO_BIN_EXE_thl");
const TRANSACTIONS: u32 = 3_000;
const TABLES: u32 = 50;
const DECISIONS: u32 = 500;

/// No faster than the work.
const LINEAR: Target = Target::AtMost(10.0);
/// For what must not depend on the size. The rest is room for noise.
const FLAT: Target = Target::AtMost(2.0);

pub fn run(rounds: Rounds) -> Vec<Row> {
    println!("Growth: from {TRANSACTIONS} transactions, {TABLES} tables and {DECISIONS} decisions");
    let parts = [log, backlog, tables, history];
    parts.iter().flat_map(|part| part(rounds)).collect()
}

fn rows<const N: usize>(
    size: &str,
    measures: [(&str, Target); N],
    [small, large]: [[Series; N]; 2],
) -> Vec<Row> {
    let row = |(i, (name, target))| {
        Row::new(&format!("10x {size}: {name}"), &large[i], target).beside("1x", &small[i])
    };
    measures.into_iter().enumerate().map(row).collect()
}

fn log(rounds: Rounds) -> Vec<Row> {
    // A start reads the newest file, which can be of any size up to this. Small files, so that both logs have many.
    let cluster = site::start(Logging::Off, "--set thl-file-size=1MB");
    let sysbench = Sysbench::prepare_with(&cluster, "--tables=4 --table-size=1000");
    let figures = [TRANSACTIONS, 9 * TRANSACTIONS].map(|more| {
        sysbench.write(more);
        cluster.wait_until_caught_up("db3");
        let middle = (cluster.ls().node("db3").stored / 2).to_string();
        let [figures] = rounds.alternate(&["log"], |_| {
            cluster.sandbox("stop db3 agent");
            let start = catch_up::with_agent(&cluster, "db3", &Marker::on(&cluster, "db1"));
            let mut thl = command(THL);
            thl.args(["list", "-seqno", &middle, "-conf"])
                .arg(cluster.config_file("db3"));
            let seek = seconds_of(|| drop(Run::of(&mut thl).succeeds().says(&middle)));
            let agent = Daemon::of(&cluster, "db3", "agent");
            [start, agent.read_mib(), 1000.0 * seek, agent.peak_mib()]
        });
        figures
    });
    site::assert_same_checksums(&cluster, &NODES);
    let measures = [
        ("agent's start, s", FLAT),
        ("what it reads to start, MiB", Target::None),
        ("finding a seqno, ms", FLAT),
        ("agent, MiB", FLAT),
    ];
    rows("log", measures, figures)
}

const CATCHING_UP: [(&str, Target); 2] = [("catching up, s", LINEAR), ("agent's peak, MiB", FLAT)];

fn backlog(rounds: Rounds) -> Vec<Row> {
    let cluster = site::start(Logging::Off, "");
    let sysbench = Sysbench::prepare(&cluster);
    let sizes = [TRANSACTIONS, 10 * TRANSACTIONS];
    let figures = rounds.alternate(&sizes, |&size| {
        after_absence(&cluster, || sysbench.write(size))
    });
    rows("backlog", CATCHING_UP, figures)
}

fn tables(rounds: Rounds) -> Vec<Row> {
    let figures = rounds.alternate(&[TABLES, 10 * TABLES], |tables| {
        // Only parallel apply keeps anything for each table.
        let cluster = site::start(Logging::Off, "--set channels=4");
        let data = format!(
            "--tables={tables} --table-size=100 --create_secondary=off --db-ps-mode=disable"
        );
        let sysbench = Sysbench::prepare_with(&cluster, &data);
        after_absence(&cluster, || sysbench.write(TRANSACTIONS))
    });
    rows("tables", CATCHING_UP, figures)
}

fn after_absence(cluster: &Cluster, load: impl FnOnce()) -> [f64; 2] {
    cluster.sandbox("stop db3 agent");
    load();
    let marker = Marker::on(cluster, "db1");
    cluster.wait_until_caught_up("db2");
    let seconds = catch_up::with_agent(cluster, "db3", &marker);
    site::assert_same_checksums(cluster, &NODES);
    [seconds, Daemon::of(cluster, "db3", "agent").peak_mib()]
}

fn history(rounds: Rounds) -> Vec<Row> {
    let cluster = site::start(Logging::Off, "");
    let script = "set policy maintenance; set policy automatic;".repeat(DECISIONS as usize / 2);
    let figures = [1, 9].map(|more| {
        for _ in 0..more {
            cluster.cctrl(&script);
        }
        let [figures] = rounds.alternate(&["Raft history"], |_| {
            let leader = cluster.ls().coordinator;
            let follower = NODES
                .into_iter()
                .find(|node| Some(*node) != leader.as_deref());
            let follower = follower.unwrap();
            cluster.sandbox(&format!("stop {follower} manager"));
            let start = seconds_of(|| {
                cluster.sandbox(&format!("start {follower} manager"));
                cluster.wait_for_manager_to_name(follower, "db1");
            });
            [start, Daemon::of(&cluster, follower, "manager").peak_mib()]
        });
        figures
    });
    let measures = [
        ("manager's start, s", LINEAR),
        ("manager's peak, MiB", LINEAR),
    ];
    rows("Raft history", measures, figures)
}
