//! `cluster check`, on replicas that are the same and on ones made to differ behind the log's back.

use crate::support::*;
use std::sync::atomic::{AtomicBool, Ordering};

/// Each gets 2500 rows, so it takes more than one chunk. `i` counts them.
const KEYS: [(&str, &str, &str); 9] = [
    ("by_int", "BIGINT UNSIGNED", "18446744073709540000 + i"),
    ("by_bytes", "VARBINARY(9)", "UNHEX(HEX(i * 2654435761))"),
    (
        "by_text",
        "VARCHAR(20) CHARSET latin1",
        "CONCAT(ELT(1 + i % 3, 'é''', 'B\\\\', 'a'), i)",
    ),
    (
        "by_wide",
        "CHAR(20) CHARSET utf16",
        "CONCAT(ELT(1 + i % 2, 'Ж', 'z'), i)",
    ),
    (
        "by_time",
        "TIMESTAMP(3)",
        "TIMESTAMP'2020-01-01 00:00:00.001' + INTERVAL i DAY",
    ),
    ("by_float", "FLOAT", "1 + i / 1048576e0"),
    (
        "by_decimal",
        "DECIMAL(40, 30)",
        "-i * 0.000000000000000000000000000001",
    ),
    ("by_bits", "BIT(16)", "i"),
    ("by_enum", "ENUM('z', 'a', 'm')", "1 + i % 3"),
];

/// `app.n`, with the numbers from 0 to `count` - 1.
fn numbers(app: &mut Session, count: u32) {
    app.run("CREATE TABLE n (i INT PRIMARY KEY); INSERT INTO n VALUES (0)");
    for size in (0..).map(|bits| 1 << bits).take_while(|size| *size < count) {
        app.run(&format!(
            "INSERT INTO n SELECT i + {size} FROM n WHERE i + {size} < {count}"
        ));
    }
}

/// A change that no binlog shows.
fn tamper(cluster: &Cluster, node: &str, sql: &str) {
    cluster.wait_until_caught_up(node);
    let sql = format!("SET sql_log_bin = 0; USE app; {sql}");
    cluster.root(node).run(&sql);
}

#[test]
fn equal_replicas_pass_under_load_and_after_a_switch() {
    // Replicas that commit one transaction at a time can be slower than the ledger's writers.
    let cluster = Cluster::start_with("--set preserve-gtid=false");
    let mut app = cluster.app("db1");
    numbers(&mut app, 2500);
    app.run(
        "CREATE TABLE hot (id INT PRIMARY KEY, v INT); INSERT INTO hot SELECT i, 0 FROM n;
         CREATE TABLE plain (id INT PRIMARY KEY, v INT) ENGINE = MyISAM;
         INSERT INTO plain SELECT i, 0 FROM n WHERE i < 50; CREATE VIEW v AS SELECT RAND()",
    );
    let ledger = Ledger::start(&cluster);
    let stop = AtomicBool::new(false);
    let runs = std::thread::scope(|scope| {
        for table in ["hot", "plain"] {
            let (mut app, stop, cluster) = (cluster.app("db1"), &stop, &cluster);
            scope.spawn(move || {
                for id in (0..50)
                    .cycle()
                    .take_while(|_| !stop.load(Ordering::Relaxed))
                {
                    app.run(&format!("UPDATE {table} SET v = v + 1 WHERE id = {id}"));
                    // Each chunk waits for the replicas, so the load must not outrun them for good.
                    if id % 10 == 0 {
                        cluster.cctrl("wait db2 caught-up; wait db3 caught-up");
                    }
                }
            });
        }
        let runs: Vec<_> = (0..3).map(|_| cluster.try_cctrl("cluster check")).collect();
        stop.store(true, Ordering::Relaxed);
        runs
    });
    for run in runs {
        run.succeeds()
            .says("app.hot: 2500 rows, the same")
            .says("the same on db1, db2, db3");
    }

    // The former primary's last marker is for data that has changed since.
    cluster
        .cctrl("switch to db2; cluster check")
        .says("CHECK PASSED");
    let results =
        "SELECT COUNT(*) FROM tungsten_alpha.consistency_result WHERE result <> '\"Same\"'";
    assert_eq!(cluster.root("db1").value::<u32>(results), 0);
    ledger.verify(&["db1", "db2"]);
    cluster.assert_same_data();
}

#[test]
fn every_kind_of_key_divides_its_table_without_gap_or_overlap() {
    let cluster = Cluster::start();
    let mut app = cluster.app("db1");
    numbers(&mut app, 2500);
    for (table, key, value) in KEYS {
        app.run(&format!(
            "CREATE TABLE {table} (k {key} NOT NULL, i INT NOT NULL, v INT, UNIQUE (k, i));
             INSERT INTO {table} SELECT {value}, i, 0 FROM n"
        ));
        tamper(
            &cluster,
            "db3",
            &format!("UPDATE {table} SET v = 1 WHERE i = 999"),
        );
    }
    let run = cluster.try_cctrl("cluster check app").exits(1);
    for (table, ..) in KEYS {
        let told = format!("app.{table}: 2500 rows, DIFFERENT on db3\n");
        assert!(run.stdout.contains(&told), "{told}{run}");
        let range = format!("db3 differs in app.{table}: where (k, i) ");
        assert_eq!(run.stderr.matches(&range).count(), 1, "{range}\n{run}");
    }
}

#[test]
fn the_smallest_differences_are_found_and_named() {
    let cluster = Cluster::start();
    let mut app = cluster.app("db1");
    let cases = [
        ("nothing", "a TEXT", "(NULL)", "a = ''"),
        ("letter_n", "a CHAR(1)", "(NULL)", "a = 'N'"),
        ("letter_case", "a VARCHAR(5)", "('a')", "a = 'A'"),
        ("padding", "a VARCHAR(5)", "('a')", "a = 'a '"),
        (
            "shifted",
            "a CHAR(5), b CHAR(5)",
            "('a,', 'b')",
            "a = 'a', b = ',b'",
        ),
        ("floats", "a FLOAT", "(1.0000001)", "a = 1.0000002"),
        (
            "doubles",
            "a DOUBLE",
            "(0.1e0)",
            "a = 0.10000000000000002e0",
        ),
        ("twins", "a INT", "(1), (1)", "a = 2"),
        (
            "instant",
            "a DATETIME(6)",
            "('2020-01-01')",
            "a = '2020-01-01 0:0:0.000001'",
        ),
        ("shape", "a GEOMETRY", "(POINT(1, 1))", "a = POINT(1, 2)"),
        ("document", "a JSON", "('[1]')", "a = '[2]'"),
        (
            "large",
            "a LONGBLOB",
            "(REPEAT('x', 9000000))",
            "a = CONCAT(a, 'x')",
        ),
    ];
    for (table, columns, rows, _) in cases {
        app.run(&format!(
            "CREATE TABLE {table} ({columns}); INSERT INTO {table} VALUES {rows}"
        ));
    }
    numbers(&mut app, 2500);
    app.run(
        "CREATE TABLE N (a INT); CREATE TABLE lost (a INT); CREATE TABLE narrow (a INT, b INT);
         CREATE TABLE `o'd.d``` (`a``'` INT PRIMARY KEY)",
    );
    // It takes several chunks, so its key's name and column are part of each query.
    let name = awkward("");
    let table = format!("{name}.{name}");
    cluster.root("db1").run(&format!(
        "CREATE DATABASE {name}; CREATE TABLE {table} ({name} INT NOT NULL, UNIQUE {name} ({name}));
         INSERT INTO {table} SELECT i FROM app.n"
    ));
    cluster
        .cctrl("cluster check")
        .says("CHECK PASSED (18 table(s)");

    for (table, .., change) in cases {
        tamper(&cluster, "db2", &format!("UPDATE {table} SET {change}"));
    }
    tamper(
        &cluster,
        "db3",
        "INSERT INTO n VALUES (-1), (9000), (9001); DROP TABLE lost; CREATE TABLE extra (a INT);
         ALTER TABLE narrow DROP b; INSERT INTO `o'd.d``` VALUES (1)",
    );
    tamper(
        &cluster,
        "db3",
        &format!("DELETE FROM {table} WHERE {name} = 2499"),
    );
    let found = cluster.cctrl_fails("cluster check", "unsuccessful");
    let on_db2 = cases.map(|(table, ..)| format!("db2 differs in app.{table}: anywhere"));
    let on_db3 = [
        "db3 differs in app.n: where i <= 999 (1001 rows there, 1000 on the primary)",
        "db3 differs in app.n: where i > ",
        &format!("db3 differs in {table}: where {AWKWARD} > "),
        "db3 differs in app.lost: the table is missing",
        "db3 differs in app.extra: the primary has no such table",
        "db3 differs in app.narrow: the columns differ",
        "db3 differs in app.`o'd.d```: anywhere in the table (1 rows there, 0 on the primary)",
    ];
    for line in on_db2.iter().map(String::as_str).chain(on_db3) {
        assert!(found.contains(line), "{line}\n{found}");
    }
    assert_eq!(found.matches(" differs in ").count(), 19, "{found}");

    cluster
        .cctrl("cluster check app.N")
        .says("CHECK PASSED (1 table(s), 0 row(s))");
    let fails = |scope| cluster.cctrl_fails(&format!("cluster check {scope}"), "unsuccessful");
    assert!(fails("app.`o'd.d```").contains("db3 differs"));
    assert!(fails("APP").contains("no such tables"));
    assert!(cluster.ls().node("db3").is_online_replica());
}

#[test]
fn what_cannot_be_compared_is_named_and_a_failover_does_not_wait() {
    let cluster = Cluster::start();
    let mut app = cluster.app("db1");
    numbers(&mut app, 100_001);
    app.run("CREATE TABLE heap (i INT); INSERT INTO heap SELECT i FROM n");
    cluster
        .cctrl("cluster check")
        .says("CHECK PASSED (1 table(s), 100001 row(s))")
        .says("app.heap was skipped: it has over 100000 rows and no key");

    cluster.cctrl("set policy manual; replicator db3 offline");
    cluster.cctrl_fails_saying(
        "cluster check app.n",
        "unsuccessful",
        "db3 was not checked: its replicator is offline",
    );
    cluster.cctrl("set policy automatic; wait db3 online");

    app.run("BEGIN; DELETE FROM n WHERE i = 0");
    cluster.cctrl_fails_saying(
        "cluster check app.n",
        "unsuccessful",
        "app.n was not checked",
    );

    app.run("ROLLBACK");
    // For its first second a held-up replica looks level, and a failover to it would wait for the lock.
    cluster.cctrl("datasource db3 set archive");
    let mut blocker = cluster.root("db3");
    blocker.run("LOCK TABLES tungsten_alpha.consistency READ");
    std::thread::scope(|scope| {
        let check = scope.spawn(|| cluster.cctrl_fails("cluster check app.n", "unsuccessful"));
        cluster.wait_for_session("db3", "state LIKE 'Waiting for table%'");
        cluster.cctrl_with("-y", "datasource db1 fail").succeeds();
        let found = check.join().unwrap();
        assert!(found.contains("the primary is being replaced"), "{found}");
    });
    cluster.wait_for_successor("db1");
    drop(blocker);
    cluster.wait_for_replica("db1");
    cluster.cctrl("cluster check").says("CHECK PASSED");
}
