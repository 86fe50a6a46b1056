//! Whatever a file holds, the events that come out are plain, in order, and can be split again.
#![no_main]

use scheelite_binlog::{Assembler, EventKind, FileReader};
use scheelite_fuzz::{Binlog, split};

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
    let (mut assembler, mut stored) = (Assembler::default(), Vec::new());
    for located in &read {
        assert_ne!(located.event.kind(), EventKind::Compressed);
        let _ = assembler.place(located);
        stored.extend_from_slice(located.event.bytes());
    }
    let events: Vec<_> = read.into_iter().map(|located| located.event).collect();
    assert_eq!(split(&stored, usize::MAX), events);
});
