//! `durability=async`, and the services of one and two hosts that have no other choice.

use crate::support::*;

const ASYNC: &str = "--set durability=async";

#[test]
fn commits_never_wait_and_a_switch_or_a_dead_server_loses_nothing() {
    let cluster = Cluster::start_with(ASYNC);
    cluster
        .cctrl("ls")
        .says("PROTECTION[UNPROTECTED] durability is async");
    let ledger = Ledger::start(&cluster);
    cluster.signal(&["db2", "db3"], &["agent"], Signal::SIGSTOP);
    ledger.wait_for_more(50);
    cluster.signal(&["db2", "db3"], &["agent"], Signal::SIGCONT);

    cluster.cctrl("wait db2 caught-up; wait db2 online; switch to db2");
    ledger.wait_for_more(50);
    cluster.sandbox("kill db2 database");
    let third = cluster.wait_for_successor("db2");
    ledger.wait_for_more(50);
    cluster.sandbox("start db2 database");
    cluster.wait_for_replica("db2");
    assert_eq!(cluster.ls().protection, "UNPROTECTED");
    ledger.verify(&["db1", "db2", &third]);
    cluster.assert_same_data();
}

#[test]
fn without_its_lease_the_primary_goes_read_only_until_it_is_renewed_or_released() {
    let cluster = Cluster::start_with(ASYNC);
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    let lose_majority = || {
        cluster.sandbox("kill db2 manager");
        cluster.sandbox("kill db3 manager");
        cluster.wait_until_read_only("db1");
    };
    lose_majority();
    cluster.sandbox("start db2 manager");
    cluster.wait_for_alarm("no majority of managers renewed its lease");
    cluster.cctrl("wait db1 online");
    cluster.app("db1").run("INSERT INTO t VALUES (1)");

    lose_majority();
    cluster.cctrl_with("-y", "release commits").succeeds();
    cluster.app("db1").run("INSERT INTO t VALUES (2)");
    cluster.sandbox("start db3 manager");
    cluster.wait_for_ls("the release has ended", |_| {
        cluster.cctrl("ls").stdout.contains("durability is async")
    });
    cluster.assert_same_data();
    lose_majority();
}

#[test]
fn a_silent_primary_is_replaced_after_its_lease_and_what_it_kept_is_reported() {
    let cluster = Cluster::start_with(ASYNC);
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.assert_same_data();
    let mut app = cluster.app("db1");
    cluster.sandbox("kill db1 agent");
    app.run("INSERT INTO t VALUES (1)");
    cluster.sandbox("kill db1");

    let successor = cluster.wait_for_successor("db1");
    cluster.wait_for_alarm("later commits of db1 are left behind");
    cluster.app(&successor).run("INSERT INTO t VALUES (2)");
    cluster.sandbox("start db1");
    cluster.wait_for_alarm("db1 stays shunned: it holds 1 orphaned transaction(s)");
    assert_eq!(cluster.app("db1").rows::<u32>("SELECT id FROM t"), [1]);
}

#[test]
fn a_service_goes_from_async_to_quorum_by_restarting_its_daemons() {
    let cluster = Cluster::start_with(ASYNC);
    let ledger = Ledger::start(&cluster);
    cluster.reconfigure(|text| text.replace("= async", "= quorum"));
    for node in NODES {
        cluster.sandbox(&format!("stop {node} manager"));
        cluster.sandbox(&format!("start {node} manager"));
        cluster.wait_for_ls("its manager is back", |ls| {
            ls.node(node).manager == "ONLINE"
        });
    }
    cluster.cctrl("wait protected");
    cluster.sandbox("kill db1");
    let successor = cluster.wait_for_successor("db1");
    ledger.wait_for_more(50);
    ledger.verify(&["db1", &successor]);
}

#[test]
fn two_hosts_fail_over_by_themselves_from_a_dead_server_and_only_by_force_from_a_dead_host() {
    let cluster = Cluster::start_with("--nodes 2");
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    cluster.sandbox("kill db1 database");
    assert_eq!(cluster.wait_for_successor("db1"), "db2");
    cluster.sandbox("start db1 database");
    cluster.wait_for_replica("db1");

    // There is no lease, so the primary outlives the other host.
    cluster.sandbox("kill db1");
    assert_stays("db2 takes writes", || !cluster.is_read_only("db2"));
    cluster.app("db2").run("INSERT INTO t VALUES (2)");
    cluster.sandbox("start db1");
    cluster.wait_for_replica("db1");
    cluster.assert_same_data();

    cluster.sandbox("kill db2");
    cluster.cctrl_fails_saying("failover", "no-majority", "set force true");
    assert!(cluster.is_read_only("db1"));
    cluster
        .cctrl_with("-y", "set force true; failover")
        .succeeds();
    cluster.app("db1").run("INSERT INTO t VALUES (3)");
    cluster.sandbox("start db2");
    cluster.wait_for_ls("db2 is a whole member again", |ls| {
        ls.node("db2").is_sound_replica() && ls.operation.is_none()
    });
    cluster.cctrl("switch");
    cluster.assert_same_data();
    assert_eq!(
        cluster.app("db2").rows::<u32>("SELECT id FROM t"),
        [1, 2, 3]
    );
}

#[test]
fn one_host_takes_writes_again_after_each_of_its_processes_has_died() {
    let cluster = Cluster::start_with("--nodes 1");
    let ledger = Ledger::start(&cluster);
    for process in ["database", "agent", "manager", ""] {
        cluster.sandbox(&format!("kill db1 {process}"));
        cluster.sandbox(&format!("start db1 {process}"));
        ledger.wait_for_more(20);
    }
    cluster.wait_for_ls("db1 is online", |ls| ls.in_service() == ["db1"]);
    ledger.verify(&["db1"]);
}
