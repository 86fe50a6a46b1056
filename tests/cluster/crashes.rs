//! Agents and servers are killed at awkward moments, and nothing is lost or applied twice.

use crate::support::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::fs::OpenOptions;
use std::time::Instant;

#[test]
fn random_kills_under_load_and_ddl_lose_nothing_and_apply_nothing_twice() {
    let cluster = Cluster::start_with("--set thl-file-size=65536");
    // The primary's agent is to resume, and not to be replaced.
    cluster.cctrl("set policy maintenance");
    cluster
        .root("db1")
        .run("SET GLOBAL max_binlog_size = 65536");
    let ledger = Ledger::start(&cluster);
    let victims = [
        "db1 agent",
        "db1 agent",
        "db2 agent",
        "db3 agent",
        "db2 database",
        "db3 database",
        "db3",
    ];
    let mut random = StdRng::seed_from_u64(2);
    for round in 0..20 {
        // None of these can run twice without an error.
        cluster.app("db1").run(&format!(
            "CREATE TABLE t{round} (id INT); INSERT INTO t{round} VALUES (1); ALTER TABLE t{round} ADD v INT;
             CREATE TABLE c{round} AS SELECT * FROM t{round}; DROP TABLE t{round}"
        ));
        let victim = victims[random.random_range(0..victims.len())];
        cluster.sandbox(&format!("kill {victim}"));
        cluster.sandbox(&format!("start {victim}"));
        ledger.wait_for_more(random.random_range(1..40));
    }
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
}

#[test]
fn ddl_that_ran_just_before_a_crash_does_not_run_again() {
    let cluster = Cluster::start();
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    for (ddl, victim) in [
        ("ALTER TABLE t ADD v INT", "agent"),
        ("CREATE TABLE copy AS SELECT * FROM t", "agent"),
        ("RENAME TABLE copy TO renamed", "database"),
        ("DROP TABLE renamed", "database"),
    ] {
        let blocker = cluster.block_position("db2");
        app.run(ddl);
        cluster.wait_until_at_position("db2");
        cluster.sandbox(&format!("kill db2 {victim}"));
        drop(blocker);
        cluster.sandbox(&format!("start db2 {victim}"));
        cluster.assert_same_data();
    }
}

#[test]
fn a_server_that_crashes_in_the_middle_of_a_drop_boots_and_finishes_it() {
    let cluster = Cluster::start();
    let tables: Vec<_> = (0..150).map(|number| format!("t{number}")).collect();
    let mut app = cluster.app("db1");
    tables
        .iter()
        .for_each(|table| app.run(&format!("CREATE TABLE {table} (id INT)")));
    cluster.wait_until_caught_up("db2");
    let server = nix::unistd::Pid::from_raw(cluster.node("db2").pids["database"].unwrap());
    let kind = cluster.either("frm", "ibd");
    let definition = |table: &str| cluster.dir.join(format!("db2/data/app/{table}.{kind}"));
    assert!(definition("t5").exists());

    app.run(&format!("DROP TABLE {}", tables.join(", ")));
    let deadline = Instant::now() + PATIENCE;
    while definition("t5").exists() {
        assert!(Instant::now() < deadline, "db2 never began the DROP");
    }
    nix::sys::signal::kill(server, Signal::SIGKILL).unwrap();
    cluster.sandbox("kill db2 database");
    cluster.sandbox("start db2 database");
    cluster.assert_same_data();
}

#[test]
fn ddl_that_outlives_its_agent_is_waited_for() {
    let cluster = Cluster::start();
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.wait_until_caught_up("db2");
    let mut blocker = cluster.root("db2");
    blocker.run("BEGIN; SELECT * FROM app.t");
    app.run("ALTER TABLE t ADD v INT");
    cluster.wait_for_session("db2", "info LIKE 'ALTER TABLE t%'");

    cluster.sandbox("kill db2 agent");
    cluster.sandbox("start db2 agent");
    blocker.run("COMMIT");
    cluster.assert_same_data();
}

#[test]
fn ddl_whose_session_is_killed_after_it_was_logged_counts_as_done() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE doomed (id INT)");
    let semi_sync = cluster.semi_sync_variable();
    for (table, ddl) in [
        ("t", "ALTER TABLE t ADD v INT"),
        ("doomed", "DROP TABLE doomed"),
    ] {
        cluster.wait_until_caught_up("db2");
        let mut blocker = cluster.root("db2");
        blocker.run(&format!("BEGIN; SELECT * FROM app.{table}"));
        app.run(ddl);
        cluster.wait_for_session("db2", "state = 'Waiting for table metadata lock'");

        // With semi-sync on, the statement waits once it is logged, and the agent ends that wait.
        cluster.signal(&["db2"], &["agent"], Signal::SIGSTOP);
        blocker.run(&format!("SET GLOBAL {semi_sync} = ON; COMMIT"));
        cluster.wait_for_session("db2", "state LIKE 'Waiting for semi-sync ACK%'");
        cluster.signal(&["db2"], &["agent"], Signal::SIGCONT);
        cluster.assert_same_data();
    }
}

#[test]
fn a_transaction_that_a_crash_cut_short_in_the_binlog_is_passed_over() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy maintenance");
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB)");
    // The first ends inside the commit event, and the second just before it.
    for (id, cut) in [(1, 3), (2, 31)] {
        cluster.sandbox("kill db1 agent");
        let doomed =
            cluster.commit_that_waits("db1", "INSERT INTO t VALUES (0, REPEAT('x', 3000000))");
        cluster.sandbox("kill db1 database");
        assert!(doomed.join().unwrap().is_err());
        let binlog = cluster
            .node("db1")
            .binlog_dir
            .unwrap()
            .join(format!("mysql-bin.{id:06}"));
        let binlog = OpenOptions::new().write(true).open(binlog).unwrap();
        binlog
            .set_len(binlog.metadata().unwrap().len() - cut)
            .unwrap();

        cluster.sandbox("start db1");
        cluster.cctrl("wait db1 online");
        cluster
            .app("db1")
            .run(&format!("INSERT INTO t VALUES ({id}, 'after')"));
    }
    assert_eq!(cluster.app("db1").rows::<u32>("SELECT id FROM t"), [1, 2]);
    cluster.assert_same_data();
    assert!(
        cluster
            .events()
            .iter()
            .all(|event| !event.text.contains("error"))
    );
}

#[test]
fn xa_that_ended_in_the_binlog_of_a_primary_that_then_crashed_ends_in_its_tables_too() {
    let cluster = Cluster::start();
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.cctrl("set policy maintenance");
    let prepare = |id| {
        let work = format!(
            "XA START '{id}'; INSERT INTO t VALUES ({id}); XA END '{id}'; XA PREPARE '{id}'"
        );
        let mut app = cluster.app("db1");
        app.run(&work);
        app
    };
    drop(prepare(0));
    for (id, verb, replaced) in [
        (1, "COMMIT", false),
        (2, "ROLLBACK", false),
        (3, "COMMIT", true),
    ] {
        let mut app = prepare(id);
        cluster.sandbox("kill db1 agent");
        let ending = std::thread::spawn(move || app.try_run(&format!("XA {verb} '{id}'")));
        cluster.wait_for_session(
            "db1",
            "info LIKE 'XA %' AND state LIKE 'Waiting for semi-sync ACK%'",
        );
        cluster.sandbox("kill db1 database");
        assert!(ending.join().unwrap().is_err());
        cluster.sandbox("start db1 agent");
        if replaced {
            cluster.cctrl("failover to db2");
        }
        cluster.sandbox("start db1 database");
        cluster.cctrl(if replaced {
            "recover"
        } else {
            "wait db1 online"
        });
        cluster.assert_same_data();
        assert_eq!(
            cluster.root("db1").rows::<mysql::Row>("XA RECOVER").len(),
            1
        );
    }
    assert_eq!(cluster.app("db1").rows::<u32>("SELECT id FROM t"), [1, 3]);
}
