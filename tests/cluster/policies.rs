//! What the managers do unasked under each policy, and what they leave alone.

use crate::support::*;

#[test]
fn maintenance_never_fails_over_and_the_primary_resumes_when_it_restarts() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    cluster.cctrl("set policy maintenance");
    let generation = cluster.ls().generation;

    cluster.sandbox("kill db1 database");
    cluster.wait_for_ls("the death is noticed", |ls| {
        ls.node("db1").dataserver == "STOPPED"
    });
    assert_no_failover(&cluster, generation);
    assert_eq!(cluster.ls().node("db1").state, "ONLINE");

    cluster.sandbox("start db1 database");
    ledger.wait_for_more(100);
    let ls = cluster.ls();
    assert!(ls.is_primary("db1"));
    assert_eq!(ls.generation, generation);
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
}

#[test]
fn manual_marks_the_failure_and_waits_for_the_operator() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    cluster.cctrl("set policy manual");
    let generation = cluster.ls().generation;
    cluster.cctrl_fails("failover", "refused");

    cluster.sandbox("kill db1 database");
    cluster.wait_until_failed("db1");
    assert_no_failover(&cluster, generation);

    cluster.cctrl("failover to db3");
    assert!(cluster.ls().is_primary("db3"));
    ledger.wait_for_more(100);

    cluster.sandbox("start db1 database");
    cluster.wait_for_ls("db1's server is back", |ls| {
        ls.node("db1").dataserver == "ONLINE"
    });
    assert_stays("db1 is shunned", || {
        cluster.ls().node("db1").state == "SHUNNED"
    });
    cluster.cctrl("recover");
    assert_eq!(cluster.wait_for_replica("db1").policy, "MANUAL");
    ledger.wait_for_more(100);
    ledger.verify(&["db1", "db3"]);
    cluster.assert_same_data();
}

#[test]
fn automatic_undoes_offline_and_leaves_a_shun() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    cluster.cctrl("set policy maintenance; datasource db3 shun");
    cluster.cctrl("datasource db2 offline; replicator db2 offline");
    assert_stays("db2 is offline", || {
        let ls = cluster.ls();
        ls.node("db2").state == "OFFLINE" && ls.node("db2").replicator == "OFFLINE"
    });

    cluster.cctrl("set policy automatic");
    cluster.wait_for_replica("db2");
    assert_stays("db3 is shunned", || {
        cluster.ls().node("db3").cause.as_deref() == Some("MANUALLY-SHUNNED")
    });

    // A shun keeps clients away. It does not stop replication.
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
    cluster.cctrl("datasource db3 welcome");
    cluster.wait_for_replica("db3");
}

#[test]
fn automatic_brings_back_a_replica_whose_server_crashed() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);

    cluster.sandbox("kill db3 database");
    cluster.wait_until_failed("db3");
    ledger.wait_for_more(100);
    cluster.sandbox("start db3 database");
    cluster.wait_for_replica("db3");

    assert_eq!(ledger.errors_on("db1"), 0);
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
}

fn assert_no_failover(cluster: &Cluster, generation: u64) {
    assert_stays("db1 is the primary and no replica takes writes", || {
        let ls = cluster.ls();
        let closed = cluster.is_read_only("db2") && cluster.is_read_only("db3");
        ls.is_primary("db1") && ls.generation == generation && closed
    });
}

#[test]
fn timed_maintenance_outlives_the_managers_and_ends_by_itself() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy manual; set policy maintenance for 1h reason 'disks; ticket #7'");
    for verb in ["kill", "start"] {
        NODES
            .iter()
            .for_each(|node| drop(cluster.sandbox(&format!("{verb} {node} manager"))));
    }
    assert_eq!(cluster.ls().policy, "MAINTENANCE");
    cluster
        .cctrl("ls")
        .says("MAINTENANCE[set by ")
        .says(", until ")
        .says("] disks; ticket #7");
    cluster
        .cctrl("set policy maintenance for 1s")
        .says("and then MANUAL");
    cluster.wait_for_ls("the time is up", |ls| ls.policy == "MANUAL");
}

#[test]
fn dry_runs_change_nothing_and_a_failover_goes_as_explained() {
    let cluster = Cluster::start_with("--set auto-rejoin=false");
    cluster
        .cctrl("datasource db2 set archive; datasource db3 set standby; ls")
        .says("db2(slave:ONLINE:ARCHIVE , ")
        .says("db3(standby:ONLINE, ");
    let before = cluster.events();
    cluster
        .cctrl("switch --dry-run")
        .says("would begin a switch from db1 to db3");
    cluster
        .cctrl("set force true; failover --dry-run")
        .says("would begin a failover from db1 to db3");
    cluster.cctrl_fails_saying("switch to db2 --dry-run", "refused", "archive");
    cluster.cctrl("explain").says("would promote db3 at once");
    assert_eq!(cluster.events(), before);

    cluster.sandbox("kill db1 database");
    assert_eq!(cluster.wait_for_successor("db1"), "db3");
    cluster.sandbox("start db1 database");
    cluster.wait_for_ls("db1 waits for the operator", |ls| {
        ls.node("db1").reasons == ["it is reachable; run `datasource db1 recover`"]
    });
    assert_stays("db1 is shunned", || {
        cluster.ls().node("db1").state == "SHUNNED"
    });
    cluster.cctrl("recover");
    cluster.wait_for_replica("db1");
}
