//! `scheelite adopt` and `scheelite release`.

mod native;

use crate::support::*;
use native::Native;
use std::process::{Command, Stdio};

const RUNNING: [&str; 2] = ["Yes", "Yes"];

/// A release and an adoption each alter it by name.
fn create_event(app: &mut Session) {
    let name = awkward("");
    app.run(&format!(
        "CREATE EVENT {name} ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DO 1"
    ));
}

#[test]
fn servers_are_adopted_and_released_under_load_by_position_and_by_gtid() {
    let cluster = Cluster::start();
    let native = Native::on(&cluster);
    create_event(&mut cluster.app("db1"));
    let ledger = Ledger::start(&cluster);
    let refused = native.try_release("--user nobody -y").exits(1);
    refused.says("db2: it cannot read the binlog at 127.0.0.1");
    native.try_release("--user repl --dry-run").succeeds();
    assert_eq!(cluster.ls().protection, "PROTECTED");
    let released = native.release("--by-position");
    released.says("db3 replicates by file position");
    assert!(native.event_status("db2").ends_with("SIDE_DISABLED"));

    // As a site that has never seen Scheelite might be: semi-sync, lax settings, a replica behind.
    if cluster.is_mysql() {
        native.run(
            "db3",
            "UNINSTALL PLUGIN rpl_semi_sync_source; SET GLOBAL super_read_only = 1",
        );
        native.run(
            "db2",
            "INSTALL PLUGIN rpl_semi_sync_replica SONAME 'semisync_replica.so'",
        );
    }
    native.run(
        "db2",
        "STOP REPLICA; SET GLOBAL rpl_semi_sync_replica_enabled = 1, GLOBAL event_scheduler = 1; START REPLICA",
    );
    native.run(
        "db1",
        "SET GLOBAL rpl_semi_sync_source_enabled = 1, GLOBAL sync_binlog = 0",
    );
    native.run("db3", "STOP REPLICA SQL_THREAD");
    native.run("db1", "FLUSH LOCAL BINARY LOGS");
    // Left in place, it would make db1 pass for a restored backup when it rejoins.
    let backup_note = cluster.dir.join("db1/data/xtrabackup_info");
    std::fs::write(
        &backup_note,
        "binlog_pos = filename 'old.000001', position '4'\n",
    )
    .unwrap();
    let found = NODES.map(|node| native.state(node));
    native.start_new_daemons();
    wait_until("the daemons say why they wait", || {
        let ls = cluster.cctrl("ls").stdout;
        ls.contains("db1: read_only is OFF") && ls.contains("db3: it is set up as a native replica")
    });
    ledger.wait_for_more(50);
    (native.adopt("--dry-run").succeeds())
        .says("replicates by file position")
        .says("set sync_binlog from 0 to 1");
    native.adopt("").exits(1).says("nothing was changed");
    assert_eq!(NODES.map(|node| native.state(node)), found);

    (native.adopt("-y").succeeds())
        .says("db3 is converted, at seqno -1")
        .says("\n  sync_binlog = 1\n")
        .says("is adopted, and PROTECTED");
    ledger.wait_for_more(50);
    assert_eq!(ledger.errors_on("db1"), 0);
    for node in NODES {
        assert!(native.threads(node).is_empty());
        assert_eq!(native.event_status(node), "app@127.0.0.1 ENABLED");
        assert_eq!(cluster.ls().node(node).reasons, [""; 0]);
        let origin = "SELECT node FROM tungsten_alpha.trep_origin";
        assert_eq!(cluster.root(node).value::<String>(origin), node);
    }
    wait_until("the old backup's note is retired", || !backup_note.exists());
    assert_eq!(native.variable("db2", "event_scheduler"), "OFF");

    // The same daemons again, with a primary that the configuration does not name.
    cluster.cctrl("switch to db2; wait protected");
    let errors = ledger.errors_on("db2");
    let how = if native.has_gtids() {
        "GTID"
    } else {
        "file position"
    };
    native.release("").says(&format!("db3 replicates by {how}"));
    let released = NODES.map(|node| native.state(node));
    cluster.sandbox("stop db2 agent");
    native.run("db3", "STOP REPLICA");
    ledger.wait_for_more(50);
    cluster.sandbox("start db2 agent");
    native.run("db3", "START REPLICA IO_THREAD");
    cluster.wait_for_ls("db2 is heard", |ls| ls.node("db2").dataserver == "ONLINE");
    cluster.cctrl("ls").says("the service was released");
    assert_eq!(["db1", "db2"].map(|node| native.state(node)), released[..2]);
    let adopted = native.adopt("-y").succeeds();
    adopted
        .says(&format!("replicates by {how}"))
        .says("PROTECTED");
    ledger.wait_for_more(50);
    assert_eq!(ledger.errors_on("db2"), errors);

    cluster.sandbox("kill db2 database");
    cluster.wait_for_successor("db2");
    cluster.sandbox("start db2 database");
    cluster.wait_for_replica("db2");
    native.release("");
    ledger.wait_for_more(50);
    native.verify(ledger);
}

#[test]
fn damaged_replicas_are_adopted_and_a_failed_adoption_is_taken_back() {
    let cluster = Cluster::start();
    let native = Native::on(&cluster);
    let mut app = cluster.app("db1");
    app.run(
        "CREATE TABLE held (id INT PRIMARY KEY, v INT); INSERT INTO held VALUES (1, 0);
         CREATE TABLE free (id INT PRIMARY KEY)",
    );
    create_event(&mut app);
    native.release("");

    // The primary is converted last, and there a table is in the way.
    native.run(
        "db1",
        "CREATE DATABASE tungsten_alpha; CREATE TABLE tungsten_alpha.heartbeat (id INT PRIMARY KEY);
         CREATE TABLE tungsten_alpha.tungsten_heartbeat (id INT PRIMARY KEY); SET GLOBAL sync_binlog = 0",
    );
    native.run(
        "db2",
        "SET GLOBAL sync_binlog = 7, GLOBAL read_only = 0, GLOBAL event_scheduler = 1",
    );
    let found = NODES.map(|node| native.state(node));
    (native.adopt("-y").exits(1))
        .says("db3 is converted")
        .says("db1: RENAME TABLE")
        .says("Every change was taken back");
    assert_eq!(NODES.map(|node| native.state(node)), found);
    native.run("db1", "DROP DATABASE tungsten_alpha");

    // The command and an agent die while the primary's turn waits for a lock.
    let found = NODES.map(|node| native.state(node));
    let mut blocker = cluster.root("db1");
    blocker.run("DO GET_LOCK('tungsten_alpha_position', 0)");
    let mut doomed = Command::new(SCHEELITE);
    let doomed = native
        .arguments(&mut doomed, "adopt -y")
        .stdout(Stdio::null());
    let mut doomed = doomed.spawn().unwrap();
    cluster.wait_for_session("db1", "state = 'User lock'");
    doomed.kill().unwrap();
    doomed.wait().unwrap();
    cluster.sandbox("kill db2 agent");
    cluster.sandbox("start db2 agent");
    drop(blocker);
    native
        .adopt("-y")
        .exits(1)
        .says("run `scheelite adopt --undo`");
    native.adopt("--undo").succeeds();
    assert_eq!(NODES.map(|node| native.state(node)), found);
    app.run("INSERT INTO free VALUES (1)");
    native.wait_for_equal_checksums("held, free");
    assert_eq!(native.threads("db3"), RUNNING);

    lose_relay_logs_of_db3(&native, &mut app);
    kill_db2_with_a_gap(&native, &mut app);
    if !native.has_gtids() {
        let logs = native.take_relay_logs("db2");
        cluster.sandbox("start db2 database");
        (native.adopt("-y").exits(1))
            .says("db2: its workers left gaps")
            .says("Every change was taken back");
        cluster.sandbox("kill db2 database");
        for (path, bytes) in logs {
            std::fs::write(path, bytes).unwrap();
        }
    }
    cluster.sandbox("start db2 database");

    let errant = "INSERT INTO app.free VALUES (99); DELETE FROM app.free WHERE id = 99";
    native.run("db3", "SET GLOBAL rpl_semi_sync_source_enabled = 0");
    cluster.root("db3").run(errant);
    let refused = native.adopt("-y").exits(1);
    refused.says("db3: it has errant transactions: 2 transaction(s) were written directly on it");
    native.adopt("-y --accept-errant").succeeds().says("gaps");
    cluster.assert_same_data();
    assert_eq!(cluster.app("db2").rows::<u32>("SELECT v FROM held"), [1]);
    assert_eq!(
        cluster.app("db3").rows::<u32>("SELECT id FROM free"),
        [1, 2, 3, 4, 5]
    );
    assert_eq!(cluster.ls().node("db3").reasons, [""; 0]);
}

/// It goes by position, and has received more than it has applied.
fn lose_relay_logs_of_db3(native: &Native, app: &mut Session) {
    let cluster = native.0;
    let by_position = cluster.either("MASTER_USE_GTID = no", "SOURCE_AUTO_POSITION = 0");
    native.run(
        "db3",
        &format!("STOP REPLICA; CHANGE REPLICATION SOURCE TO {by_position}; START REPLICA"),
    );
    app.run("INSERT INTO free VALUES (2)");
    native.wait_for_equal_checksums("held, free");
    native.run("db3", "STOP REPLICA SQL_THREAD");
    app.run("INSERT INTO free VALUES (3)");
    wait_until("db3 has received it", || {
        let positions = native.status("db3", &["Read_Source_Log_Pos", "Exec_Source_Log_Pos"]);
        positions[0] != positions[1]
    });
    cluster.sandbox("stop db3 database");
    native.add_to_my_cnf("db3", "binlog_ignore_db = tmp\nskip_replica_start = ON");
    cluster.sandbox("start db3 database");
    (native.adopt("-y").exits(1))
        .says("db3: binlog_ignore_db is tmp, and must be empty; see to that in my.cnf");
    cluster.sandbox("stop db3 database");
    native.add_to_my_cnf("db3", "");
    native.take_relay_logs("db3");
    cluster.sandbox("start db3 database");
    assert_ne!(native.threads("db3"), RUNNING);
}

/// One worker waits for a lock, and another commits a later transaction.
fn kill_db2_with_a_gap(native: &Native, app: &mut Session) {
    let cluster = native.0;
    let parallel = cluster.either(
        "slave_parallel_threads = 4",
        "replica_preserve_commit_order = 0",
    );
    native.run(
        "db2",
        &format!("STOP REPLICA; SET GLOBAL {parallel}; START REPLICA"),
    );
    let mut replica = cluster.app("db2");
    let mut arrives = |id: u32| {
        wait_until(&format!("db2 has row {id}"), || {
            replica.value(&format!("SELECT COUNT(*) FROM free WHERE id = {id}"))
        })
    };
    // MySQL runs nothing beside the first transaction after a start.
    app.run("INSERT INTO free VALUES (4)");
    arrives(4);
    let mut blocker = cluster.root("db2");
    blocker.run("BEGIN; SELECT * FROM app.held FOR UPDATE");
    app.run("UPDATE held SET v = v + 1");
    let apart = cluster.either("SET gtid_domain_id = 7;", "");
    (cluster.root("db1")).run(&format!("{apart} INSERT INTO app.free VALUES (5)"));
    arrives(5);
    assert_eq!(replica.value::<u32>("SELECT v FROM held"), 0);
    native.add_to_my_cnf("db2", "skip_replica_start = ON");
    cluster.sandbox("kill db2 database");
}

const TUNGSTENS_TABLES: &str = "CREATE DATABASE tungsten_alpha; USE tungsten_alpha;
    CREATE TABLE trep_commit_seqno (
        task_id INT PRIMARY KEY, seqno BIGINT, fragno SMALLINT, last_frag CHAR(1), source_id VARCHAR(128),
        epoch_number BIGINT, eventid VARCHAR(128), applied_latency INT, update_timestamp TIMESTAMP NULL,
        shard_id VARCHAR(128), extract_timestamp TIMESTAMP NULL);
    CREATE TABLE heartbeat (
        id BIGINT PRIMARY KEY, seqno BIGINT, eventid VARCHAR(128), source_tstamp TIMESTAMP NULL,
        target_tstamp TIMESTAMP NULL, lag_millis BIGINT, salt BIGINT, name VARCHAR(128));
    CREATE TABLE consistency (db CHAR(64), tbl CHAR(64), id INT, this_crc CHAR(40), PRIMARY KEY (db, tbl, id));
    CREATE TABLE trep_shard (shard_id VARCHAR(128) PRIMARY KEY, master VARCHAR(128), critical TINYINT);
    INSERT INTO heartbeat (id, salt) VALUES (1, 0)";

#[test]
fn a_stopped_tungsten_service_is_adopted_from_its_tracking_table() {
    let cluster = Cluster::start_with("--set channels=2");
    let native = Native::on(&cluster);
    let ledger = Ledger::start(&cluster);
    native.release("--by-position");

    // Native replication does Tungsten's work, and then makes way for its tables.
    cluster.root("db1").run(TUNGSTENS_TABLES);
    for (node, seqno) in [("db3", 700), ("db2", 800)] {
        wait_until("the tables have arrived", || {
            native.tracking_tables(node).len() == 4
        });
        native.run(node, "STOP REPLICA");
        let at = native.status(node, &["Relay_Source_Log_File", "Exec_Source_Log_Pos"]);
        let row = |task| {
            format!(
                "({task}, {seqno}, 0, '1', 'db1', 650, '{}:{:0>16};55')",
                at[0], at[1]
            )
        };
        native.run(node, &format!(
            "RESET REPLICA ALL; USE tungsten_alpha;
             INSERT INTO trep_commit_seqno (task_id, seqno, fragno, last_frag, source_id, epoch_number, eventid)
             VALUES {}, {}",
            row(0), row(1)
        ));
        ledger.wait_for_more(20);
        // Neither would apply to Scheelite's tables of these names.
        cluster.root("db1").run(&format!(
            "UPDATE tungsten_alpha.heartbeat SET salt = salt + 1, eventid = 'x';
             INSERT INTO tungsten_alpha.consistency VALUES ('app', 'ledger', {seqno}, 'x')"
        ));
    }
    native.start_new_daemons();

    let edit = |change| {
        native.run(
            "db2",
            &format!("UPDATE tungsten_alpha.trep_commit_seqno SET {change}"),
        )
    };
    edit("seqno = seqno + task_id");
    (native.adopt("-y").exits(1)).says("db2: its channels stopped between seqnos 800 and 801");
    edit("seqno = 800, eventid = REPLACE(eventid, 'mysql-bin', 'other-bin')");
    native.adopt("-y").exits(1).says("is not in the binlog");
    edit("eventid = REPLACE(eventid, 'other-bin', 'mysql-bin')");

    let adopted = native.adopt("-y").succeeds();
    adopted
        .says("is a Tungsten replica")
        .says("db3 is converted, at seqno -1");
    let kept = "SELECT DISTINCT seqno FROM tungsten_alpha.tungsten_trep_commit_seqno";
    assert_eq!(cluster.root("db2").rows::<u32>(kept), [800]);
    assert_eq!(ledger.errors_on("db1"), 0);
    // db3 begins far behind, and a switch is refused on a machine where it cannot gain on the load.
    ledger.verify(&["db1"]);
    cluster.cctrl("switch to db3");
    (cluster.app("db3")).run("CREATE TABLE later (id INT PRIMARY KEY)");
    cluster.wait_for_replica("db1");
    cluster.assert_same_data();
}
