//! How long clients cannot commit while the daemons are restarted in turn, as in an upgrade.

use crate::rounds::Rounds;
use crate::site::{self, Logging};
use crate::support::NODES;
use crate::table::{Row, Target};
use crate::writers::{self, Writers};
use std::time::Instant;

pub fn run(rounds: Rounds) -> Vec<Row> {
    println!("Restart: the clients of the outages, and each manager and agent in turn");
    let [[pause]] = rounds.alternate(&["Scheelite"], |_| [measure()]);
    let name = "Longest pause in a rolling restart, s";
    vec![Row::new(name, &pause, Target::None)]
}

fn measure() -> f64 {
    let cluster = site::start(Logging::Off, "");
    cluster.app("db1").run(writers::TABLE);
    let connector = cluster.status().connector.port;
    let writers = Writers::start(&[cluster.app_login("db1").tcp_port(connector)]);
    writers.wait_for(1, |_| true);
    for node in NODES.iter().rev() {
        for daemon in ["manager", "agent"] {
            cluster.sandbox(&format!("stop {node} {daemon}"));
            cluster.sandbox(&format!("start {node} {daemon}"));
            cluster.cctrl(&format!("wait {node} online; wait protected"));
        }
    }
    let ended = Instant::now();
    writers.wait_for(1, |commit| commit.at > ended);
    let commits = writers.finish();
    assert_eq!(cluster.ls().generation, 1, "there was a failover");
    site::assert_same_checksums(&cluster, &NODES);
    let pauses = commits.windows(2).map(|pair| pair[1].at - pair[0].at);
    pauses.max().unwrap().as_secs_f64()
}
