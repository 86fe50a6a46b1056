use super::transition::EVENTS_KEPT;
use super::*;
use crate::raft::Machine;
use scheelite_proto::Timestamp;

/// Stored Raft entries of format 1, one a line, with every kind of action among them.
const ENTRIES: &str = include_str!("format_1_entries.jsonl");
/// The snapshot that they lead to, without its events.
const SNAPSHOT: &str = include_str!("format_1_snapshot.json");

fn replay(count: usize) -> State {
    let mut state = State::default();
    for line in ENTRIES.lines().take(count) {
        state.apply(serde_json::from_str(line).unwrap()).unwrap();
    }
    state
}

fn replay_through(text: &str) -> State {
    replay(1 + ENTRIES.lines().position(|it| it.contains(text)).unwrap())
}

/// db2 has been appointed, and its reign is to begin with this seqno.
pub fn applying(epoch: u64) -> State {
    let mut state = replay_through("db2 appointed");
    state.history.reigns.last_mut().unwrap().epoch = scheelite_proto::Seqno(epoch);
    state
}

#[test]
fn stored_entries_still_lead_to_the_stored_snapshot() {
    let state = State {
        events: VecDeque::new(),
        ..replay(usize::MAX)
    };
    assert_eq!(
        state,
        serde_json::from_str(SNAPSHOT).unwrap(),
        "{}",
        serde_json::to_string(&state).unwrap()
    );
}

#[test]
fn only_a_new_primary_ends_a_grant_without_proof() {
    assert!(replay_through("db1 again").unprotected.is_some());
    assert!(replay_through("db2 appointed").unprotected.is_none());
}

#[test]
fn the_audit_log_keeps_the_newest_events_and_cuts_long_texts() {
    let mut state = State::default();
    for _ in 0..EVENTS_KEPT + 5 {
        let proposal = Action::SetPolicy(Policy::Manual).saying("é".repeat(501));
        let change = Change {
            based_on: state.revision,
            actor: "a".into(),
            time: Timestamp(0),
            step: false,
            proposal,
        };
        state.apply(change).unwrap();
    }
    assert_eq!(
        (state.events.len(), state.events[0].number),
        (EVENTS_KEPT, 6)
    );
    assert_eq!(state.events[0].text.len(), 1000);
}
