//! `datasource HOST online`, `offline`, `shun`, `welcome` and `fail`.

use super::{
    Objection, Plan, Planned, Then, member, not_in_promotion, recover, refuse, refuse_for_now,
    undone_by_policy,
};
use crate::decide::{Situation, health};
use crate::state::Availability::{self, Failed, Offline, Online, Shunned};
use crate::state::{Action, Member, Shun};
use scheelite_proto::{DatasourceAction, NodeName, Policy};

pub fn datasource(situation: &Situation, node: &NodeName, action: DatasourceAction) -> Planned {
    let (member, state) = (member(situation, node)?, &situation.state);
    let rejoins = action == DatasourceAction::Welcome && state.must_rejoin(member);
    if rejoins || action == DatasourceAction::Recover {
        return recover(situation, Some(member));
    }
    let wanted = wanted(member, action)?;
    let done = answer(situation, member, action, &wanted);
    if wanted == member.availability {
        if wanted == Online && health::closed_by_hand(situation, member) {
            return Err(refuse(format!(
                "read_only was set on {node} by hand; `datasource {node} recover` opens it"
            )));
        }
        return Ok(Plan::nothing_to_do(done));
    }
    not_in_promotion(situation, member)?;
    if wanted == Online {
        health::reachable(situation, member)
            .map_err(|why| refuse_for_now(format!("{node} cannot serve clients: {why}")))?;
    }
    let fails_over = action == DatasourceAction::Fail && state.policy == Policy::Automatic;
    let then = match state.is_primary(member) {
        true if fails_over => Then::Failover,
        true => Then::PrimaryWritable(wanted == Online),
        false => Then::Nothing,
    };
    let question = question(node, &wanted, &then);
    let text = match ends_drain(member, action) {
        true => format!("the datasource {node} stays SHUNNED, and its drain is ended"),
        false => format!("the datasource {node} is set to {}", wanted.state()),
    };
    let (node, availability) = (node.clone(), wanted);
    Ok(Plan {
        question,
        change: Some(Action::SetAvailability { node, availability }.saying(text)),
        then,
        done,
        notes: Vec::new(),
    })
}

/// Its connections are then closed, as those of any other shunned node are.
fn ends_drain(member: &Member, action: DatasourceAction) -> bool {
    matches!(member.availability, Shunned(Shun::Draining { .. }))
        && matches!(action, DatasourceAction::Offline | DatasourceAction::Fail)
}

fn wanted(member: &Member, action: DatasourceAction) -> Result<Availability, Objection> {
    let (node, current) = (&member.name, &member.availability);
    Ok(match (action, current) {
        (DatasourceAction::Online, Failed { .. } | Shunned(_)) => {
            let command = if member.shunned_manually() {
                "welcome"
            } else {
                "recover"
            };
            return Err(refuse(format!(
                "{node} is {}; run `datasource {node} {command}`",
                current.state()
            )));
        }
        _ if ends_drain(member, action) => Shunned(Shun::Manually),
        // It serves no clients already, and its state says more than the new one would.
        (DatasourceAction::Offline, Failed { .. } | Shunned(_))
        | (DatasourceAction::Fail, Shunned(_)) => current.clone(),
        (DatasourceAction::Online | DatasourceAction::Welcome | DatasourceAction::Recover, _) => {
            Online
        }
        (DatasourceAction::Offline, _) => Offline,
        (DatasourceAction::Shun, _) => Shunned(Shun::Manually),
        (DatasourceAction::Fail, _) => Failed {
            cause: "MANUALLY-FAILED".into(),
            by_operator: true,
        },
    })
}

fn answer(
    situation: &Situation,
    member: &Member,
    action: DatasourceAction,
    wanted: &Availability,
) -> String {
    let (node, undone) = (&member.name, undone_by_policy(situation, member));
    match wanted {
        _ if ends_drain(member, action) => {
            format!("DataSource '{node}' stays SHUNNED, and its drain is ended")
        }
        Offline => format!("DataSource '{node}' is now OFFLINE{undone}"),
        Online => match health::replicator_willing(situation, member) {
            Ok(()) => format!("DataSource '{node}' is now ONLINE"),
            Err(why) => format!("DataSource '{node}' is now ONLINE\nBut {why}"),
        },
        Failed { .. }
            if action == DatasourceAction::Fail && !situation.state.is_primary(member) =>
        {
            format!("DataSource '{node}' set to FAILED{undone}")
        }
        _ if *wanted == member.availability && action != DatasourceAction::Shun => format!(
            "DataSource '{node}' stays {}, and serves no clients",
            wanted.state()
        ),
        _ => format!("DataSource '{node}' set to {}", wanted.state()),
    }
}

fn question(node: &NodeName, wanted: &Availability, then: &Then) -> Option<String> {
    Some(match (then, wanted) {
        (Then::Failover, _) => format!("{node} is the primary. Failing it starts a failover."),
        (Then::PrimaryWritable(_), Failed { .. }) => {
            format!("{node} is the primary. Failing it stops writes until a failover or `recover`.")
        }
        (Then::PrimaryWritable(_), Offline | Shunned(_)) => {
            format!("{node} is the primary. This makes it read-only, and no node will take writes.")
        }
        (_, Failed { .. }) => format!("This marks {node} as FAILED, and it will serve no clients."),
        _ => return None,
    })
}
