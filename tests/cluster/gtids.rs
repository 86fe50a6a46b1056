//! Other readers of a server's binlog keep working.

use crate::support::*;

#[test]
fn a_native_gtid_replica_follows_a_switch_and_a_failover() {
    let cluster = Cluster::with_logging_replicas("--nodes 4 --set channels=4");
    cluster.root("db1").run(
        "CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'secret'; GRANT REPLICATION SLAVE ON *.* TO reader@'127.0.0.1'",
    );
    // From here on, db4's server is outside the service.
    cluster.cctrl("wait db4 caught-up; datasource db4 shun; replicator db4 offline");
    cluster.sandbox("stop db4 agent");
    let mut outsider = cluster.root("db4");
    if !cluster.is_mysql() {
        outsider.run("SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos");
    }
    let mut follow = |primary: &str| {
        let port = cluster.node(primary).port.unwrap();
        outsider.run(&match cluster.is_mysql() {
            true => format!(
                "STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}, SOURCE_USER = 'reader',
                     SOURCE_PASSWORD = 'secret', GET_SOURCE_PUBLIC_KEY = 1, SOURCE_AUTO_POSITION = 1; START REPLICA"
            ),
            false => format!(
                "STOP SLAVE; CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = 'reader',
                     MASTER_PASSWORD = 'secret', MASTER_USE_GTID = slave_pos; START SLAVE"
            ),
        });
    };
    let write = |primary: &str, round: u32| {
        cluster.app(primary).run(&format!(
            "CREATE TABLE t{round} (v INT); INSERT INTO t{round} VALUES (1); INSERT INTO t{round} VALUES (2); ALTER TABLE t{round} ADD w INT;
             XA START 'x'; INSERT INTO t{round} VALUES (3, 3); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'"
        ));
    };

    // Each time it has some of the old primary's writes still to fetch from the new one.
    write("db1", 1);
    cluster.cctrl("switch to db2");
    follow("db2");
    write("db2", 2);
    cluster.root("db4").run(if cluster.is_mysql() {
        "STOP REPLICA"
    } else {
        "STOP SLAVE"
    });
    write("db2", 3);
    cluster.sandbox("kill db2 database");
    let successor = cluster.wait_for_successor("db2");
    follow(&successor);
    write(&successor, 4);

    cluster.app(&successor).run("CREATE TABLE done (v INT)");
    wait_until("the outsider has caught up", || {
        outsider.try_run("SELECT * FROM app.done").is_ok()
    });
    for round in 1..=4 {
        assert_eq!(
            outsider.rows::<u32>(&format!("SELECT v FROM app.t{round} ORDER BY v")),
            [1, 2, 3]
        );
    }
}

#[test]
fn without_preserve_gtid_a_backlog_is_logged_in_batches() {
    let cluster = Cluster::with_logging_replicas("--set preserve-gtid=false");
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.cctrl("set policy maintenance; replicator db2 offline");
    (0..100).for_each(|id| app.run(&format!("INSERT INTO t VALUES ({id})")));
    cluster.cctrl("replicator db2 online");
    cluster.assert_same_data();

    let events = cluster.root("db2").rows::<mysql::Row>("SHOW BINLOG EVENTS");
    let count = |column: &str, suffix: &str| {
        events
            .iter()
            .filter(|event| event.get::<String, _>(column).unwrap().ends_with(suffix))
            .count()
    };
    assert_eq!(count("Info", "(app.t)"), 100);
    assert!(count("Event_type", "Xid") < 20);
}

#[test]
fn tagged_gtids_are_kept_across_a_rotation_a_restart_and_a_switch() {
    let cluster = Cluster::planned("sandbox");
    if !cluster.is_mysql() {
        return eprintln!("SKIPPED: only MySQL has tagged GTIDs");
    }
    cluster.sandbox("up --server-set gtid_mode=ON");
    cluster.cctrl("set policy maintenance");
    let tagged = |node, tag: &str, sql: &str| {
        let work = format!("USE app; SET gtid_next = 'AUTOMATIC:{tag}'; {sql}");
        cluster.root(node).run(&work);
    };
    let longest = "_".repeat(32);
    tagged(
        "db1",
        "x",
        "CREATE TABLE t (v INT); INSERT INTO t VALUES (1)",
    );
    // The next file begins with the set of GTIDs so far, which now has another format.
    cluster.root("db1").run("FLUSH BINARY LOGS");
    cluster.sandbox("kill db1 agent");
    cluster.sandbox("start db1 agent");
    cluster.cctrl("wait db1 online");
    let blocker = cluster.block_position("db2");
    tagged("db1", &longest, "ALTER TABLE t ADD w INT");
    cluster.kill_before_position("db2", "agent", blocker);
    cluster.cctrl("wait db2 online; switch to db2");
    tagged("db2", "x", "INSERT INTO t VALUES (2, 2)");
    cluster.assert_same_data();

    let uuid = |node| cluster.root(node).value::<String>("SELECT @@server_uuid");
    let (db1, db2) = (uuid("db1"), uuid("db2"));
    let kept = format!(
        "SELECT GTID_SUBSET('{db1}:x:1-2, {db1}:{longest}:1, {db2}:x:1', @@global.gtid_executed)"
    );
    for node in NODES {
        assert!(cluster.root(node).value::<bool>(&kept), "on {node}");
        assert_eq!(cluster.ls().node(node).reasons, [""; 0]);
    }
}
