//! Writes made directly on a replica.

use crate::support::*;

fn start() -> Cluster {
    let cluster = Cluster::start();
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    cluster.cctrl("wait db2 caught-up; wait db3 caught-up");
    cluster
}

#[track_caller]
fn wait_for_errant(cluster: &Cluster, node: &str, count: u32) -> String {
    let text = format!("it holds {count} errant transaction");
    wait_for(&text, || {
        let reasons = cluster.ls().node(node).reasons.clone();
        reasons.into_iter().find(|reason| reason.contains(&text))
    })
}

fn alarms(cluster: &Cluster) -> usize {
    let events = cluster.events().into_iter();
    events
        .filter(|event| event.alarm && event.text.contains("is barred"))
        .count()
}

#[test]
fn an_errant_write_bars_a_replica_until_a_forced_welcome() {
    let cluster = start();
    cluster.root("db2").run("INSERT INTO app.t VALUES (2)");
    let reason = wait_for_errant(&cluster, "db2", 1);
    let shown: Vec<_> = reason.split('`').nth(1).unwrap().split(' ').collect();
    let start = shown[2].strip_prefix("--start-position=").unwrap();
    let events = format!("SHOW BINLOG EVENTS IN '{}' FROM {start}", shown[3]);
    let events: Vec<(String, u64, String, u32, u64, String)> = cluster.root("db2").rows(&events);
    assert!(events[0].2.contains("Gtid") && events.iter().any(|it| it.5.contains("(app.t)")));

    // What was found outlasts its file and the agent, and what happened meanwhile is added.
    cluster.sandbox("kill db2 agent");
    cluster
        .root("db2")
        .run("FLUSH BINARY LOGS; FLUSH BINARY LOGS; CREATE TABLE app.mine (id INT)");
    let binlog = cluster.node("db2").binlog_dir.unwrap().join(shown[3]);
    wait_until("the file is purged", || {
        let mut root = cluster.root("db2");
        let newest = root.rows::<mysql::Row>("SHOW BINARY LOGS").pop().unwrap();
        let newest: String = newest.get(0).unwrap();
        root.run(&format!("PURGE BINARY LOGS TO '{newest}'"));
        !binlog.exists()
    });
    cluster.sandbox("start db2 agent");
    wait_for_errant(&cluster, "db2", 2);
    cluster.wait_for_replica("db2");
    assert_eq!(alarms(&cluster), 1);

    let way_out = "set force true; datasource db2 welcome";
    cluster.cctrl("datasource db2 welcome").says(way_out);
    cluster.cctrl("datasource db2 recover").says(way_out);
    cluster.cctrl_fails_saying("switch to db2", "refused", way_out);
    cluster.try_cctrl(way_out).exits(1);
    cluster.cctrl_with("-y", way_out).succeeds();
    cluster.assert_event("welcomed by force");

    cluster.sandbox("kill db2 agent");
    cluster.sandbox("start db2 agent");
    cluster.cctrl("wait db2 online; switch to db2");
    assert_eq!(alarms(&cluster), 1);
}

#[test]
fn a_failover_passes_over_a_replica_that_was_written_to_a_moment_before() {
    let cluster = start();
    cluster.cctrl("set policy manual");
    cluster.sandbox("kill db1 database");
    cluster.wait_until_failed("db1");
    cluster.root("db2").run("INSERT INTO app.t VALUES (2)");
    let run = cluster.try_cctrl("failover to db2").exits(1);
    assert!(run.stderr.contains("errant"), "{run}");

    cluster.cctrl("set policy automatic");
    assert_eq!(cluster.wait_for_successor("db1"), "db3");
    assert_eq!(cluster.app("db3").rows::<u32>("SELECT id FROM t"), [1]);
}

#[test]
fn upkeep_replicated_changes_and_a_past_reign_do_not_count() {
    let cluster = Cluster::with_logging_replicas("");
    let ledger = Ledger::start(&cluster);
    let upkeep =
        "ANALYZE TABLE app.t; /* job */ OPTIMIZE TABLE app.t; FLUSH PRIVILEGES; FLUSH TABLES app.t";
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY) SELECT 1 AS id");
    for next in ["db2", "db1", "db3"] {
        cluster.wait_until_caught_up(next);
        cluster.root(next).run(upkeep);
        cluster.cctrl(&format!("cluster check app.t; switch to {next}"));
        cluster
            .app(next)
            .run(&format!("ALTER TABLE t ADD {next} INT"));
        ledger.wait_for_more(10);
    }
    ledger.verify(&["db1", "db2", "db1", "db3"]);

    // A former primary is watched again.
    cluster.root("db1").run("DELETE FROM app.t");
    wait_for_errant(&cluster, "db1", 1);
    assert!(cluster.ls().node("db2").reasons.is_empty());
}
