use super::*;
use crate::event::flag;
use crate::{Assembler, Place};

/// An assembler that has placed all of the file.
fn after(log: &Log) -> Assembler {
    let mut assembler = Assembler::default();
    for event in &log.events {
        assembler.place(event).unwrap();
    }
    assembler
}

fn open_transaction() -> (Log, BinlogPosition) {
    let mut log = Log::new(1, true);
    let start = log.push(GTID, &gtid_body(0)).start();
    (log, start)
}

#[test]
fn an_unknown_status_variable_stops_the_query_but_not_the_framing() {
    let (mut log, _) = open_transaction();
    let mut assembler = after(&log);
    let commit = log.push(QUERY, &query_body(&[200, 1, 2], b"COMMIT"));
    assert_eq!(
        fault(commit.event.query()),
        Fault::UnknownStatusVariable(200)
    );
    let last = Place::Last { thread: Some(7) };
    assert_eq!(assembler.place(&commit).unwrap(), last);
}

#[test]
fn what_is_not_understood_is_refused_with_its_position() {
    let cases = [
        (99, Fault::UnknownType(99)),
        (26, Fault::Incident),
        (165, Fault::UnknownType(165)),
    ];
    for (code, expected) in cases {
        let (mut log, _) = open_transaction();
        let start = log.end.to_string();
        let error = after(&log).place(&log.push(code, b"")).unwrap_err();
        assert!(error.to_string().contains(&start), "{error}");
        assert!(!error.is_transient());
        assert_eq!(fault::<()>(Err(error)), expected);
    }
}

#[test]
fn an_ignorable_event_keeps_its_place() {
    for (mut log, expected) in [
        (Log::new(1, true), Place::Between),
        (open_transaction().0, Place::Middle),
    ] {
        let place = after(&log).place(&log.push_flagged(99, flag::IGNORABLE, b""));
        assert_eq!(place.unwrap(), expected);
    }
}

#[test]
fn a_start_inside_a_transaction_is_refused() {
    for code in [QUERY, XID, TABLE_MAP, WRITE_ROWS] {
        let mut log = Log::new(1, true);
        let place = after(&log).place(&log.push(code, &query_body(&[], b"COMMIT")));
        assert_eq!(fault(place), Fault::OutsideTransaction);
    }
}

#[test]
fn nothing_interrupts_a_transaction() {
    let (mut log, start) = open_transaction();
    let mut assembler = after(&log);
    let interruptions = [
        log.push(GTID, &gtid_body(0)),
        log.push(ROTATE, b""),
        Log::new(2, true).events.remove(0),
        Log::after_restart(1).events.remove(0),
    ];
    for event in interruptions {
        let expected = Fault::InsideTransaction(start.clone());
        assert_eq!(fault(assembler.place(&event)), expected);
    }
}

#[test]
fn a_restart_abandons_the_open_transaction() {
    let (log, start) = open_transaction();
    let mut assembler = after(&log);
    let restarted = Log::after_restart(2).with_transaction();
    let error = assembler.place(&restarted.events[0]).unwrap_err();
    assert!(matches!(error, Error::Abandoned { at: a, next } if a == start && next == at(2, 4)));
    let place = assembler.place(&restarted.events[1]).unwrap();
    assert!(matches!(place, Place::First { .. }));
}
