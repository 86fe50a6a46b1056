//! The stored bytes. A change that fails a golden test needs a new format version.

use super::*;
use crate::{Defect, FRAGMENT_SIZE};
use proptest::prelude::*;

const GOLDEN_FRAME: &str = "\
    54000000abffffff4308ac021001180120032802320364623138a0ecc0ebb83342106d7973716c2d62696e2e30\
    303030303748d20950375a106d7973716c2d62696e2e30303030303660e807726f77739b73d657";
const GOLDEN_FILE_HEADER: &str = "534348454554484c010000002c01000000000000ec1a4bd1";
const GOLDEN_MARKER: &str = "{\"version\":1,\"newest\":\"thl.data.0000000001\",\"loss\":null}\n";

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn a_frame_is_as_it_always_was() {
    let mut header = header(300, 1, true);
    header.continues_from = "mysql-bin.000006:1000".parse().unwrap();
    let record = Record::new(header, b"rows").unwrap();
    assert_eq!(hex(record.frame()), GOLDEN_FRAME);
    assert!(record.frame().ends_with(&record.checksum().to_le_bytes()));
    assert_eq!(Record::decode(record.frame().clone()).unwrap(), record);
}

#[test]
fn the_files_are_as_they_always_were() {
    let site = Site::holding(300..301);
    let file = fs::read(site.dir().join("thl.data.0000000001")).unwrap();
    assert_eq!(
        hex(&file),
        GOLDEN_FILE_HEADER.to_owned() + &hex(whole(300).frame())
    );
    assert_eq!(fs::read_to_string(site.marker()).unwrap(), GOLDEN_MARKER);
}

#[test]
fn a_newer_file_or_marker_is_refused_and_nothing_changes() {
    let site = Site::holding(0..7);
    site.edit(3, |bytes| bytes.extend(b"a torn tail"));
    let assert_refused = |name: PathBuf| {
        let before = site.snapshot();
        let error = site.try_open().unwrap_err();
        assert!(
            matches!(&error, Error::NewerVersion { path, found: 2 } if *path == name),
            "{error}"
        );
        assert_eq!(site.snapshot(), before);
    };
    site.edit(1, |bytes| bytes[8] = 2);
    assert_refused(site.file(1));
    site.edit(1, |bytes| bytes[8] = 1);
    fs::write(site.marker(), r#"{"version":2,"newest":[]}"#).unwrap();
    assert_refused(site.marker());
}

#[test]
fn the_largest_record_fits_and_a_larger_one_is_refused() {
    let position = |letter: &str| format!("{}.000001:{}", letter.repeat(248), u64::MAX);
    let largest = Header {
        generation: Generation(u64::MAX),
        epoch: ALL,
        source: "s".repeat(128).parse().unwrap(),
        commit_time: Timestamp(u64::MAX),
        event_id: format!("{};{}", position("a"), u32::MAX).parse().unwrap(),
        continues_from: position("b").parse().unwrap(),
        ..header(u64::MAX, u64::MAX, true)
    };
    let record = Record::new(largest.clone(), &vec![7; FRAGMENT_SIZE]).unwrap();
    assert_eq!(Record::decode(record.frame().clone()).unwrap(), record);
    let larger = Record::new(largest, &vec![7; FRAGMENT_SIZE + 1]);
    assert!(matches!(larger, Err(Error::TooLarge { .. })));
}

#[test]
fn a_huge_length_is_refused_before_anything_is_allocated() {
    let prefix = [0xff, 0xff, 0xff, 0x7f, 0, 0, 0, 0x80];
    assert_eq!(crate::record::frame_length(&prefix), Err(Defect::Length));
}

#[test]
fn any_cut_or_flipped_bit_of_a_frame_is_noticed() {
    let frame = whole(1).frame().clone();
    for at in 0..frame.len() {
        assert!(Record::decode(frame.slice(..at)).is_err(), "cut at {at}");
        for bit in 0..8 {
            let mut flipped = frame.to_vec();
            flipped[at] ^= 1 << bit;
            assert!(Record::decode(flipped.into()).is_err(), "bit {bit} of {at}");
        }
    }
    assert!(Record::decode([&frame[..], &[0]].concat().into()).is_err());
}

#[test]
fn debug_output_has_no_row_data() {
    let shown = format!("{:?}", fragment(0, 0, true, b"zzzz"));
    assert!(
        !shown.contains("zzzz") && !shown.contains("122, 122"),
        "{shown}"
    );
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_record_survives_its_frame(
        (seqno, fragno, last, thread) in any::<(u64, u64, bool, Option<u32>)>(),
        from in "mysql-bin\\.00000[67]:[0-9]{1,12}",
        payload in any::<Vec<u8>>(),
    ) {
        let mut header = header(seqno, fragno, last);
        header.event_id.thread = thread;
        header.continues_from = from.parse().unwrap();
        let frame = Record::new(header.clone(), &payload).unwrap().frame().clone();
        let decoded = Record::decode(frame).unwrap();
        prop_assert_eq!(decoded.header(), &header);
        prop_assert_eq!(decoded.payload(), payload);
    }

    #[test]
    fn noise_under_a_valid_checksum_is_a_bad_header(noise in any::<Vec<u8>>()) {
        let length = noise.len() as u32 + 12;
        let mut frame = [&length.to_le_bytes()[..], &(!length).to_le_bytes(), &noise].concat();
        frame.extend(crc32c::crc32c(&frame).to_le_bytes());
        prop_assert!(matches!(Record::decode(frame.into()), Err(Error::BadFrame(Defect::Header))));
    }
}
