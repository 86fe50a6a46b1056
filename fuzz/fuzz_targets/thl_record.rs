//! No frame makes the decoder panic, and what it accepts can be stored again unchanged.
#![no_main]

use scheelite_thl::Record;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let len = bytes.len() as u32 + 12;
    let mut framed = [&len.to_le_bytes(), &(!len).to_le_bytes(), bytes].concat();
    framed.extend(crc32c::crc32c(&framed).to_le_bytes());
    for frame in [bytes.to_vec(), framed] {
        if let Ok(record) = Record::decode(frame.into()) {
            let again = Record::new(record.header().clone(), &record.payload()).unwrap();
            let again = Record::decode(again.frame().clone()).unwrap();
            assert_eq!(again.header(), record.header());
            assert_eq!(again.payload(), record.payload());
        }
    }
});
