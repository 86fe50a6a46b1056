//! Copies of live nodes, by each method, and copies that are cut short.

use crate::support::*;
use std::process::{Command, Stdio};

const COUNTS: &str =
    "SELECT (SELECT COUNT(*) FROM information_schema.routines WHERE routine_name = 'p'),
    (SELECT COUNT(*) FROM information_schema.triggers WHERE trigger_name = 'g'),
    (SELECT COUNT(*) FROM information_schema.events WHERE event_name = 'e'),
    (SELECT COUNT(*) FROM information_schema.schema_privileges WHERE grantee LIKE '%reader%'),
    (SELECT COUNT(*) FROM mysql.user WHERE user = 'stray')";

/// As awkward as the dump tools can take.
const SCHEMA: &str = "`-a ``b; #$e`";
const SOME_DAY: &str = "ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO SELECT 1";

fn tprovision(cluster: &Cluster, node: &str, flags: &str) -> Command {
    let mut tprovision = command(env!("CARGO_BIN_EXE_tprovision"));
    tprovision.arg("-conf").arg(cluster.config_file(node));
    tprovision.args(flags.split_whitespace());
    tprovision
}

/// One of every kind.
fn create_objects(cluster: &Cluster) {
    let (name, mut root) = (awkward(""), cluster.root("db1"));
    root.run(&format!(
        "CREATE DATABASE {SCHEMA}; USE {SCHEMA}; CREATE TABLE {name} ({name} INT PRIMARY KEY, b BLOB, v VARCHAR(9));
         INSERT INTO {name} VALUES (1, X'00ff5c27', 'ż😀');
         CREATE VIEW w AS SELECT {name} FROM {name}; CREATE PROCEDURE p() SELECT 1;
         CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'x'; GRANT SELECT ON app.* TO reader@'127.0.0.1'"
    ));
    // Sent singly, or MySQL would keep the `;` after each, which mysqldump turns into a syntax error.
    root.run(&format!(
        "CREATE TRIGGER g BEFORE INSERT ON {name} FOR EACH ROW SET NEW.v = 'set'"
    ));
    root.run(&format!("CREATE EVENT e {SOME_DAY}"));
}

/// Makes the replica differ in every kind of object, so that only a whole copy mends it.
fn spoil(cluster: &Cluster, node: &str) {
    cluster.wait_until_caught_up(node);
    let stray = awkward(" stray");
    cluster.root(node).run(&format!(
        "CREATE DATABASE {stray}; SET sql_log_bin = 0; DROP DATABASE {SCHEMA};
         DROP USER reader@'127.0.0.1'; CREATE USER stray"
    ));
}

#[track_caller]
fn assert_mended(cluster: &Cluster, node: &str) {
    let counts: (u8, u8, u8, u8, u8) = cluster.root(node).value(COUNTS);
    assert_eq!(counts, (1, 1, 1, 1, 0));
    assert!(cluster.ls().node(node).is_online_replica());
}

#[test]
fn each_method_copies_a_primary_and_a_replica_under_load() {
    // The folder's name is in the tools' arguments, and in the commands that stop and start a server.
    let cluster = Cluster::planned("-it's a $box");
    cluster.sandbox("up");
    create_objects(&cluster);
    let ledger = Ledger::start(&cluster);
    let (physical, foreign) = cluster.either(
        ("mariadb-backup", "mysqlclone"),
        ("mysqlclone", "xtrabackup"),
    );
    let refused = |node, flags: &str| Run::of(&mut tprovision(&cluster, node, flags)).exits(1);
    refused("db1", "-s db2 -y").says("db1 is the primary");
    refused("db2", "-s db1").says("not confirmed");
    refused("db2", &format!("-y -m {foreign}")).says("nothing was changed");
    let (undumpable, mut root) = (awkward(""), cluster.root("db1"));
    root.run(&format!(
        "CREATE DATABASE {undumpable}; CREATE EVENT {undumpable}.f {SOME_DAY}"
    ));
    (refused("db2", "-s db1 -y -m mysqldump").says("use a physical method"))
        .says("nothing was changed");
    root.run(&format!("DROP DATABASE {undumpable}"));

    spoil(&cluster, "db2");
    let run = Run::of(&mut tprovision(
        &cluster,
        "db2",
        "-s db1 -m mysqldump -y -json",
    ));
    assert_eq!(run.succeeds().json_lines()[0]["ok"], true);
    assert_mended(&cluster, "db2");

    spoil(&cluster, "db3");
    Terminal::open(tprovision(&cluster, "db3", "-s db1 -t 2"), &cluster.scratch)
        .sees("(y/n)> ")
        .types("y\n")
        .sees(&format!("made with {physical}"))
        .sees(" of about ")
        .sees("PROVISIONING OF 'db3@alpha' WAS SUCCESSFUL")
        .ends_well();
    assert_mended(&cluster, "db3");

    for (node, method, source) in [("db2", physical, "db3"), ("db3", "mysqldump", "db2")] {
        spoil(&cluster, node);
        let run = cluster.cctrl_with("-y", &format!("datasource {node} provision using {method}"));
        run.succeeds()
            .says(&format!("provisioning {node} from {source}"));
        assert_mended(&cluster, node);
    }
    assert_eq!(ledger.errors_on("db1"), 0);
    ledger.verify(&["db1"]);
    // Its errant write went with its old database.
    cluster.cctrl("wait protected; switch to db3");
    (cluster.app("db3"))
        .run("CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (1)");
    cluster.wait_for_replica("db1");
    cluster.assert_same_data();
}

#[track_caller]
fn assert_out_of_use(cluster: &Cluster, node: &str) {
    let ls = cluster.ls();
    let state = (&*ls.node(node).state, ls.node(node).cause.as_deref());
    assert_eq!(state, ("SHUNNED", Some("PROVISIONING")));
    cluster.cctrl_fails_saying(
        &format!("datasource {node} welcome"),
        "refused",
        "cut short",
    );
}

#[test]
fn a_copy_that_is_cut_short_never_serves_and_can_be_made_again() {
    let cluster = Cluster::start_with("--set auto-provision=true --set failover-backoff=0s");
    cluster
        .app("db1")
        .run("CREATE TABLE z (id INT PRIMARY KEY); CREATE TABLE plain (id INT)");
    let ledger = Ledger::start(&cluster);
    cluster.wait_until_caught_up("db3");

    // A lock on the source holds the dump up: on MariaDB half-way, and on MySQL before its snapshot.
    let mut lock = cluster.root("db3");
    lock.run("LOCK TABLES app.z WRITE");
    let mut copy = tprovision(&cluster, "db2", "-s db3 -m mysqldump -y");
    let copy = copy
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    if !cluster.is_mysql() {
        cluster.wait_for_session("db3", "state LIKE '%metadata lock'");
        cluster.cctrl_fails("switch", "busy");
        cluster.sandbox("kill db1 database");
    }
    let said = String::from_utf8(copy.wait_with_output().unwrap().stderr).unwrap();
    let why = cluster.either("gave way to a failover", "a long statement keeps the dump");
    assert!(said.contains(why), "{said}");
    drop(lock);
    cluster.sandbox("kill db1 database");
    assert_eq!(cluster.wait_for_successor("db1"), "db3");
    cluster.sandbox("kill db2");
    cluster.sandbox("start db2");
    cluster.sandbox("start db1 database");
    cluster.wait_for_replica("db1");
    assert_out_of_use(&cluster, "db2");

    // mariadb-backup does not need the old server to start.
    if !cluster.is_mysql() {
        cluster.sandbox("kill db2 database");
        fs_err::write(cluster.dir.join("db2/data/ibdata1"), "damaged").unwrap();
    }
    Run::of(&mut tprovision(&cluster, "db2", "-y")).succeeds();
    ledger.wait_for_more(50);
    ledger.verify(&["db1", "db3"]);
    cluster.assert_same_data();

    // DDL that reached only the primary's binlog cannot be undone, so the managers provision it.
    cluster.cctrl("wait protected; set policy maintenance");
    cluster.sandbox("kill db3 agent");
    let orphan = cluster.commit_that_waits("db3", "DROP TABLE plain");
    cluster.sandbox("kill db3 database");
    assert!(orphan.join().unwrap().is_err());
    cluster.cctrl("failover to db2; set policy automatic");
    cluster.sandbox("start db3");
    cluster.wait_for_alarm("db3 is a former primary that cannot rejoin; provisioning it from db1");
    cluster.wait_for_replica("db3");
    cluster
        .cctrl("datasource db3 orphans")
        .says("left 1 orphaned");
    cluster.assert_same_data();
}

#[test]
fn a_newly_installed_host_is_provisioned_in_place_of_a_lost_one_and_as_a_new_member() {
    let cluster = Cluster::start();
    let ledger = Ledger::start(&cluster);
    cluster.wipe("db1");
    let successor = cluster.wait_for_successor("db1");
    cluster.sandbox("start db1");
    cluster.wait_for_ls("db1 cannot rejoin", |ls| {
        (ls.node("db1").reasons.iter()).any(|it| it.contains("provision it"))
    });
    Run::of(&mut tprovision(&cluster, "db1", "-y")).succeeds();
    cluster.wait_for_ls("db1 is whole", |ls| ls.node("db1").is_sound_replica());

    cluster.cctrl_with("-y", "rm db1").succeeds();
    cluster.wipe("db1");
    cluster.sandbox("start db1");
    cluster.cctrl_fails_saying("add db1", "unsuccessful", "provision it");
    Run::of(&mut tprovision(&cluster, "db1", "-y -m mysqldump")).succeeds();
    cluster.cctrl("wait db1 caught-up");
    cluster.wait_for_ls("db1 has a vote", |ls| ls.node("db1").reasons.is_empty());
    cluster.cctrl("wait operation; switch to db1");
    ledger.wait_for_more(50);
    ledger.verify(&["db1", &successor, "db1"]);
    cluster.assert_same_data();
}

#[test]
fn a_replica_that_needs_records_which_are_gone_everywhere_is_provisioned_unasked() {
    let cluster = Cluster::start_with("--set auto-provision=true --set thl-file-size=65536");
    let ledger = Ledger::start(&cluster);
    cluster.cctrl("set policy maintenance; replicator db2 offline");
    cluster.fill_files("db1", 6);
    cluster.cctrl("wait db3 caught-up");
    let [primary, replica] = ["db1", "db3"].map(|node| cluster.thl_files(node));
    for files in [primary, replica, cluster.binlog_files("db1")] {
        (files.iter().rev().skip(2)).for_each(|file| fs_err::remove_file(file).unwrap());
    }

    cluster.cctrl("set policy automatic");
    cluster.wait_for_alarm("db2 needs records that no log or binlog has; provisioning it from db3");
    cluster.cctrl("wait operation");
    cluster.wait_for_replica("db2");
    ledger.wait_for_more(50);
    assert_eq!(ledger.errors_on("db1"), 0);
    ledger.verify(&["db1"]);
    cluster.assert_same_data();
}
