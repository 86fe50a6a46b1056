//! Size and slowness are lag, never a failure.

use crate::support::*;
use nix::{sys::signal::kill, unistd::Pid};
use procfs::process::Process;
use std::{fs, thread};

const AGENT_MEMORY_KIB: u64 = 128 << 10;

/// `SCHEELITE_TRANSACTION_MIB=2048` makes it the size that the manual speaks of.
#[test]
fn a_transaction_larger_than_an_agents_memory_replicates_with_no_failover() {
    let mib = setting("SCHEELITE_TRANSACTION_MIB", 160);
    let cluster = Cluster::start();
    let before = cluster.ls().generation;
    let mut app = cluster.app("db1");
    // The rows pass through the binlog and the log, and are not kept.
    app.run("CREATE TABLE t (id INT PRIMARY KEY, n INT, v LONGBLOB); INSERT INTO t VALUES (1, 0, REPEAT('x', 524288)); BEGIN");
    (0..mib).for_each(|_| app.run("UPDATE t SET n = n + 1"));
    app.run("COMMIT");
    cluster.assert_same_data();

    assert_undisturbed(&cluster, before);
}

/// The update carries the row twice, in one event of 128 MiB.
#[test]
fn a_value_of_64_mib_replicates_although_the_primarys_agent_dies_midway() {
    let cluster = Cluster::start_with("--server-set max_allowed_packet=256M");
    let before = cluster.ls().generation;
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (id INT PRIMARY KEY, n INT, v LONGBLOB); INSERT INTO t VALUES (1, 0, REPEAT('x', 64 << 20))");
    cluster.assert_same_data();
    assert_undisturbed(&cluster, before);

    cluster.cctrl("set policy maintenance");
    let db1 = cluster.node("db1");
    let log_len = || -> u64 {
        let files = fs::read_dir(&db1.thl_dir).unwrap();
        files
            .filter_map(|file| Some(file.ok()?.metadata().ok()?.len()))
            .sum()
    };
    let begun = log_len() + (8 << 20);
    let update = thread::spawn(move || app.run("UPDATE t SET n = 1"));
    wait_until("the update is being stored", || log_len() > begun);
    kill(Pid::from_raw(db1.pids["agent"].unwrap()), Signal::SIGKILL).unwrap();
    cluster.sandbox("kill db1 agent");
    cluster.sandbox("start db1 agent");
    update.join().unwrap();
    cluster.assert_same_data();
    assert_eq!(cluster.app("db3").value::<u32>("SELECT n FROM t"), 1);
    assert_undisturbed(&cluster, before);
}

/// It inflates to more than an agent's memory, and is several pieces long even when compressed.
#[test]
fn a_large_compressed_transaction_replicates_with_no_failover() {
    let cluster = Cluster::start_with("--server-set max_allowed_packet=256M");
    let before = cluster.ls().generation;
    let mut root = cluster.root("db1");
    root.run(cluster.either(
        "SET GLOBAL log_bin_compress = ON",
        "SET binlog_transaction_compression = ON",
    ));
    root.run(
        "USE app; CREATE TABLE t (id INT PRIMARY KEY, n INT, v LONGBLOB); SET @noise = '', group_concat_max_len = 4 << 20;
         WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 256)
         SELECT GROUP_CONCAT(UNHEX(SHA2(a.n * 256 + b.n, 256)) SEPARATOR '') INTO @noise FROM s a, s b;
         BEGIN; INSERT INTO t VALUES (1, 0, CONCAT(@noise, REPEAT('x', 44 << 20))); UPDATE t SET n = 1; COMMIT",
    );
    cluster.assert_same_data();

    let files = root.rows::<mysql::Row>("SHOW BINARY LOGS");
    let logged: u64 = files
        .iter()
        .map(|file| file.get::<u64, _>(1).unwrap())
        .sum();
    assert!((2 << 20..16 << 20).contains(&logged), "{logged} bytes");
    assert_undisturbed(&cluster, before);
}

#[track_caller]
fn assert_undisturbed(cluster: &Cluster, generation: u64) {
    assert_eq!(cluster.ls().generation, generation);
    assert!(cluster.events().iter().all(|event| !event.alarm));
    let peaks = NODES.map(|node| {
        let agent = Process::new(cluster.node(node).pids["agent"].unwrap()).unwrap();
        agent.status().unwrap().vmhwm.unwrap()
    });
    println!("the agents used {peaks:?} KiB");
    assert!(
        peaks.iter().all(|peak| *peak < AGENT_MEMORY_KIB),
        "{peaks:?} KiB"
    );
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
        let db2 = cluster.datasource("db2");
        assert!(
            db2.state == "ONLINE" && db2.replicator != "SUSPECT",
            "{db2:?}"
        );
        db2.latency > Some(4.0)
    });
    drop(blocker);
    cluster.assert_same_data();
}
