//! MAINTENANCE with a reason, or with an end.

use super::command::Plan;
use super::{Situation, Verdict};
use crate::state::Action;
use scheelite_proto::{Policy, Terms};

pub fn set_policy(situation: &Situation, policy: Policy) -> Plan {
    let state = &situation.state;
    // Plain MAINTENANCE never expires, also where it follows one that would have.
    let expires = (state.maintenance.as_ref()).is_some_and(|it| it.window.until.is_some());
    let text = format!("SET POLICY: {} => {policy}", state.policy);
    Plan {
        change: (state.policy != policy || expires).then(|| Action::SetPolicy(policy).saying(text)),
        done: format!("policy mode is now {policy}"),
        ..Plan::default()
    }
}

pub fn begin(situation: &Situation, terms: &Terms) -> Plan {
    let (state, mut said) = (&situation.state, Policy::Maintenance.to_string());
    if let Some(millis) = terms.millis {
        let length = humantime::format_duration(std::time::Duration::from_millis(millis));
        said += &format!(
            " for {length}, and then {}",
            state.policy_after_maintenance()
        );
    }
    let reason = terms.reason.as_ref().map(|reason| format!(" ({reason})"));
    let text = format!(
        "SET POLICY: {} => {said}{}",
        state.policy,
        reason.unwrap_or_default()
    );
    Plan {
        change: Some(Action::Maintain(terms.clone()).saying(text)),
        done: format!("policy mode is now {said}"),
        ..Plan::default()
    }
}

pub fn expire(situation: &Situation, verdict: &mut Verdict) {
    let current = situation.state.maintenance.as_ref();
    if let Some(over) = current.filter(|it| situation.seen.maintenance_over == Some(it.revision)) {
        let (actor, policy) = (&over.window.actor, over.window.then);
        let text =
            format!("SET POLICY: MAINTENANCE => {policy}, as the time that {actor} gave is up");
        verdict.changes.push(Action::SetPolicy(policy).saying(text));
    }
}
