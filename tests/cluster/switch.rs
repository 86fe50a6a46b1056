//! Planned changes of the primary under load.

use crate::support::*;
use std::process::Command;

#[test]
fn ten_switches_lose_nothing_and_never_leave_two_writers() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    let primaries: Vec<_> = NODES.into_iter().cycle().take(11).collect();

    for (old, new) in primaries.iter().zip(&primaries[1..]) {
        cluster
            .cctrl(&format!("switch to {new}"))
            .says(&format!("SWITCH TO '{new}@alpha' WAS SUCCESSFUL"));
        assert!(cluster.is_read_only(old) && !cluster.is_read_only(new));
        ledger.wait_for_more(30);
    }

    let ls = cluster.ls();
    assert!(ls.is_primary("db2"));
    assert_eq!((&*ls.policy, &*ls.protection), ("AUTOMATIC", "PROTECTED"));
    assert_eq!(ls.in_service(), NODES);
    ledger.verify(&primaries);
    cluster.assert_same_data();
}

#[test]
fn a_switch_ends_the_old_primarys_connections_and_their_open_transactions() {
    let cluster = Cluster::start();
    let mut client = cluster.app("db1");
    client.run("CREATE TABLE t (id INT PRIMARY KEY); BEGIN; INSERT INTO t VALUES (1)");

    cluster.cctrl("switch");
    assert!(client.try_run("COMMIT").is_err());
    let mut client = cluster.app(&cluster.wait_for_successor("db1"));
    client.run("INSERT INTO t VALUES (2)");
    assert_eq!(client.rows::<u32>("SELECT id FROM t"), [2]);
    cluster.assert_same_data();
}

#[test]
fn rolling_maintenance_restarts_every_database_under_load() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    let servers = || NODES.map(|node| cluster.node(node).pids["database"].unwrap());
    let before = servers();

    let restart = r#""$0" sandbox stop "$1" database --dir "$2" &&
                     "$0" sandbox start "$1" database --dir "$2""#;
    let mut script = rolling_maintenance(&cluster);
    Run::of(
        script
            .args(["sh", "-c", restart, SCHEELITE, "{}"])
            .arg(&cluster.dir),
    )
    .succeeds();

    assert!(servers().iter().all(|pid| !before.contains(pid)));
    let ls = cluster.ls();
    assert_eq!((&*ls.policy, &*ls.protection), ("AUTOMATIC", "PROTECTED"));
    assert_eq!(ls.in_service(), NODES);
    ledger.wait_for_more(100);
    ledger.verify(&["db1", "db2"]);
    cluster.assert_same_data();
}

/// The folder of the `mysqld` that came before the one under test.
const OLDER_SERVER_DIR: &str = "SCHEELITE_TEST_OLDER_SERVER_DIR";

#[test]
fn a_service_upgrades_its_servers_by_switch_under_load() {
    let Ok(older) = std::env::var(OLDER_SERVER_DIR) else {
        return eprintln!("SKIPPED: {OLDER_SERVER_DIR} names no MySQL to upgrade from");
    };
    let cluster = Cluster::start_with(&format!("--server-dir {older}"));
    let ledger = Ledger::start(&cluster);
    let version = |node| cluster.root(node).value::<String>("SELECT @@version");
    let old = version("db1");
    cluster.upgrade_server_program();
    let upgrade = |node| {
        cluster.sandbox(&format!("stop {node} database"));
        cluster.sandbox(&format!("start {node} database"));
        cluster.wait_for_replica(node);
        assert_ne!(version(node), old);
    };

    upgrade("db2");
    upgrade("db3");
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY, v JSON); INSERT INTO t VALUES (1, '[1]')");
    ledger.wait_for_more(50);
    cluster.cctrl("switch to db2");
    ledger.wait_for_more(50);
    upgrade("db1");
    ledger.wait_for_more(50);
    ledger.verify(&["db1", "db2"]);
    cluster.assert_same_data();
}

#[test]
fn rolling_maintenance_stops_at_the_first_failure() {
    let cluster = Cluster::start();
    Run::of(rolling_maintenance(&cluster).arg("true"))
        .exits(2)
        .says("usage");
    Run::of(rolling_maintenance(&cluster).args(["false", "{}"]))
        .exits(1)
        .says("the restart of db2 failed");

    let ls = cluster.ls();
    assert_eq!(ls.policy, "MAINTENANCE");
    assert!(ls.is_primary("db1"));
    assert_eq!(ls.in_service(), ["db1", "db3"]);

    // It does not take a second node out of a service that already lacks one.
    Run::of(rolling_maintenance(&cluster).args(["true", "{}"]))
        .exits(1)
        .says("db2 is SHUNNED");
}

fn rolling_maintenance(cluster: &Cluster) -> Command {
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/examples/rolling-maintenance.sh"
    );
    cluster.program_on("db1", script)
}

#[test]
fn a_session_that_read_only_does_not_stop_is_ended_and_loses_nothing() {
    let cluster = Cluster::start();
    let mut root = cluster.root("db1");
    root.run("CREATE TABLE app.t (id INT PRIMARY KEY)");
    let count = |node| cluster.app(node).value::<usize>("SELECT COUNT(*) FROM t");
    let writer = std::thread::spawn(move || {
        let insert = |id: &u32| {
            root.try_run(&format!("INSERT INTO app.t VALUES ({id})"))
                .is_ok()
        };
        (0..).take_while(insert).count()
    });
    wait_until("it writes", || count("db1") > 20);

    cluster.cctrl("switch to db2");
    let acknowledged = writer.join().unwrap();
    assert!(count("db2") >= acknowledged);
    cluster.wait_for_replica("db1");
    cluster.assert_same_data();
}
