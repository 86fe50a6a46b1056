//! Readers, while the log changes under them.

use super::*;
use crate::FRAGMENT_SIZE;
use std::{
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

#[test]
fn a_transaction_shows_only_when_it_is_whole_and_flushed() {
    let site = Site::new(LARGE);
    let mut log = site.open();
    let mut reader = log.readers().starting_at(Seqno(0));
    let payload = vec![1; FRAGMENT_SIZE];
    let fragments = [
        fragment(0, 0, false, &payload),
        fragment(0, 1, true, &payload),
    ];
    store(&mut log, &fragments[..1]);
    log.append(&fragments[1]).unwrap();
    assert_eq!(drain(&mut reader), []);
    log.flush().unwrap();
    assert_eq!(reader.read(ALL, 0).unwrap(), fragments[..1]);
    assert_eq!(reader.read(ALL, 0).unwrap(), fragments[1..]);
}

#[test]
fn what_was_read_ahead_does_not_outlive_a_truncation() {
    let site = Site::holding(0..3);
    let mut log = site.open();
    let mut reader = log.readers().starting_at(Seqno(0));
    assert_eq!(reader.read(Seqno(0), usize::MAX).unwrap(), wholes(0..1));
    log.truncate_after(Some(Seqno(0))).unwrap();
    let rewritten = [fragment(1, 0, true, &[9; 100])];
    store(&mut log, &rewritten);
    assert_eq!(drain(&mut reader), rewritten);
}

#[test]
fn fragments_of_two_transactions_are_never_joined() {
    let site = Site::new(LARGE);
    let mut log = site.open();
    let pair = |payload| {
        [
            fragment(0, 0, false, payload),
            fragment(0, 1, true, payload),
        ]
    };
    store(&mut log, &pair(b"a"));
    let mut reader = log.readers().starting_at(Seqno(0));
    reader.read(ALL, 1).unwrap();
    for other in [&pair(b"b")[..], &wholes(0..2)] {
        log.truncate_after(None).unwrap();
        store(&mut log, other);
        assert!(matches!(reader.read(ALL, 1), Err(Error::Replaced { .. })));
    }
    log.truncate_after(None).unwrap();
    store(&mut log, &pair(b"a"));
    assert_eq!(drain(&mut reader), pair(b"a")[1..]);
}

/// A seek that walked the file from its start would meet the damage that this puts there.
#[track_caller]
fn assert_seek_skips_the_start(site: &Site, log: &Log, seqno: u64) {
    let read = |seqno| log.readers().starting_at(Seqno(seqno)).read(ALL, 1);
    site.edit(1, |bytes| bytes[100] ^= 1);
    assert!(matches!(read(0), Err(Error::Damaged { .. })));
    assert_eq!(read(seqno).unwrap(), [whole(seqno)]);
    site.edit(1, |bytes| bytes[100] ^= 1);
}

#[test]
fn a_seek_near_the_end_uses_the_index() {
    let site = Site::new(300_000);
    let mut log = site.open();
    store(&mut log, &wholes(0..1500));
    assert_seek_skips_the_start(&site, &log, 1490);
    log.recover().unwrap();
    assert_seek_skips_the_start(&site, &log, 1490);

    store(&mut log, &wholes(1500..1900));
    assert_eq!(site.numbers(), [1, 2]);
    log.recover().unwrap();
    assert_seek_skips_the_start(&site, &log, 1700);

    store(&mut log, &wholes(1900..4000));
    log.recover().unwrap();
    log.truncate_after(Some(Seqno(1200))).unwrap();
    assert_seek_skips_the_start(&site, &log, 1190);
}

#[test]
fn a_reader_racing_with_truncations_sees_only_what_was_kept() {
    const COUNT: u64 = 60;
    let site = Site::new(SMALL);
    let mut log = site.open();
    let mut reader = log.readers().starting_at(Seqno(0));
    let readers = log.readers();
    let committed = AtomicU64::new(0);
    store(&mut log, &wholes(0..1));
    thread::scope(|scope| {
        scope.spawn(|| {
            for seqno in 1..=COUNT {
                let doomed = [seqno, seqno + 1].map(|seqno| fragment(seqno, 0, true, &[0; 150]));
                store(&mut log, &doomed);
                log.truncate_after(Some(Seqno(seqno - 1))).unwrap();
                store(&mut log, &[whole(seqno)]);
                committed.store(seqno, SeqCst);
            }
        });
        let deadline = Instant::now() + Duration::from_secs(300);
        let mut seen = Vec::new();
        while seen.len() as u64 <= COUNT {
            assert!(Instant::now() < deadline, "the reader is stuck");
            let through = Seqno(committed.load(SeqCst));
            seen.extend(reader.read(through, 1).unwrap());
            // This one may see either version of the end, but never an error.
            readers.starting_at(through).read(ALL, usize::MAX).unwrap();
            thread::yield_now();
        }
        assert_eq!(seen, wholes(0..COUNT + 1));
    });
}
