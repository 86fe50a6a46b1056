//! Switches and failovers that meet locks, backlogs and dying managers.

use crate::support::*;
use std::process::{Child, Stdio};

#[test]
fn a_switch_that_cannot_freeze_writes_goes_back() {
    let cluster = Cluster::start_with("--set switch-timeout=1s");
    let ledger = Ledger::start(&cluster);
    let mut blocker = cluster.app("db1");
    blocker.run("CREATE TABLE t (id INT); LOCK TABLES t WRITE");

    cluster.cctrl_fails_saying("switch", "unsuccessful", "db1 is still the primary");
    ledger.wait_for_more(50);
    blocker.run("UNLOCK TABLES");
    cluster.cctrl("switch to db3");
    ledger.wait_for_more(50);
    ledger.verify(&["db1", "db3"]);
}

#[test]
fn a_switch_names_a_long_write_and_holds_up_no_other() {
    let cluster = Cluster::start_with("--set switch-timeout=1s");
    let (ledger, mut app) = (Ledger::start(&cluster), cluster.app("db1"));
    app.run("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)");
    let id: u64 = app.value("SELECT CONNECTION_ID()");
    let write = std::thread::spawn(move || app.try_run("/* job */ update t SET v = SLEEP(600)"));
    cluster.wait_for_session("db1", &format!("id = {id} AND time > 2"));

    let session = format!("session {id} of app@");
    cluster.cctrl("switch --dry-run").says(&session);
    let failure = cluster.cctrl_fails("switch", "unsuccessful");
    assert!(
        failure.contains(&session) && failure.contains("running UPDATE for"),
        "{failure}"
    );
    assert_eq!(ledger.errors_on("db1"), 0);
    cluster.root("db1").run(&format!("KILL {id}"));
    assert!(write.join().unwrap().is_err());
    cluster.cctrl("switch to db2");
    ledger.wait_for_more(50);
    ledger.verify(&["db1", "db2"]);
}

#[test]
fn a_switch_to_a_stuck_replica_never_freezes_writes() {
    let cluster = Cluster::start_with("--set switch-timeout=1s");
    let ledger = Ledger::start(&cluster);
    let blocker = lock_ledger(&cluster, "db2");
    ledger.wait_for_more(100);

    cluster.cctrl_fails_saying("switch to db2", "unsuccessful", "db2 applied nothing");
    assert_eq!(ledger.errors_on("db1"), 0);
    drop(blocker);
    ledger.verify(&["db1"]);
}

#[test]
fn a_switch_to_a_replica_that_loses_ground_is_given_up() {
    let cluster = Cluster::start_with("--set switch-timeout=3s");
    let (mut root, mut tables) = (cluster.root("db1"), 0..);
    root.run("USE app; SET binlog_format = 'STATEMENT'");
    let mut write = || {
        let number = tables.next().unwrap();
        let slow_on_replicas = "SELECT SLEEP(0.5 * @@global.read_only) AS v";
        root.run(&format!("CREATE TABLE t{number} AS {slow_on_replicas}"));
    };
    (0..4).for_each(|_| write());

    let failure = std::thread::scope(|scope| {
        let switch = scope.spawn(|| cluster.cctrl_fails("switch to db2", "unsuccessful"));
        wait_until("the switch has ended", || {
            write();
            switch.is_finished()
        });
        switch.join().unwrap()
    });
    assert!(failure.contains("db2 does not catch up"), "{failure}");
}

#[test]
fn a_new_leader_turns_back_a_switch_that_has_not_committed() {
    let cluster = Cluster::start_with("--set switch-timeout=60s");
    let ledger = Ledger::start(&cluster);
    let mut blocker = cluster.app("db1");
    blocker.run("CREATE TABLE t (id INT); LOCK TABLES t WRITE");
    let switch = in_background(&cluster, "switch to db2");
    let leader = wait_for_step(&cluster, "freezing");

    cluster.sandbox(&format!("kill {leader} manager"));
    let output = switch.wait_with_output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("leader changed"),
        "{output:?}"
    );
    drop(blocker);
    ledger.wait_for_more(50);
    ledger.verify(&["db1"]);
}

#[test]
fn a_switch_that_fails_after_its_seal_appoints_the_old_primary_again() {
    let cluster = Cluster::start_with("--set switch-timeout=60s");
    let ledger = Ledger::start(&cluster);
    // Neither other log can answer a seal once its state file cannot be replaced.
    let states = ["db2", "db3"].map(|node| {
        cluster
            .node(node)
            .thl_dir
            .with_file_name("agent")
            .join("state.json")
    });
    for state in &states {
        std::fs::remove_file(state).unwrap();
        std::fs::create_dir(state).unwrap();
    }
    let before = cluster.ls().generation;
    cluster.cctrl_fails("switch to db2", "unsuccessful");
    cluster.assert_event("going back to db1");

    states
        .iter()
        .for_each(|state| std::fs::remove_dir(state).unwrap());
    ledger.wait_for_more(50);
    assert!(cluster.ls().generation >= before + 2);
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
}

#[test]
fn a_failover_waits_for_its_candidates_backlog_and_outlives_ctrl_c_and_the_leader() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy manual");
    let ledger = Ledger::start(&cluster);
    let (candidate_lock, straggler_lock) =
        (lock_ledger(&cluster, "db2"), lock_ledger(&cluster, "db3"));
    ledger.wait_for_more(200);
    cluster.sandbox("kill db1 database");

    let failover = in_background(&cluster, "failover to db2");
    let leader = wait_for_step(&cluster, "apply the log");
    signal_child(&failover, Signal::SIGINT);
    let output = failover.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("wait operation"),
        "{output:?}"
    );

    cluster.sandbox(&format!("kill {leader} manager"));
    wait_for_step(&cluster, "transaction(s) to apply; no estimate yet");
    assert!(cluster.is_read_only("db2"));
    drop(candidate_lock);
    cluster.cctrl("wait operation");
    ledger.wait_for_more(50);
    drop(straggler_lock);
    ledger.verify(&["db1", "db2"]);
}

#[test]
fn a_stuck_candidate_can_be_passed_over() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy manual");
    let ledger = Ledger::start(&cluster);
    let lock = lock_ledger(&cluster, "db2");
    ledger.wait_for_more(50);
    cluster.sandbox("kill db1 database");
    let first = in_background(&cluster, "failover to db2");
    wait_for_step(&cluster, "apply the log");

    cluster.cctrl_fails("failover", "busy");
    cluster.cctrl("failover to db3");
    assert!(!first.wait_with_output().unwrap().status.success());
    ledger.wait_for_more(50);
    drop(lock);
    cluster.cctrl("datasource db2 recover");
    ledger.verify(&["db1", "db3"]);
}

#[test]
fn a_candidate_that_dies_after_the_commit_point_is_replaced_in_turn() {
    let cluster = Cluster::start_with("--nodes 5");
    cluster.cctrl("set policy manual");
    let ledger = Ledger::start(&cluster);
    let _lock = lock_ledger(&cluster, "db2");
    ledger.wait_for_more(50);
    cluster.sandbox("kill db1");
    cluster.wait_until_failed("db1");
    let failover = in_background(&cluster, "failover to db2");
    wait_for_step(&cluster, "apply the log");

    cluster.sandbox("kill db2");
    assert!(!failover.wait_with_output().unwrap().status.success());
    cluster.cctrl("set policy automatic");
    let successor = cluster.wait_for_successor("db2");
    ledger.wait_for_more(50);

    cluster.sandbox("start db2");
    cluster.wait_for_replica("db2");
    ledger.verify(&["db1", &successor]);
}

fn lock_ledger(cluster: &Cluster, replica: &str) -> Session {
    cluster.wait_until_caught_up(replica);
    let mut session = cluster.root(replica);
    session.run("LOCK TABLES app.ledger READ");
    session
}

fn in_background(cluster: &Cluster, script: &str) -> Child {
    let mut cctrl = cluster.cctrl_command();
    cctrl
        .args(["-c", script])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    cctrl.spawn().unwrap()
}

/// Names the leader.
fn wait_for_step(cluster: &Cluster, step: &str) -> String {
    let ls = cluster.wait_for_ls(step, |ls| {
        let running = ls
            .operation
            .as_ref()
            .and_then(|operation| operation["step"].as_str());
        ls.coordinator.is_some() && running.is_some_and(|running| running.contains(step))
    });
    ls.coordinator.unwrap()
}
