//! What applications write arrives on the replicas exactly, or the replicas stop and say why.

use crate::support::*;
use mysql::prelude::Queryable;

#[test]
fn rows_and_schema_changes_arrive_exactly() {
    let cluster = Cluster::start();
    create_numbers(&cluster, 50);
    cluster.app("db1").run(
"CREATE TABLE parent (id INT PRIMARY KEY, at TIMESTAMP(6) DEFAULT NOW(6), price DECIMAL(20, 5),
             ratio FLOAT, body LONGBLOB, doc JSON, big BIGINT UNSIGNED, twice INT AS (id * 2) STORED);
         CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
         CREATE TABLE keyless (v VARCHAR(10));
         CREATE TABLE plain (v INT) ENGINE = MyISAM;
         SET time_zone = '+05:30';
         INSERT INTO parent (id, price, ratio, body, doc, big)
             SELECT seq, RAND(), RAND(), UUID(), '{\"a\": \"é😀\"}', ~0 - seq FROM numbers;
         INSERT INTO child SELECT seq, seq FROM numbers;
         DELETE FROM parent WHERE id < 10;
         SET foreign_key_checks = 0; DELETE FROM parent WHERE id = 10; SET foreign_key_checks = 1;
         UPDATE parent JOIN child USING (id) SET price = price + 1, child.parent = 50 WHERE id > 40;
         INSERT INTO keyless VALUES ('a'), ('a'), ('A'), (NULL); DELETE FROM keyless LIMIT 1;
         INSERT INTO plain VALUES (1), (1);
         BEGIN; INSERT INTO plain VALUES (2); INSERT INTO keyless VALUES ('kept');
             SAVEPOINT s; INSERT INTO keyless VALUES ('undone'); ROLLBACK TO s; COMMIT;
         ALTER TABLE parent ADD added DATETIME(6) DEFAULT NOW(6);
         CREATE TABLE copy AS SELECT id, price FROM parent;
         RENAME TABLE copy TO renamed; CREATE TABLE gone LIKE renamed; DROP TABLE gone;
         CREATE TABLE emptied AS SELECT 1 AS one; TRUNCATE emptied;
         SET sql_mode = 'ANSI_QUOTES'; CREATE TABLE \"odd `name\" (v INT); INSERT INTO \"odd `name\" VALUES (1)",
    );
    let name = awkward("");
    cluster.root("db1").run(&format!(
        "CREATE DATABASE {name}; USE {name}; CREATE TABLE {name} ({name} INT PRIMARY KEY);
         INSERT INTO {name} VALUES (1), (2); ALTER TABLE {name} ADD v INT;
         SET binlog_format = 'STATEMENT', @{name} = 2; UPDATE {name} SET v = 7 WHERE {name} = @{name}"
    ));
    // Under latin1 the two bytes of é are two characters.
    cluster
        .app("db1")
        .run("SET NAMES latin1; CREATE TABLE accents (v VARCHAR(5) DEFAULT 'café') COMMENT 'é'");

    cluster.assert_same_data();
    let default: String = cluster.app("db2").value(
        "SELECT column_default FROM information_schema.columns WHERE table_name = 'accents'",
    );
    assert_eq!(default.trim_matches('\''), "cafÃ©");
    // The cascade ran on the replica, and not where the checks were off.
    assert_eq!(
        cluster.app("db3").value::<u32>("SELECT MIN(id) FROM child"),
        10
    );
}

#[test]
fn triggers_fire_once_and_events_run_only_on_the_primary() {
    let cluster = Cluster::start();
    cluster.root("db1").run(
        "USE app; CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE audit (id INT); CREATE TABLE ticks (port INT);
         CREATE TRIGGER audited AFTER INSERT ON t FOR EACH ROW INSERT INTO audit VALUES (NEW.id);
         INSERT INTO t VALUES (1);
         CREATE EVENT tick ON SCHEDULE EVERY 1 SECOND DO INSERT INTO ticks VALUES (@@port)",
    );
    let ticks_from = |node: &str, on: &str| -> u32 {
        let port = cluster.node(node).port.unwrap();
        cluster
            .app(on)
            .value(&format!("SELECT COUNT(*) FROM ticks WHERE port = {port}"))
    };
    wait_until("the event has run twice on db1", || {
        ticks_from("db1", "db1") >= 2
    });
    assert_eq!(ticks_from("db2", "db2"), 0);

    cluster.cctrl("switch to db2");
    wait_until("the event runs on db2", || ticks_from("db2", "db2") >= 1);
    assert_eq!(
        cluster
            .root("db1")
            .value::<String>("SELECT @@event_scheduler"),
        "OFF"
    );
    cluster.cctrl("set policy maintenance");
    cluster.sandbox("kill db2 agent");
    cluster.sandbox("kill db2 database");
    cluster.sandbox("start db2 database");
    let scheduler: String = cluster.root("db2").value("SELECT @@event_scheduler");
    assert_eq!(scheduler, "OFF");
    let before = ticks_from("db2", "db2");
    cluster.sandbox("start db2 agent");
    wait_until("the event runs again", || ticks_from("db2", "db2") > before);
    cluster
        .root("db2")
        .run("ALTER EVENT app.tick DISABLE; INSERT INTO app.t VALUES (2)");
    for node in NODES {
        cluster.wait_until_caught_up(node);
        assert_eq!(
            cluster.app(node).rows::<u32>("SELECT id FROM audit"),
            [1, 2]
        );
        let event: (String, String) = cluster
            .root(node)
            .value("SELECT definer, status FROM information_schema.events");
        assert_eq!(
            event,
            ("root@localhost".into(), "DISABLED".into()),
            "on {node}"
        );
    }
}

#[test]
fn accounts_and_grants_arrive() {
    let cluster = Cluster::start();
    cluster.root("db1").run(
        "CREATE USER clerk@'127.0.0.1' IDENTIFIED BY 'first', gone@'%';
         GRANT SELECT, INSERT ON app.* TO clerk@'127.0.0.1'; GRANT CREATE USER ON *.* TO clerk@'127.0.0.1' WITH GRANT OPTION;
         REVOKE INSERT ON app.* FROM clerk@'127.0.0.1'; DROP USER gone@'%'; FLUSH PRIVILEGES",
    );
    let clerk = |node, password| {
        mysql::Conn::new(
            cluster
                .app_login(node)
                .user(Some("clerk"))
                .pass(Some(password)),
        )
    };
    // Replayed as they stand, these would change the account of the replicas' agents.
    let mut session = clerk("db1", "first").unwrap();
    let mariadb = [
        "SET PASSWORD = PASSWORD('interim')",
        "GRANT USAGE ON *.* TO CURRENT_USER IDENTIFIED BY 'second'",
        "ALTER USER CURRENT_USER() IDENTIFIED BY 'ignored' WITH MAX_USER_CONNECTIONS 7",
    ];
    let mysql = [
        "SET PASSWORD = 'interim'",
        "ALTER USER CURRENT_USER() IDENTIFIED BY 'second' RETAIN CURRENT PASSWORD",
        "GRANT USAGE ON *.* TO CURRENT_USER",
    ];
    for statement in cluster.either(mariadb, mysql) {
        session.query_drop(statement).unwrap();
    }

    let accounts = |node| {
        cluster.wait_until_caught_up(node);
        let mut root = cluster.root(node);
        let users: Vec<String> =
            root.rows("SELECT CONCAT(user, '@', host) FROM mysql.user ORDER BY 1");
        (
            users,
            root.rows::<String>("SHOW GRANTS FOR clerk@'127.0.0.1'"),
        )
    };
    for replica in ["db2", "db3"] {
        assert_eq!(accounts(replica), accounts("db1"));
        assert!(clerk(replica, "second").is_ok() && clerk(replica, "first").is_err());
    }
}

#[test]
fn a_statement_larger_than_a_record_and_a_packet_arrives_whole() {
    let cluster = Cluster::start_with("--set thl-file-size=1000000");
    cluster
        .root("db2")
        .run("SET GLOBAL max_allowed_packet = 65536");
    cluster.cctrl("replicator db2 restart");
    create_numbers(&cluster, 6000);
    cluster.app("db1").run(
        "CREATE TABLE a (id INT PRIMARY KEY, v LONGBLOB); CREATE TABLE b LIKE a;
         INSERT INTO a SELECT seq, REPEAT(SHA2(seq, 256), 15) FROM numbers; INSERT INTO b SELECT * FROM a;
         UPDATE a JOIN b USING (id) SET a.v = REVERSE(a.v), b.v = UPPER(b.v)",
    );
    cluster.assert_same_data();

    // One row is the limit, and the message says what lifts it.
    cluster
        .app("db1")
        .run("INSERT INTO a VALUES (0, REPEAT('x', 3000000))");
    assert!(wait_for_fault(&cluster, "db2").contains("max_allowed_packet to be at least"));
    cluster
        .root("db2")
        .run("SET GLOBAL max_allowed_packet = 16777216");
    cluster.cctrl("replicator db2 online");
    cluster.assert_same_data();
}

#[test]
fn a_conflict_stops_one_applier_at_its_seqno_and_that_node_still_protects_commits() {
    let cluster = Cluster::start();
    let mut app = cluster.app("db1");
    app.run("CREATE TABLE t (id INT PRIMARY KEY)");
    cluster.cctrl("set policy maintenance; wait db2 caught-up; replicator db2 offline");
    cluster
        .root("db2")
        .run("SET sql_log_bin = 0; INSERT INTO app.t VALUES (3)");
    app.run("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); INSERT INTO t VALUES (3); INSERT INTO t VALUES (4)");

    let refusal = cluster.cctrl_fails("replicator db2 online", "unsuccessful");
    let next = cluster
        .wait_for_ls("db2 is in error", |ls| {
            ls.node("db2").replicator == "SUSPECT"
        })
        .node("db2")
        .progress
        + 1;
    assert!(
        refusal.contains(&format!("seqno {next} did not apply"))
            && refusal.contains("app.t: ERROR 1062"),
        "{refusal}"
    );
    // All before the culprit was applied, although it came in the same batch.
    assert_eq!(
        cluster.app("db2").rows::<u32>("SELECT id FROM t"),
        [1, 2, 3]
    );
    cluster.cctrl_fails("switch to db2", "refused");

    cluster.cctrl("replicator db3 offline");
    app.run("INSERT INTO t VALUES (5)");
    assert_eq!(cluster.ls().protection, "PROTECTED");

    cluster
        .root("db2")
        .run("SET sql_log_bin = 0; DELETE FROM app.t WHERE id = 3");
    cluster.cctrl("recover");
    cluster.assert_same_data();
}

#[test]
fn load_data_logged_as_a_statement_is_replayed_once_the_replica_allows_it() {
    let cluster = Cluster::start_with("--server-set local_infile=ON");
    let file = cluster.scratch.join("rows.txt");
    let rows = (0..30_000).map(|id| format!("{id},it's {id:é>30}\n"));
    std::fs::write(&file, rows.collect::<String>()).unwrap();
    cluster.root("db2").run("SET GLOBAL local_infile = OFF");
    let mut client = cluster.client("mariadb", "mysql", "db1");
    let load = |duplicates: &str, setting: &str| {
        format!(
            "LOAD DATA LOCAL INFILE '{}' {duplicates} INTO TABLE t CHARACTER SET utf8mb4
             FIELDS TERMINATED BY ',' (id, @v) SET v = CONCAT(@v, {setting})",
            file.display()
        )
    };
    let work = format!(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT CHARACTER SET utf8mb4);
         SET binlog_format = 'STATEMENT', @mark = '!'; {}; DELETE FROM t WHERE id < 5; {}; {}",
        load("", "''"),
        load("REPLACE", "@mark"),
        load("IGNORE", "'?'")
    );
    Run::of(client.args(["--local-infile", "app", "-e", &work])).succeeds();
    assert!(wait_for_fault(&cluster, "db2").contains("needs local_infile=ON"));
    assert_eq!(cluster.app("db2").value::<u32>("SELECT COUNT(*) FROM t"), 0);

    cluster.root("db2").run("SET GLOBAL local_infile = ON");
    cluster.cctrl("replicator db2 online");
    cluster.assert_same_data();
    let marked = "SELECT COUNT(*) FROM t WHERE v LIKE 'it''s %!'";
    assert_eq!(cluster.app("db2").value::<u32>(marked), 30_000);
}

#[test]
fn each_node_keeps_its_own_position() {
    let cluster = Cluster::start();
    let position = |node| -> i64 {
        cluster
            .root(node)
            .value("SELECT seqno FROM tungsten_alpha.trep_commit_seqno")
    };
    cluster.root("db1").run(
        "CREATE TABLE app.t (id INT PRIMARY KEY, v INT); INSERT INTO app.t VALUES (0, 0);
         UPDATE tungsten_alpha.trep_commit_seqno SET shard_id = 'alone';
         UPDATE app.t JOIN tungsten_alpha.trep_commit_seqno ON id = task_id SET v = 1, shard_id = 'joined'",
    );
    cluster.assert_same_data();
    let shard: Option<String> = cluster
        .root("db2")
        .value("SELECT shard_id FROM tungsten_alpha.trep_commit_seqno");
    assert_eq!(shard, None);
    cluster.wait_for_ls("db2 reports its own position", |ls| {
        ls.node("db2").progress == position("db2")
    });

    cluster.cctrl("cluster heartbeat; set policy maintenance; replicator db1 offline");
    assert_eq!(position("db1"), cluster.stored("db1"));
}

#[test]
fn the_applier_obeys_log_replica_updates() {
    let cluster = Cluster::planned("sandbox");
    let variable = cluster.replica_logging_variable();
    cluster.sandbox(&format!("up --server-set {variable}=OFF"));
    let my_cnf = cluster.dir.join("db2/my.cnf");
    let settings = std::fs::read_to_string(&my_cnf).unwrap();
    std::fs::write(&my_cnf, format!("{settings}\n{variable} = ON\n")).unwrap();
    cluster.sandbox("stop db2 database");
    cluster.sandbox("start db2 database");
    cluster
        .app("db1")
        .run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    cluster.assert_same_data();

    let logs_rows = |node| {
        let mut root = cluster.root(node);
        let file: String = root
            .rows::<mysql::Row>("SHOW BINARY LOGS")
            .pop()
            .unwrap()
            .get(0)
            .unwrap();
        let events: Vec<mysql::Row> = root.rows(&format!("SHOW BINLOG EVENTS IN '{file}'"));
        events
            .iter()
            .any(|event| event.get::<String, _>("Info").unwrap().ends_with("(app.t)"))
    };
    assert!(logs_rows("db2") && !logs_rows("db3"));

    // What it logged as a replica is no part of its reign, and makes no orphans after it.
    cluster.cctrl("wait db2 online; switch to db2");
    cluster.app("db2").run("INSERT INTO t VALUES (2)");
    cluster.cctrl("switch to db1; wait db2 online");
    cluster.app("db1").run("INSERT INTO t VALUES (3)");
    cluster.assert_same_data();
}

#[test]
fn purging_binlogs_on_an_idle_primary_leaves_a_place_to_resume() {
    let cluster = Cluster::start();
    let before = cluster.stored("db1");
    let mut root = cluster.root("db1");
    root.run("FLUSH BINARY LOGS");
    cluster.wait_for_ls("the new file has a heartbeat", |ls| {
        ls.node("db1").stored > before
    });
    wait_until("the old file is purged", || {
        root.run("PURGE BINARY LOGS TO 'mysql-bin.000002'");
        root.rows::<mysql::Row>("SHOW BINARY LOGS").len() == 1
    });
    cluster.cctrl("replicator db1 restart");
    cluster.app("db1").run("CREATE TABLE t (id INT)");
    cluster.assert_same_data();
    assert!(cluster.ls().is_primary("db1"));
}

fn create_numbers(cluster: &Cluster, count: u32) {
    let rows: Vec<_> = (1..=count).map(|number| format!("({number})")).collect();
    let rows = rows.join(",");
    cluster.app("db1").run(&format!(
        "CREATE TABLE numbers (seq INT UNSIGNED PRIMARY KEY); INSERT INTO numbers VALUES {rows}"
    ));
}
