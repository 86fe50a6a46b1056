//! A log that was lost or damaged is refilled, and counts in no seal until then.

use crate::support::*;
use std::fs;

#[test]
fn deleted_and_damaged_logs_are_refilled_under_load() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    let ledger = Ledger::start(&cluster);
    let flip_a_byte = |node: &str| {
        let file = cluster.node(node).thl_dir.join("thl.data.0000000001");
        flip_a_bit(&file, |len| len / 2);
    };
    let delete_the_log = |node: &str| fs::remove_dir_all(cluster.node(node).thl_dir).unwrap();
    let delete_all_state = |node: &str| {
        let thl_dir = cluster.node(node).thl_dir;
        fs::remove_dir_all(thl_dir.with_file_name("agent")).unwrap();
        fs::remove_dir_all(thl_dir).unwrap();
    };
    type Damage<'a> = &'a dyn Fn(&str);
    let damages: [(&str, Damage); 5] = [
        ("db2", &flip_a_byte),
        ("db1", &flip_a_byte),
        ("db3", &delete_the_log),
        ("db1", &delete_the_log),
        ("db2", &delete_all_state),
    ];
    for (node, damage) in damages {
        cluster.sandbox(&format!("kill {node} agent"));
        damage(node);
        cluster.sandbox(&format!("start {node} agent"));
        ledger.wait_for_more(50);
        cluster.wait_for_ls("every log is whole", |ls| {
            ls.datasources
                .iter()
                .all(|node| node.replicator == "ONLINE" && node.reasons.is_empty())
        });
    }
    // Only whole logs can carry this.
    cluster.cctrl("wait protected; set policy automatic");
    cluster.sandbox("kill db1");
    let successor = cluster.wait_for_successor("db1");
    ledger.wait_for_more(50);
    ledger.verify(&["db1", &successor]);
}

#[test]
fn a_log_that_lost_acknowledged_commits_does_not_make_a_majority() {
    let cluster = Cluster::start();
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.cctrl(
        "set policy maintenance; wait db2 caught-up; wait db3 caught-up; replicator db3 offline",
    );
    let mut blocker = cluster.root("db2");
    blocker.run("LOCK TABLES app.t READ");
    // Only the logs of db1 and db2 have this.
    cluster.app("db1").run("INSERT INTO t VALUES (1)");
    cluster.sandbox("kill db1");
    cluster.sandbox("kill db2 agent");
    fs::remove_dir_all(cluster.node("db2").thl_dir).unwrap();
    drop(blocker);
    cluster.sandbox("start db2 agent");

    cluster.cctrl("set policy automatic");
    cluster.wait_until_failed("db1");
    assert_stays("nobody is promoted", || cluster.ls().is_primary("db1"));
    cluster.cctrl("ls").says("it takes 2 whole logs");
    cluster
        .cctrl_with("-y", "set force true; failover")
        .exits(1)
        .says("whole logs");

    cluster.sandbox("start db1");
    cluster.cctrl("wait db1 online");
    cluster.assert_same_data();
    assert_eq!(cluster.app("db3").rows::<u32>("SELECT id FROM t"), [1]);
}

#[test]
fn a_replica_that_needs_records_its_primary_lacks_stops_and_says_which() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance; replicator db2 offline");
    cluster
        .app("db1")
        .run("CREATE TABLE a (id INT); CREATE TABLE b (id INT)");
    cluster.cctrl("replicator db1 offline");
    fs::remove_dir_all(cluster.node("db1").thl_dir).unwrap();
    cluster.cctrl("replicator db1 online");

    cluster.cctrl_fails_saying(
        "replicator db2 online",
        "unsuccessful",
        "Master log does not contain requested transaction",
    );
    cluster.assert_same_data_on(&["db1", "db3"]);
}

#[test]
fn a_refilled_log_that_cannot_serve_the_other_survivor_is_promoted_by_force() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance; replicator db2 offline");
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)");
    cluster.cctrl("wait db3 caught-up; replicator db3 offline");
    fs::remove_dir_all(cluster.node("db3").thl_dir).unwrap();
    cluster.cctrl("replicator db3 online; wait protected");
    cluster.wait_for_ls("db3 is whole", |ls| ls.node("db3").reasons.is_empty());
    cluster.sandbox("kill db1");
    cluster.cctrl("set policy manual");
    cluster.wait_until_failed("db1");

    cluster.cctrl_fails_saying("failover", "unsuccessful", "`failover to db3`");
    cluster
        .cctrl_with("-y", "set force true; failover to db3")
        .succeeds();
    assert_eq!(cluster.ls().protection, "UNPROTECTED");
    cluster.app("db3").run("INSERT INTO t VALUES (2)");
    assert_eq!(cluster.app("db3").rows::<u32>("SELECT id FROM t"), [1, 2]);
}

#[test]
fn a_binlog_that_was_reset_and_has_grown_past_the_old_position_is_not_read() {
    let cluster = Cluster::start();
    let mut root = cluster.root("db1");
    let reset = cluster.either("RESET MASTER", "RESET BINARY LOGS AND GTIDS");
    root.run("CREATE TABLE app.t (id INT PRIMARY KEY)");
    cluster.cctrl("set policy maintenance; replicator db1 offline");
    root.run(reset);
    (0..50).for_each(|id| root.run(&format!("INSERT INTO app.t VALUES ({id})")));

    cluster.cctrl_fails_saying(
        "replicator db1 online",
        "unsuccessful",
        "it was reset or cut short",
    );
    assert_eq!(cluster.app("db2").value::<u32>("SELECT COUNT(*) FROM t"), 0);
}
