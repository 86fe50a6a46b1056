//! What a former primary holds beyond the service's history is saved, and undone where that is exact.

use crate::support::*;
use std::os::unix::fs::PermissionsExt;

const TABLES: &str = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9) UNIQUE); CREATE TABLE keyless (v INT);
    CREATE TABLE child (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE);
    CREATE TABLE plain (id INT) ENGINE = MyISAM; CREATE TABLE other (id INT PRIMARY KEY, v INT);
    INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL); INSERT INTO child VALUES (1, 1);
    INSERT INTO other VALUES (1, 1), (2, 2), (3, 3); INSERT INTO keyless VALUES (1), (1);
    SET foreign_key_checks = 0; INSERT INTO child VALUES (9, 5)";

/// `work` reaches the binlog of db1 and no log. Then `end` ends its server, and db2 takes over.
fn orphan(cluster: &Cluster, work: &str, end: &str) {
    cluster.cctrl("wait db1 online; wait protected; set policy maintenance");
    cluster.sandbox("kill db1 agent");
    let (mut root, work) = (cluster.root("db1"), format!("USE app; {work}"));
    let commit = std::thread::spawn(move || root.try_run(&work));
    cluster.wait_for_session(
        "db1",
        "user = 'root' AND state LIKE 'Waiting for semi-sync ACK%'",
    );
    cluster.sandbox(&format!("{end} db1 database"));
    let _ = commit.join().unwrap();
    cluster
        .cctrl_with("-y", "set force true; failover to db2")
        .succeeds();
    cluster.sandbox("start db1");
}

#[test]
fn orphans_are_saved_and_undone_once_and_can_be_replayed() {
    let cluster = Cluster::start();
    cluster.app("db1").run(TABLES);
    let name = awkward("");
    cluster.root("db1").run(&format!(
        "CREATE DATABASE {name}; CREATE TABLE {name}.{name} ({name} INT PRIMARY KEY)"
    ));
    let work = format!("BEGIN; UPDATE other SET id = id + 1 ORDER BY id DESC; DELETE FROM other WHERE id < 4; SAVEPOINT s;
        UPDATE t SET v = NULL WHERE id = 1; UPDATE t SET v = 'a' WHERE id = 3; INSERT INTO t VALUES (4, 'd'), (5, 'e');
        INSERT INTO child VALUES (2, 4); DELETE FROM child WHERE id = 1; INSERT INTO keyless VALUES (1);
        INSERT INTO {name}.{name} VALUES (1); COMMIT");
    orphan(&cluster, &work, "kill");

    // The agent dies with the rows undone and that not yet committed.
    let mut blocker = cluster.root("db1");
    blocker.run("BEGIN; SELECT * FROM tungsten_alpha.trep_commit_seqno FOR UPDATE");
    cluster.cctrl("set policy automatic");
    cluster.kill_before_position("db1", "agent", blocker);
    cluster.wait_for_replica("db1");
    cluster.assert_same_data();
    let undone = |it: &&Event| it.alarm && it.text.contains("1 orphaned transaction(s)");
    assert_eq!(cluster.events().iter().filter(undone).count(), 1);

    let list = cluster.cctrl("datasource db1 orphans").says(&format!(
        "rows of {AWKWARD}.{AWKWARD}, app.child, app.keyless, app.other, app.t"
    ));
    let (_, file) = list
        .stdout
        .lines()
        .next()
        .unwrap()
        .split_once("saved in ")
        .unwrap();
    let mode = std::fs::metadata(file).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    let replay = Run::of(
        cluster
            .client("mariadb-binlog", "mysqlbinlog", "db2")
            .arg(file),
    )
    .succeeds();
    Run::redirected(
        &mut cluster.client("mariadb", "mysql", "db2"),
        &replay.stdout,
    )
    .succeeds();
    cluster.assert_same_data();
    assert_eq!(cluster.app("db1").rows::<u32>("SELECT id FROM other"), [4]);
    cluster
        .cctrl("datasource db3 orphans")
        .says("db3 has saved no orphans");
}

#[test]
fn orphans_that_cannot_be_undone_exactly_are_left_in_place() {
    for (work, why) in [
        ("DELETE FROM t WHERE id = 1", "may have cascaded"),
        (
            "SET binlog_row_image = 'MINIMAL'; UPDATE other SET v = 0",
            "images are not whole",
        ),
        ("INSERT INTO plain VALUES (1)", "without transactions"),
    ] {
        let cluster = Cluster::start();
        cluster.app("db1").run(TABLES);
        orphan(&cluster, work, "kill");
        assert_stays_shunned(&cluster, why);
    }
}

#[test]
fn orphans_that_a_client_may_have_seen_succeed_are_left_in_place() {
    let cluster = Cluster::start();
    cluster.app("db1").run(TABLES);
    if cluster.is_mysql() {
        orphan(&cluster, "DELETE FROM other", "stop");
        return assert_stays_shunned(&cluster, "shut down");
    }
    cluster.cctrl("set policy maintenance; replicator db1 offline");
    cluster.app("db1").run("DELETE FROM other");
    cluster.sandbox("kill db1 agent");
    cluster.sandbox("kill db1 database");
    cluster
        .cctrl_with("-y", "set force true; failover to db2")
        .succeeds();
    cluster.sandbox("start db1");
    assert_stays_shunned(&cluster, "UNPROTECTED");
}

#[test]
fn orphans_are_left_in_place_if_someone_turned_semi_sync_off() {
    let cluster = Cluster::start();
    cluster.app("db1").run(TABLES);
    cluster.sandbox("kill db1 agent");
    let variable = cluster.semi_sync_variable();
    (cluster.root("db1")).run(&format!(
        "SET GLOBAL {variable} = OFF; DELETE FROM app.other"
    ));
    cluster.wait_for_successor("db1");
    cluster.cctrl("set policy manual");
    cluster.sandbox("start db1 agent");
    assert_stays_shunned(&cluster, "let commits go without waiting");
}

#[test]
fn an_old_backup_on_a_former_primary_is_refused_or_caught_up_and_never_taken_for_current() {
    let cluster = Cluster::start();
    cluster.app("db1").run(TABLES);
    let restore = |backup: &str| cluster.restore("db1", backup);
    let (of_primary, of_replica) = (cluster.backup("db1"), cluster.backup("db3"));
    cluster.app("db1").run("DELETE FROM other");
    cluster.cctrl(
        "set policy maintenance; replicator db1 offline; replicator db1 online; wait protected",
    );
    cluster.sandbox("kill db1 database");
    cluster.cctrl("failover to db2");
    cluster.sandbox("start db1 database");

    restore(&of_primary);
    cluster.cctrl_fails_saying(
        "datasource db1 recover",
        "unsuccessful",
        "a backup of a primary",
    );
    restore(&of_replica);
    cluster.cctrl("datasource db1 recover");
    cluster.assert_same_data();
}

fn assert_stays_shunned(cluster: &Cluster, why: &str) {
    let checksums = || -> Vec<(String, u64)> {
        (cluster.app("db1")).rows("CHECKSUM TABLE t, child, plain, other, keyless")
    };
    let before = checksums();
    let failure = cluster.cctrl_fails("datasource db1 recover", "unsuccessful");
    assert!(
        failure.contains(why) && failure.contains("`datasource db1 orphans`"),
        "{failure}"
    );
    assert_eq!(cluster.ls().node("db1").state, "SHUNNED");
    assert_eq!(checksums(), before);
    cluster
        .cctrl("datasource db1 orphans")
        .says("Generation 1 left 1 orphaned");
}
