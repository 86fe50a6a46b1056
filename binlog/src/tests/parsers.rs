use super::*;
use crate::{Cell, Part, Splitter, XaVerb};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

fn event(code: u8, body: &[u8]) -> Event {
    Log::new(1, true).push(code, body).event
}

fn drain(splitter: &mut Splitter, events: &mut Vec<Event>) -> Result<(), Error> {
    while let Some(event) = splitter.next_event()? {
        events.push(event);
    }
    Ok(())
}

/// Mostly small numbers, so that lengths fit and status codes are known.
fn plausible_bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(
        prop_oneof![4 => 0..13u8, 1 => 128..132u8, 1 => any::<u8>()],
        0..60,
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_cuts_give_back_the_events(
        transactions in vec((any::<bool>(), vec(vec(any::<u8>(), 0..60), 0..5)), 1..4),
        cuts in vec(0..120usize, 0..30),
    ) {
        let (mut stored, mut expected) = (Vec::new(), Vec::new());
        for (checksums, bodies) in transactions {
            let mut log = Log::new(1, checksums);
            for body in bodies {
                log.push(WRITE_ROWS, &body);
            }
            stored.extend(log.bytes());
            expected.extend(log.events.into_iter().map(|located| located.event));
        }
        let mut stored = Bytes::from(stored);
        let (mut splitter, mut events) = (Splitter::default(), Vec::new());
        for cut in cuts.into_iter().chain([usize::MAX]) {
            splitter.push(stored.split_to(cut.min(stored.len())));
            drain(&mut splitter, &mut events).unwrap();
        }
        prop_assert_eq!(events, expected);
        prop_assert!(splitter.is_empty());
    }

    #[test]
    fn nothing_at_or_after_a_damaged_byte_comes_out(index: Index, mask in 1..=255u8) {
        let log = Log::new(1, true).with_transaction();
        let mut stored = log.bytes();
        let index = index.index(stored.len());
        // The in-use flag is outside the format description's checksum.
        prop_assume!((index, mask) != (17, 1));
        stored[index] ^= mask;
        let (mut splitter, mut events) = (Splitter::default(), Vec::new());
        splitter.push(stored.into());
        let failed = drain(&mut splitter, &mut events).is_err();
        prop_assert_eq!(drain(&mut splitter, &mut events).is_err(), failed);
        let intact = log.events.iter().filter(|e| e.end.offset <= 4 + index as u64);
        prop_assert_eq!(events.len(), intact.count());
        prop_assert!(!splitter.is_empty());
    }

    #[test]
    fn only_the_matching_parser_accepts_a_body(
        code in select(vec![QUERY, TABLE_MAP, WRITE_ROWS, GTID, FORMAT, 5, 9, 13, 14, 17, 18, 33, 38, 42]),
        body in plausible_bytes(),
    ) {
        let event = event(code, &body);
        prop_assert!(event.query().is_err() || code == QUERY);
        prop_assert!(event.table_map().is_err() || code == TABLE_MAP);
        prop_assert!(event.gtid().is_err() || [GTID, 33, 42].contains(&code));
        prop_assert!(event.xa_prepare().is_err() || code == 38);
        prop_assert!(event.context_statement().is_err() || [5, 13, 14].contains(&code));
        prop_assert!(event.layout().is_err() || code == TABLE_MAP);
        prop_assert!(!matches!(event.load(), Ok(Some(_))) || [9, 17, 18].contains(&code));
        prop_assert!(!event.is_ddl_group() || code == GTID);
        prop_assert_eq!(event.ending_statement().is_ok(), code == WRITE_ROWS && body.len() >= 8);
        prop_assert!(Decoder::default().decode(event.bytes().clone()).is_err());
    }

    #[test]
    fn row_images_hold_no_more_than_their_event(
        code in select(vec![23, 24, 25, 39]),
        types in vec(select(vec![1, 3, 15, 16, 18, 245, 246, 252, 254]), 0..4),
        metadata in vec(prop_oneof![4 => 0..4u8, 1 => any::<u8>()], 8),
        rows in plausible_bytes(),
    ) {
        let columns = types.len() as u8;
        let map = [&[0; 12][..], &[columns], &types, &[8], &metadata].concat();
        let extra: &[u8] = if code == 39 { &[2, 0] } else { &[] };
        let changed = event(code, &[&[0; 8][..], extra, &[columns], &rows].concat());
        let layout = event(TABLE_MAP, &map).layout().unwrap();
        if let Some(Ok(changes)) = layout.map(|layout| changed.changes(&layout)) {
            let images = changes.iter().flat_map(|change| [&change.before, &change.after]);
            let lengths = images.flatten().flatten().map(|cell| match cell {
                Cell::Value(bytes) => bytes.len(),
                _ => 0,
            });
            prop_assert!(changes.len() + lengths.sum::<usize>() <= rows.len());
        }
    }

    #[test]
    fn status_variables_cannot_add_sql(
        status in prop_oneof![plausible_bytes(), Just(Vec::new())],
        zone in vec(prop_oneof![Just(b'\''), Just(b'\\'), any::<u8>()], 0..20),
    ) {
        let status = [&[5, zone.len() as u8][..], &zone, &status].concat();
        if let Ok(query) = event(QUERY, &query_body(&status, b"\xe9")).query() {
            let sql = query.context.set_statement();
            let (before, rest) = sql.split_once("X'").unwrap();
            let (literal, after) = rest.split_once('\'').unwrap();
            prop_assert!(hex::decode(literal).is_ok());
            let plain = |c: char| c.is_ascii_alphanumeric() || "@._=, ()/*!".contains(c);
            prop_assert!(before.chars().chain(after.chars()).all(plain));
            prop_assert_eq!(&query.text[..], b"\xe9");
        }
    }

    #[test]
    fn ending_a_statement_changes_one_bit(checksums: bool, mut body in vec(any::<u8>(), 8..40)) {
        let mut log = Log::new(1, checksums);
        let ended = log.push(WRITE_ROWS, &body).event.ending_statement().unwrap();
        let ended = log.decoder().decode(ended.bytes().clone()).unwrap();
        prop_assert!(ended.rows().unwrap().ends_statement);
        body[6] |= 1;
        prop_assert_eq!(ended.body(), body);
    }
}

#[test]
fn an_event_inside_one_piece_is_not_copied() {
    let piece = Bytes::from(Log::new(1, true).with_transaction().bytes());
    let (mut splitter, mut events) = (Splitter::default(), Vec::new());
    splitter.push(piece.clone());
    drain(&mut splitter, &mut events).unwrap();
    assert!(piece.as_ptr_range().contains(&events[2].bytes().as_ptr()));
}

#[test]
fn a_long_rows_event_comes_out_as_its_pieces_go_in() {
    let mut log = Log::new(1, true);
    log.push(WRITE_ROWS, &vec![7; 3 << 20]);
    log.push(XID, &[0; 8]);
    let (stored, mut splitter, mut given) = (log.bytes(), Splitter::default(), Vec::new());
    for piece in stored.chunks(100_003) {
        let expected = given.len() + piece.len();
        splitter.push(Bytes::copy_from_slice(piece));
        while let Some(part) = splitter.next_part().unwrap() {
            given.extend_from_slice(match &part {
                Part::Event(event) => event.bytes(),
                Part::Rest(bytes) => bytes,
            });
        }
        assert_eq!(given.len(), expected);
    }
    assert!(given == stored && splitter.is_empty());
}

#[test]
fn a_stored_transaction_needs_its_format() {
    let mut splitter = Splitter::default();
    splitter.push(event(XID, &[0; 8]).bytes().clone());
    assert_eq!(fault(splitter.next_event()), Fault::NoFormat);
}

#[test]
fn a_cut_status_variable_is_refused() {
    let values: [&[u8]; 5] = [
        &[1, 0, 0, 0, 0, 0, 0, 0, 0],
        &[4, 8, 0, 8, 0, 8, 0],
        &[11, 1, b'u', 1, b'h'],
        &[131, 2, 45, 0, 46, 0, 8, 0, 47, 0],
        &[130, 4, 0, 0, 0, 0, 0, 0, 0, 0],
    ];
    for value in values {
        for len in 1..=value.len() {
            let query = event(QUERY, &query_body(&value[..len], b"x")).query();
            assert_eq!(query.is_ok(), len == value.len(), "{value:?} cut to {len}");
        }
    }
}

#[test]
fn only_the_servers_own_spelling_gives_an_xid() {
    let xa = |text: &str| {
        event(QUERY, &query_body(&[], text.as_bytes()))
            .query()
            .unwrap()
            .xa()
    };
    let expected = (XaVerb::Rollback, "X'6a',X'',7".to_owned());
    assert_eq!(xa("XA ROLLBACK X'6A',X'',7"), Some(expected));
    let long = format!("XA END X'{}',X'',1", "00".repeat(65));
    for text in [
        "XA END 'a'",
        "XA END X'6',X'',1",
        "XA END X'61',X'',1; DO 0",
        &long,
    ] {
        assert_eq!(xa(text), None, "{text}");
    }
}

#[test]
fn other_servers_and_checksums_are_refused_by_name() {
    let decode = |version, algorithm| {
        let format = event(FORMAT, &format_body(version, 0, algorithm));
        Decoder::default().decode(format.bytes().clone())
    };
    let mysql = Fault::UnsupportedServer("5.7.44".to_owned());
    assert_eq!(decode("5.7.44", 1), Err(mysql));
    assert_eq!(decode("MariaDB", 2), Err(Fault::UnknownChecksum(2)));
}
