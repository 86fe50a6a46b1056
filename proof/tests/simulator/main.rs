//! The production rules, operations and log protocol, run through seeded faults.
//!
//! `SCHEELITE_SEEDS=17` replays one run and prints its story; `SCHEELITE_SEEDS=0..100000` runs many.

// clippy.toml lifts these inside `#[test]` functions, but not in the helpers that they call.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod env;
mod faults;
mod node;
mod operator;
mod oracle;
mod raft;
mod run;
mod seat;
mod server;
mod store;
mod world;

use env::Sabotage;
use oracle::Violation;
use run::run;
use std::collections::BTreeMap;
use std::ops::Range;

const SEEDS: Range<u64> = 0..2000;

/// The usual seeds would prove little if they missed any of these.
const MUST_HAPPEN: [&str; 17] = [
    "commits acknowledged while protected",
    "commits acknowledged while UNPROTECTED",
    "failovers",
    "switches",
    "switches turned back",
    "primaries appointed again",
    "tails copied",
    "logs cut to the history",
    "unsynced tails lost",
    "logs refilled",
    "new disks admitted",
    "rejoins that undid orphans",
    "grants",
    "returns to protection",
    "stalls under strict",
    "members added",
    "members removed",
];

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("SCHEELITE_SEEDS").ok()?;
    let number = |it: &str| it.parse().expect("SCHEELITE_SEEDS is like 17 or 0..100000");
    Some(match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

#[test]
fn no_seed_loses_a_commit_has_two_writers_or_stays_broken() {
    let seeds = chosen_seeds().unwrap_or(SEEDS);
    let (mut totals, mut failures) = (BTreeMap::<_, u64>::new(), Vec::new());
    for seed in seeds.clone() {
        let outcome = run(seed, None);
        if seeds.end - seeds.start == 1 || (!outcome.violations.is_empty() && failures.is_empty()) {
            println!("seed {seed}\n{}", outcome.story.join("\n"));
        }
        failures.extend(outcome.violations.first().map(|first| (seed, *first)));
        for (what, count) in outcome.counts {
            *totals.entry(what).or_default() += count;
        }
    }
    println!("seeds {seeds:?}: {totals:#?}");
    assert_eq!(failures, [], "SCHEELITE_SEEDS=N replays one");
    if seeds == SEEDS {
        for what in MUST_HAPPEN {
            assert!(totals.contains_key(what), "there were no {what}");
        }
    }
}

#[test]
fn a_primary_that_loses_its_state_or_its_log_while_unprotected_loses_no_commit() {
    for seed in [7434, 14636, 21918, 42756, 83594, 94252] {
        assert_eq!(run(seed, None).violations, [], "seed {seed}");
    }
}

#[test]
fn one_seed_replays_a_run() {
    for seed in 0..36 {
        assert_eq!(run(seed, None), run(seed, None));
    }
}

fn assert_caught(sabotage: Sabotage, expected: fn(Violation) -> bool) {
    let caught = |seed: &u64| {
        run(*seed, Some(sabotage))
            .violations
            .into_iter()
            .any(expected)
    };
    let seed = SEEDS.into_iter().find(caught).expect("no seed catches it");
    println!("{sabotage:?} is caught by seed {seed}");
    assert_eq!(run(seed, None).violations, []);
}

#[test]
fn removing_the_seal_loses_a_commit() {
    assert_caught(Sabotage::NoSeal, |it| matches!(it, Violation::Lost(_)));
}

#[test]
fn acknowledging_early_loses_a_commit() {
    assert_caught(Sabotage::EarlyAcknowledgement, |it| {
        matches!(it, Violation::Lost(_))
    });
}

#[test]
fn acknowledging_early_allows_two_writers() {
    assert_caught(Sabotage::EarlyAcknowledgement, |it| {
        matches!(it, Violation::TwoWriters(_))
    });
}

#[test]
fn letting_commits_go_without_a_grant_is_caught() {
    assert_caught(Sabotage::NoGrant, |it| {
        matches!(it, Violation::Unannounced(_))
    });
}

#[test]
fn changing_the_members_without_both_majorities_loses_a_commit() {
    assert_caught(Sabotage::NoJointMajority, |it| {
        matches!(it, Violation::Lost(_))
    });
}

#[test]
fn never_cutting_a_log_leaves_the_service_stuck() {
    assert_caught(Sabotage::NoCut, |it| it == Violation::Stuck);
}
