//! Parallel apply.

use crate::support::*;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use std::fs;

const POSITIONS: &str = "SELECT seqno FROM tungsten_alpha.trep_commit_seqno ORDER BY task_id";

/// Runbook: a parallel replica is killed around a binlog rotation. `SCHEELITE_ROUNDS=300` is the long run.
#[test]
fn eight_channels_recover_from_random_kills_among_tiny_files() {
    let cluster = Cluster::start_with(
        "--set channels=8 --set thl-file-size=4096 --server-set max_binlog_size=4096",
    );
    cluster.cctrl("set policy maintenance");
    let mut random = StdRng::seed_from_u64(setting("SCHEELITE_SEED", 1));
    let mut app = cluster.app("db1");
    // With its key, a row inserted twice stops the applier, and one left out stays missing.
    app.run("CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE keyless (id INT)");
    let mut rows = 0_i32;
    for _ in 0..setting("SCHEELITE_ROUNDS", 8) {
        cluster.cctrl("wait db2 online; replicator db2 offline");
        for _ in 0..60 {
            rows += 1;
            let other = random.random_range(1..=rows);
            app.run(&match random.random_range(0..6) {
                0 => {
                    format!("INSERT INTO keyless VALUES ({rows}); INSERT INTO t VALUES ({rows}, 0)")
                }
                1 => format!(
                    "INSERT INTO t VALUES ({rows}, 0); UPDATE t SET n = n + 1 WHERE id = {other}"
                ),
                _ => format!("INSERT INTO t VALUES ({rows}, 0)"),
            });
        }
        // One channel is held up at a row that the others are not, until the kill.
        let held = rows - random.random_range(0..60);
        let mut blocker = cluster.root("db2");
        blocker.run(&format!(
            "SET sql_log_bin = 0; BEGIN; INSERT INTO app.t VALUES ({held}, 0)"
        ));
        cluster.cctrl("replicator db2 online");
        cluster.wait_for_session("db2", "info LIKE 'BINLOG%'");
        if random.random() {
            blocker.run("ROLLBACK");
        }
        let victim = ["db2 agent", "db2 database", "db2"]
            .choose(&mut random)
            .unwrap();
        cluster.sandbox(&format!("kill {victim}"));
        drop(blocker);
        cluster.sandbox(&format!("start {victim}"));
    }
    cluster.assert_same_data();
    let positions = cluster.root("db2").rows::<i64>(POSITIONS);
    assert_eq!(positions.len(), 8);
    assert!(positions.iter().all(|seqno| *seqno >= rows.into()));
}

#[test]
fn gaps_survive_a_change_of_channels_and_close_before_a_promotion() {
    let cluster = Cluster::start_with("--set channels=4");
    for (round, (from, to)) in [(4, 2), (2, 6), (6, 1)].into_iter().enumerate() {
        let table = format!("t{round}");
        let blocker = leave_a_gap(&cluster, &table);
        let positions = cluster.root("db2").rows::<i64>(POSITIONS);
        assert_eq!(positions.len(), from);
        // Progress is reported five times a second.
        cluster.wait_for_ls("db2 shows its lowest row", |ls| {
            positions.iter().min() == Some(&ls.node("db2").progress)
        });
        cluster.sandbox("kill db2 agent");
        cluster.sandbox("kill db2 database");
        drop(blocker);
        set_channels(&cluster, to);
        cluster.sandbox("start db2");
        cluster.assert_same_data();
        assert_eq!(cluster.root("db2").rows::<i64>(POSITIONS).len(), to);
    }
    cluster.sandbox("kill db2 agent");
    set_channels(&cluster, 4);
    cluster.sandbox("start db2 agent");

    let blocker = leave_a_gap(&cluster, "last");
    cluster.sandbox("kill db1 database");
    std::thread::scope(|scope| {
        let failover = scope.spawn(|| cluster.cctrl("failover to db2"));
        assert_stays("db2 takes no writes", || cluster.is_read_only("db2"));
        drop(blocker);
        failover.join().unwrap();
    });
    assert_eq!(
        cluster.app("db2").value::<u32>("SELECT SUM(n) FROM last"),
        40
    );
    cluster.assert_same_data_on(&["db2", "db3"]);
}

/// Of 40 updates to one table, db2 applies some and not the first, whose row the session has locked.
fn leave_a_gap(cluster: &Cluster, table: &str) -> Session {
    let mut app = cluster.app("db1");
    let rows: Vec<_> = (0..40).map(|id| format!("('row {id}', 0)")).collect();
    app.run(&format!(
        "CREATE TABLE {table} (id VARCHAR(9) PRIMARY KEY, n INT); INSERT INTO {table} VALUES {}",
        rows.join(",")
    ));
    let update = |id| format!("UPDATE {table} SET n = n + 1 WHERE id = 'row {id}'");
    let lock = format!("SELECT * FROM app.{table} WHERE id = 'row 0' FOR UPDATE");
    let blocker = backlog(cluster, &lock, || {
        (0..40).for_each(|id| app.run(&update(id)))
    });
    let mut db2 = cluster.app("db2");
    wait_until("later transactions have passed the first", || {
        db2.value::<u32>(&format!("SELECT SUM(n) FROM {table}")) >= 10
    });
    blocker
}

/// db2 finds all that `write` commits in its log at once, with `lock` held by the session returned.
fn backlog(cluster: &Cluster, lock: &str, write: impl FnOnce()) -> Session {
    cluster.cctrl("set policy maintenance");
    let mut gate = cluster.block_position("db2");
    cluster.cctrl("cluster heartbeat");
    cluster.wait_until_at_position("db2");
    write();
    let said = cluster.cctrl("cluster heartbeat").stdout;
    let last: i64 = said.split_whitespace().last().unwrap().parse().unwrap();
    cluster.wait_for_ls("db2 has stored it all", |ls| ls.node("db2").stored >= last);
    let mut blocker = cluster.root("db2");
    blocker.run(&format!("SET sql_log_bin = 0; BEGIN; {lock}"));
    gate.run("ROLLBACK");
    blocker
}

fn set_channels(cluster: &Cluster, channels: usize) {
    let file = cluster.config_file("db2");
    let text = fs::read_to_string(&file).unwrap();
    let old = text
        .lines()
        .find(|line| line.starts_with("channels"))
        .unwrap();
    fs::write(file, text.replace(old, &format!("channels={channels}"))).unwrap();
}

/// In each pair the second depends on the first, although they have no primary key in common. The
/// first is held up, so a second that was given to another channel would fail or do harm.
#[test]
fn conflicts_count_unique_keys_collations_and_foreign_keys() {
    let cluster = Cluster::start_with("--set channels=16");
    let mut app = cluster.root("db1");
    let [schema, parent, child, key] = ["", " parent", " child", " key"].map(awkward);
    let parent = format!("{schema}.{parent}");
    let accents = cluster.either("utf8mb4_uca1400_ai_cs", "utf8mb4_0900_ai_ci");
    app.run(&format!(
        "USE app; SET NAMES utf8mb4;
         CREATE TABLE gate (id INT PRIMARY KEY, n INT); CREATE TABLE free (id INT PRIMARY KEY);
         CREATE TABLE u (id INT PRIMARY KEY, number DECIMAL(9, 2) UNIQUE, zero DOUBLE,
           latin VARCHAR(9) COLLATE latin1_german2_ci UNIQUE, accents CHAR(99) COLLATE {accents} UNIQUE,
           padded VARCHAR(9) COLLATE utf16_unicode_ci UNIQUE, start TEXT, bytes VARBINARY(9),
           UNIQUE (start(3)), UNIQUE (bytes(2)));
         CREATE TABLE floats (id INT PRIMARY KEY, zero DOUBLE UNIQUE);
         CREATE TABLE computed (id INT PRIMARY KEY, n INT, half INT AS (n DIV 2) VIRTUAL UNIQUE);
         CREATE TABLE minimal (id INT PRIMARY KEY, n INT UNIQUE);
         CREATE TABLE keyless (n INT);
         CREATE DATABASE {schema};
         CREATE TABLE {parent} ({key} VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY);
         CREATE TABLE {child} (id INT PRIMARY KEY, {key} VARCHAR(9) COLLATE utf8mb4_general_ci,
           CONSTRAINT {key} FOREIGN KEY ({key}) REFERENCES {parent} ({key}));
         CREATE TABLE top (id INT PRIMARY KEY);
         CREATE TABLE middle (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES top (id) ON DELETE CASCADE);
         INSERT INTO floats VALUES (1, 0); INSERT INTO computed (id, n) VALUES (1, 4); INSERT INTO minimal VALUES (1, 7);
         INSERT INTO {parent} VALUES ('old'); INSERT INTO {child} VALUES (1, 'OLD');
         INSERT INTO top VALUES (1); INSERT INTO middle VALUES (1, 1)"
    ));
    let mut pairs = [
        ("DELETE FROM floats", "INSERT INTO floats VALUES (2, -0e0)"),
        (
            "DELETE FROM computed",
            "INSERT INTO computed (id, n) VALUES (2, 5)",
        ),
        ("INSERT INTO keyless VALUES (1)", "UPDATE keyless SET n = 2"),
        (
            &format!("INSERT INTO {parent} VALUES ('new')"),
            &format!("INSERT INTO {child} VALUES (2, 'NEW')"),
        ),
        (
            &format!("DELETE FROM {child} WHERE id = 1"),
            &format!("DELETE FROM {parent} WHERE {key} = 'old'"),
        ),
        ("DELETE FROM top", "INSERT INTO middle VALUES (1, NULL)"),
    ]
    .map(|(first, second)| (first.to_owned(), second.to_owned()))
    .to_vec();
    for (id, (column, one, same)) in [
        ("number", "1.5", "1.50"),
        ("latin", "'Straße'", "'STRASSE'"),
        ("accents", "'résumé'", "'resume'"),
        ("padded", "'a'", "'A\u{a0} '"),
        ("start", "'éabX'", "'EABy'"),
        ("bytes", "'abX'", "'abY'"),
    ]
    .into_iter()
    .enumerate()
    {
        let insert = |id, value| format!("INSERT INTO u (id, {column}) VALUES ({id}, {value})");
        app.run(&insert(id, one));
        assert!(
            app.try_run(&insert(99, same)).is_err(),
            "{one} and {same} differ"
        );
        pairs.push((
            format!("DELETE FROM u WHERE id = {id}"),
            insert(id + 100, same),
        ));
    }
    (0..=pairs.len()).for_each(|id| app.run(&format!("INSERT INTO gate VALUES ({id}, 0)")));

    let blocker = backlog(&cluster, "SELECT * FROM app.gate FOR UPDATE", || {
        let held =
            |id, sql: &str| format!("BEGIN; UPDATE gate SET n = 1 WHERE id = {id}; {sql}; COMMIT");
        for (id, (first, second)) in pairs.iter().enumerate() {
            app.run(&format!("{}; {second}", held(id, first)));
        }
        app.run("SET binlog_row_image = 'MINIMAL'");
        app.run(&held(pairs.len(), "DELETE FROM minimal"));
        app.run("INSERT INTO minimal VALUES (2, 7); INSERT INTO free VALUES (1)");
    });
    let mut db2 = cluster.root("db2");
    wait_until(
        "each pair has a channel, and what is free has passed them",
        || {
            let waiting =
                "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'BINLOG%'";
            db2.value::<u32>("SELECT COUNT(*) FROM app.free") == 1
                && db2.value::<usize>(waiting) == pairs.len() + 1
        },
    );
    drop(blocker);
    cluster.assert_same_data();
    let log = cluster.log("db2", "agent");
    assert!(!log.contains("applying singly"), "{log}");
}

#[test]
fn an_error_in_one_channel_names_its_seqno_and_what_others_applied_is_not_repeated() {
    let cluster = Cluster::start_with("--set channels=4");
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (id INT PRIMARY KEY)");
    let insert = |id| format!("INSERT INTO app.t VALUES ({id})");
    let mut blocker = backlog(&cluster, &insert(10), || {
        (0..40).for_each(|id| app.run(&insert(id)))
    });
    blocker.run("COMMIT");
    let fault = wait_for_fault(&cluster, "db2");
    let seqno = cluster.ls().node("db2").progress + 1;
    assert!(
        fault.contains(&format!("seqno {seqno} did not apply: changing app.t")),
        "{fault}"
    );
    assert!(fault.contains("Duplicate entry '10'"), "{fault}");
    assert_eq!(
        blocker.value::<u32>("SELECT COUNT(*) FROM app.t WHERE id < 10"),
        10
    );
    assert!(blocker.value::<u32>("SELECT COUNT(*) FROM app.t WHERE id > 10") > 0);

    blocker.run("DELETE FROM app.t WHERE id = 10");
    cluster.cctrl("replicator db2 online");
    cluster.assert_same_data();
}
