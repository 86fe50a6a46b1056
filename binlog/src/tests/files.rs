use super::*;
use crate::FileReader;
use std::os::unix::fs::FileExt;
use tempfile::TempDir;

pub fn contents(log: &Log) -> Vec<u8> {
    [&b"\xfebin"[..], &log.bytes()].concat()
}

pub fn directory(files: &[(&str, &[u8])]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, bytes) in files {
        fs_err::write(dir.path().join(name), bytes).unwrap();
    }
    dir
}

fn read(dir: &TempDir, from: BinlogPosition) -> Result<Vec<Located>, Error> {
    FileReader::open(dir.path(), &from)?.collect()
}

#[test]
fn the_newest_file_may_end_anywhere() {
    let (first, second) = (Log::new(1, false), Log::new(2, true).with_transaction());
    let bytes = contents(&second);
    for len in 0..=bytes.len() {
        let dir = directory(&[("b.000001", &contents(&first)), ("b.000002", &bytes[..len])]);
        let whole = second.events.iter().filter(|e| e.end.offset <= len as u64);
        let expected: Vec<_> = first.events.iter().chain(whole).cloned().collect();
        assert_eq!(read(&dir, at(1, 4)).unwrap(), expected, "cut to {len}");
    }
}

#[test]
fn a_damaged_byte_never_passes_for_a_torn_tail() {
    for log in [Log::new(1, true), Log::without_positions("11.4.2-MariaDB")] {
        let bytes = contents(&log.with_transaction());
        for index in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[index] ^= 0x40;
            let result = read(&directory(&[("b.000001", &damaged)]), at(1, 4));
            assert!(matches!(result, Err(Error::Event { .. })), "byte {index}");
        }
    }
}

#[test]
fn only_newer_servers_may_omit_positions_and_only_inside_transactions() {
    let read_all = |log: &Log| read(&directory(&[("b.000001", &contents(log))]), at(1, 4));
    let old = Log::without_positions("10.11.0-MariaDB").with_transaction();
    assert_eq!(fault(read_all(&old)), Fault::NoPosition);
    let mut new = Log::without_positions("11.8.2-MariaDB").with_transaction();
    assert_eq!(read_all(&new).unwrap(), new.events);
    new.push(ROTATE, b"");
    assert_eq!(fault(read_all(&new)), Fault::NoPosition);
}

#[test]
fn an_event_without_a_position_is_torn_only_if_nothing_follows_it() {
    const TOP_BYTE_OF_SIZE: usize = 12;
    // These put the commit's header on either side of, and across, the end of a 128 KiB read.
    for len in (128 << 10) - 30..=128 << 10 {
        let mut log = Log::without_positions("11.8.2-MariaDB");
        log.push(GTID, &gtid_body(0));
        let rows = log.push(WRITE_ROWS, &vec![1; len]);
        log.push(XID, &[2; 8]);
        let mut bytes = contents(&log);
        let torn = directory(&[("b.000001", &bytes[..rows.end.offset as usize - 1])]);
        assert_eq!(read(&torn, at(1, 4)).unwrap(), log.events[..2]);
        bytes[rows.start().offset as usize + TOP_BYTE_OF_SIZE] = 1;
        let damaged = directory(&[("b.000001", &bytes)]);
        assert_eq!(fault(read(&damaged, at(1, 4))), Fault::Oversized);
    }
}

#[test]
fn only_a_restart_explains_a_torn_older_file() {
    let log = Log::new(1, true).with_transaction();
    let mut torn = contents(&log);
    torn.pop();
    let before = |next: Log| {
        let dir = directory(&[("b.000001", &torn), ("b.000002", &contents(&next))]);
        read(&dir, at(1, 4))
    };
    assert_eq!(fault(before(Log::new(2, true))), Fault::CutShort);
    let Err(Error::Torn { at: start, next }) = before(Log::after_restart(2)) else {
        panic!("not torn");
    };
    assert_eq!((start, next), (log.events[3].start(), at(2, 4)));
}

#[test]
fn a_gap_is_an_error_but_other_series_are_not() {
    let bytes = contents(&Log::new(1, true));
    let files = ["b.000001", "relay.000005", "b.000007.idx", "b.index"];
    let dir = directory(&files.map(|name| (name, &bytes[..])));
    assert_eq!(read(&dir, at(1, 4)).unwrap().len(), 1);
    fs_err::write(dir.path().join("b.000003"), &bytes).unwrap();
    let mut reader = FileReader::open(dir.path(), &at(1, 4)).unwrap();
    assert!(reader.next().unwrap().is_ok());
    let error = reader.next().unwrap().unwrap_err();
    assert!(matches!(error, Error::Gap { missing, .. } if missing == at(2, 4).file));
    assert!(reader.next().is_none());
}

#[test]
fn positions_outside_the_events_are_refused() {
    let log = Log::new(1, false).with_transaction();
    let dir = directory(&[("b.000001", &contents(&log))]);
    for offset in [0, 5, log.end.offset + 1, u64::MAX] {
        let result = read(&dir, at(1, offset));
        assert!(matches!(result, Err(Error::BadPosition { .. })), "{offset}");
    }
    let inside = read(&dir, at(1, log.events[1].end.offset + 1));
    assert!(matches!(inside, Err(Error::Event { .. })));
    assert!(matches!(
        read(&dir, at(2, 4)),
        Err(Error::MissingFile { .. })
    ));
}

#[test]
fn encryption_is_noticed_from_any_position() {
    let mut log = Log::new(1, true);
    log.push(START_ENCRYPTION, &[0; 17]);
    let log = log.with_transaction();
    let dir = directory(&[("b.000001", &contents(&log))]);
    for from in [at(1, 4), log.end] {
        assert_eq!(fault(read(&dir, from)), Fault::Encrypted);
    }
}

#[test]
fn offsets_go_past_four_gibibytes() {
    let mut log = Log::new(1, true).with_transaction();
    let dir = directory(&[("b.000001", &contents(&log))]);
    let start = (1 << 32) - 50;
    log.events.clear();
    log.end.offset = start;
    let log = log.with_transaction();
    let path = dir.path().join("b.000001");
    let sparse = std::fs::File::options().write(true).open(path).unwrap();
    sparse.write_all_at(&log.bytes(), start).unwrap();
    assert_eq!(read(&dir, at(1, start)).unwrap()[1..], log.events);
}
