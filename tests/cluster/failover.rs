//! The primary fails under load, and the managers replace it unasked.

use crate::support::*;

const WHOLE_HOST: [&str; 3] = ["database", "agent", "manager"];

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

    cluster.signal(&["db1"], &WHOLE_HOST, Signal::SIGSTOP);
    ledger.wait_for_more(100);
    let successor = wait_for("db2 knows the new primary", || {
        cluster
            .ls_with("-host db2")
            .primary
            .filter(|primary| primary != "db1")
    });

    cluster.signal(&["db1"], &WHOLE_HOST, Signal::SIGCONT);
    wait_until("db1 is read-only", || cluster.is_read_only("db1"));
    assert_returns_harmless(&cluster, ledger, &successor);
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
/// stay read-only, and the history must not change.
fn assert_returns_harmless(cluster: &Cluster, ledger: Ledger, successor: &str) {
    let ls = cluster.wait_for_ls("db1 rejoins, or is shunned for its orphans", |ls| {
        let db1 = ls.node("db1");
        let orphans = db1.reasons.iter().any(|reason| reason.contains("orphan"));
        ls.operation.is_none() && (db1.is_online_replica() || (db1.state == "SHUNNED" && orphans))
    });
    assert!(ls.is_primary(successor));
    ledger.wait_for_more(100);
    assert!(cluster.is_read_only("db1"));
    ledger.verify(&["db1", successor]);
    cluster.assert_same_data_on(&cluster.ls().in_service());
}
