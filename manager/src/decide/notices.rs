//! What passes between the audit log and the operator's hooks.

use super::{Errand, Situation, Verdict};
use crate::state::Action;

/// A hook that has just been configured, or was away for long, is not told of older alarms.
const OLDEST_ALARM_MILLIS: u64 = 60 * 60 * 1000;

/// Records what agents report of their hooks.
pub fn record(situation: &Situation, verdict: &mut Verdict) {
    for member in &situation.state.members {
        let notice = situation.report(member).and_then(|it| it.notice.as_ref());
        if let Some(notice) = notice.filter(|notice| Some(notice.id) != member.noticed) {
            let (node, id) = (member.name.clone(), notice.id);
            (verdict.changes).push(Action::Notice { node, id }.alarming(&notice.text));
        }
    }
}

/// One at a time, in order. Raft records each after its hook has run, so a new leader loses none.
pub fn pass_on_alarms(situation: &Situation, verdict: &mut Verdict) {
    let state = &situation.state;
    let hooked = situation.config.alarm_hook.is_some();
    let Some(newest) = state.events.back().filter(|_| hooked) else {
        return;
    };
    let due = state.events.iter().find(|event| {
        let recent = newest.time.millis_since(event.time) <= OLDEST_ALARM_MILLIS;
        event.alarm && event.number > state.alarms_passed_on && recent
    });
    verdict.errands.extend(due.cloned().map(Errand::Alarm));
}
