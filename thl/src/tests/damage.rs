//! What opening makes of crashes, which lose nothing, and of damage, which does.

use super::*;
use crate::segment::HEADER_LEN;
use proptest::{prelude::*, sample::Index};

/// Opens the log twice, as the verdict must outlast the repair, and appends to it.
#[track_caller]
fn assert_recovers(site: &Site, kept: &[Record], loss: Option<&str>) {
    drop(site.open());
    let mut log = site.open();
    match (log.loss(), loss) {
        (Some(reason), Some(words)) => assert!(reason.contains(words), "{reason}"),
        (reason, expected) => assert_eq!(reason, expected),
    }
    assert_eq!(contents(&log), kept);
    let next = whole(kept.last().map_or(50, |last| last.header().seqno.0 + 1));
    store(&mut log, std::slice::from_ref(&next));
    log.clear_loss().unwrap();
    log.recover().unwrap();
    assert_eq!(
        (contents(&log), log.loss()),
        ([kept, &[next]].concat(), None)
    );
}

fn set_aside(site: &Site) -> Vec<Vec<u8>> {
    let aside = |path: &PathBuf| {
        path.file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .starts_with("damaged-")
    };
    let files = site.snapshot().into_iter();
    files
        .filter(|(path, _)| aside(path))
        .map(|(_, bytes)| bytes)
        .collect()
}

#[test]
fn missing_files_are_a_loss_unless_they_are_the_oldest() {
    for (removed, kept, loss, aside) in [
        (&[4][..], 0..9, Some("thl.data.0000000004 is missing"), 0),
        (
            &[1, 2, 3, 4],
            0..0,
            Some("thl.data.0000000004 is missing"),
            0,
        ),
        (&[3], 9..11, Some("thl.data.0000000003 is missing"), 2),
        (&[2, 4], 6..9, Some("is missing"), 1),
        (&[1, 2], 6..11, None, 0),
    ] {
        let site = Site::holding(0..11);
        for number in removed {
            fs::remove_file(site.file(*number)).unwrap();
        }
        assert_recovers(&site, &wholes(kept), loss);
        assert_eq!(set_aside(&site).len(), aside);
    }
}

#[test]
fn a_missing_or_damaged_marker_is_a_loss() {
    let site = Site::holding(0..4);
    fs::remove_file(site.marker()).unwrap();
    assert_recovers(&site, &wholes(0..4), Some("marker"));
    for text in ["", r#"{"version":1,"newest":null,"lost":"purged"}"#] {
        let site = Site::holding(0..4);
        fs::write(site.marker(), text).unwrap();
        assert_recovers(&site, &wholes(0..4), Some("thl.json was damaged"));
    }
}

#[test]
fn nothing_is_repaired_until_the_loss_is_recorded() {
    let site = Site::holding(0..3);
    site.edit(1, |bytes| bytes[250] ^= 1);
    let before = site.snapshot();
    // The temporary name under which a marker is written is longer than a name can be.
    let unwritable = site.root.path().join("m".repeat(249));
    fs::copy(site.marker(), &unwritable).unwrap();
    assert!(matches!(
        Log::open(&site.dir(), &unwritable, SMALL),
        Err(Error::Io(_))
    ));
    assert_eq!(site.snapshot(), before);
}

#[test]
fn a_crash_anywhere_in_a_rotation_is_no_loss() {
    for kept in [0, 3] {
        for (len, named) in [(0, false), (10, false), (24, false), (24, true), (90, true)] {
            let site = Site::holding(0..kept);
            let old_marker = fs::read(site.marker()).unwrap();
            store(&mut site.open(), &[whole(kept)]);
            site.edit(kept / 3 + 1, |bytes| bytes.truncate(len));
            if !named {
                fs::write(site.marker(), old_marker).unwrap();
            }
            assert_recovers(&site, &wholes(0..kept), None);
            assert!(set_aside(&site).is_empty());
        }
    }
}

#[test]
fn a_crash_anywhere_in_a_truncation_is_no_loss() {
    for keep in [None, Some(Seqno(1))] {
        for files_left in 1..=3 {
            let site = Site::holding(0..9);
            let before = site.snapshot();
            site.open().truncate_after(keep).unwrap();
            for path in (1..=files_left).map(|number| site.file(number)) {
                fs::write(&path, &before[&path]).unwrap();
            }
            assert_recovers(&site, &wholes(0..files_left * 3), None);
        }
    }
}

#[test]
fn a_tail_of_zeros_or_one_that_quotes_the_log_is_torn() {
    let quoting = fragment(2, 0, true, &[&whole(1).frame()[..], &[0; 9]].concat());
    let cut = &quoting.frame()[..quoting.frame().len() - 5];
    for tail in [&[0; 4096], cut] {
        let site = Site::holding(0..2);
        site.edit(1, |bytes| bytes.extend(tail));
        assert_recovers(&site, &wholes(0..2), None);
    }
}

#[test]
fn a_valid_record_out_of_sequence_is_a_loss() {
    let site = Site::holding(0..2);
    site.edit(1, |bytes| bytes.extend(whole(0).frame()));
    assert_recovers(&site, &wholes(0..2), Some("out of sequence"));
}

#[test]
fn only_the_newest_file_can_be_torn() {
    for missing in [1, whole(2).frame().len()] {
        let site = Site::holding(0..4);
        site.edit(2, |bytes| bytes.truncate(HEADER_LEN as usize));
        site.edit(1, |bytes| bytes.truncate(bytes.len() - missing));
        assert_recovers(&site, &wholes(0..2), Some("thl.data.0000000001"));
    }
}

#[test]
fn a_running_log_knows_a_synced_record_from_a_torn_one() {
    let site = Site::holding(0..2);
    let mut log = site.open();
    site.edit(1, |bytes| bytes.truncate(bytes.len() - 1));
    log.recover().unwrap();
    drop(log);
    assert_recovers(&site, &wholes(0..1), Some("no longer holds seqno 1"));
}

#[test]
fn a_bad_header_in_an_older_file_breaks_the_run() {
    let site = Site::holding(0..9);
    site.edit(2, |bytes| bytes[12] ^= 1);
    assert_recovers(&site, &wholes(6..9), Some("thl.data.0000000002"));
    assert_eq!(set_aside(&site).len(), 2);
}

#[test]
fn damage_in_an_older_file_is_met_with_its_file_and_offset() {
    let offset = HEADER_LEN as usize + whole(0).frame().len();
    for cut in [false, true] {
        let site = Site::holding(0..9);
        site.edit(1, |bytes| match cut {
            true => bytes.truncate(offset),
            false => bytes[offset + 80] ^= 1,
        });
        let mut log = site.open();
        let mut reader = log.readers().starting_at(Seqno(0));
        assert_eq!(drain(&mut reader), wholes(0..1));
        let expected = format!("thl.data.0000000001 is damaged at offset {offset}");
        for error in [
            reader.read(ALL, 1).unwrap_err(),
            log.truncate_after(Some(Seqno(2))).unwrap_err(),
        ] {
            assert!(error.to_string().contains(&expected), "{error}");
        }
        log.truncate_after(Some(Seqno(0))).unwrap();
        assert_eq!(contents(&log), wholes(0..1));
    }
}

/// One file of transactions with 1, 3, 1 and 2 fragments.
fn sample() -> (Site, Vec<Record>) {
    let transaction =
        |(seqno, count)| (0..count).map(move |n| fragment(seqno, n, n + 1 == count, b"rows"));
    let records: Vec<_> = (0..).zip([1, 3, 1, 2]).flat_map(transaction).collect();
    let site = Site::new(LARGE);
    store(&mut site.open(), &records);
    (site, records)
}

/// The whole transactions that end within the first `len` bytes of the file.
fn whole_within(records: &[Record], len: usize) -> &[Record] {
    let (mut end, mut count) = (HEADER_LEN as usize, 0);
    for (at, record) in records.iter().enumerate() {
        end += record.frame().len();
        if end <= len && record.header().last_fragment {
            count = at + 1;
        }
    }
    &records[..count]
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_cut_at_any_byte_keeps_the_whole_transactions_before_it(at in any::<Index>()) {
        let (site, records) = sample();
        let len = at.index(fs::read(site.file(1)).unwrap().len());
        site.edit(1, |bytes| bytes.truncate(len));
        let loss = (len < HEADER_LEN as usize).then_some("header");
        assert_recovers(&site, whole_within(&records, len), loss);
    }

    #[test]
    fn a_flip_of_any_byte_before_the_last_record_is_a_loss(at in any::<Index>(), bits in 1..=255u8) {
        let (site, records) = sample();
        let mut bytes = fs::read(site.file(1)).unwrap();
        let at = at.index(bytes.len());
        bytes[at] ^= bits;
        fs::write(site.file(1), &bytes).unwrap();
        if (8..12).contains(&at) && bytes[8..12] != [0; 4] {
            prop_assert!(matches!(site.try_open(), Err(Error::NewerVersion { .. })), "at {at}");
        } else if at < bytes.len() - records.last().unwrap().frame().len() {
            assert_recovers(&site, whole_within(&records, at), Some("damaged"));
            prop_assert_eq!(set_aside(&site), [bytes]);
        } else {
            assert_recovers(&site, whole_within(&records, at), None);
        }
    }
}
