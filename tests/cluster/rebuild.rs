//! Records that a log has lost come from other logs and from binlogs.

use crate::support::*;
use std::fs;

const SMALL_FILES: &str = "--set thl-file-size=65536";
const REFUSAL: &str = "Master log does not contain requested transaction";

fn wait_until_well(cluster: &Cluster) {
    cluster.wait_for_ls("every node replicates", |ls| {
        let mut nodes = ls.datasources.iter();
        ls.operation.is_none() && nodes.all(|it| it.replicator == "ONLINE" && it.reasons.is_empty())
    });
}

fn damage(file: &std::path::Path) -> Vec<u8> {
    flip_a_bit(file, |len| len / 2)
}

#[test]
fn automatic_heals_replicas_whose_records_the_primary_has_lost() {
    let cluster = Cluster::start_with(SMALL_FILES);
    let ledger = Ledger::start(&cluster);
    cluster.cctrl("set policy maintenance; replicator db2 offline");
    ledger.wait_for_more(50);
    cluster.cctrl("replicator db3 offline");
    cluster.fill_files("db1", 2);
    cluster.cctrl("replicator db1 offline");
    cluster.delete_thl("db1");
    cluster.cctrl("replicator db1 online");
    for node in ["db2", "db3"] {
        cluster.cctrl_fails_saying(
            &format!("replicator {node} online"),
            "unsuccessful",
            REFUSAL,
        );
    }
    assert_stays("MAINTENANCE repairs nothing", || {
        cluster.ls().node("db2").replicator == "SUSPECT"
    });
    cluster.cctrl("ls db2").says("`rebuild thl`");

    cluster.cctrl("set policy automatic");
    wait_until_well(&cluster);
    cluster.cctrl("wait protected");
    cluster.assert_event("the log of db1 has lost records");
    cluster.assert_event("from the log of db3");
    cluster.assert_event("from the binlog of db1");

    // Logs that are deleted under their running agents cost no failover.
    for node in ["db3", "db1"] {
        cluster.delete_thl(node);
        cluster.wait_for_alarm(&format!("the log of {node} has lost records ("));
        ledger.wait_for_more(100);
        wait_until_well(&cluster);
    }
    ledger.verify(&["db1"]);
}

#[test]
fn a_former_primarys_binlog_serves_its_reign_past_a_crash() {
    let cluster = Cluster::start_with(SMALL_FILES);
    cluster.fill_files("db1", 1);
    let backup = cluster.backup("db3");
    cluster.cctrl("set policy maintenance");
    cluster.fill_files("db1", 2);

    // The server dies while it writes a transaction of several fragments, as its cut file then shows.
    cluster.cctrl("replicator db1 offline; datasource db3 shun");
    let mut root = cluster.root("db1");
    root.run("CREATE TABLE app.hole (v LONGBLOB)");
    let rows = "(REPEAT('x', 900000)), ".repeat(3);
    root.run(&format!("INSERT INTO app.hole VALUES {rows} ('')"));
    root.run("SET sql_log_bin = 0; DELETE FROM app.hole");
    cluster.sandbox("kill db1 database");
    let torn = cluster.binlog_files("db1").pop().unwrap();
    let file = fs::File::options().write(true).open(torn).unwrap();
    file.set_len(file.metadata().unwrap().len() - 100_000)
        .unwrap();
    cluster.sandbox("start db1 database");
    cluster.cctrl("replicator db1 online; wait db1 online; wait protected");
    cluster.fill_files("db1", 1);
    cluster.cctrl("switch to db2");
    cluster.fill_files("db2", 4);
    cluster.wait_for_checkpoint("db2");

    // db3 goes back to a backup that no log reaches any more.
    cluster.cctrl("wait db1 caught-up; wait db3 caught-up; purge thl; replicator db3 offline");
    cluster.restore("db3", &backup);
    cluster.try_cctrl("replicator db3 online");
    cluster
        .cctrl("rebuild thl --dry-run")
        .says("db3 would begin its log afresh")
        .says("from the binlog of db1")
        .says("from the binlog of db2");
    cluster.cctrl("set policy automatic");
    wait_until_well(&cluster);
    cluster.cctrl("datasource db3 welcome");
    cluster.assert_same_data();
}

#[test]
fn damage_in_older_files_is_gone_around() {
    let cluster = Cluster::start_with(SMALL_FILES);
    cluster.fill_files("db1", 1);
    cluster.cctrl("set policy maintenance; wait db2 caught-up; replicator db2 offline");
    cluster.fill_files("db1", 5);
    cluster.cctrl("wait db3 caught-up");
    damage(&cluster.thl_files("db1")[2]);
    damage(&cluster.thl_files("db3")[3]);
    cluster.cctrl("set policy automatic; wait db2 caught-up");
    wait_until_well(&cluster);
    cluster.assert_event("from the log of db3");
    cluster.assert_event("from the binlog of db1");
    cluster.assert_same_data();
}

/// A replica is far behind, and logs and binlogs are deleted to free a disk.
#[test]
fn runbook_4_binlogs_restored_to_another_mount() {
    let cluster = Cluster::start_with(SMALL_FILES);
    let ledger = Ledger::start(&cluster);
    cluster.cctrl("set policy maintenance; replicator db2 offline");
    cluster.fill_files("db1", 1);
    // Far more than is ever on its way at once.
    let large = "INSERT INTO app.bulk (v) VALUES (REPEAT('x', 900000));";
    cluster.root("db1").run(&large.repeat(24));
    cluster.fill_files("db1", 11);
    cluster.cctrl("wait db3 caught-up");

    let mount = cluster.scratch.join("restored binlogs");
    fs::create_dir(&mount).unwrap();
    cluster.delete_thl("db2");
    for node in ["db1", "db3"] {
        let files = cluster.thl_files(node);
        (files.iter().rev().skip(2)).for_each(|file| fs::remove_file(file).unwrap());
    }
    let binlogs = cluster.binlog_files("db1");
    let mut restored = Vec::new();
    for file in &binlogs[..binlogs.len() - 6] {
        restored.push(mount.join(file.file_name().unwrap()));
        fs::copy(file, restored.last().unwrap()).unwrap();
        fs::remove_file(file).unwrap();
    }
    // The backup caught the next file while it was growing.
    let growing = &binlogs[restored.len()];
    let beginning = &fs::read(growing).unwrap()[..1000];
    fs::write(mount.join(growing.file_name().unwrap()), beginning).unwrap();

    cluster.cctrl("set policy automatic");
    cluster.wait_for_alarm("db2 was not repaired");
    cluster.cctrl("ls db2").says("`tprovision");
    cluster.cctrl("cluster validate").says("run `rebuild thl`");
    cluster.cctrl("set policy maintenance");

    let rebuild = format!("rebuild thl from '{}'", mount.display());
    let victim = &restored[restored.len() - 2];
    let name = victim.file_name().unwrap().to_str().unwrap();
    let whole = damage(victim);
    let stored = cluster.ls().node("db2").stored;
    for (command, fault) in [
        (&format!("{rebuild} --dry-run"), "checksum"),
        (&rebuild, "missing"),
    ] {
        let message = cluster.cctrl_fails(command, "unsuccessful");
        for part in [name, fault, "tprovision"] {
            assert!(message.contains(part), "no {part} in: {message}");
        }
        let _ = fs::remove_file(victim);
    }
    assert_eq!(cluster.ls().node("db2").stored, stored);
    fs::write(victim, whole).unwrap();
    cluster.cctrl_fails("rebuild thl from restored", "refused");

    cluster
        .cctrl(&format!("{rebuild} --dry-run"))
        .says("The lowest position is seqno")
        .says("db2 would get seqno");
    let first_on_primary = cluster.thl_files("db1").remove(0);
    cluster.cctrl(&rebuild).says("WAS SUCCESSFUL");
    let first_on_replica = cluster.thl_files("db2").remove(0);
    assert!(
        first_on_replica.file_name().unwrap() > "thl.data.0000000005",
        "the replica's log kept all that it was sent"
    );
    assert_eq!(cluster.thl_files("db1")[0], first_on_primary);
    cluster.cctrl("rebuild thl").says("No replica lacks");
    assert_eq!(ledger.errors_on("db1"), 0);
    ledger.verify(&["db1"]);
}

#[test]
fn a_binlog_that_lacks_a_transaction_is_not_used() {
    let cluster = Cluster::start_with("--nodes 2 --witnesses 1");
    cluster.fill_files("db1", 1);
    cluster.cctrl("set policy maintenance; wait db2 caught-up");
    cluster.cctrl("replicator db2 offline; replicator db3 offline");
    cluster.fill_files("db1", 3);
    cluster.cctrl("cluster heartbeat; replicator db1 offline");
    cluster.delete_thl("db1");
    cluster.cctrl("replicator db1 online");
    // Every event that is left is sound, so only the count of transactions can show it.
    let files = cluster.binlog_files("db1");
    let victim = &files[files.len() - 3];
    let bytes = fs::read(victim).unwrap();
    let format_size = u32::from_le_bytes(bytes[13..17].try_into().unwrap()) as usize;
    fs::write(victim, &bytes[..4 + format_size]).unwrap();

    let applied = cluster.ls().node("db2").progress;
    cluster.cctrl_fails_saying("rebuild thl", "unsuccessful", "is incomplete");
    // A witness can begin anywhere.
    cluster.cctrl("wait db3 caught-up; wait protected");
    assert_eq!(cluster.ls().node("db2").progress, applied);
}
