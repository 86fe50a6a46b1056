//! Slows down failovers that come in a row, since whatever causes them follows the primary role.

use super::command::Plan;
use super::{Situation, Verdict};
use crate::state::Action;
use std::time::Duration;

const MOST_DOUBLINGS: u32 = 4;

/// How long after the last failover the next may begin. A second failure is handled at once.
fn pause(situation: &Situation) -> Duration {
    let doublings = situation.state.failovers_in_a_row.checked_sub(2);
    doublings.map_or(Duration::ZERO, |doublings| {
        situation.config.failover_backoff * (1 << doublings.min(MOST_DOUBLINGS))
    })
}

/// Why no failover may begin unasked yet.
pub fn check(situation: &Situation) -> Result<(), String> {
    let left = pause(situation).saturating_sub(situation.seen.since_failover);
    if left.is_zero() {
        return Ok(());
    }
    Err(format!(
        "after {} failovers in a row the next waits another {}; `failover` does not, and `clear backoff` ends the wait",
        situation.state.failovers_in_a_row,
        humantime::format_duration(left)
    ))
}

/// A row ends after twice the longest pause.
pub fn expire(situation: &Situation, verdict: &mut Verdict) {
    let calm = situation.config.failover_backoff * (2 << MOST_DOUBLINGS);
    let counted = situation.state.failovers_in_a_row > 0 && !calm.is_zero();
    if counted && situation.seen.since_failover >= calm {
        let calm = humantime::format_duration(calm);
        let text = format!("there has been no failover for {calm}, so none is held back");
        verdict.changes.push(Action::ClearBackoff.saying(text));
    }
}

pub fn clear(situation: &Situation) -> Plan {
    let count = situation.state.failovers_in_a_row;
    let text = format!("the count of {count} failover(s) in a row is cleared");
    Plan {
        change: (count > 0).then(|| Action::ClearBackoff.saying(text)),
        done: "The next failover is not held back".into(),
        ..Plan::default()
    }
}
