//! Nodes that an operator restores from a backup of the primary, taken under load.

use crate::support::*;

/// The snapshot stops the primary's server for as long as its files take to copy.
const PATIENT: &str = "--set hang-timeout=5m --set disk-timeout=5m";

#[test]
fn a_dump_a_snapshot_and_a_physical_backup_of_the_primary_rejoin_exactly() {
    let cluster = Cluster::start_with(PATIENT);
    cluster.cctrl("set policy manual");
    let ledger = Ledger::start(&cluster);
    let (dump, at) = cluster.backup_with_coordinates("db1");
    let snapshot = cluster.snapshot("db1");
    ledger.wait_for_more(50);
    let physical = cluster.physical_backup("db1");
    ledger.wait_for_more(50);

    // A dump's position is never guessed.
    cluster.cctrl("datasource db2 shun; replicator db2 offline");
    cluster.restore("db2", &dump);
    let refusal = |command: &str| cluster.cctrl_fails(command, "unsuccessful");
    let advice = refusal("datasource db2 recover");
    assert!(
        advice.contains("`datasource db2 recover at FILE:OFFSET`"),
        "{advice}"
    );
    let (file, offset) = at.split_once(':').unwrap();
    for (wrong, why) in [
        (
            format!("{file}:{}", offset.parse::<u64>().unwrap() + 1),
            "is not between",
        ),
        ("mysql-bin.000099:4".into(), "lies after"),
    ] {
        let failure = refusal(&format!("datasource db2 recover at {wrong}"));
        assert!(failure.contains(why), "{failure}");
    }
    cluster.cctrl(&format!("datasource db2 recover at {at}"));
    cluster.wait_until_caught_up("db2");

    // A snapshot brings its binlog, and putting the replicator online is enough.
    cluster.cctrl("datasource db3 shun; replicator db3 offline");
    cluster.restore_files("db3", &snapshot);
    cluster.sandbox("start db3 database");
    if cluster.is_mysql() {
        let failure = refusal("datasource db3 recover");
        assert!(failure.contains("the server_uuid of db1"), "{failure}");
        cluster.sandbox("stop db3 database");
        fs_err::remove_file(cluster.dir.join("db3/data/auto.cnf")).unwrap();
        cluster.sandbox("start db3 database");
    }
    cluster.cctrl("replicator db3 online");
    cluster.wait_for_alarm("the database of db3 was restored from a backup of a primary");
    cluster.wait_until_caught_up("db3");
    assert_eq!(cluster.ls().node("db3").state, "SHUNNED");

    // The primary loses its disk. That db3 takes over shows that no write counts as errant there.
    cluster.cctrl("datasource db3 welcome; wait protected");
    cluster.restore_files("db1", &physical);
    cluster.cctrl("failover to db3");
    ledger.wait_for_more(50);
    cluster.sandbox("start db1 database");
    cluster.cctrl("datasource db1 recover");
    ledger.wait_for_more(50);
    ledger.verify(&["db1", "db3"]);
    assert_eq!(cluster.ls().in_service(), NODES);
    cluster.assert_same_data();
}

#[test]
fn a_former_primarys_own_dump_is_told_from_the_original_with_no_note_from_its_agent() {
    let cluster = Cluster::start();
    cluster.cctrl("set policy manual");
    cluster.fill_files("db1", 1);
    cluster.wait_for_checkpoint("db1");
    let (dump, at) = cluster.backup_with_coordinates("db1");
    cluster.fill_files("db1", 2);
    (cluster.cctrl_with("-y", "datasource db1 fail; failover to db2")).succeeds();
    fs_err::remove_file(cluster.dir.join("db1/state/alpha/checkpoint")).unwrap();

    cluster.restore("db1", &dump);
    cluster.cctrl_fails_saying(
        "datasource db1 recover",
        "unsuccessful",
        "recover at FILE:OFFSET",
    );
    cluster.cctrl(&format!("datasource db1 recover at {at}"));
    cluster.assert_same_data();
}

#[test]
fn a_backup_that_is_older_than_the_nodes_own_log_finds_its_position_and_waits() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    let (dump, at) = cluster.backup_with_coordinates("db1");
    cluster.cctrl("switch to db2");
    ledger.wait_for_more(50);
    cluster.wait_for_replica("db1");
    cluster.wait_until_caught_up("db3");
    cluster.cctrl("datasource db3 shun; replicator db3 offline");
    cluster.sandbox("stop db3 agent");
    fs_err::remove_dir_all(cluster.node("db3").thl_dir).unwrap();
    cluster.sandbox("start db3 agent");
    cluster.cctrl("replicator db3 online");
    ledger.wait_for_more(50);
    cluster.wait_until_caught_up("db3");

    let restored = format!("datasource db3 restored at {at}");
    cluster.cctrl_fails_saying(&restored, "refused", "would not stay");
    cluster.cctrl("set policy maintenance; replicator db3 offline");
    cluster.restore("db3", &dump);
    let rows = || {
        cluster
            .root("db3")
            .value::<u64>("SELECT COUNT(*) FROM app.ledger")
    };
    let before = rows();
    cluster
        .cctrl(&restored)
        .says("has recorded its exact position");
    assert_eq!(
        (rows(), &*cluster.ls().node("db3").state),
        (before, "SHUNNED")
    );

    cluster.cctrl("datasource db3 recover");
    ledger.verify(&["db1", "db2"]);
    assert_eq!(cluster.ls().in_service(), NODES);
    cluster.assert_same_data();
}
