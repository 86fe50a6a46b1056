//! The ways in which a server lets a waiting commit go.

use crate::support::*;

#[test]
fn a_plain_shutdown_of_the_primarys_server_under_load_loses_nothing() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    let mut primaries = vec!["db1".to_owned()];
    for round in 0..3 {
        let primary = primaries[round].clone();
        cluster.sandbox(&format!("stop {primary} database"));
        primaries.push(cluster.wait_for_successor(&primary));
        ledger.wait_for_more(50);
        cluster.sandbox(&format!("start {primary} database"));
        cluster.wait_for_replica(&primary);
    }
    ledger.verify(&primaries);
    cluster.assert_same_data();
}

#[test]
fn a_commit_that_kill_lets_go_raises_an_alarm_and_is_not_undone_after_a_crash() {
    let cluster = Cluster::planned("sandbox");
    if cluster.is_mysql() {
        return eprintln!("SKIPPED: on MySQL a killed commit goes on waiting");
    }
    // So that the managers do not let commits go while the other agents are paused.
    cluster.sandbox("up --set durability=strict");
    cluster.app("db1").run("CREATE TABLE t (id INT)");
    cluster.cctrl("set policy maintenance");
    let escape = |id: u32| {
        cluster.sandbox("kill db2 agent");
        cluster.sandbox("kill db3 agent");
        let commit = cluster.commit_that_waits("db1", &format!("INSERT INTO t VALUES ({id})"));
        let mut root = cluster.root("db1");
        let waiter: u64 = root.value(
            "SELECT id FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync%'",
        );
        root.run(&format!("KILL QUERY {waiter}"));
        commit.join().unwrap().unwrap();
    };
    let alarms = || {
        let told = |it: &Event| it.alarm && it.text.contains("let 1 waiting commit(s) go");
        cluster.events().into_iter().filter(told).count()
    };

    // One that a majority then stores raises one alarm, also across a restart of the agent.
    escape(1);
    wait_until("there is an alarm", || alarms() == 1);
    cluster.sandbox("start db2 agent");
    cluster.sandbox("start db3 agent");
    cluster.wait_until_caught_up("db2");
    assert_stays("there is one alarm", || alarms() == 1);
    cluster.sandbox("kill db1 agent");
    cluster.sandbox("start db1 agent");
    assert_stays("there is one alarm", || alarms() == 1);

    escape(2);
    wait_until("there is another", || alarms() == 2);
    assert_a_failover_undoes_nothing(&cluster, &[1, 2]);
}

#[test]
fn a_commit_that_was_let_go_by_turning_semi_sync_off_is_not_undone_after_a_crash() {
    let cluster = Cluster::start_with("--set durability=strict");
    cluster.app("db1").run("CREATE TABLE t (id INT)");
    cluster.cctrl("set policy maintenance");
    let mut root = cluster.root("db1");
    let semi_sync = cluster.semi_sync_variable();
    let turn_off = format!("SET GLOBAL {semi_sync} = 0");

    // While the logs follow, a heartbeat clears the suspicion.
    root.run(&turn_off);
    let note = cluster.dir.join("db1/state/alpha/escapes-pending");
    wait_until("it is settled", || {
        std::fs::read_to_string(&note).is_ok_and(|text| text.ends_with(" 0\n"))
    });

    cluster.sandbox("kill db2 agent");
    cluster.sandbox("kill db3 agent");
    let commit = cluster.commit_that_waits("db1", "INSERT INTO t VALUES (1)");
    root.run(&turn_off);
    commit.join().unwrap().unwrap();
    wait_until("commits wait again", || {
        root.value(&format!("SELECT @@{semi_sync}"))
    });
    assert_a_failover_undoes_nothing(&cluster, &[1]);
}

/// Crashes db1 while the other agents are down.
#[track_caller]
fn assert_a_failover_undoes_nothing(cluster: &Cluster, ids: &[u32]) {
    cluster.sandbox("kill db1");
    cluster.sandbox("start db2 agent");
    cluster.sandbox("start db3 agent");
    cluster.cctrl("failover to db2");
    cluster.sandbox("start db1");
    cluster.cctrl_fails_saying("datasource db1 recover", "unsuccessful", "let commits go");
    assert_eq!(cluster.app("db1").rows::<u32>("SELECT id FROM t"), ids);
}
