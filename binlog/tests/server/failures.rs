//! Each failure says what happened, and whether reconnecting can help.

use crate::harness::*;
use mysql_async::prelude::Queryable;
use nix::sys::signal::Signal;
use scheelite_binlog::*;
use scheelite_proto::BinlogPosition;
use std::os::unix::fs::FileExt;
use std::time::Duration;

async fn failure(options: &DumpOptions) -> Error {
    match dump(options).await {
        Ok((mut dump, _)) => read_to_failure(&mut dump).await,
        Err(error) => error,
    }
}

#[track_caller]
fn assert_final(error: &Error, expected: u16) {
    let refused = matches!(error, Error::Server { code, .. } if *code == expected);
    assert!(refused && !error.is_transient(), "{error}");
}

fn open_for_damage(server: &Server, at: &BinlogPosition) -> std::fs::File {
    let path = server.data().join(at.file.to_string());
    std::fs::File::options().write(true).open(path).unwrap()
}

#[tokio::test]
async fn bad_positions_and_accounts_are_final() {
    let server = Server::start().await;
    let start = server.position().await;
    server
        .run("INSERT INTO t VALUES (1, ''); FLUSH BINARY LOGS")
        .await;
    for offset in [0, start.offset + 1, 1 << 20, 1 << 33] {
        let file = start.file.clone();
        let from = BinlogPosition { file, offset };
        let error = failure(&server.options(&from, false)).await;
        assert!(!error.is_transient(), "{error}");
        assert!(error.to_string().contains(&from.to_string()), "{error}");
    }

    let purge = format!("PURGE BINARY LOGS TO '{}'", start.file.next());
    until(async || {
        // The server keeps a file until its checkpoint is written and its dumps have ended.
        server.run(&purge).await;
        matches!(server.read_files(&start), Err(Error::MissingFile { .. }))
    })
    .await;
    let purged = failure(&server.options(&start, false)).await;
    assert_final(&purged, 1236);
    assert!(purged.to_string().contains(&start.to_string()), "{purged}");

    let mut options = server.options(&server.position().await, false);
    server
        .run("REVOKE REPLICATION SLAVE ON *.* FROM reader@'127.0.0.1'")
        .await;
    assert_final(&failure(&options).await, 1227);
    options.password = "wrong".to_owned();
    assert_final(&failure(&options).await, 1045);
}

#[tokio::test]
async fn a_server_that_is_full_or_going_away_is_transient() {
    let mut server = Server::start().await;
    let start = server.position().await;
    let mut admin = server.connect().await;

    let mut killed = server.dump(&start, false).await.0;
    let find = "SELECT id FROM information_schema.processlist WHERE user='reader'";
    let id: u32 = admin.query_first(find).await.unwrap().unwrap();
    admin.query_drop(format!("KILL {id}")).await.unwrap();
    let error = read_to_failure(&mut killed).await;
    assert!(error.is_transient(), "{error}");

    admin
        .query_drop("SET GLOBAL max_connections=10")
        .await
        .unwrap();
    let mut open = Vec::new();
    let full = loop {
        match dump(&server.options(&start, false)).await {
            Ok((dump, _)) => open.push(dump),
            Err(error) => break error,
        }
        assert!(open.len() <= 10);
    };
    assert!(matches!(full, Error::Server { code: 1040, .. }), "{full}");
    assert!(full.is_transient());

    server.shut_down().await;
    let error = read_to_failure(&mut open[0]).await;
    assert!(error.is_transient(), "{error}");

    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut options = server.options(&start, false);
    options.port = not_listening.local_addr().unwrap().port();
    assert!(failure(&options).await.is_transient());
}

#[tokio::test]
async fn a_frozen_server_times_out_even_for_a_caller_who_keeps_cancelling() {
    let server = Server::start().await;
    let options = server.options(&server.position().await, false);
    let mut open = dump(&options).await.unwrap().0;
    server.signal(Signal::SIGSTOP);
    let impatient = within(async {
        loop {
            let read = tokio::time::timeout(Duration::from_millis(50), open.next_batch(0));
            if let Ok(Err(error)) = read.await {
                return error;
            }
        }
    });
    let (reading, opening) = tokio::join!(impatient, failure(&options));
    for error in [reading, opening] {
        let silent = error.to_string().contains("sent nothing");
        assert!(silent && error.is_transient(), "{error}");
    }
}

#[tokio::test]
async fn nothing_passes_a_bad_checksum() {
    let server = Server::start().await;
    let start = server.position().await;
    server.run("INSERT INTO t VALUES (1, 'secret row')").await;
    let events = server.read_files(&start).unwrap();
    let [.., map, rows, _] = &events[..] else {
        panic!("too few events");
    };
    let file = open_for_damage(&server, &start);
    file.write_all_at(b"!", rows.end.offset - 6).unwrap();
    let mut dump = server.dump(&start, false).await.0;
    let intact = read_through(&mut dump, &map.end).await;
    assert_eq!(intact.last(), Some(map));
    let errors = [
        dump.next_batch(0).await.unwrap_err(),
        dump.next_batch(0).await.unwrap_err(),
        server.read_files(&start).unwrap_err(),
    ];
    for error in errors {
        let Error::Event { at, fault } = error else {
            panic!("{error}");
        };
        assert_eq!((at, fault), (Some(map.end.clone()), Fault::Checksum));
    }
}

/// Kills a server and cuts its last transaction `short` bytes before the commit event, as a crash
/// in the middle of writing it would. Gives where that transaction starts.
async fn crashed_while_writing(short: u64) -> (Server, BinlogPosition) {
    let mut server = Server::start().await;
    let start = server.position().await;
    server.run("INSERT INTO t VALUES (1, '')").await;
    server.kill();
    let events = server.read_files(&start).unwrap();
    let len = events[events.len() - 2].end.offset - short;
    open_for_damage(&server, &start).set_len(len).unwrap();
    assert!(server.read_files(&start).is_ok());
    server.boot().await;
    server.run("INSERT INTO t VALUES (2, '')").await;
    (server, start)
}

/// MySQL cuts the whole transaction off as it recovers, so its binlog reads as if it had never run.
async fn assert_cut_off(server: &Server, start: &BinlogPosition) {
    let file = server.data().join(start.file.to_string());
    assert_eq!(fs_err::metadata(file).unwrap().len(), start.offset);
    assert_eq!(server.transactions(start).await.len(), 1);
}

#[tokio::test]
async fn only_mariadb_keeps_a_torn_event_and_cannot_dump_past_it() {
    let (server, start) = crashed_while_writing(5).await;
    if is_mysql() {
        return assert_cut_off(&server, &start).await;
    }
    assert_final(&failure(&server.options(&start, false)).await, 1236);
    let Err(Error::Torn { next, .. }) = server.read_files(&start) else {
        panic!("not torn");
    };
    assert_eq!(server.transactions(&next).await.len(), 1);
}

#[tokio::test]
async fn only_mariadb_keeps_an_unfinished_transaction_and_dumps_it() {
    let (server, start) = crashed_while_writing(0).await;
    if is_mysql() {
        return assert_cut_off(&server, &start).await;
    }
    let mut dump = server.dump(&start, false).await.0;
    let dumped = read_through(&mut dump, &server.position().await).await;
    for events in [dumped, server.read_files(&start).unwrap()] {
        let mut assembler = Assembler::default();
        let places = events.iter().map(|event| assembler.place(event));
        let errors: Vec<_> = places.filter_map(Result::err).collect();
        let abandoned = matches!(&errors[..], [Error::Abandoned { at, .. }] if *at == start);
        assert!(abandoned, "{errors:?}");
    }
}
