//! Every interleaving of generations, seals, cuts, lost logs and grants in a service of three nodes,
//! within small bounds. It shares no code with the product.

// clippy.toml lifts these inside `#[test]` functions, but not in the helpers that they call.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod state;
mod steps;

use state::{MOST_GENERATIONS, MOST_WRITES, NODES, State};
use stateright::{Checker, HasDiscoveries, Model, Property};
use steps::{Sabotage, Service, Step};

const NOTHING_LOST: &str = "no acknowledged commit is lost";
const ONE_WRITER: &str = "one writer at a time";
const ANNOUNCED: &str = "commits go unreplicated only while UNPROTECTED";

impl Model for Service {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        assert!(usize::from(self.writes) <= MOST_WRITES);
        assert!(usize::from(self.generations) <= MOST_GENERATIONS);
        vec![State::founded()]
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        self.possible(state, steps);
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        let mut next = *state;
        self.take(&mut next, step);
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let mut properties = vec![
            Property::always(NOTHING_LOST, |_, state: &State| {
                let kept = state.reign(state.newest).data.transactions();
                state.clients.acknowledged & !kept == 0
            }),
            Property::always(ONE_WRITER, |_, state: &State| {
                state.clients.acknowledged & state.clients.superseded == 0
            }),
            Property::always(ANNOUNCED, |_, state: &State| !state.clients.unannounced),
            Property::sometimes("a commit outlives its primary", |_, state| survived(state)),
            Property::sometimes("a deposed primary takes a write", |_, state: &State| {
                state.clients.superseded != 0
            }),
            Property::sometimes("a log must be cut", |_, state: &State| {
                let excluded = |log: state::Log| {
                    (state.limit(log.generation())).is_some_and(|limit| log.len() > limit)
                };
                state.nodes.iter().any(|node| excluded(node.log))
            }),
        ];
        if self.lost_logs > 0 {
            properties.push(Property::sometimes("a log is refilled", |_, state| {
                let whole = |state: &State| state.nodes.iter().all(|node| !node.refilling);
                survived(state) && whole(state) && state.logs_lost > 0
            }));
        }
        if self.grants > 0 {
            properties.extend([
                Property::sometimes("a commit is in no log", |_, state: &State| {
                    let empty = (0..NODES).all(|n| state.nodes[n].log.len() == 0);
                    empty && state.clients.acknowledged != 0
                }),
                Property::sometimes("protection returns", |_, state: &State| {
                    let ended = state.last_grant > 0 && state.unprotected == 0;
                    ended && state.newest == 1 && state.clients.acknowledged != 0
                }),
            ]);
        }
        properties
    }
}

/// Another node has taken over, with an acknowledged commit from before.
fn survived(state: &State) -> bool {
    let reign = state.reign(state.newest);
    let inherited = reign.data.prefix(reign.epoch).transactions();
    reign.primary != 0 && inherited & state.clients.acknowledged != 0
}

fn service(generations: u8, writes: u8, lost_logs: u8, grants: u8) -> Service {
    Service {
        generations,
        writes,
        lost_logs,
        grants,
        sabotage: None,
    }
}

fn assert_safe(service: Service) {
    let checker = service.checker().spawn_bfs().join();
    println!("{service:?}: {} states", checker.unique_state_count());
    checker.assert_properties();
}

#[test]
fn one_promotion_is_safe_with_a_lost_log_and_a_grant() {
    assert_safe(service(2, 2, 1, 1));
}

#[test]
fn two_promotions_are_safe() {
    assert_safe(service(3, 2, 0, 0));
}

#[test]
fn two_promotions_are_safe_with_a_lost_log() {
    assert_safe(service(3, 1, 1, 0));
}

#[test]
fn two_promotions_are_safe_with_two_grants() {
    assert_safe(service(3, 1, 0, 2));
}

#[test]
#[ignore = "takes minutes"]
fn two_promotions_are_safe_with_a_lost_log_and_a_grant() {
    assert_safe(service(3, 2, 1, 1));
}

fn assert_caught(sabotage: Sabotage, property: &'static str) {
    let service = Service {
        sabotage: Some(sabotage),
        ..service(2, 1, 1, 1)
    };
    let found = HasDiscoveries::AnyOf([property].into());
    let checker = service.checker().finish_when(found).spawn_bfs().join();
    let steps = checker.assert_any_discovery(property).into_actions();
    println!("{sabotage:?} breaks \"{property}\": {steps:?}");
}

#[test]
fn removing_the_seal_loses_a_commit_and_allows_two_writers() {
    assert_caught(Sabotage::NoSeal, NOTHING_LOST);
    assert_caught(Sabotage::NoSeal, ONE_WRITER);
}

#[test]
fn acknowledging_early_loses_a_commit_and_allows_two_writers() {
    assert_caught(Sabotage::EarlyAcknowledgement, NOTHING_LOST);
    assert_caught(Sabotage::EarlyAcknowledgement, ONE_WRITER);
}

#[test]
fn counting_a_lost_log_loses_a_commit() {
    assert_caught(Sabotage::LostLogsCount, NOTHING_LOST);
}

#[test]
fn each_rule_for_leaving_unprotected_is_needed() {
    assert_caught(Sabotage::NoDrain, NOTHING_LOST);
    assert_caught(Sabotage::NoCatchUp, NOTHING_LOST);
    assert_caught(Sabotage::NoGiveUp, ANNOUNCED);
}
