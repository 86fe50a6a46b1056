use super::*;
use crate::inflate::Inflater;
use flate2::{Compression, read::ZlibEncoder};
use std::io::Read;

pub const PAYLOAD: u8 = 40;
const COMPRESSED_QUERY: u8 = 165;

/// The events that come out, and the fault that ends them.
fn inflate(code: u8, body: &[u8]) -> (Vec<Event>, Option<Fault>) {
    let mut log = Log::new(1, true);
    let (start, container) = (log.end.clone(), log.push(code, body));
    let mut inflater = Inflater::default();
    let first = inflater.accept(container).transpose();
    let rest = std::iter::from_fn(|| inflater.next_event().transpose());
    let mut events = Vec::new();
    for located in first.into_iter().chain(rest) {
        let Ok(located) = located else {
            return (events, Some(fault(located)));
        };
        assert_eq!((&located.start(), &located.end), (&start, &log.end));
        events.push(log.decoder().decode(located.event.bytes().clone()).unwrap());
    }
    (events, None)
}

pub fn inner(code: u8, body: &[u8]) -> Vec<u8> {
    [&header(code, 0, HEADER_LEN + body.len()).encode(), body].concat()
}

pub fn payload(algorithm: u8, events: &[u8]) -> Vec<u8> {
    [
        vec![2, 1, algorithm, 0],
        zstd::encode_all(events, 1).unwrap(),
    ]
    .concat()
}

#[test]
fn a_payload_gives_its_events_and_a_cut_one_an_error() {
    let body = payload(
        0,
        &[inner(WRITE_ROWS, &[1; 99]), inner(XID, &[2; 8])].concat(),
    );
    let (events, fault) = inflate(PAYLOAD, &body);
    let bodies: Vec<_> = events.iter().map(Event::body).collect();
    assert_eq!((bodies, fault), (vec![&[1; 99][..], &[2; 8]], None));
    for len in 0..body.len() {
        assert!(inflate(PAYLOAD, &body[..len]).1.is_some(), "cut to {len}");
    }
}

#[test]
fn a_payload_holds_only_what_belongs_in_a_transaction() {
    let too_large = header(WRITE_ROWS, 0, u32::MAX as usize).encode();
    let misplaced = [FORMAT, ROTATE, GTID, PAYLOAD].map(|code| inner(code, &[0; 30]));
    for events in misplaced.iter().chain([&too_large]) {
        let damaged = Fault::Malformed("compressed event");
        assert_eq!(
            inflate(PAYLOAD, &payload(0, events)),
            (vec![], Some(damaged))
        );
    }
    let unknown = inflate(PAYLOAD, &payload(1, &[])).1;
    assert_eq!(unknown, Some(Fault::UnknownCompression(1)));
}

#[test]
fn a_compressed_query_must_have_the_length_that_it_claims() {
    let query = |claimed: u8| {
        let mut packed = vec![0x81, claimed];
        let mut encoder = ZlibEncoder::new(&b"COMMIT"[..], Compression::fast());
        encoder.read_to_end(&mut packed).unwrap();
        inflate(COMPRESSED_QUERY, &query_body(&[], &packed))
    };
    assert_eq!(query(6).0[0].query().unwrap().text, "COMMIT");
    assert!(query(5).1.is_some() && query(7).1.is_some());
}
