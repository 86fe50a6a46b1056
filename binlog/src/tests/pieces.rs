//! Long events, plain and compressed, come out in pieces and commit only when all is verified.

use super::files::{contents, directory};
use super::inflating::{PAYLOAD, inner, payload};
use super::*;
use crate::located::PIECE_LEN;
use crate::{Assembler, FileReader, Place};
use flate2::{Compression, read::ZlibEncoder};
use proptest::prelude::*;
use proptest::sample::Index;
use std::io::Read;

const COMPRESSED_WRITE: u8 = 166;
/// A table id, flags, one column and its bitmap.
const ROWS_HEAD: [u8; 10] = [1, 0, 0, 0, 0, 0, 1, 0, 1, 1];
const COMMIT: [u8; 8] = [2; 8];

#[derive(Debug, Clone, Copy)]
enum Form {
    Plain,
    Zlib,
    Zstd,
}

fn forms() -> impl Strategy<Value = Form> {
    prop_oneof![Just(Form::Plain), Just(Form::Zlib), Just(Form::Zstd)]
}

/// Bytes that do not compress.
fn noise(len: usize) -> Vec<u8> {
    let mut state = 1_u64;
    let mut bytes = vec![0; len.next_multiple_of(8)];
    for word in bytes.chunks_mut(8) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        word.copy_from_slice(&state.to_le_bytes());
    }
    bytes.truncate(len);
    bytes
}

fn transaction(form: Form, checksums: bool, rows: &[u8]) -> Log {
    let mut log = Log::new(1, checksums);
    log.push(GTID, &gtid_body(0));
    let plain = [&ROWS_HEAD, rows].concat();
    match form {
        Form::Plain => drop(log.push(WRITE_ROWS, &plain)),
        Form::Zlib => {
            let mut body = [&ROWS_HEAD[..], &[0x84], &(rows.len() as u32).to_be_bytes()].concat();
            let mut encoder = ZlibEncoder::new(rows, Compression::none());
            encoder.read_to_end(&mut body).unwrap();
            log.push(COMPRESSED_WRITE, &body);
        }
        Form::Zstd => {
            let events = [inner(WRITE_ROWS, &plain), inner(XID, &COMMIT)].concat();
            log.push(PAYLOAD, &payload(0, &events));
            return log;
        }
    }
    log.push(XID, &COMMIT);
    log
}

/// The events of the file's first transaction, joined from their pieces, if it commits.
fn committed(file: &[u8]) -> Result<Option<Vec<Bytes>>, Error> {
    let dir = directory(&[("b.000001", file)]);
    let (mut assembler, mut events, mut bytes) = (Assembler::default(), Vec::new(), Vec::new());
    for located in FileReader::open(dir.path(), &at(1, 4))? {
        let located = located?;
        assert!(located.piece().len() <= PIECE_LEN + CHECKSUM_LEN);
        bytes.extend_from_slice(located.piece());
        if located.completes_event() {
            assert!(bytes.starts_with(located.event.bytes()));
            events.push(std::mem::take(&mut bytes).into());
        }
        if let Place::Last { .. } = assembler.place(&located)? {
            return Ok(Some(events));
        }
    }
    Ok(None)
}

fn assert_carried(form: Form, checksums: bool, rows: &[u8]) {
    let log = transaction(form, checksums, rows);
    let events = committed(&contents(&log)).unwrap().unwrap();
    let decode = |bytes: &Bytes| log.decoder().decode(bytes.clone()).unwrap();
    let [_, _, change, commit] = &events.iter().map(decode).collect::<Vec<_>>()[..] else {
        panic!("{} events", events.len());
    };
    assert_eq!(change.header().code, WRITE_ROWS);
    let same = change.body().strip_prefix(&ROWS_HEAD) == Some(rows);
    assert!(same, "{form:?} of {} bytes", rows.len());
    assert_eq!(commit.body(), COMMIT);
}

#[test]
fn a_piece_may_end_anywhere_in_a_checksum() {
    let rows = noise(PIECE_LEN);
    for form in [Form::Plain, Form::Zlib, Form::Zstd] {
        let longest = |log: Log| log.events.iter().map(|e| e.piece().len()).max().unwrap();
        let overhead = longest(transaction(form, true, &rows[..PIECE_LEN - 99])) + 99 - PIECE_LEN;
        // From filling one piece exactly, to having the compressed stream's end in the next.
        for over in 0..10 {
            assert_carried(form, true, &rows[..PIECE_LEN - overhead + over]);
        }
    }
}

#[test]
fn a_short_container_inflates_in_pieces() {
    let log = transaction(Form::Zstd, true, &vec![7; 5 * PIECE_LEN]);
    assert!(log.end.offset < 10_000);
    assert_carried(Form::Zstd, true, &vec![7; 5 * PIECE_LEN]);
}

#[test]
fn a_commit_in_the_middle_of_a_container_does_not_outrun_its_checksum() {
    let mut log = Log::new(1, true);
    log.push(GTID, &gtid_body(0));
    let events = [
        inner(XID, &COMMIT),
        inner(WRITE_ROWS, &[1; 30]),
        inner(WRITE_ROWS, &noise(PIECE_LEN)),
    ];
    log.push(PAYLOAD, &payload(0, &events.concat()));
    assert_eq!(
        fault(committed(&contents(&log))),
        Fault::Malformed("compressed event")
    );
}

#[test]
fn a_claimed_length_is_not_believed() {
    let mut log = Log::new(1, true);
    log.push(GTID, &gtid_body(0));
    log.push(
        PAYLOAD,
        &payload(0, &header(WRITE_ROWS, 0, 1 << 30).encode()),
    );
    assert_eq!(
        fault(committed(&contents(&log))),
        Fault::Malformed("compressed event")
    );

    let mut log = Log::new(1, true);
    log.push(GTID, &vec![0; PIECE_LEN]);
    let malformed = Fault::Malformed("event of the size in its header");
    assert_eq!(fault(committed(&contents(&log))), malformed);
}

proptest! {
    #![proptest_config(Config { cases: 24, max_shrink_iters: 0, ..seeded() })]

    #[test]
    fn the_pieces_make_up_the_plain_event(form in forms(), checksums: bool, len in 0..3 * PIECE_LEN) {
        assert_carried(form, checksums, &noise(len));
    }

    #[test]
    fn a_damaged_or_cut_long_event_never_commits(form in forms(), index: Index, mask in 1..=255u8) {
        let mut file = contents(&transaction(form, true, &noise(PIECE_LEN * 3 / 2)));
        let index = index.index(file.len());
        prop_assert!(matches!(committed(&file[..index]), Ok(None)));
        file[index] ^= mask;
        prop_assert!(committed(&file).is_err());
    }
}
