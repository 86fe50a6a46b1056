//! What is read can be applied again.

use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use scheelite_binlog::*;

async fn replay(session: &mut Conn, query: &Query) {
    let set = query.context.set_statement();
    session.query_drop(set).await.unwrap();
    session.query_drop(&query.text[..]).await.unwrap();
}

async fn last_query(server: &Server, script: &[u8]) -> Query {
    let start = server.position().await;
    server.connect().await.query_drop(script).await.unwrap();
    let transactions = server.transactions(&start).await;
    transactions.last().unwrap().last().query().unwrap()
}

async fn dump_table(server: &Server) -> Vec<Vec<(String, String)>> {
    let rows = "SELECT CAST(UNIX_TIMESTAMP(made) AS CHAR), HEX(`é`) FROM d";
    vec![
        server.rows("SHOW CREATE TABLE d").await,
        server.rows(rows).await,
    ]
}

#[tokio::test]
async fn ddl_replays_identically() {
    let server = Server::start().await;
    let create = "DROP TABLE IF EXISTS d; CREATE TABLE d (id INT) CHARSET utf8mb4;
        INSERT INTO d VALUES (1)";
    server.run(create).await;
    let script = b"SET NAMES latin1 COLLATE latin1_german2_ci;
        SET sql_mode='ANSI_QUOTES,NO_BACKSLASH_ESCAPES', time_zone='+05:45',
            timestamp=1700000000.999999;
        ALTER TABLE \"d\" ADD \"\xe9\" CHAR(2) DEFAULT '\xe9\\' COMMENT '\xe9',
            ADD fixed TIMESTAMP DEFAULT '2020-01-01 00:00:00',
            ADD made TIMESTAMP(6) DEFAULT NOW(6)";
    let query = last_query(&server, script).await;
    assert_eq!(query.schema.as_deref(), Some(&b"app"[..]));
    let original = dump_table(&server).await;
    let row = ("1700000000.999999".to_owned(), "C3A95C".to_owned());
    assert_eq!(original[1], [row]);
    server.run(create).await;
    replay(&mut server.connect().await, &query).await;
    assert_eq!(dump_table(&server).await, original);
}

#[tokio::test]
async fn each_variable_is_restored_and_none_carries_over() {
    let server = Server::start().await;
    let mariadb = [
        "check_constraint_checks=0",
        "sql_if_exists=1",
        "system_versioning_insert_history=1",
        "sql_mode='ORACLE,EMPTY_STRING_IS_NULL'",
        "collation_server=utf8mb4_uca1400_ai_ci",
    ];
    let mysql = [
        "default_collation_for_utf8mb4=utf8mb4_general_ci",
        "sql_require_primary_key=1",
        "sql_mode='ANSI,TIME_TRUNCATE_FRACTIONAL'",
        "collation_server=utf8mb4_0900_bin",
    ];
    let shared = [
        "foreign_key_checks=0",
        "unique_checks=0",
        "sql_auto_is_null=1",
        "explicit_defaults_for_timestamp=0",
        "auto_increment_increment=5",
        "auto_increment_offset=3",
        "character_set_client=gbk",
        "collation_connection=utf16_bin",
        "collation_database=cp1251_bin",
        "time_zone='-03:30'",
        "lc_time_names=de_DE",
        "pseudo_thread_id=99",
    ];
    let changes = [by_family(&mariadb[..], &mysql[..]), &shared].concat();
    let name = |change: &&str| format!("@@{}", change.split('=').next().unwrap());
    let names: Vec<_> = changes.iter().map(name).collect();
    let show = format!("SELECT CONCAT_WS(' ', {})", names.join(", "));
    let show = async |session: &mut Conn| session.query::<String, _>(&show).await.unwrap();
    server.run("ALTER DATABASE app COLLATE utf8mb4_bin").await;
    server
        .run("CREATE TABLE z (id INT PRIMARY KEY, a TIMESTAMP)")
        .await;
    let mut replica = server.connect().await;
    for change in changes {
        let mut source = server.connect().await;
        let start = server.position().await;
        source.query_drop(format!("SET {change}")).await.unwrap();
        // The time zone is logged only if the statement uses it.
        let alter = "ALTER TABLE z MODIFY a TIMESTAMP DEFAULT '2020-01-01 00:00:00'";
        source.query_drop(alter).await.unwrap();
        let query = server.transactions(&start).await[0].last().query().unwrap();
        replay(&mut replica, &query).await;
        assert_eq!(show(&mut replica).await, show(&mut source).await);
    }
}

#[tokio::test]
async fn a_table_gets_the_collations_that_it_got_on_its_source() {
    let server = Server::start().await;
    // MySQL and MariaDB before 11.2 have no overrides, and skip these comments.
    let overriding = |list| format!("SET @x=0 /*M!110201 , character_set_collations={list} */");
    let create = "CREATE TABLE d (a TEXT CHARSET latin1, b TEXT) CHARSET utf8mb4";
    let show = async || server.rows::<(String, String)>("SHOW CREATE TABLE d").await;
    let mut replica = server.connect().await;
    let own = overriding("'utf8mb4=utf8mb4_bin'");
    replica.query_drop(own).await.unwrap();
    for list in ["''", "DEFAULT", "'latin1=latin1_bin,utf8mb4=uca1400_as_cs'"] {
        let script = format!("DROP TABLE IF EXISTS d; {}; {create}", overriding(list));
        let query = last_query(&server, script.as_bytes()).await;
        let original = show().await;
        server.run("DROP TABLE d").await;
        replay(&mut replica, &query).await;
        assert_eq!(show().await, original, "{list}");
    }
}

#[tokio::test]
async fn a_schema_gets_the_defaults_that_it_got_on_its_source() {
    let server = Server::start().await;
    let own = by_family("", ", default_table_encryption=1");
    let script = format!("SET collation_server=cp1251_bin{own}; CREATE DATABASE other");
    let query = last_query(&server, script.as_bytes()).await;
    let show = async || {
        server
            .rows::<(String, String)>("SHOW CREATE DATABASE other")
            .await
    };
    let original = show().await;
    server.run("DROP DATABASE other").await;
    replay(&mut server.connect().await, &query).await;
    assert_eq!(show().await, original);
}

#[tokio::test]
async fn queries_tell_their_invoker_and_withhold_an_unusable_schema() {
    let server = Server::start().await;
    let grant = last_query(
        &server,
        b"GRANT SELECT ON app.* TO reader@'127.0.0.1', CURRENT_USER",
    )
    .await;
    let root = (&b"root"[..], &b"localhost"[..]);
    assert_eq!(grant.context.invoker(), Some(root));
    let create = last_query(&server, b"CREATE DATABASE other").await;
    assert_eq!((create.schema, create.context.invoker()), (None, None));
}

/// A session in a transaction, which has the format description.
pub async fn begin_applying(server: &Server, format: &Event) -> Conn {
    let mut session = server.connect().await;
    apply(&mut session, &[format]).await;
    let begin = by_family("BEGIN", "SET gtid_next=AUTOMATIC; BEGIN");
    session.query_drop(begin).await.unwrap();
    session
}

pub async fn apply(session: &mut Conn, events: &[&Event]) {
    let bytes: Vec<u8> = events.iter().flat_map(|e| e.bytes().to_vec()).collect();
    let sql = format!("BINLOG '{}'", BASE64_STANDARD.encode(bytes));
    session.query_drop(sql).await.unwrap();
}

#[tokio::test]
async fn stored_rows_apply_one_event_at_a_time() {
    let server = Server::start().await;
    // The first round reads the file that the server opened at its start, with a creation time.
    for next_checksum in ["NONE", "CRC32"] {
        let start = server.position().await;
        let insert = format!(
            "INSERT INTO t SELECT seq, REPEAT(seq, 500) FROM {}",
            numbers(50)
        );
        server.run(&insert).await;
        let original: Vec<(String, u64)> = server.rows("CHECKSUM TABLE t").await;
        let transaction = server.transactions(&start).await.remove(0);
        let events = stored_and_split(&transaction);
        assert!(events.iter().any(|e| e.kind() == EventKind::Annotation));
        let map = events.iter().find(|e| e.kind() == EventKind::TableMap);
        let (map, named) = (map.unwrap(), map.unwrap().table_map().unwrap());
        assert_eq!([&named.schema[..], &named.table[..]], [&b"app"[..], b"t"]);
        assert_eq!(map.server_id(), 7);
        let rows: Vec<_> = events.iter().filter(|e| e.rows().is_ok()).collect();
        let (table_id, ends_statement) = (named.table_id, false);
        let first = Rows {
            table_id,
            ends_statement,
        };
        assert_eq!(rows[0].rows().unwrap(), first);

        let mut session = begin_applying(&server, &events[0]).await;
        session.query_drop("DELETE FROM t").await.unwrap();
        // A rollback here would bring back the rows, and the inserts would collide with them.
        // MySQL takes a format description only between transactions.
        if !is_mysql() {
            apply(&mut session, &[&events[0]]).await;
        }
        for event in rows {
            apply(&mut session, &[map, &event.ending_statement().unwrap()]).await;
        }
        session.query_drop("COMMIT").await.unwrap();
        assert_eq!(
            server.rows::<(String, u64)>("CHECKSUM TABLE t").await,
            original
        );
        let next = format!("TRUNCATE t; SET GLOBAL binlog_checksum={next_checksum}");
        server.run(&next).await;
    }
}

#[tokio::test]
async fn a_json_update_applies_even_if_logged_as_a_difference() {
    let server = Server::start().await;
    let original = "REPLACE INTO j VALUES (1, JSON_OBJECT('a', 1, 'b', REPEAT('x', 999)))";
    server
        .run(&format!(
            "CREATE TABLE j (id INT PRIMARY KEY, v JSON); {original}"
        ))
        .await;
    let start = server.position().await;
    let partial = by_family("DO 0", "SET binlog_row_value_options=PARTIAL_JSON");
    server
        .run(&format!(
            "{partial}; UPDATE j SET v=JSON_SET(v, '$.a', 2); {original}"
        ))
        .await;
    let events = stored_and_split(&server.transactions(&start).await[0]);
    let [format, .., map, rows, _] = &events[..] else {
        panic!("too few events");
    };
    assert_eq!(rows.bytes().len() < 2000, is_mysql());
    let mut session = begin_applying(&server, format).await;
    apply(&mut session, &[map, &rows.ending_statement().unwrap()]).await;
    session.query_drop("COMMIT").await.unwrap();
    assert_eq!(
        server
            .rows::<String>("SELECT JSON_EXTRACT(v, '$.a') FROM j")
            .await,
        ["2"]
    );
}

#[tokio::test]
async fn a_context_can_be_set_inside_a_transaction() {
    let server = Server::start().await;
    let start = server.position().await;
    let insert = "SET binlog_format=STATEMENT, timestamp=1700000000.000001;
        INSERT INTO t VALUES (1, CAST(NOW(6) AS DATETIME(6)))";
    server.run(insert).await;
    let original: Vec<String> = server.rows("SELECT v FROM t").await;
    let events = server.transactions(&start).await.remove(0).events;
    let mut session = server.connect().await;
    session.query_drop("BEGIN; DELETE FROM t").await.unwrap();
    replay(&mut session, &events[events.len() - 2].query().unwrap()).await;
    session.query_drop("COMMIT").await.unwrap();
    assert_eq!(server.rows::<String>("SELECT v FROM t").await, original);
}

#[tokio::test]
async fn a_round_trip_with_rows_in_it_ends_with_its_last_answer_or_first_error() {
    let server = Server::start().await;
    server.run("GRANT ALL ON *.* TO reader@'127.0.0.1'").await;
    let start = server.position().await;
    server.run("INSERT INTO t VALUES (1, 'a')").await;
    let events = stored_and_split(&server.transactions(&start).await[0]);
    let [format, .., map, rows, _] = &events[..] else {
        panic!("too few events");
    };
    let binlog = |events: &[&Event]| {
        let bytes: Vec<u8> = events.iter().flat_map(|e| e.bytes().to_vec()).collect();
        format!("BINLOG '{}'", BASE64_STANDARD.encode(bytes))
    };
    let DumpOptions {
        host,
        port,
        user,
        password,
        ..
    } = &server.options(&start, false);
    let account = Account {
        host,
        port: *port,
        user,
        password,
        tls: None,
    };
    let mut client = Client::connect(account).await.unwrap();
    client.run(binlog(&[format]).as_bytes()).await.unwrap();
    let prepare = by_family("TRUNCATE app.t", "SET gtid_next=AUTOMATIC; TRUNCATE app.t");
    client.run(prepare.as_bytes()).await.unwrap();

    let script = |last: &str| [binlog(&[map, rows]), "DO 1".into(), last.into()];
    let found = client
        .run_all(&script("INSERT INTO app.t VALUES (2, ''), (3, '')"))
        .await;
    assert_eq!(found.unwrap(), 2);
    let refusal = client.run_all(&script("DELETE FROM app.t")).await;
    assert!(matches!(refusal, Err(Error::Refused { code: 1062, .. })));
    assert_eq!(client.run(b"DELETE FROM app.t").await.unwrap(), 3);
}

pub fn stored_and_split(transaction: &Transaction) -> Vec<Event> {
    let events = [&transaction.format].into_iter().chain(&transaction.events);
    let stored: Vec<u8> = events.flat_map(|event| event.bytes().to_vec()).collect();
    let mut splitter = Splitter::default();
    for piece in stored.chunks(1000) {
        splitter.push(piece.to_vec().into());
    }
    let split: Vec<_> = std::iter::from_fn(|| splitter.next_event().unwrap()).collect();
    assert_eq!(split[1..], transaction.events);
    split
}
