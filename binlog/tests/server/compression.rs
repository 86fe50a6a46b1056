//! Compressed events come out plain, and can be applied.

use crate::harness::*;
use crate::replay::{apply, begin_applying, stored_and_split};
use mysql_async::prelude::Queryable;
use scheelite_binlog::*;

fn compress() -> &'static str {
    by_family(
        "SET GLOBAL log_bin_compress=ON, GLOBAL log_bin_compress_min_len=10",
        "SET binlog_transaction_compression=ON",
    )
}

#[tokio::test]
async fn compressed_changes_apply_like_plain_ones() {
    let server = Server::start().await;
    let changes = "BEGIN; INSERT INTO t VALUES (1, REPEAT('a', 9000)), (2, REPEAT('b', 70000));
        SAVEPOINT a_name_long_enough_to_compress;
        UPDATE t SET v=REPEAT('c', 300) WHERE id=1; DELETE FROM t WHERE id=2; COMMIT";
    for checksum in ["NONE", "CRC32"] {
        server
            .run(&format!("SET GLOBAL binlog_checksum={checksum}"))
            .await;
        let start = server.position().await;
        server.run(&format!("{}; {changes}", compress())).await;
        let transaction = server.transactions(&start).await.remove(0);
        assert_eq!(transaction.end, server.position().await);
        assert!(transaction.end.offset - start.offset < 3000);
        let events = stored_and_split(&transaction);
        let mut queries = events.iter().filter_map(|event| event.query().ok());
        assert!(queries.any(|query| query.text == "SAVEPOINT `a_name_long_enough_to_compress`"));

        server.run("TRUNCATE t").await;
        let mut session = begin_applying(&server, &events[0]).await;
        let is_change = |e: &&Event| matches!(e.kind(), EventKind::TableMap | EventKind::Rows);
        apply(
            &mut session,
            &events.iter().filter(is_change).collect::<Vec<_>>(),
        )
        .await;
        session.query_drop("COMMIT").await.unwrap();
        let rows: Vec<(u32, String)> = server.rows("SELECT * FROM t").await;
        assert_eq!(rows, [(1, "c".repeat(300))]);
        server.run("TRUNCATE t").await;
    }
}

#[tokio::test]
async fn batches_keep_to_their_size_however_far_a_transaction_inflates() {
    let server = Server::start().await;
    let start = server.position().await;
    let insert = format!(
        "INSERT INTO t SELECT seq, REPEAT('x', 1 << 16) FROM {}",
        numbers(200)
    );
    server.run(&format!("{}; {insert}", compress())).await;
    let mut dump = server.dump(&start, false).await.0;
    let (mut total, mut last) = (0, EventKind::Unknown);
    while last != EventKind::Xid {
        let batch = within(dump.next_batch(1 << 18)).await.unwrap();
        let bytes: usize = batch.iter().map(|one| one.piece().len()).sum();
        assert!(bytes < 1 << 19, "{bytes}");
        (total, last) = (total + bytes, batch.last().unwrap().event.kind());
    }
    assert!(total > 200 << 16 && server.position().await.offset < 1 << 20);
}
