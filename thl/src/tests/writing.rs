//! Appending, rotating, locking, expiring, and writes that fail.

use super::*;
use crate::Readers;
use std::{
    io,
    os::{fd::OwnedFd, unix::fs::PermissionsExt},
    time::{Duration, SystemTime},
};

#[test]
fn the_handles_cross_threads() {
    fn shareable<T: Send + Sync>(_: &T) {}
    let site = Site::holding(5..6);
    let log = site.open();
    let readers: Readers = log.readers();
    shareable(&readers);
    shareable(&Error::SeqnoTooLarge);
    let mut reader = readers.starting_at(Seqno(5));
    let seen = std::thread::spawn(move || (log.first(), drain(&mut reader)));
    assert_eq!(seen.join().unwrap(), (Some(Seqno(5)), wholes(5..6)));
}

#[test]
fn only_the_next_record_is_taken() {
    let site = Site::new(LARGE);
    let mut log = site.open();
    assert!(matches!(
        log.append(&whole(u64::MAX)),
        Err(Error::SeqnoTooLarge)
    ));
    for (refused, taken) in [
        (&[(7, 1)][..], (7, 0, false)),
        (&[(7, 0), (7, 2), (8, 0), (8, 1)], (7, 1, true)),
        (&[(7, 0), (7, 2), (8, 1), (9, 0)], (8, 0, true)),
    ] {
        for (seqno, fragno) in refused {
            let outcome = log.append(&fragment(*seqno, *fragno, true, b""));
            assert!(
                matches!(outcome, Err(Error::OutOfOrder { .. })),
                "{seqno}/{fragno}"
            );
        }
        log.append(&fragment(taken.0, taken.1, taken.2, b""))
            .unwrap();
    }
}

#[test]
fn files_are_private_and_rotate_between_transactions() {
    let site = Site::new(SMALL);
    let mut log = site.open();
    let long: Vec<_> = (0..9).map(|n| fragment(0, n, n == 8, &[0; 400])).collect();
    store(&mut log, &long);
    assert_eq!(site.numbers(), [1]);
    store(&mut log, &wholes(1..5));
    assert_eq!(site.numbers(), [1, 2, 3]);
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(site.dir()), mode(site.file(3))), (0o700, 0o600));
}

#[test]
fn files_order_by_number_not_by_name() {
    let site = Site::holding(0..3);
    fs::rename(site.file(1), site.file(9_999_999_999)).unwrap();
    fs::write(
        site.marker(),
        r#"{"version":1,"newest":"thl.data.9999999999","loss":null}"#,
    )
    .unwrap();
    store(&mut site.open(), &wholes(3..4));
    assert!(site.dir().join("thl.data.10000000000").exists());
    let log = site.open();
    assert_eq!((contents(&log), log.loss()), (wholes(0..4), None));
}

#[test]
fn a_second_writer_is_refused_even_when_the_directory_is_replaced() {
    let site = Site::holding(0..1);
    let mut log = site.open();
    let other_marker = site.root.path().join("other.json");
    let assert_dir_locked = || {
        let outcome = Log::open(&site.dir(), &other_marker, SMALL);
        assert!(matches!(outcome, Err(Error::Locked { path }) if path == site.dir()));
    };
    assert_dir_locked();
    fs::remove_dir_all(site.dir()).unwrap();
    assert!(matches!(site.try_open(), Err(Error::Locked { .. })));
    log.recover().unwrap();
    assert_dir_locked();
    drop(log);
    assert!(site.try_open().is_ok());
}

#[test]
fn expiry_takes_whole_old_needless_files_and_spares_two() {
    let site = Site::holding(0..15);
    let mut log = site.open();
    let mut reader = log.readers().starting_at(Seqno(2));
    let later = SystemTime::now() + Duration::from_secs(3600);
    log.expire(ALL, SystemTime::UNIX_EPOCH).unwrap();
    log.expire(Seqno(2), later).unwrap();
    assert_eq!(log.first(), Some(Seqno(0)));
    log.expire(Seqno(3), later).unwrap();
    assert_eq!(site.numbers(), [2, 3, 4, 5]);
    let outcome = reader.read(ALL, 1);
    assert!(matches!(
        outcome,
        Err(Error::NotStored {
            wanted: Seqno(2),
            first: Seqno(3)
        })
    ));

    fs::remove_file(site.file(2)).unwrap();
    log.expire(ALL, later).unwrap();
    log.recover().unwrap();
    assert_eq!((contents(&log), log.loss()), (wholes(9..15), None));
}

#[test]
fn a_loss_lasts_until_it_is_cleared() {
    let site = Site::holding(0..1);
    site.open().mark_lost("purged").unwrap();
    let mut log = site.open();
    store(&mut log, &wholes(1..5));
    log.truncate_after(None).unwrap();
    drop(log);
    assert_eq!(site.open().loss(), Some("purged"));
    site.open().clear_loss().unwrap();
    assert_eq!(site.open().loss(), None);
}

#[test]
fn a_loss_that_could_not_be_saved_is_saved_by_recovery() {
    let site = Site::new(SMALL);
    let mut log = site.open();
    fs::remove_dir_all(site.marker().parent().unwrap()).unwrap();
    let error = log.mark_lost("purged").unwrap_err();
    assert!(error.to_string().contains("thl.json"), "{error}");
    assert_needs_recovery(&mut log, 0);
    log.recover().unwrap();
    drop(log);
    assert_eq!(site.open().loss(), Some("purged"));
}

#[track_caller]
fn assert_needs_recovery(log: &mut Log, next: u64) {
    for outcome in [
        log.append(&whole(next)),
        log.flush(),
        log.sync(),
        log.truncate_after(None),
    ] {
        assert!(
            matches!(outcome, Err(Error::NeedsRecovery { .. })),
            "{outcome:?}"
        );
    }
}

#[test]
fn a_failed_write_stops_the_log_until_it_is_recovered() {
    let site = Site::holding(0..1);
    let mut log = site.open();
    let read_only = fs::File::open(site.file(1)).unwrap();
    log.tail.as_mut().unwrap().redirect(read_only);
    log.append(&whole(1)).unwrap();
    let error = log.sync().unwrap_err();
    assert!(error.to_string().contains("thl.data.0000000001"), "{error}");
    assert_needs_recovery(&mut log, 2);
    assert_eq!(contents(&log), wholes(0..1));

    log.recover().unwrap();
    store(&mut log, &wholes(1..3));
    assert_eq!((contents(&log), log.loss()), (wholes(0..3), None));
}

#[test]
fn what_a_failed_sync_covered_is_written_again() {
    let site = Site::holding(0..1);
    let mut log = site.open();
    log.append(&whole(1)).unwrap();
    log.flush().unwrap();
    let (_reader, unsyncable) = io::pipe().unwrap();
    log.tail
        .as_mut()
        .unwrap()
        .redirect(OwnedFd::from(unsyncable).into());
    let file = fs::File::open(site.file(1)).unwrap();
    let assert_rewritten_by = |step: &mut dyn FnMut()| {
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        step();
        assert!(file.metadata().unwrap().modified().unwrap() > SystemTime::UNIX_EPOCH);
    };
    assert_rewritten_by(&mut || assert!(matches!(log.sync(), Err(Error::Io(_)))));
    assert_needs_recovery(&mut log, 2);
    assert_rewritten_by(&mut || log.recover().unwrap());
    assert_eq!((contents(&log), log.loss()), (wholes(0..2), None));
}

#[test]
fn a_full_disk_says_so() {
    let error = Error::from(io::Error::from(io::ErrorKind::StorageFull));
    assert!(error.to_string().starts_with("the disk is full"), "{error}");
}

#[test]
fn a_file_deleted_underneath_fails_the_sync_and_is_a_loss() {
    let site = Site::holding(0..4);
    let mut log = site.open();
    let mut reader = log.readers().starting_at(Seqno(0));
    assert_eq!(drain(&mut reader), wholes(0..4));
    fs::remove_dir_all(site.dir()).unwrap();
    log.append(&whole(4)).unwrap();
    assert!(matches!(log.sync(), Err(Error::Deleted { path }) if path == site.file(2)));
    assert_needs_recovery(&mut log, 5);

    log.recover().unwrap();
    assert!(log.loss().is_some() && log.last().is_none());
    store(&mut log, &wholes(2..6));
    assert_eq!(drain(&mut reader), wholes(4..6));
}

#[test]
fn truncating_does_not_hide_a_deleted_file() {
    let site = Site::holding(0..4);
    let mut log = site.open();
    fs::remove_file(site.file(2)).unwrap();
    assert!(matches!(
        log.truncate_after(Some(Seqno(1))),
        Err(Error::Deleted { .. })
    ));
    drop(log);
    assert!(site.open().loss().is_some());
}
