//! Disks fill up or hang under load.
//!
//! These mount file systems and trace processes, so they run only when asked.

use crate::support::*;

const LOW_AT_16_MIB: &str = "--set disk-warning=16MiB";

#[test]
#[ignore = "needs root; run it with `make disks`"]
fn a_primary_whose_binlog_disk_fills_warns_first_is_replaced_and_rejoins_with_room() {
    let cluster = Cluster::start_with(LOW_AT_16_MIB);
    let disk = SmallDisk::under(&cluster, "db1", &cluster.node("db1").binlog_dir.unwrap());
    let ledger = Ledger::start(&cluster);

    disk.take(33);
    cluster.wait_for_alarm("binlog has only");
    cluster.cctrl("ls db1").says("DISK(state=LOW)");
    ledger.wait_for_more(50);
    assert!(cluster.ls().is_primary("db1"));

    disk.fill();
    let successor = cluster.wait_for_successor("db1");
    ledger.wait_for_more(50);
    cluster.cctrl("ls db1").says("DISK(state=FULL)");

    disk.free();
    cluster.wait_for_replica("db1");
    ledger.verify(&["db1", &successor]);
    cluster.assert_same_data();
}

#[test]
#[ignore = "needs root; run it with `make disks`"]
fn a_log_whose_disk_was_full_goes_on_by_itself() {
    let cluster = Cluster::start_with(LOW_AT_16_MIB);
    let [first, second] =
        ["db1", "db2"].map(|node| SmallDisk::under(&cluster, node, &cluster.node(node).thl_dir));
    let ledger = Ledger::start(&cluster);

    second.fill();
    cluster.wait_for_ls("db2 has stopped", |ls| {
        let db2 = ls.node("db2");
        db2.replicator == "SUSPECT" && db2.disk.as_deref() == Some("FULL")
    });
    cluster.cctrl_fails_saying("switch to db2", "refused", "thl is full");
    ledger.wait_for_more(50);
    assert_eq!(cluster.ls().protection, "PROTECTED");
    second.free();
    cluster.wait_for_replica("db2");

    cluster.cctrl("set policy maintenance");
    first.fill();
    cluster.wait_for_ls("commits are let go", |ls| ls.protection == "UNPROTECTED");
    ledger.wait_for_more(50);
    first.free();
    cluster.cctrl("wait protected");
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
}

#[test]
#[ignore = "needs root; run it with `make disks`"]
fn a_log_is_purged_from_a_disk_that_has_no_room_even_for_its_marker() {
    let cluster = Cluster::start_with("--set thl-file-size=64K");
    let disks = ["db2", "db3"].map(|node| {
        let state = cluster.dir.join(node).join("state");
        assert!(cluster.node(node).thl_dir.starts_with(&state));
        SmallDisk::under(&cluster, node, &state)
    });
    cluster.fill_files("db1", 5);
    cluster.cctrl("set policy maintenance; wait db2 caught-up; wait db3 caught-up");
    cluster.cctrl("replicator db2 offline; replicator db3 offline");
    cluster.sandbox("stop db3 agent");

    for (node, disk) in ["db2", "db3"].into_iter().zip(&disks) {
        disk.fill();
        cluster.on(node, "thl purge -y").says("The log is empty");
        (cluster.on(node, "thl verify")).says("counts in no failover until it is refilled");
        disk.free();
    }

    cluster.sandbox("start db3 agent");
    cluster.cctrl("set policy automatic; wait db2 online; wait db3 online; wait protected");
    cluster.fill_files("db1", 1);
    cluster.assert_same_data();
}

#[test]
#[ignore = "needs root; run it with `make disks`"]
fn a_primary_with_no_room_for_its_state_is_still_deposed() {
    let cluster = Cluster::start_with(&format!("{LOW_AT_16_MIB} --set raft-snapshot-entries=10"));
    let disk = SmallDisk::under(&cluster, "db1", &cluster.dir.join("db1/state"));
    let ledger = Ledger::start(&cluster);

    disk.fill();
    let successor = cluster.wait_for_successor("db1");
    ledger.wait_for_more(50);
    cluster.wait_until_read_only("db1");
    // Its Raft log has room set aside, and a snapshot has none.
    wait_until("the manager of db1 has ended", || {
        let flips = "set policy manual; set policy automatic;".repeat(5);
        cluster.cctrl_with("-host db2", &flips).succeeds();
        cluster.node("db1").pids["manager"].is_none()
    });

    disk.free();
    cluster.sandbox("start db1 manager");
    cluster.wait_for_replica("db1");
    ledger.verify(&["db1", &successor]);
    cluster.assert_same_data();
}

#[test]
#[ignore = "needs root; run it with `make disks`"]
fn a_short_stall_of_the_disk_is_ridden_out_and_a_long_one_is_not() {
    let cluster = Cluster::start_with("--set disk-timeout=10s");
    let ledger = Ledger::start(&cluster);
    let mut primaries = vec!["db1".to_owned()];
    for (process, what) in [("database", "a commit"), ("agent", "its log")] {
        let primary = cluster.ls().primary.unwrap();
        let stall = HungSyncs::of(&cluster, &primary, process);
        assert_stays("the primary stays", || cluster.ls().is_primary(&primary));
        drop(stall);
        ledger.wait_for_more(50);
        assert!(cluster.ls().is_primary(&primary));

        let stall = HungSyncs::of(&cluster, &primary, process);
        primaries.push(cluster.wait_for_successor(&primary));
        cluster.wait_for_alarm(&format!("writing {what} for over 10s"));
        ledger.wait_for_more(50);
        drop(stall);
        cluster.wait_for_replica(&primary);
    }
    ledger.verify(&primaries);
    cluster.assert_same_data();
}
