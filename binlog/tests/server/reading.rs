//! Dumps and files give the same transactions.

use crate::harness::*;
use mysql_async::prelude::Queryable;
use scheelite_binlog::*;
use scheelite_proto::BinlogPosition;

#[tokio::test]
async fn dumps_and_files_agree_across_rotations_and_restarts() {
    let mut server = Server::start().await;
    let renamed = is_mysql() && server.rows::<bool>("SELECT 0 /*!80200 + 1 */").await[0];
    let logs = if renamed {
        "BINARY LOGS AND GTIDS"
    } else {
        "MASTER"
    };
    server.run(&format!("RESET {logs} TO 999998")).await;
    let start: BinlogPosition = "b.999998:4".parse().unwrap();
    let steps = [
        "DO 0",
        "FLUSH BINARY LOGS",
        "SET GLOBAL binlog_checksum=NONE",
        "DO 0",
        "FLUSH BINARY LOGS",
        "kill",
        "shut down",
    ];
    for (id, step) in steps.into_iter().enumerate() {
        match step {
            "kill" => {
                let before = server.transactions(&start).await;
                server.kill();
                assert_eq!(assemble(&server.read_files(&start).unwrap()), before);
                server.boot().await;
            }
            "shut down" => {
                server.shut_down().await;
                server.boot().await;
            }
            sql => server.run(sql).await,
        }
        server
            .run(&format!("INSERT INTO t VALUES ({id}, '')"))
            .await;
    }
    let all = server.transactions(&start).await;
    assert_eq!(all.len(), steps.len());
    assert_eq!(all[6].end.file.to_string(), "b.1000003");
    for (index, transaction) in all.iter().enumerate() {
        assert_eq!(
            server.transactions(&transaction.end).await,
            all[index + 1..]
        );
        let file = transaction.end.file.to_string();
        let listed = server
            .rows(&format!("SHOW BINLOG EVENTS IN '{file}'"))
            .await;
        let ends_it = |(_, _, kind, _, end, _): &(String, u64, String, u32, u64, String)| {
            kind == "Xid" && *end == transaction.end.offset
        };
        assert!(listed.iter().any(ends_it), "{}", transaction.end);
    }
}

/// How each transaction ends, and whether its group counts as DDL.
fn outline(transaction: &Transaction) -> String {
    let ending = match transaction.last().query() {
        Ok(query) => match query.context.two_phase_alter() {
            Some(phase) => format!("Alter{phase:?}"),
            None => format!("{:?}", query.kind()),
        },
        Err(_) => format!("{:?}", transaction.last().kind()),
    };
    let ddl = transaction.events[0].is_ddl_group();
    format!("{ending}{}", if ddl { "/ddl" } else { "" })
}

#[tokio::test]
async fn every_ending_is_recognised() {
    let server = Server::start().await;
    let mariadb = [
        ("CREATE TABLE m (a DOUBLE) ENGINE=MyISAM", "Other/ddl"),
        ("INSERT INTO t VALUES (1, '')", "Xid"),
        ("INSERT INTO m VALUES (1)", "Commit"),
        ("CREATE TABLE c AS SELECT * FROM t", "Xid/ddl"),
        (
            "BEGIN; DELETE FROM c; savepoint x; DELETE FROM m; rollback work to x; COMMIT",
            "Commit Xid",
        ),
        (
            "SET binlog_format=STATEMENT; BEGIN; DELETE FROM t; INSERT INTO m VALUES (RAND());
             ROLLBACK",
            "Rollback",
        ),
        (
            "SET binlog_format=STATEMENT, @x=1; CREATE TABLE s AS SELECT @x, RAND()",
            "Other/ddl",
        ),
        (
            "SET binlog_format=STATEMENT; SELECT 1 INTO OUTFILE 'rows';
             LOAD DATA INFILE 'rows' INTO TABLE m",
            "Commit",
        ),
        (
            "xa start 'a'; INSERT INTO t VALUES (2, ''); xa end 'a'; xa prepare 'a'; xa commit 'a'",
            "XaPrepare Xa/ddl",
        ),
        (
            "XA START 'b'; DELETE FROM t; XA END 'b'; XA PREPARE 'b'; XA ROLLBACK 'b'",
            "XaPrepare Xa/ddl",
        ),
        (
            "XA START 'c'; INSERT INTO t VALUES (3, ''); XA END 'c'; XA COMMIT 'c' ONE PHASE",
            "Xid",
        ),
        (
            "SET binlog_alter_two_phase=1; ALTER TABLE t ADD w INT DEFAULT 0",
            "AlterStart/ddl AlterCommit/ddl",
        ),
        (
            "SET binlog_alter_two_phase=1; ALTER TABLE t ADD UNIQUE (w)",
            "AlterStart/ddl AlterRollback/ddl",
        ),
    ];
    let mysql = [
        ("CREATE TABLE m (a DOUBLE) ENGINE=MyISAM", "Other"),
        ("INSERT INTO t VALUES (1, '')", "Xid"),
        ("INSERT INTO m VALUES (1)", "Commit"),
        ("CREATE TABLE c AS SELECT * FROM t", "Xid"),
        ("CREATE TABLE e AS SELECT * FROM t WHERE 0", "Xid"),
        (
            "BEGIN; DELETE FROM c; savepoint x; DELETE FROM m; rollback work to x; COMMIT",
            "Commit Xid",
        ),
        (
            "SET binlog_format=STATEMENT, @x=1; CREATE TABLE s AS SELECT @x, RAND()",
            "Other",
        ),
        (
            "xa start 'a'; DELETE FROM t; xa end 'a'; xa prepare 'a'; xa commit 'a'",
            "XaPrepare Xa",
        ),
        (
            "XA START 'c'; INSERT INTO t VALUES (3, ''); XA END 'c'; XA COMMIT 'c' ONE PHASE",
            "XaPrepare",
        ),
        ("CREATE USER u; RENAME TABLE c TO d, e TO f", "Other Other"),
        (
            "SET gtid_next='3e11fa47-71ca-11e1-9e33-c80aa9429562:1'; BEGIN; COMMIT",
            "Commit",
        ),
    ];
    if is_mysql() {
        server
            .run("SET GLOBAL gtid_mode=ON_PERMISSIVE; SET GLOBAL gtid_mode=OFF_PERMISSIVE")
            .await;
        server.run("SET GLOBAL enforce_gtid_consistency=OFF").await;
    }
    for &(script, expected) in by_family(&mariadb[..], &mysql[..]) {
        let start = server.position().await;
        let mut session = server.connect().await;
        let outcome = session.query_drop(script).await;
        assert_eq!(outcome.is_err(), script.contains("UNIQUE"), "{outcome:?}");
        let transactions = server.transactions(&start).await;
        let outlines: Vec<_> = transactions.iter().map(outline).collect();
        assert_eq!(outlines.join(" "), expected, "{script}");
        let last = transactions.last().unwrap();
        assert_eq!(last.end, server.position().await);
        let queries = last.events.iter().filter_map(|event| event.query().ok());
        let kinds: Vec<_> = queries.map(|query| query.kind()).collect();
        assert_eq!(last.thread, kinds.first().map(|_| session.id()));
        // MySQL logs no `ROLLBACK TO` when it can drop what was rolled back.
        let savepoints = kinds.iter().filter(|&&kind| kind == QueryKind::Savepoint);
        let expected = usize::from(script.contains("savepoint")) * by_family(2, 1);
        assert_eq!(savepoints.count(), expected, "{script}");
    }
}

#[tokio::test]
async fn a_cancelled_read_loses_nothing() {
    let server = Server::start().await;
    let start = server.position().await;
    server
        .run("INSERT INTO t VALUES (1, REPEAT('x', 20 << 20))")
        .await;
    let end = server.position().await;
    let mut dump = server.dump(&start, false).await.0;
    let mut events: Vec<Located> = Vec::new();
    until(async || {
        tokio::select! {
            biased;
            batch = dump.next_batch(0) => events.extend(batch.unwrap()),
            () = async {} => {}
        }
        events.last().is_some_and(|last| last.end == end)
    })
    .await;
    assert_eq!(assemble(&events), server.transactions(&start).await);
}
