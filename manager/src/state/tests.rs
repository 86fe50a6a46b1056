use super::transition::EVENTS_KEPT;
use super::*;
use crate::raft::Machine;
use scheelite_proto::{Link, Quorum, Timestamp};

/// Stored Raft entries of format 1, one a line, with most kinds of action among them.
const ENTRIES: &str = include_str!("format_1_entries.jsonl");
/// The other kinds.
const ACTIONS: &str = include_str!("format_1_actions.jsonl");
/// The snapshot that the entries lead to, without its events.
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

/// As if it had been decided on `state`.
pub fn change(state: &State, proposal: Proposal) -> Change {
    Change {
        based_on: state.revision,
        actor: "test".into(),
        time: Timestamp(0),
        step: false,
        proposal,
    }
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
    let now = serde_json::to_string(&state).unwrap();
    assert_eq!(state, serde_json::from_str(SNAPSHOT).expect(&now), "{now}");
}

#[test]
fn stored_actions_are_read_whole() {
    for line in ACTIONS.lines() {
        let action: Action = serde_json::from_str(line).expect(line);
        assert_eq!(serde_json::to_string(&action).unwrap(), line);
    }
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
        state.apply(change(&state, proposal)).unwrap();
    }
    assert_eq!(
        (state.events.len(), state.events[0].number),
        (EVENTS_KEPT, 6)
    );
    assert_eq!(state.events[0].text.len(), 1000);
}

fn commit(state: &mut State, action: Action) {
    state.apply(change(state, action.saying(""))).unwrap();
}

#[test]
fn a_failover_ends_a_change_of_members_and_needs_only_the_old_majority() {
    let mut state = replay_through("both majorities");
    let Quorum([old, new]) = state.directive().quorum();
    assert_eq!((old.len(), new.len()), (3, 4));
    let failover = Promotion::new(Purpose::Failover, &old[1], &old[0]);
    commit(&mut state, Action::Begin(Task::Promotion(failover)));
    assert_eq!(state.directive().quorum(), Quorum([old.clone(), old]));
}

#[test]
fn a_restart_from_a_log_that_ends_in_an_earlier_reign_drops_the_later_ones() {
    let mut state = replay_through("forced restart");
    let last = Link {
        seqno: scheelite_proto::Seqno(5),
        generation: Generation(1),
        source: "db1".parse().unwrap(),
        position: "mysql-bin.000001:700".parse().unwrap(),
    };
    commit(
        &mut state,
        Action::Appoint {
            last: Some(last.clone()),
        },
    );
    assert_eq!(state.history.reigns.len(), 2);
    assert_eq!(state.history.link_before(last.seqno.next()), Some(last));
    assert!(
        state
            .members
            .iter()
            .chain(&state.departed)
            .all(|it| it.led.is_none())
    );
    assert_eq!(state.unprotected.unwrap().reason, ALONE);
}
