//! The less common things that a binlog holds, each compared on all nodes.

use crate::support::*;

#[test]
fn changes_logged_as_statements_are_replayed_with_their_context() {
    let cluster = Cluster::start();
    cluster.root("db1").run(
        "USE app; CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(200), n DOUBLE, at DATETIME(6));
         CREATE TABLE audit (id INT); CREATE TABLE plain (v INT) ENGINE = MyISAM;
         CREATE TRIGGER audited AFTER INSERT ON t FOR EACH ROW INSERT INTO audit VALUES (NEW.id);
         SET binlog_format = 'STATEMENT', time_zone = '-08:00', auto_increment_increment = 7, lc_time_names = 'de_DE';
         BEGIN; INSERT INTO t (v) VALUES ('rolled back, and its id used up'); ROLLBACK;
         SET @text = 'it''s \\\\ é', @`odd ``name` = 1e-300, @exact = 1.50, @none = NULL, @big = 18446744073709551615;
         INSERT INTO t (v, n, at) VALUES (CONCAT_WS('/', @text, @exact, @none, @big), @`odd ``name`, NOW(6));
         INSERT INTO t (v, n) VALUES (CONCAT(LAST_INSERT_ID(), MONTHNAME(NOW()), CONNECTION_ID()), RAND());
         CREATE TEMPORARY TABLE scratch (v INT); INSERT INTO scratch VALUES (5);
         INSERT INTO audit SELECT v FROM scratch; DROP TEMPORARY TABLE scratch;
         INSERT INTO plain VALUES (1); UPDATE plain SET v = v + 1",
    );
    if !cluster.is_mysql() {
        // With GTIDs, MySQL refuses to mix the engines.
        cluster.root("db1").run(
            "USE app; SET binlog_format = 'STATEMENT';
             BEGIN; INSERT INTO audit VALUES (-1); INSERT INTO plain VALUES (9); ROLLBACK;
             BEGIN; INSERT INTO audit VALUES (-2); CREATE TEMPORARY TABLE late (v INT); ROLLBACK;
             BEGIN; CREATE TEMPORARY TABLE early (v INT); INSERT INTO audit VALUES (-3); ROLLBACK",
        );
    }
    cluster.assert_same_data();
    assert_eq!(
        cluster
            .app("db2")
            .value::<u32>("SELECT COUNT(*) FROM audit"),
        3
    );
}

#[test]
fn prepared_xa_transactions_survive_restarts_and_a_failover() {
    let cluster = Cluster::start();
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY)");
    let prepare = |xid: &str, id: u32| {
        let work =
            format!("XA START {xid}; INSERT INTO t VALUES ({id}); XA END {xid}; XA PREPARE {xid}");
        cluster.app("db1").run(&work);
    };
    prepare("'kept'", 1);
    prepare("'it''s', 'dropped', 7", 2);
    cluster.app("db1").run(
        "XA START 'quick'; INSERT INTO t VALUES (3); XA END 'quick'; XA COMMIT 'quick' ONE PHASE;
         XA START 'whole'; INSERT INTO t VALUES (4); XA END 'whole'; XA PREPARE 'whole'; XA COMMIT 'whole'",
    );
    // db2 dies with the next one prepared and its position not yet recorded.
    let blocker = cluster.block_position("db2");
    prepare("'late'", 5);
    cluster.kill_before_position("db2", "agent", blocker);
    cluster.wait_until_caught_up("db2");
    cluster.sandbox("kill db2 database");
    cluster.sandbox("start db2 database");
    cluster.wait_for_replica("db2");

    cluster.cctrl("set policy manual");
    cluster.sandbox("kill db1 database");
    cluster.cctrl("failover to db2");
    assert_eq!(cluster.app("db2").rows::<u32>("SELECT id FROM t"), [3, 4]);
    let blocker = cluster.block_position("db3");
    cluster
        .app("db2")
        .run("XA COMMIT 'kept'; XA ROLLBACK 'it''s', 'dropped', 7; XA COMMIT 'late'");
    cluster.kill_before_position("db3", "agent", blocker);
    cluster.sandbox("start db1 database");
    cluster.cctrl("recover");
    cluster.assert_same_data();
    for node in NODES {
        assert_eq!(
            cluster.app(node).rows::<u32>("SELECT id FROM t"),
            [1, 3, 4, 5]
        );
        assert_eq!(cluster.root(node).rows::<mysql::Row>("XA RECOVER").len(), 0);
    }
}

#[test]
fn a_change_to_a_table_without_transactions_is_not_repeated_after_the_agent_dies() {
    let cluster = Cluster::start();
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE plain (v INT) ENGINE = MyISAM");
    let blocker = cluster.block_position("db2");
    app.run("INSERT INTO plain VALUES (1)");
    cluster.kill_before_position("db2", "agent", blocker);
    cluster.assert_same_data();
}

#[test]
fn partial_and_compressed_row_images_arrive() {
    let cluster = Cluster::start();
    let mut root = cluster.root("db1");
    root.run(
        "USE app; CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT UNSIGNED DEFAULT 7, body BLOB, doc JSON);
         INSERT INTO t VALUES (1, 1, 1, 'kept', JSON_OBJECT('k', 1, 'long', REPEAT('x', 5000)));
         SET binlog_row_image = 'NOBLOB'; UPDATE t SET a = 2;
         SET binlog_row_image = 'MINIMAL'; UPDATE t SET b = 4000000000; INSERT INTO t (id) VALUES (2), (3); DELETE FROM t WHERE id = 3",
    );
    root.run(match cluster.is_mysql() {
        true => {
            "SET binlog_row_value_options = 'PARTIAL_JSON', binlog_transaction_compression = ON"
        }
        false => "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10",
    });
    root.run(
        "UPDATE t SET doc = JSON_SET(doc, '$.k', 2) WHERE id = 1; ALTER TABLE t ADD big LONGBLOB COMMENT 'long enough to compress';
         UPDATE t SET big = REPEAT('ab', 1000000); DELETE FROM t WHERE id = 2",
    );
    cluster.assert_same_data();
    let row: (u32, u64, String) = cluster.app("db3").value("SELECT a, b, body FROM t");
    assert_eq!(row, (2, 4_000_000_000, "kept".into()));
}

#[test]
fn stored_objects_partitions_and_hidden_columns_arrive() {
    let cluster = Cluster::start();
    let mut root = cluster.root("db1");
    root.run(
        "USE app;
         CREATE TABLE parts (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE);
         INSERT INTO parts VALUES (1), (2), (20); UPDATE parts SET id = 30 WHERE id = 2; ALTER TABLE parts TRUNCATE PARTITION low;
         CREATE TABLE hidden (id INT, v INT AS (id + 1) VIRTUAL, s INT AS (id * 2) STORED, i INT DEFAULT 3 INVISIBLE, KEY (v));
         INSERT INTO hidden (id, i) VALUES (1, 4), (2, 5); UPDATE hidden SET id = 7 WHERE id = 1; DELETE FROM hidden WHERE id = 2;
         CREATE VIEW seen AS SELECT id, i FROM hidden",
    );
    // Amid other statements, MySQL takes the semicolon for part of the body.
    root.run("CREATE FUNCTION twice (n INT) RETURNS INT DETERMINISTIC RETURN n * 2");
    root.run("CREATE PROCEDURE fill (n INT) INSERT INTO parts VALUES (twice(n))");
    root.run("CALL fill(50)");
    root.run(match cluster.is_mysql() {
        true => "SET sql_generate_invisible_primary_key = ON; CREATE TABLE keyed (v INT); INSERT INTO keyed VALUES (1), (1); DELETE FROM keyed LIMIT 1",
        false => {
            "CREATE SEQUENCE numbers CACHE 2; SELECT NEXTVAL(numbers), NEXTVAL(numbers), NEXTVAL(numbers);
             CREATE TABLE hashed (b BLOB UNIQUE); INSERT INTO hashed VALUES ('a'), ('b'); UPDATE hashed SET b = 'c' WHERE b = 'a';
             CREATE TABLE versioned (id INT PRIMARY KEY, v INT) WITH SYSTEM VERSIONING;
             INSERT INTO versioned VALUES (1, 1), (2, 2); UPDATE versioned SET v = 3; DELETE FROM versioned WHERE id = 2;
             SET system_versioning_alter_history = 'KEEP'; ALTER TABLE versioned ADD w INT;
             SET binlog_alter_two_phase = ON; ALTER TABLE hidden ADD late INT"
        }
    });
    cluster.assert_same_data();
    let mut questions = vec![
        "SELECT * FROM app.seen",
        "SELECT routine_name, definer, sql_mode, routine_definition FROM information_schema.routines WHERE routine_schema = 'app' ORDER BY 1",
    ];
    if !cluster.is_mysql() {
        questions.push("SELECT *, row_start, row_end FROM app.versioned FOR SYSTEM_TIME ALL ORDER BY row_start, id");
    }
    assert_same_answers(&cluster, &questions);
}

#[test]
fn odd_transactions_and_lax_sessions_stop_no_replica() {
    let cluster = Cluster::start_with("--server-set default_time_zone=+05:00");
    let mut root = cluster.root("db1");
    root.run(
        "USE app; CREATE TABLE zoned (id INT PRIMARY KEY, at TIMESTAMP NULL, shown DATETIME AS (at) STORED);
         INSERT INTO zoned (id, at) VALUES (1, '2020-01-01');
         SET innodb_strict_mode = 0; CREATE TABLE lax (id INT) KEY_BLOCK_SIZE = 3",
    );
    if !cluster.is_mysql() {
        // The first two transactions map a table and log no row of it.
        root.run(
            "CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE plain LIKE t; ALTER TABLE plain ENGINE = MyISAM;
             CREATE SEQUENCE s; INSERT INTO plain VALUES (1, 1);
             BEGIN; INSERT INTO t VALUES (1, 1); INSERT IGNORE INTO t VALUES (1, NEXTVAL(s)); COMMIT;
             BEGIN; UPDATE t SET v = 4; UPDATE t, plain SET t.v = 4, plain.v = 5; UPDATE t SET v = 6; COMMIT;
             XA START 'x'; INSERT INTO plain VALUES (2, 2); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'",
        );
        assert!(root.try_run("DROP TABLE lax, missing").is_err());
    }
    cluster.assert_same_data();
    assert_same_answers(&cluster, &["SELECT * FROM app.zoned"]);
}

#[test]
fn roles_keep_their_administrators() {
    let cluster = Cluster::start();
    let default_role = if cluster.is_mysql() {
        "SET DEFAULT ROLE reader TO clerk"
    } else {
        "SET DEFAULT ROLE reader FOR clerk"
    };
    cluster.root("db1").run(&format!(
        "CREATE ROLE reader, writer; CREATE USER clerk; GRANT SELECT ON app.* TO reader;
         GRANT reader TO clerk; GRANT writer TO clerk WITH ADMIN OPTION; GRANT reader TO writer; {default_role};
         REVOKE writer FROM clerk"
    ));
    let edges = match cluster.is_mysql() {
        true => "SELECT * FROM mysql.role_edges ORDER BY 1, 2, 3, 4",
        false => "SELECT * FROM mysql.roles_mapping ORDER BY 1, 2, 3",
    };
    assert_same_answers(&cluster, &[edges, "SHOW GRANTS FOR clerk"]);
}

fn assert_same_answers(cluster: &Cluster, questions: &[&str]) {
    let answers = |node| -> Vec<Vec<Vec<mysql::Value>>> {
        cluster.wait_until_caught_up(node);
        let mut root = cluster.root(node);
        questions
            .iter()
            .map(|sql| {
                root.rows::<mysql::Row>(sql)
                    .into_iter()
                    .map(mysql::Row::unwrap)
                    .collect()
            })
            .collect()
    };
    let expected = answers("db1");
    assert!(expected.iter().all(|rows| !rows.is_empty()));
    assert_eq!(answers("db2"), expected);
    assert_eq!(answers("db3"), expected);
}
