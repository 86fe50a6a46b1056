//! The daemons' memory and idle CPU. Each figure is that of the hungriest node.

use crate::catch_up;
use crate::rounds::{Rounds, seconds_of};
use crate::site::{self, Logging, Marker};
use crate::support::{Cluster, NODES};
use crate::sysbench::Sysbench;
use crate::table::{Row, Target};
use procfs::process::Process;
use std::thread::sleep;
use std::time::Duration;

const IDLE: Duration = Duration::from_secs(15);
const BACKLOG: u32 = 10_000;
/// 200 MB of row images, which is more than an agent may hold.
const LARGE: &str = "BEGIN; UPDATE sbtest1 SET k = k + 1; UPDATE sbtest2 SET k = k + 1;
    CREATE TEMPORARY TABLE numbers SELECT id FROM sbtest1 LIMIT 180;
    INSERT INTO large SELECT id, REPEAT(SHA2(id, 256), 16000) FROM numbers; COMMIT";

pub fn run(rounds: Rounds) -> Vec<Row> {
    println!(
        "Usage: {IDLE:?} idle; then {BACKLOG} transactions and one of 200 MB, with a replica catching up"
    );
    let [[manager, agent, cpu, peak]] = rounds.alternate(&["Scheelite"], |_| measure());
    vec![
        Row::new("Idle manager, MiB", &manager, Target::AtMost(30.0)),
        Row::new("Idle agent, MiB", &agent, Target::AtMost(30.0)),
        Row::new("Agent's peak under load, MiB", &peak, Target::AtMost(128.0)),
        Row::new(
            "Idle manager and agent, % of a core",
            &cpu,
            Target::AtMost(2.0),
        ),
    ]
}

fn measure() -> [f64; 4] {
    let cluster = site::start(Logging::Off, "");
    let most = |figures: [f64; 3]| figures.into_iter().fold(0.0, f64::max);
    let hosts = NODES.map(|node| ["manager", "agent"].map(|part| Daemon::of(&cluster, node, part)));
    let cpu = || {
        hosts
            .each_ref()
            .map(|[manager, agent]| manager.cpu_seconds() + agent.cpu_seconds())
    };
    let before = cpu();
    let seconds = seconds_of(|| sleep(IDLE));
    let after = cpu();
    let percent = most([0, 1, 2].map(|i| 100.0 * (after[i] - before[i]) / seconds));
    let [manager, agent] = [0, 1].map(|part| most(hosts.each_ref().map(|host| host[part].mib())));

    let sysbench = Sysbench::prepare(&cluster);
    cluster.sandbox("stop db3 agent");
    sysbench.write(BACKLOG);
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE large (id INT PRIMARY KEY, body LONGTEXT)");
    app.run(LARGE);
    catch_up::with_agent(&cluster, "db3", &Marker::on(&cluster, "db1"));
    site::assert_same_checksums(&cluster, &NODES);
    let peak = most(NODES.map(|node| Daemon::of(&cluster, node, "agent").peak_mib()));
    [manager, agent, percent, peak]
}

pub struct Daemon(Process);

impl Daemon {
    pub fn of(cluster: &Cluster, node: &str, part: &str) -> Self {
        Self(Process::new(cluster.node(node).pids[part].unwrap()).unwrap())
    }

    /// Resident, with the program's own pages.
    pub fn mib(&self) -> f64 {
        self.0.status().unwrap().vmrss.unwrap() as f64 / 1024.0
    }

    pub fn peak_mib(&self) -> f64 {
        self.0.status().unwrap().vmhwm.unwrap() as f64 / 1024.0
    }

    /// All that it has read from files since it started.
    pub fn read_mib(&self) -> f64 {
        self.0.io().unwrap().rchar as f64 / f64::from(1 << 20)
    }

    fn cpu_seconds(&self) -> f64 {
        let stat = self.0.stat().unwrap();
        (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64
    }
}
