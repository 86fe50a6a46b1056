//! How long clients cannot commit when the primary changes, beside Group Replication.

use crate::group;
use crate::rounds::Rounds;
use crate::site::{self, Logging};
use crate::support::{Cluster, NODES, Signal, WHOLE_HOST};
use crate::table::{Row, Target};
use crate::writers::{self, CLIENTS, PAUSE, Writers};
use std::collections::HashSet;
use std::time::Instant;

/// Before the event, and again after it.
const COMMITS: usize = 1000;

#[derive(Debug, Clone, Copy)]
enum Event {
    Kill,
    Silence,
    Switch,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Contender {
    Scheelite,
    Group,
}

pub fn run(rounds: Rounds) -> Vec<Row> {
    println!("Outage: {CLIENTS} clients, each pausing {PAUSE:?} between inserts");
    println!("  Scheelite: defaults, through the connector");
    let has_group = Cluster::planned("sandbox").is_mysql();
    if has_group {
        println!(
            "  Group Replication: {}, with clients waiting on each member",
            group::SETTINGS
        );
    }
    // MariaDB has no Group Replication, so its targets are times.
    let events = [
        (Event::Kill, "server killed", 1.0 / 12.0, 0.5),
        (Event::Silence, "host silent", 1.0 / 3.0, 2.0),
        (Event::Switch, "planned switch", 1.0, 0.15),
    ];
    let row = |(event, words, ratio, seconds)| {
        let name = format!("Write outage, {words}, s");
        let run = |&(contender, event): &_| [measure(contender, event)];
        let ours = (Contender::Scheelite, event);
        if has_group {
            let [[ours], [theirs]] = rounds.alternate(&[ours, (Contender::Group, event)], run);
            Row::new(&name, &ours, Target::AtMost(ratio)).beside("Group Replication", &theirs)
        } else {
            let [[ours]] = rounds.alternate(&[ours], run);
            Row::new(&name, &ours, Target::AtMost(seconds))
        }
    };
    events.map(row).into()
}

/// The longest time between two commits, from just before the event.
fn measure(contender: Contender, event: Event) -> f64 {
    let cluster = site::start(Logging::On, "--server-set performance_schema=ON");
    cluster.app("db1").run(writers::TABLE);
    let (logins, host) = match contender {
        Contender::Scheelite => {
            let connector = cluster.status().connector.port;
            (
                vec![cluster.app_login("db1").tcp_port(connector)],
                WHOLE_HOST,
            )
        }
        Contender::Group => {
            group::form(&cluster);
            (
                NODES.map(|node| cluster.app_login(node)).into(),
                &WHOLE_HOST[..1],
            )
        }
    };
    let writers = Writers::start(&logins);
    writers.wait_for(COMMITS, |commit| commit.server == 1);

    let began = Instant::now();
    match (event, contender) {
        (Event::Kill, _) => cluster.signal(&["db1"], &["database"], Signal::SIGKILL),
        (Event::Silence, _) => cluster.signal(&["db1"], host, Signal::SIGSTOP),
        (Event::Switch, Contender::Scheelite) => drop(cluster.cctrl("switch to db2")),
        (Event::Switch, Contender::Group) => group::switch(&cluster, "db2"),
    }
    writers.wait_for(COMMITS, |commit| commit.server != 1);
    if let Event::Silence = event {
        // That frees the clients that still wait for it.
        cluster.signal(&["db1"], host, Signal::SIGKILL);
    }
    let commits = writers.finish();

    site::assert_same_checksums(&cluster, &NODES[1..]);
    let held = HashSet::<u64>::from_iter(cluster.app("db2").rows("SELECT id FROM written"));
    let lost = commits.iter().filter(|commit| !held.contains(&commit.id));
    assert_eq!(lost.count(), 0, "acknowledged commits were lost");
    let since = commits.windows(2).filter(|pair| pair[1].at > began);
    let longest = since.map(|pair| pair[1].at - pair[0].at).max();
    longest.unwrap().as_secs_f64()
}
