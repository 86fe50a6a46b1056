//! What a transaction's events say about it, beside its changes.

use crate::harness::*;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};
use scheelite_binlog::*;

async fn logged(server: &Server, script: &str) -> Vec<Transaction> {
    let start = server.position().await;
    server.run(script).await;
    server.transactions(&start).await
}

#[tokio::test]
async fn gtids_are_those_that_the_session_chose() {
    let server = Server::start().await;
    let gtid = async |settings: &str| {
        let script = format!("{settings}; REPLACE INTO t VALUES (1, UUID())");
        logged(&server, &script).await[0].events[0].gtid().unwrap()
    };
    if !is_mysql() {
        let id = gtid("SET gtid_domain_id=3, server_id=9, gtid_seq_no=1 << 40")
            .await
            .id;
        let (domain, server, sequence) = (3, 9, 1 << 40);
        return assert_eq!(
            id,
            GtidId::MariaDb {
                domain,
                server,
                sequence
            }
        );
    }
    let uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
    let has_tags = server.rows::<bool>("SELECT 0 /*!80300 + 1 */").await[0];
    let tagged = has_tags.then(|| format!("{uuid}:a_tag:9223372036854775806"));
    for id in tagged.into_iter().chain([format!("{uuid}:5000000000")]) {
        let own = gtid(&format!("SET gtid_next='{id}'")).await;
        assert_eq!((own.id, own.replicated), (GtidId::MySql(id.clone()), false));
        let other = format!("{}1", &id[..id.len() - 1]);
        let copy = format!("SET original_commit_timestamp=1234567, gtid_next='{other}'");
        let copy = gtid(&copy).await;
        assert_eq!(
            (copy.original_commit_micros, copy.replicated),
            (Some(1234567), true)
        );
    }
    let off =
        ["ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"].map(|m| format!("SET GLOBAL gtid_mode={m}"));
    assert_eq!(gtid(&off.join(";")).await.id, GtidId::Anonymous);
}

#[tokio::test]
async fn every_part_of_an_xa_transaction_names_the_same_xid() {
    let server = Server::start().await;
    let (typed, xid) = ("'it''s', 0x00ff, 77", "X'69742773',X'00ff',77");
    let work = format!("XA START {typed}; REPLACE INTO t VALUES (1, UUID()); XA END {typed}");
    for (ending, verb) in [("COMMIT", XaVerb::Commit), ("ROLLBACK", XaVerb::Rollback)] {
        let script = format!("{work}; XA PREPARE {typed}; XA {ending} {typed}");
        let [prepared, ended] = &logged(&server, &script).await[..] else {
            panic!("not two transactions");
        };
        let opened = prepared.events[0].gtid().unwrap().xa;
        assert_eq!(opened.as_deref(), by_family(Some(xid), None));
        assert_eq!(ended.events[0].gtid().unwrap().xa, None);
        let prepare = prepared.last().xa_prepare().unwrap();
        assert_eq!((&prepare.xid[..], prepare.one_phase), (xid, false));
        let events = prepared.events.iter().chain(&ended.events);
        let said: Vec<_> = events.filter_map(|e| e.query().ok()?.xa()).collect();
        let verbs = [XaVerb::Start, XaVerb::End, verb].map(|verb| (verb, xid.to_owned()));
        assert_eq!(said, verbs[by_family(1, 0)..]);
    }
    let direct = logged(&server, &format!("{work}; XA COMMIT {typed} ONE PHASE")).await;
    let one_phase = direct[0]
        .last()
        .xa_prepare()
        .ok()
        .map(|prepare| prepare.one_phase);
    assert_eq!(one_phase, by_family(None, Some(true)));
}

async fn recreate(session: &mut Conn, transaction: &Transaction) {
    let events = transaction.events.iter();
    for event in events.filter(|event| event.kind() == EventKind::StatementContext) {
        session
            .query_drop(event.context_statement().unwrap())
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn user_variables_keep_their_names_types_and_values() {
    const NAME: &str = "@`a``'€`";
    let values = [
        "NULL",
        "''",
        "'it''s \\\\ €'",
        "_latin1 0xe9 COLLATE latin1_german2_ci",
        "_utf16 0x20ac COLLATE utf16_bin",
        "_utf8mb4 'a' COLLATE utf8mb4_general_ci",
        by_family(
            "_utf8mb4 'a' COLLATE uca1400_as_cs",
            "_utf8mb4 'a' COLLATE utf8mb4_0900_bin",
        ),
        "0x00ff27",
        "-9223372036854775808",
        "18446744073709551615",
        "CAST(1 AS UNSIGNED)",
        "0.1e0 + 0.2e0",
        "-1.7976931348623157e308",
        "5e-324",
        "0.00",
        "CAST(12 AS DECIMAL)",
        "-0.000000000100",
        "1000000000000000000012345.000000001234567890123",
    ];
    let server = Server::start().await;
    let show = async |session: &mut Conn| -> (Vec<Value>, String) {
        session.query_drop("SET NAMES utf8mb4").await.unwrap();
        let sql = format!("SELECT {NAME}, HEX({NAME}), COLLATION({NAME})");
        let row: Row = session.query_first(sql).await.unwrap().unwrap();
        let column = &row.columns()[0];
        let kind = format!("{:?} {:?}", column.column_type(), column.flags());
        (row.unwrap(), kind)
    };
    for value in values {
        let (mut source, mut replica) = (server.connect().await, server.connect().await);
        let start = server.position().await;
        let script = format!(
            "SET binlog_format=STATEMENT, {NAME}={value}; REPLACE INTO t VALUES (1, {NAME})"
        );
        source.query_drop(script).await.unwrap();
        let awkward = format!("SET {NAME}=1; SET NAMES gbk, sql_mode='ANSI,NO_BACKSLASH_ESCAPES'");
        replica.query_drop(awkward).await.unwrap();
        recreate(&mut replica, &server.transactions(&start).await[0]).await;
        let kept = "SELECT CONCAT(@@character_set_client, @@collation_connection)";
        assert_eq!(
            replica.query::<String, _>(kept).await.unwrap(),
            ["gbkgbk_chinese_ci"]
        );
        let (copy, original) = (show(&mut replica).await, show(&mut source).await);
        assert_eq!(copy.0, original.0, "{value}");
        assert!(
            copy.1 == original.1 || value == "NULL",
            "{value}: {copy:?} {original:?}"
        );
    }
}

#[tokio::test]
async fn a_statement_gets_the_same_ids_and_random_numbers_and_load_data_its_file() {
    let server = Server::start().await;
    server
        .run("CREATE TABLE a (id SERIAL, v TEXT) AUTO_INCREMENT=41")
        .await;
    let insert = "INSERT INTO a (v) VALUES (CONCAT(RAND(), LAST_INSERT_ID()))";
    let script = format!("SET binlog_format=STATEMENT; DO LAST_INSERT_ID(7); {insert}");
    let transaction = logged(&server, &script).await.remove(0);
    let original: Vec<(u64, String)> = server.rows("SELECT * FROM a").await;
    server.run("TRUNCATE a").await;
    let mut replica = server.connect().await;
    recreate(&mut replica, &transaction).await;
    replica.query_drop(insert).await.unwrap();
    assert_eq!(
        server.rows::<(u64, String)>("SELECT * FROM a").await,
        original
    );

    let load = "SET binlog_format=STATEMENT; SELECT 1, 2 INTO OUTFILE 'rows';
        LOAD DATA INFILE 'rows' INTO TABLE t";
    let events = logged(&server, load).await.remove(0).events;
    let parts: Vec<_> = (events.iter().filter_map(|event| event.load().unwrap())).collect();
    let [Load::FirstBlock(file), Load::Execute(query)] = &parts[..] else {
        panic!("{parts:?}");
    };
    assert_eq!(&file[..], b"1\t2\n");
    let expected = b"LOAD DATA LOCAL INFILE 'log' INTO TABLE `t`";
    assert!(query.text.starts_with(expected), "{:?}", query.text);
}
