//! Extraction from a made-up file, whose `log_pos` wraps in the middle of a long event.

use super::*;
use crate::protocol::fixtures::{at, history};
use scheelite_binlog::FileReader;
use std::os::unix::fs::FileExt;
use tempfile::TempDir;

const GENERATION: Generation = Generation(3);
const START: u64 = (1 << 32) - (1 << 20);
const FORMAT: u8 = 15;
const XID: u8 = 16;
const WRITE_ROWS: u8 = 23;
const GTID: u8 = 162;

/// A sparse file with a long and a short transaction from `START` on.
struct Binlog {
    dir: TempDir,
    file: std::fs::File,
    end: u64,
    /// The bytes of each, and where it ends.
    transactions: Vec<(Vec<u8>, u64)>,
}

impl Binlog {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let file = std::fs::File::create(dir.path().join("bin.000001")).unwrap();
        file.write_all_at(b"\xfebin", 0).unwrap();
        let mut binlog = Self {
            dir,
            file,
            end: 4,
            transactions: Vec::new(),
        };
        let mut format = b"\x04\x0010.11.0-MariaDB".to_vec();
        format.resize(56, 0);
        binlog.push(FORMAT, &[&format[..], &[19, 1]].concat());
        // The reader looks at the header that follows the format description.
        binlog.push(XID, &[0; 8]);
        binlog.end = START;
        for len in [3 << 20, 30] {
            let events = [
                (GTID, vec![0; 19]),
                (WRITE_ROWS, vec![1; len]),
                (XID, vec![2; 8]),
            ];
            let bytes = events.map(|(code, body)| binlog.push(code, &body)).concat();
            binlog.transactions.push((bytes, binlog.end));
        }
        binlog
    }

    fn push(&mut self, code: u8, body: &[u8]) -> Vec<u8> {
        let size = body.len() as u32 + 23;
        let log_pos = (self.end as u32).wrapping_add(size).to_le_bytes();
        let fixed = [0, 0, 0, 0, code, 1, 0, 0, 0];
        let mut bytes = [&fixed[..], &size.to_le_bytes(), &log_pos, &[0, 0], body].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        self.file.write_all_at(&bytes, self.end).unwrap();
        self.end += u64::from(size);
        bytes
    }

    /// The records after `tail`, when reading begins at `from`.
    fn extract(&self, tail: Option<&Link>, from: u64) -> (Vec<Record>, Result<()>) {
        let mut history = history();
        history.reigns[1].start = Some(at(START));
        let before = history.link_before(Seqno(10));
        let mut recorder =
            Recorder::resume(tail.or(before.as_ref()), &history, GENERATION).unwrap();
        let mut records = Vec::new();
        let mut events = FileReader::open(self.dir.path(), &at(from)).unwrap();
        let outcome = events.try_for_each(|located| recorder.push(&located?, &mut records));
        (records, outcome)
    }
}

#[test]
fn records_go_on_past_four_gibibytes_and_are_the_same_after_a_restart() {
    let binlog = Binlog::new();
    let (records, outcome) = binlog.extract(None, START);
    outcome.unwrap();
    let stored: Vec<_> = records
        .split_inclusive(|it| it.header().last_fragment)
        .collect();
    assert_eq!(stored.len(), 2);
    for (fragments, (bytes, end)) in stored.iter().zip(&binlog.transactions) {
        let (last, full) = fragments.split_last().unwrap();
        assert!(full.iter().all(|it| it.payload().len() == FRAGMENT_SIZE));
        assert_eq!(last.header().event_id.position, at(*end));
        assert!(
            fragments
                .iter()
                .map(Record::payload)
                .collect::<Vec<_>>()
                .concat()
                .ends_with(bytes)
        );
    }

    let tail = stored[0].last().unwrap().header().link();
    for from in [START, tail.position.offset] {
        let (again, outcome) = binlog.extract(Some(&tail), from);
        outcome.unwrap();
        assert_eq!(again.len(), 1);
        assert_eq!(again[0].frame(), stored[1][0].frame());
    }
}

#[test]
fn a_long_event_that_fails_its_checksum_gets_no_last_fragment() {
    let binlog = Binlog::new();
    binlog.file.write_all_at(&[9], START + 1000).unwrap();
    let (records, outcome) = binlog.extract(None, START);
    assert!(
        outcome
            .unwrap_err()
            .to_string()
            .contains("fails its checksum")
    );
    assert!(!records.is_empty() && records.iter().all(|it| !it.header().last_fragment));
}
