//! What the agent points out about a server, and what replication does all the same.

use crate::support::*;

#[test]
fn tables_without_a_key_or_transactions_are_pointed_out_and_block_nothing() {
    let cluster = Cluster::start();
    cluster.app("db1").run(
        "CREATE TABLE keyed (id INT PRIMARY KEY); CREATE TABLE sole (id INT NOT NULL UNIQUE);
         CREATE TABLE bag (v INT); CREATE TABLE nullable (v INT UNIQUE); CREATE VIEW shown AS SELECT v FROM bag;
         CREATE TABLE plain (id INT PRIMARY KEY) ENGINE=MyISAM;
         INSERT INTO bag VALUES (1), (1), (1), (NULL), (NULL);
         DELETE FROM bag WHERE v = 1 LIMIT 1; DELETE FROM bag WHERE v IS NULL LIMIT 1",
    );
    // It looks when it starts, and otherwise not for a minute.
    cluster.wait_until_caught_up("db2");
    cluster.sandbox("stop db2 agent");
    cluster.sandbox("start db2 agent");
    cluster.wait_for_replica("db2");
    let warnings = wait_for("db2 has warnings", || {
        Some(cluster.datasource("db2").warnings).filter(|all| !all.is_empty())
    });
    let [keyless, untransactional] = [0, 1].map(|index| warnings[index].as_str());
    assert!(keyless.ends_with(": app.bag, app.nullable"), "{keyless}");
    assert!(
        untransactional.ends_with(": app.plain"),
        "{untransactional}"
    );

    cluster.cctrl("switch to db2; wait protected");
    cluster
        .cctrl("ls")
        .says(&format!("CAUTION: {keyless}"))
        .says(untransactional);
    assert!(cluster.ls().node("db2").reasons.is_empty());
    for node in NODES {
        cluster.wait_until_caught_up(node);
        let bag: Vec<Option<u32>> = cluster.app(node).rows("SELECT v FROM bag ORDER BY v");
        assert_eq!(bag, [None, Some(1), Some(1)], "on {node}");
    }
}

#[test]
fn a_binlog_that_reaches_its_seventh_digit_is_unprotected_and_still_replicates() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance; wait db2 caught-up");
    let mut root = cluster.root("db2");
    let reset = cluster.either("RESET MASTER", "RESET BINARY LOGS AND GTIDS");
    root.run(&format!("{reset} TO 999890"));
    cluster.cctrl("switch to db2");
    let mut app = cluster.app("db2");
    app.run("CREATE TABLE t (id INT PRIMARY KEY)");
    (999_890..999_998).for_each(|_| root.run("FLUSH LOCAL BINARY LOGS"));
    cluster.wait_for_ls("the service is UNPROTECTED", |ls| {
        ls.protection == "UNPROTECTED"
    });
    cluster.cctrl("ls").says("file number is past 999900");

    for id in 0..3 {
        app.run(&format!("INSERT INTO t VALUES ({id})"));
        root.run("FLUSH LOCAL BINARY LOGS");
    }
    let position = "SELECT eventid FROM tungsten_alpha.trep_commit_seqno";
    wait_until("the checkpoint is in the newest file", || {
        root.value::<String>(position)
            .starts_with("mysql-bin.1000001:")
    });
    cluster.sandbox("kill db2 agent");
    cluster.sandbox("start db2 agent");
    app.run("INSERT INTO t VALUES (3)");
    cluster.assert_same_data();
    assert_eq!(
        cluster.app("db3").rows::<u32>("SELECT id FROM t"),
        [0, 1, 2, 3]
    );
}
