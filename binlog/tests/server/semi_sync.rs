//! What releases a waiting commit, and what does not.

use crate::harness::*;
use mysql_async::prelude::Queryable;
use scheelite_binlog::*;
use scheelite_proto::BinlogPosition;
use std::time::Duration;
use tokio::task::JoinHandle;

async fn protected_server() -> (Server, BinlogPosition) {
    let server = Server::start().await;
    let settings = "SET GLOBAL rpl_semi_sync_master_timeout=18446744073709551615,
        GLOBAL rpl_semi_sync_master_wait_point=AFTER_SYNC, GLOBAL rpl_semi_sync_master_enabled=1";
    server.run(&in_dialect(settings)).await;
    let start = server.position().await;
    (server, start)
}

fn in_dialect(sql: &str) -> String {
    sql.replace("_master_", by_family("_master_", "_source_"))
}

async fn in_background(server: &Server, sql: &str) -> JoinHandle<()> {
    let (mut session, sql) = (server.connect().await, sql.to_owned());
    tokio::spawn(async move { session.query_drop(sql).await.unwrap() })
}

async fn status(server: &Server, name: &str) -> u64 {
    let sql = format!("SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_master_{name}'");
    server.rows::<(String, u64)>(&in_dialect(&sql)).await[0].1
}

async fn waiting_commit(server: &Server, sql: &str) -> JoinHandle<()> {
    let commit = in_background(server, sql).await;
    until(async || status(server, "wait_sessions").await == 1).await;
    commit
}

/// Reads one event at a time, so that nothing past the commit is taken.
async fn next_commit(dump: &mut Dump) -> BinlogPosition {
    loop {
        let [located] = &within(dump.next_batch(0)).await.unwrap()[..] else {
            panic!("a batch went past its limit");
        };
        if located.event.kind() == EventKind::Xid {
            return located.end.clone();
        }
    }
}

#[tokio::test]
async fn a_commit_waits_until_it_is_acknowledged() {
    let (server, start) = protected_server().await;
    let (mut dump, mut acknowledger) = server.dump(&start, true).await;
    let first = waiting_commit(&server, "INSERT INTO t VALUES (1, '')").await;
    let mut end = next_commit(&mut dump).await;
    let second = in_background(&server, "INSERT INTO t VALUES (2, '')").await;
    let second_end = next_commit(&mut dump).await;

    // A plain dump releases nothing, even from a later position, and nor does a short position.
    let (_plain, mut powerless) = server.dump(&second_end, false).await;
    powerless.acknowledge(&second_end).await.unwrap();
    end.offset -= 1;
    acknowledger.acknowledge(&end).await.unwrap();
    // Heartbeats carry the dump past its read deadline while the server's commits are stuck.
    let idle = tokio::time::timeout(Duration::from_secs(7), dump.next_batch(0)).await;
    assert!(idle.is_err(), "{idle:?}");
    assert!(!first.is_finished() && !second.is_finished());

    acknowledger.acknowledge(&second_end).await.unwrap();
    within(first).await.unwrap();
    within(second).await.unwrap();
    assert_eq!(status(&server, "no_tx").await, 0);
}

#[tokio::test]
async fn opening_a_dump_acknowledges_what_is_before_it() {
    let (server, start) = protected_server().await;
    let commit = waiting_commit(&server, "INSERT INTO t VALUES (1, '')").await;
    let (mut earlier, _) = server.dump(&start, true).await;
    let end = next_commit(&mut earlier).await;
    assert_eq!(status(&server, "wait_sessions").await, 1);
    let _later = server.dump(&end, true).await;
    within(commit).await.unwrap();
    assert_eq!(status(&server, "no_tx").await, 0);
}

#[tokio::test]
async fn acknowledgements_keep_up_with_writers_and_rotations() {
    let (server, start) = protected_server().await;
    server.run("SET GLOBAL max_binlog_size=16384").await;
    let (mut dump, mut acknowledger) = server.dump(&start, true).await;
    let mut writers = Vec::new();
    for writer in 0..4 {
        let insert = |n| format!("INSERT INTO t VALUES ({}, '');", writer * 100 + n);
        let script: String = (0..100).map(insert).collect();
        writers.push(in_background(&server, &script).await);
    }
    for _ in 0..400 {
        let end = next_commit(&mut dump).await;
        acknowledger.acknowledge(&end).await.unwrap();
    }
    for writer in writers {
        within(writer).await.unwrap();
    }
    assert!(server.position().await.file > start.file.next());
    assert_eq!(status(&server, "no_tx").await, 0);
}

#[tokio::test]
async fn events_span_packets() {
    const FULL_PACKET: usize = 0xff_ffff;
    let (server, start) = protected_server().await;
    let (mut dump, mut acknowledger) = server.dump(&start, true).await;
    let mut rows_event = async |id: u32, len: usize| {
        let insert = format!("INSERT INTO t VALUES ({id}, REPEAT('x', {len}))");
        let commit = waiting_commit(&server, &insert).await;
        let end = server.read_files(&start).unwrap().pop().unwrap().end;
        let events = read_through(&mut dump, &end).await;
        acknowledger.acknowledge(&end).await.unwrap();
        within(commit).await.unwrap();
        let rows = events
            .iter()
            .filter(|one| one.event.kind() == EventKind::Rows);
        let len: usize = rows.map(|one| one.piece().len()).sum();
        (events[events.len() - 2].event.clone(), len)
    };
    let (large, len) = rows_event(1, 20 << 20).await;
    let overhead = len - (20 << 20);
    // With its three-byte prefix this one fills a packet exactly, so an empty packet follows.
    let (exact, len) = rows_event(2, FULL_PACKET - 3 - overhead).await;
    assert_eq!(len, FULL_PACKET - 3);
    let transactions = server.transactions(&start).await;
    assert!(transactions[0].events.contains(&large) && transactions[1].events.contains(&exact));
}

/// From MariaDB 11.7 on, the cache of a large transaction becomes the next binlog file.
#[tokio::test]
async fn a_large_commit_waits_like_any_other() {
    let (server, start) = protected_server().await;
    let threshold = "SET @x=0 /*M!110701 , GLOBAL binlog_large_commit_threshold=10485760 */";
    server.run(threshold).await;
    let (mut dump, mut acknowledger) = server.dump(&start, true).await;
    let insert = format!(
        "INSERT INTO t SELECT seq, REPEAT('x', 1 << 20) FROM {}",
        numbers(12)
    );
    let commit = waiting_commit(&server, &insert).await;
    let end = next_commit(&mut dump).await;
    let renames = server.rows::<bool>("SELECT 0 /*M!110701 + 1 */").await[0];
    assert_eq!(end.file > start.file, renames);
    assert!(!commit.is_finished());
    acknowledger.acknowledge(&end).await.unwrap();
    within(commit).await.unwrap();
    assert_eq!(status(&server, "no_tx").await, 0);
    assert_eq!(server.transactions(&start).await[0].end, end);
}

#[tokio::test]
async fn the_dump_outlives_its_acknowledger() {
    let (server, start) = protected_server().await;
    let (mut dump, acknowledger) = server.dump(&start, true).await;
    drop(acknowledger);
    let _commit = waiting_commit(&server, "INSERT INTO t VALUES (1, '')").await;
    assert!(next_commit(&mut dump).await > start);
    assert_eq!(status(&server, "clients").await, 1);
}
