//! Whatever a file holds, the events that come out are plain, in order, in short pieces, and can be
//! split again.
#![no_main]

use scheelite_binlog::{Assembler, EventKind, FileReader};
use scheelite_fuzz::{Binlog, split};

/// 1 MiB, and a checksum.
const LONGEST_PIECE: usize = (1 << 20) + 4;

libfuzzer_sys::fuzz_target!(|input: (Binlog, &[u8])| {
    let (binlog, noise) = input;
    let dir = tempfile::tempdir().unwrap();
    let contents = [&b"\xfebin"[..], &binlog.bytes(), noise].concat();
    std::fs::write(dir.path().join("b.000001"), contents).unwrap();
    let Ok(reader) = FileReader::open(dir.path(), &"b.000001:4".parse().unwrap()) else {
        return;
    };
    let read: Vec<_> = reader.map_while(Result::ok).collect();
    assert!(read.is_sorted_by_key(|located| located.end.offset));
    let (mut assembler, mut events, mut bytes) = (Assembler::default(), Vec::new(), Vec::new());
    for located in &read {
        assert_ne!(located.event.kind(), EventKind::Compressed);
        assert!(located.piece().len() <= LONGEST_PIECE);
        let _ = assembler.place(located);
        bytes.extend_from_slice(located.piece());
        if located.completes_event() {
            events.push(std::mem::take(&mut bytes));
        }
    }
    let again = split(&events.concat(), usize::MAX);
    assert!(again.iter().map(|event| event.bytes()).eq(&events));
});
