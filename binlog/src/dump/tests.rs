use super::stream::Stream;
use crate::event::{HEADER_LEN, flag};
use crate::located::PIECE_LEN;
use crate::tests::*;
use crate::{Error, Fault, Located};
use bytes::Bytes;
use proptest::collection::vec;
use proptest::prelude::*;
use scheelite_proto::BinlogPosition;

const LARGE: usize = 1 << 28;

fn packet(event: &Located) -> Bytes {
    [&[0], &event.event.bytes()[..]].concat().into()
}

fn announcement(to: &BinlogPosition) -> Bytes {
    let body = [&to.offset.to_le_bytes(), to.file.to_string().as_bytes()].concat();
    packet(&Log::new(1, false).push_flagged(ROTATE, flag::ARTIFICIAL, &body))
}

/// A stream that has had the format description of a file without checksums.
fn started(from: &BinlogPosition) -> (Stream, Located) {
    let mut stream = Stream::new(from, false);
    assert_eq!(stream.accept(announcement(&at(1, 4))).unwrap(), None);
    let format = stream.accept(packet(&Log::new(1, false).events[0]));
    (stream, format.unwrap().unwrap())
}

/// Where the `count`th large event ends.
fn after_large(count: u64) -> BinlogPosition {
    at(1, Log::new(1, false).end.offset + count * LARGE as u64)
}

/// Streams 4.5 GiB, whose pages are never touched, and gives the ends of what comes out.
fn ends_in_huge_file(from: &BinlogPosition) -> Result<Vec<BinlogPosition>, Error> {
    let (mut stream, format) = started(from);
    let (mut ends, piece) = (vec![format.end], Bytes::from(vec![0; PIECE_LEN]));
    for count in 0..18 {
        let header = header(WRITE_ROWS, after_large(count).offset, LARGE);
        let mut first = vec![0; stream.wanted()];
        first[1..=HEADER_LEN].copy_from_slice(&header.encode());
        let first = stream.accept(first.into())?;
        for number in 2..=LARGE / PIECE_LEN {
            let next = stream.accept(piece.clone())?;
            assert_eq!(next.is_some(), first.is_some());
            let last = next.filter(Located::completes_event);
            assert!(last.is_none() || number == LARGE / PIECE_LEN);
            ends.extend(last.map(|event| event.end));
        }
    }
    stream.accept(packet(&Log::new(1, false).push(HEARTBEAT, b"")))?;
    Ok(ends)
}

#[test]
fn positions_do_not_wrap() {
    let expected: Vec<_> = (0..=18).map(after_large).collect();
    assert_eq!(ends_in_huge_file(&at(1, 4)).unwrap(), expected);
}

#[test]
fn a_dump_starts_past_four_gibibytes_by_skipping() {
    let ends = ends_in_huge_file(&after_large(17)).unwrap();
    assert_eq!(ends, [after_large(17), after_large(18)]);
    for from in [at(1, after_large(17).offset + 1), after_large(19)] {
        let ends = ends_in_huge_file(&from);
        assert!(matches!(ends, Err(Error::BadPosition { at }) if at == from));
    }
}

#[test]
fn a_packet_that_ends_before_its_long_event_is_an_error() {
    let mut stream = started(&at(1, 4)).0;
    let long = packet(&Log::new(1, false).push(WRITE_ROWS, &vec![1; PIECE_LEN]));
    let (first, rest) = (long.slice(..stream.wanted()), long.slice(stream.wanted()..));
    assert!(!stream.accept(first).unwrap().unwrap().completes_event());
    assert!(matches!(
        fault(stream.accept(rest.slice(1..))),
        Fault::Malformed(_)
    ));
}

#[test]
fn a_left_out_event_or_file_is_noticed() {
    let log = Log::new(1, false).with_transaction();
    let hole = started(&at(1, 4)).0.accept(packet(&log.events[2]));
    assert!(matches!(fault(hole), Fault::Misplaced(_)));
    let gap = started(&at(1, 4)).0.accept(announcement(&at(3, 4)));
    assert!(matches!(gap, Err(Error::Gap { missing, .. }) if missing == at(2, 4).file));
}

#[test]
fn a_left_out_event_without_a_position_is_noticed_at_the_commit() {
    let mut log = Log::without_positions("11.8.2-MariaDB");
    log.push(GTID, &gtid_body(0));
    log.push(WRITE_ROWS, &[1; 30]);
    log.push(WRITE_ROWS, &[2; 30]);
    let commit = log.push(XID, &[3; 8]);
    let mut stream = Stream::new(&at(1, 4), false);
    stream.accept(announcement(&at(1, 4))).unwrap();
    for event in &log.events[..3] {
        assert_eq!(stream.accept(packet(event)).unwrap().as_ref(), Some(event));
    }
    let hole = stream.accept(packet(&commit));
    assert!(matches!(fault(hole), Fault::Misplaced(_)));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn noise_is_an_error(
        first in prop_oneof![Just(0), Just(0xff), any::<u8>()],
        rest in vec(any::<u8>(), 0..60),
    ) {
        let noise = [&[first], &rest[..]].concat();
        prop_assert!(started(&at(1, 4)).0.accept(noise.into()).is_err());
    }
}
