//! Size and slowness are lag, never a failure.

use crate::support::*;

const AGENT_MEMORY_KIB: u64 = 128 << 10;

/// `SCHEELITE_TRANSACTION_MIB=2048` makes it the size that the manual speaks of.
#[test]
fn a_transaction_larger_than_an_agents_memory_replicates_with_no_failover() {
    let mib: u64 =
        std::env::var("SCHEELITE_TRANSACTION_MIB").map_or(160, |text| text.parse().unwrap());
    let cluster = Cluster::start();
    let before = cluster.ls().generation;
    let mut app = cluster.app("db1");
    // The rows pass through the binlog and the log, and are not kept.
    app.run("CREATE TABLE t (id INT PRIMARY KEY, n INT, v LONGBLOB); INSERT INTO t VALUES (1, 0, REPEAT('x', 524288)); BEGIN");
    (0..mib).for_each(|_| app.run("UPDATE t SET n = n + 1"));
    app.run("COMMIT");
    cluster.assert_same_data();

    assert_eq!(cluster.ls().generation, before);
    assert!(cluster.events().iter().all(|event| !event.alarm));
    for node in NODES {
        let agent =
            procfs::process::Process::new(cluster.node(node).pids["agent"].unwrap()).unwrap();
        let peak = agent.status().unwrap().vmhwm.unwrap();
        println!("{node}: {peak} KiB");
        assert!(
            peak < AGENT_MEMORY_KIB,
            "the agent of {node} used {peak} KiB"
        );
    }
}

#[test]
fn a_locked_table_shows_as_growing_lag_and_outlasts_the_lock_timeout() {
    let cluster = Cluster::start_with(
        "--server-set innodb_lock_wait_timeout=1 --server-set lock_wait_timeout=1",
    );
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.wait_until_caught_up("db2");
    let mut blocker = cluster.root("db2");
    blocker.run("LOCK TABLES app.t READ");
    cluster
        .app("db1")
        .run("INSERT INTO t VALUES (1); ALTER TABLE t ADD v INT");

    wait_until("the lag has passed four seconds", || {
        let db2 = cluster.cctrl_with("-json", "ls db2").json_lines()[0]["result"]["datasources"][0]
            .clone();
        assert!(
            db2["state"] == "ONLINE" && db2["replicator"] != "SUSPECT",
            "{db2}"
        );
        db2["latency"].as_f64() > Some(4.0)
    });
    drop(blocker);
    cluster.assert_same_data();
}
