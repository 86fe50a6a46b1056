//! The primary fails under load, and the managers replace it unasked.

use crate::support::*;

#[test]
fn killing_the_primarys_server_loses_nothing_and_it_rejoins() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    let before = cluster.ls();

    cluster.sandbox("kill db1 database");
    ledger.wait_for_more(100);
    let successor = cluster.wait_for_successor("db1");
    let ls = cluster.ls();
    assert!(ls.generation > before.generation);
    assert_eq!(ls.node("db1").state, "SHUNNED");
    assert_eq!(
        ls.node("db1").cause,
        Some(format!("FAILED-OVER-TO-{successor}"))
    );

    // Its agent outlived it and drained its binlog, so it has no orphans.
    cluster.sandbox("start db1 database");
    assert!(cluster.is_read_only("db1"));
    cluster.wait_for_replica("db1");
    ledger.wait_for_more(100);
    ledger.verify(&["db1", &successor]);
    cluster.assert_same_data();
}

#[test]
fn killing_the_primarys_whole_host_loses_nothing() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);

    cluster.sandbox("kill db1");
    ledger.wait_for_more(100);
    let successor = cluster.wait_for_successor("db1");

    cluster.sandbox("start db1");
    assert_returns_harmless(&cluster, ledger, &successor);
}

#[test]
fn a_primary_whose_host_freezes_is_replaced_and_acknowledges_nothing_when_it_wakes() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);

    cluster.signal(&["db1"], WHOLE_HOST, Signal::SIGSTOP);
    ledger.wait_for_more(100);
    let successor = wait_for("db2 knows the new primary", || {
        cluster
            .ls_with("-host db2")
            .primary
            .filter(|primary| primary != "db1")
    });

    cluster.signal(&["db1"], WHOLE_HOST, Signal::SIGCONT);
    cluster.wait_until_read_only("db1");
    assert_returns_harmless(&cluster, ledger, &successor);
}

#[test]
fn a_server_that_hangs_is_replaced_unless_the_policy_forbids_it() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    cluster.cctrl("set policy maintenance");
    cluster.signal(&["db1"], &["database"], Signal::SIGSTOP);
    cluster.wait_for_ls("db1 hangs", |ls| ls.node("db1").dataserver == "HUNG");
    cluster.signal(&["db1"], &["database"], Signal::SIGCONT);
    cluster.cctrl("wait db1 online; wait protected; set policy automatic");
    ledger.wait_for_more(100);
    assert!(cluster.ls().is_primary("db1"));

    cluster.signal(&["db1"], &["database"], Signal::SIGSTOP);
    let successor = cluster.wait_for_successor("db1");
    assert!((cluster.events().iter()).any(|event| event.text.ends_with("the server of db1 hangs")));
    cluster.signal(&["db1"], &["database"], Signal::SIGCONT);
    cluster.wait_until_read_only("db1");
    assert_returns_harmless(&cluster, ledger, &successor);
}

#[test]
fn failovers_in_a_row_are_held_back_whichever_manager_leads_until_an_operator_clears_that() {
    let cluster = Cluster::start_with("--set failover-backoff=1h");
    let ledger = Ledger::start(&cluster);
    let mut primaries = vec!["db1".to_owned()];
    for round in 0..3 {
        let primary = primaries[round].clone();
        cluster.signal(&[&primary], &["agent"], Signal::SIGSTOP);
        if round == 2 {
            let leader = cluster.ls().coordinator.unwrap();
            cluster.sandbox(&format!("kill {leader} manager"));
            cluster.sandbox(&format!("start {leader} manager"));
            cluster.wait_until_failed(&primary);
            assert_stays("it stays", || cluster.ls().is_primary(&primary));
            cluster.cctrl("ls").says("after 2 failovers in a row");
            cluster.cctrl("clear backoff");
        }
        primaries.push(cluster.wait_for_successor(&primary));
        ledger.wait_for_more(50);
        cluster.signal(&[&primary], &["agent"], Signal::SIGCONT);
        cluster.wait_for_replica(&primary);
    }
    ledger.verify(&primaries);
}

#[test]
fn a_read_lock_and_exhausted_connections_cause_no_failover() {
    let cluster = Cluster::start_with("--set hang-timeout=3s");
    let (ledger, mut root) = (Ledger::start(&cluster), cluster.root("db1"));
    let before = cluster.ls().generation;
    root.run("FLUSH TABLES WITH READ LOCK");
    assert_stays("db1 is well", || {
        cluster.ls().node("db1").dataserver == "ONLINE"
    });
    root.run("UNLOCK TABLES; SET GLOBAL max_connections = 10");
    let login = || mysql::Conn::new(cluster.app_login("db1")).ok();
    let crowd: Vec<_> = std::iter::from_fn(login).collect();
    let agents = "SELECT id FROM information_schema.processlist WHERE user = 'scheelite' AND command NOT LIKE 'Binlog%'";
    for id in root.rows::<u64>(agents) {
        let _ = root.try_run(&format!("KILL {id}"));
    }
    assert_stays("db1 is the primary", || cluster.ls().generation == before);
    drop(crowd);
    root.run("SET GLOBAL max_connections = 151");
    ledger.wait_for_more(100);
    ledger.verify(&["db1"]);
}

#[test]
fn a_server_whose_thread_pool_is_full_is_busy_and_not_hung() {
    let cluster = Cluster::planned("sandbox");
    if cluster.is_mysql() {
        return eprintln!("SKIPPED: only MariaDB has a thread pool");
    }
    cluster
        .sandbox("up --server-set thread_handling=pool-of-threads --server-set thread_pool_size=1");
    let sessions: Vec<_> = (0..30).map(|_| cluster.app("db1")).collect();
    cluster
        .root("db1")
        .run("SET GLOBAL thread_pool_max_threads = 8");
    let before = cluster.ls().generation;
    std::thread::scope(|scope| {
        for mut session in sessions {
            scope.spawn(move || session.try_run("DO SLEEP(600)"));
        }
        let mut server = std::collections::BTreeSet::new();
        // It is UNRESPONSIVE until a second probe can tell.
        wait_until("db1 is slow", || {
            cluster.ls().node("db1").dataserver == "SATURATED"
        });
        assert_stays("db1 is the primary", || {
            let ls = cluster.ls();
            server.insert(ls.node("db1").dataserver.clone());
            ls.generation == before
        });
        cluster.sandbox("kill db1 database");
        assert_eq!(Vec::from_iter(server), ["SATURATED"]);
    });
}

#[test]
fn a_primary_that_completes_no_commit_is_replaced_although_it_is_out_of_connections() {
    let cluster = Cluster::planned("sandbox");
    if cluster.is_mysql() {
        return eprintln!("SKIPPED: only MariaDB can be made to hold its commits for long");
    }
    cluster.sandbox("up --set disk-timeout=3s");
    let (mut app, mut root) = (cluster.app("db1"), cluster.root("db1"));
    app.run("CREATE TABLE t (id INT)");
    root.run(
        "SET GLOBAL max_connections = 20, GLOBAL binlog_commit_wait_usec = 600000000,
         GLOBAL binlog_commit_wait_count = 1000",
    );
    let login = || mysql::Conn::new(cluster.app_login("db1")).ok();
    let _crowd: Vec<_> = std::iter::from_fn(login).collect();
    let commit = std::thread::spawn(move || app.try_run("INSERT INTO t VALUES (1)"));

    cluster.wait_for_alarm("writing a commit for over 3s");
    // The server may hold the commit that deposes it too, and then its recovery runs until it is killed.
    let successor = wait_for("another node takes writes", || {
        let primary = cluster.ls().primary;
        primary.filter(|node| node != "db1" && !cluster.is_read_only(node))
    });
    cluster.app(&successor).run("INSERT INTO t VALUES (2)");
    cluster.sandbox("kill db1 database");
    assert!(commit.join().unwrap().is_err());
    cluster.sandbox("start db1 database");
    cluster.wait_for_replica("db1");
    cluster.assert_same_data();
}

#[test]
fn a_witness_stores_the_log_and_makes_the_majority_for_a_failover() {
    let cluster = Cluster::start_with("--nodes 2 --witnesses 1");
    let witness = cluster.node("db3");
    assert_eq!(
        (witness.port, witness.socket, witness.pids["database"]),
        (None, None, None)
    );
    cluster
        .try_sandbox("start db3 database")
        .exits(1)
        .says("witness");
    let ledger = Ledger::start(&cluster);

    let ls = cluster.ls();
    assert_eq!(ls.node("db3").role, "witness");
    let written = ls.node("db1").progress.max(0);
    cluster.wait_for_ls("the witness has stored the log", |ls| {
        ls.node("db3").stored >= written
    });
    cluster.cctrl_fails("switch to db3", "refused");

    cluster.sandbox("kill db1");
    ledger.wait_for_more(100);
    assert_eq!(cluster.wait_for_successor("db1"), "db2");
    assert_eq!(cluster.ls().protection, "PROTECTED");
    ledger.verify(&["db1", "db2"]);
}

/// Whether db1 has orphans depends on the instant at which it was struck. Either way it must
/// rejoin, and the history must not change.
fn assert_returns_harmless(cluster: &Cluster, ledger: Ledger, successor: &str) {
    let ls = cluster.wait_for_replica("db1");
    assert!(ls.is_primary(successor));
    ledger.wait_for_more(100);
    assert!(cluster.is_read_only("db1"));
    ledger.verify(&["db1", successor]);
    cluster.assert_same_data();
}
