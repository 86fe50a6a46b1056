//! The `thl` program, on the logs of real servers.

mod samples;

use crate::support::*;
use mysql::Row;
use serde_json::Value;
use std::fs::{self, File};

fn thl(cluster: &Cluster, node: &str, words: &str) -> Run {
    cluster.try_on(node, &format!("thl {words}"))
}

#[track_caller]
fn thl_json(cluster: &Cluster, node: &str, words: &str) -> Value {
    let run = thl(cluster, node, &format!("{words} -json")).succeeds();
    serde_json::from_str(&run.stdout).unwrap()
}

/// The first and last seqno.
fn stored(cluster: &Cluster, node: &str) -> [i64; 2] {
    let info = thl_json(cluster, node, "info");
    ["minSeqno", "maxSeqno"].map(|end| info[end].as_i64().unwrap())
}

#[test]
fn rows_of_every_type_read_as_the_server_has_them_and_the_script_replays() {
    let cluster = Cluster::start_with("--server-set max_allowed_packet=128M");
    cluster.cctrl("wait protected");
    let low = stored(&cluster, "db1")[1] + 1;
    let mut root = cluster.root("db1");
    root.run(
        "CREATE DATABASE shop; USE shop; SET NAMES utf8mb4, sql_mode = '', time_zone = '+00:00'",
    );

    every_type_reads_as_the_server_has_it(&cluster, &mut root);
    partial_images_show_what_they_hold(&cluster, &mut root);
    write_awkward_statements(&cluster, &mut root);
    // A transaction and a value that are each larger than the memory that thl is allowed below.
    root.run(
        "CREATE TABLE large (v LONGBLOB); BEGIN; INSERT INTO large SELECT REPEAT('r', 300000) FROM kinds a, kinds b;
         INSERT INTO large VALUES (REPEAT('v', 34 << 20)); COMMIT",
    );

    let expected = cluster.contents("db2");
    let script = cluster.scratch.join("script.sql");
    let limited = format!("ulimit -d 24576 && thl list -sql -low {low}");
    let mut limited = cluster.shell("db2", &limited);
    Run::of(limited.stdout(File::create(&script).unwrap())).succeeds();

    root.run("DROP DATABASE shop");
    let mut client = cluster.client("mariadb", "mysql", "db1");
    client.args(["--binary-mode", "--comments", "--max-allowed-packet=128M"]);
    Run::of(client.stdin(File::open(&script).unwrap())).succeeds();
    assert_eq!(cluster.contents("db1"), expected);
    assert_eq!(cluster.root("db1").value::<u32>("SELECT shop.twice(4)"), 8);
}

/// The changes of the transaction that has just committed on db1.
fn last_changes(cluster: &Cluster, table: &str) -> Vec<Value> {
    let records = thl_json(cluster, "db1", "list -last");
    let changes =
        (records.as_array().unwrap().iter()).flat_map(|it| it["changes"].as_array().unwrap());
    let rows = changes.inspect(|change| assert_eq!(change["table"], table));
    rows.flat_map(|change| change["rows"].as_array().expect("not decoded").clone())
        .collect()
}

fn every_type_reads_as_the_server_has_it(cluster: &Cluster, root: &mut Session) {
    let mut all = [
        samples::COMMON,
        cluster.either(samples::MARIADB, samples::MYSQL),
    ]
    .concat();
    if root.value::<String>("SELECT VERSION()").starts_with("9.") {
        all.extend(samples::VECTORS);
    }
    let list = |item: &dyn Fn(usize, &samples::Sample) -> String| {
        let items = all.iter().enumerate().map(|(at, sample)| item(at, sample));
        items.collect::<Vec<_>>().join(", ")
    };
    let columns = list(&|at, (kind, ..)| format!("c{at} {kind}"));
    root.run(&format!(
        "CREATE TABLE kinds ({columns}, id INT PRIMARY KEY)"
    ));
    let row = |id| {
        format!(
            "({}, {id})",
            list(&|_, (.., values)| values.get(id).unwrap_or(&"NULL").to_string())
        )
    };
    root.run("SET GLOBAL binlog_row_metadata = FULL");
    root.run(&format!(
        "INSERT INTO kinds VALUES {}",
        [0, 1, 2, 3].map(row).join(", ")
    ));

    let shown = last_changes(cluster, "kinds");
    let questions = list(&|at, (_, question, _)| question.replace('?', &format!("c{at}")));
    let answers: Vec<Row> = root.rows(&format!("SELECT {questions} FROM kinds ORDER BY id"));
    assert_eq!((shown.len(), answers.len()), (4, 4));
    for (shown, answer) in shown.iter().zip(answers) {
        for (at, (kind, ..)) in all.iter().enumerate() {
            let cell = &shown["after"][at];
            let hex = cell["hex"].as_str().map(|hex| format!("hex {hex}"));
            let value = hex.or(cell["value"].as_str().map(str::to_owned));
            assert_eq!(
                value,
                answer.get::<Option<String>, _>(at).unwrap(),
                "{kind}"
            );
            assert_eq!(cell["name"], format!("c{at}"));
        }
    }
    root.run("SET GLOBAL binlog_row_metadata = DEFAULT");
}

fn partial_images_show_what_they_hold(cluster: &Cluster, root: &mut Session) {
    root.run(
        "CREATE TABLE item (id INT PRIMARY KEY, n TINYINT UNSIGNED, name TEXT, doc JSON);
         INSERT INTO item VALUES (7, 1, 'a', JSON_OBJECT('k', 1, 'gone', 2, 'long', REPEAT('x', 500)));
         SET binlog_row_image = MINIMAL; UPDATE item SET n = 255, name = 'é' WHERE id = 7",
    );
    // By default MariaDB logs no signs, and neither family logs names.
    let number = cluster.either("-1 (255)", "255");
    let row = format!(" - ROW# = 0\n  - COL(2: ) = {number}\n  - COL(3: ) = é\n  - KEY(1: ) = 7\n");
    thl(cluster, "db1", "list -last").succeeds().says(&row);
    if cluster.is_mysql() {
        root.run(
            "SET binlog_row_value_options = PARTIAL_JSON;
             UPDATE item SET doc = JSON_REMOVE(JSON_SET(doc, '$.k', 2), '$.gone')",
        );
        assert_eq!(
            last_changes(cluster, "item")[0]["after"][0]["value"],
            "JSON_REMOVE(JSON_REPLACE(@4, '$.k', CAST('2' AS JSON)), '$.gone')"
        );
    }
    root.run("SET binlog_row_image = FULL");
}

fn write_awkward_statements(cluster: &Cluster, root: &mut Session) {
    root.run("CREATE FUNCTION twice (n INT) RETURNS INT DETERMINISTIC BEGIN SET @said = '//0//'; RETURN n * 2; END");
    root.run("CREATE TABLE audit (id INT) -- a comment at the end");
    root.run("CREATE TRIGGER audited AFTER INSERT ON item FOR EACH ROW INSERT INTO audit VALUES (NEW.id)");
    root.run(
        "INSERT INTO item (id) VALUES (8), (9); DELETE FROM item WHERE id = 8;
         CREATE TABLE copy AS SELECT id FROM item;
         BEGIN; INSERT INTO copy VALUES (1); SAVEPOINT s; INSERT INTO copy VALUES (2); ROLLBACK TO s; COMMIT;
         XA START 'x'; INSERT INTO copy VALUES (3); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
         CREATE TABLE counted (id INT AUTO_INCREMENT PRIMARY KEY, v TEXT, r DOUBLE) AUTO_INCREMENT = 5;
         SET binlog_format = STATEMENT, @word = 'é'; INSERT INTO counted (v, r) VALUES (@word, RAND());
         SET binlog_format = ROW",
    );
    // In sjis the second byte of this character is a backslash.
    let mut client = cluster.client("mariadb", "mysql", "db1");
    let statement = cluster.scratch.join("sjis.sql");
    fs::write(
        &statement,
        b"CREATE TABLE `shop`.japanese (v INT) COMMENT '\x95\x5c';",
    )
    .unwrap();
    client.arg("--default-character-set=sjis");
    Run::of(client.stdin(File::open(statement).unwrap())).succeeds();
    thl(cluster, "db1", "list -last").says("COMMENT '表'");
}

#[test]
fn a_log_is_read_at_any_time_and_purged_only_at_rest() {
    let cluster = Cluster::start_with("--set thl-file-size=4K");
    let mut app = cluster.app("db1");
    let mut write = || (0..20).for_each(|_| app.run("INSERT INTO t VALUES (REPEAT('x', 500))"));
    cluster.app("db1").run("CREATE TABLE t (v TEXT)");
    let ledger = Ledger::start(&cluster);
    for node in NODES {
        ledger.wait_for_more(20);
        thl(&cluster, node, "verify").succeeds().says("flaws = 0");
        thl(&cluster, node, "list")
            .succeeds()
            .says("ACTION = INSERT");
        thl(&cluster, node, "purge -y").exits(1).says("is online");
        assert_eq!(stored(&cluster, node)[0], 0);
    }
    ledger.verify(&["db1"]);

    // Each host prints the same command for a transaction, by seqno or by event id.
    let pasted = thl_json(&cluster, "db1", "dsctl -seqno 22");
    let by_event = format!("dsctl -event {}", pasted["eventId"]);
    assert_eq!(thl_json(&cluster, "db2", &by_event), pasted);

    cluster.cctrl("set policy maintenance; wait db2 caught-up; wait db3 caught-up");
    cluster.cctrl("replicator db2 offline; replicator db3 offline");
    let received = stored(&cluster, "db2")[1].max(stored(&cluster, "db3")[1]);
    write();
    cluster.cctrl("replicator db1 offline");
    let all @ [_, last] = stored(&cluster, "db1");
    (cluster.try_on("db1", "echo n | thl purge"))
        .exits(1)
        .says(&format!("ONLY COPY of seqnos {} to {last}", received + 1))
        .says("still to be applied on db2, db3");
    assert_eq!(stored(&cluster, "db1"), all);

    // Through the agent: the oldest files, and on a replica the newest.
    let front = thl_json(&cluster, "db1", "purge -high 22 -y");
    assert_eq!(front["warnings"], Value::Array(Vec::new()));
    let kept = stored(&cluster, "db1")[0];
    assert!((1..=23).contains(&kept), "{kept}");
    cluster.wait_for_alarm(&format!("purged seqnos 0 to {} ", kept - 1));
    cluster.on("db2", "echo y | thl purge -low 30");
    cluster.wait_for_alarm("from the log of db2");
    thl(&cluster, "db2", "verify")
        .succeeds()
        .says("until it is refilled");

    // With the agent stopped: damage is named, and then everything goes.
    cluster.sandbox("stop db3 agent");
    let file = cluster.node("db3").thl_dir.join("thl.data.0000000001");
    flip_a_bit(&file, |_| 100);
    (thl(&cluster, "db3", "verify").exits(1)).says("FLAW thl.data.0000000001 offset 24 seqno 0:");
    assert_eq!(thl_json(&cluster, "db3", "dsctl -seqno 22"), pasted);
    thl(&cluster, "db3", "purge -y")
        .succeeds()
        .says("The log is empty");
    cluster.sandbox("start db3 agent");
    cluster.wait_for_alarm("from the log of db3, while its agent was stopped");
    cluster.wait_for_alarm("the log of db3 has lost records");

    cluster.cctrl(
        "set policy automatic; wait db1 online; wait db2 online; wait db3 online; wait protected",
    );
    write();
    cluster.assert_same_data();
    for node in NODES {
        wait_until("the log is whole", || {
            thl_json(&cluster, node, "verify")["loss"].is_null()
        });
    }
}
