//! `switch` and `failover`.

use super::{Objection, Plan, Planned, current_primary, idle, member, refuse, refuse_for_now};
use crate::decide::candidate::{self, Hindrance};
use crate::decide::{Situation, health, primary};
use crate::state::{Action, Member, Promotion, Purpose, Step, Task};
use scheelite_proto::NodeName;

pub fn switch(situation: &Situation, target: Option<&NodeName>) -> Planned {
    let wanted = target.map(|node| member(situation, node)).transpose()?;
    let primary = current_primary(situation)?;
    idle(situation)?;
    if target == Some(&primary.name) {
        return already_primary(situation, primary);
    }
    let promotion = candidate::plan_switch(situation, primary, wanted)
        .map_err(|why| hindered("switch", &why))?;
    let text = format!("SELECTED SLAVE: {}", situation.qualified(&promotion.to));
    Ok(Plan::operation(
        Action::Begin(Task::Promotion(promotion)).saying(text),
    ))
}

pub fn failover(situation: &Situation, target: Option<&NodeName>, force: bool) -> Planned {
    let wanted = target.map(|node| member(situation, node)).transpose()?;
    let (primary, state) = (current_primary(situation)?, &situation.state);
    let name = &primary.name;
    // A candidate that is slow to apply the log can be passed over by naming another.
    let applying = state
        .promotion()
        .is_some_and(|promotion| promotion.step == Step::Apply);
    if state.appointing() && !(applying && target.is_some_and(|target| target != name)) {
        idle(situation)?;
    }
    if target == Some(name) && force && state.reign().is_none() {
        return reinstate_by_force(situation, primary);
    }
    if target == Some(name) {
        return already_primary(situation, primary);
    }
    let down =
        primary.failed() || state.reign().is_none() || primary::fault(situation, primary).is_some();
    if !down && !force {
        let message = format!("the primary {name} has not failed; `switch` replaces a healthy one");
        return Err(refuse_for_now(message));
    }
    let promotion = candidate::plan_failover(situation, primary, wanted, force)
        .map_err(|why| hindered("fail over", &why))?;
    let question = if force && state.unprotected.is_some() {
        Some(format!(
            "The service is UNPROTECTED, so nothing fences {name}. Commits that it acknowledged may be lost, \
             and if its server is still running there may be two writers."
        ))
    } else {
        (!down).then(|| {
            format!("The primary {name} has not failed. Its clients will be disconnected.")
        })
    };
    let text = format!(
        "SELECTED SLAVE: {}{}",
        situation.qualified(&promotion.to),
        if force { " (forced)" } else { "" }
    );
    Ok(Plan {
        question,
        ..Plan::operation(Action::Begin(Task::Promotion(promotion)).alarming(text))
    })
}

/// For a primary whose log cannot be copied to the others, because it begins after theirs end.
fn reinstate_by_force(situation: &Situation, primary: &Member) -> Planned {
    let name = &primary.name;
    let unfit = |why| Hindrance::Unfit(name.clone(), why);
    (health::reachable(situation, primary).map_err(unfit))
        .and(candidate::enough_logs(situation))
        .map_err(|why| hindered("fail over", &why))?;
    let promotion = Promotion {
        force: true,
        ..Promotion::new(Purpose::Reinstate, name, name)
    };
    let text = format!("appointing {name} again (forced)");
    Ok(Plan::operation(
        Action::Begin(Task::Promotion(promotion)).alarming(text),
    ))
}

fn already_primary(situation: &Situation, primary: &Member) -> Planned {
    let name = &primary.name;
    if primary.failed() || health::death(situation, primary).is_some() {
        return Err(refuse(format!(
            "{name} is the primary already, and has failed; repair it and run `recover`, or name another node"
        )));
    }
    Ok(Plan::nothing_to_do(format!(
        "'{}' is already the master",
        situation.qualified(name)
    )))
}

fn hindered(verb: &str, why: &Hindrance) -> Objection {
    refuse_for_now(format!("cannot {verb}: {why}"))
}
