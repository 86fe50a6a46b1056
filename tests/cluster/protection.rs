//! When commits cannot reach a majority of logs, the service says so and the application goes on.

use crate::support::*;

#[test]
fn the_primarys_replicator_goes_offline_and_the_application_keeps_writing() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);

    cluster.cctrl("set policy maintenance; replicator db1 offline");
    assert_writes_go_on_unprotected(&cluster, &ledger);
    assert_eq!(cluster.ls().node("db1").replicator, "OFFLINE");

    cluster.cctrl("set policy automatic");
    assert_recovers_whole(&cluster, ledger);
}

#[test]
fn one_replica_offline_is_still_protected_and_both_offline_is_not() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);

    cluster.cctrl("set policy maintenance; replicator db2 offline");
    ledger.wait_for_more(100);
    assert_eq!(cluster.ls().protection, "PROTECTED");

    cluster.cctrl("replicator db3 offline");
    assert_writes_go_on_unprotected(&cluster, &ledger);

    cluster.cctrl("replicator db2 online; replicator db3 online");
    assert_recovers_whole(&cluster, ledger);
}

fn assert_writes_go_on_unprotected(cluster: &Cluster, ledger: &Ledger) {
    ledger.wait_for_more(100);
    // No wait here: the state is recorded before the first commit goes unreplicated.
    assert_eq!(cluster.ls().protection, "UNPROTECTED");
    let listing = cluster.cctrl("ls").stdout;
    let (top, _) = listing.split_once("DATASOURCES").unwrap();
    assert!(top.contains("PROTECTION[UNPROTECTED]"), "{listing}");
    assert!(cluster.events().iter().any(|event| event.alarm));
}

fn assert_recovers_whole(cluster: &Cluster, ledger: Ledger) {
    cluster.cctrl("wait protected 90s");
    cluster.wait_for_ls("every replicator is online", |ls| {
        ls.datasources
            .iter()
            .all(|node| node.replicator == "ONLINE")
    });
    ledger.wait_for_more(100);
    assert_eq!(ledger.errors_on("db1"), 0);
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
}

#[test]
fn under_strict_commits_wait_for_a_majority_and_the_operator_is_asked_first() {
    let cluster = Cluster::start_with("--set durability=strict");
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.cctrl("set policy maintenance; replicator db2 offline");
    for (id, node) in ["db3", "db1"].into_iter().enumerate() {
        let offline = format!("replicator {node} offline");
        cluster
            .try_cctrl(&offline)
            .exits(1)
            .says("no commit will complete");
        cluster.cctrl_with("-y", &offline).succeeds();
        let commit = cluster.commit_that_waits("db1", &format!("INSERT INTO t VALUES ({id})"));
        assert_stays("the commit waits", || {
            !commit.is_finished() && cluster.ls().protection == "PROTECTED"
        });
        cluster
            .cctrl("ls")
            .says("ALARM: commits wait, as durability=strict asks");
        cluster.cctrl(&format!("replicator {node} online"));
        commit.join().unwrap().unwrap();
    }
    cluster.assert_same_data_on(&["db1", "db3"]);
    let stalls = |it: &Event| it.alarm && it.text.starts_with("commits wait");
    assert!(cluster.events().iter().any(stalls));
}
