//! `datasource H set archive` and its kin.

use super::Situation;
use super::command::{self, Plan, Planned, refuse};
use crate::state::Action;
use scheelite_proto::{Designation, NodeName};

pub fn designate(
    situation: &Situation,
    node: &NodeName,
    designation: Designation,
    on: bool,
) -> Planned {
    let member = command::member(situation, node)?;
    let done = match on {
        true => format!("DataSource '{node}' is now {designation}"),
        false => format!("DataSource '{node}' is not {designation}"),
    };
    if member.is(designation) == on {
        return Ok(Plan::nothing_to_do(done));
    }
    command::not_in_promotion(situation, member)?;
    if on && (member.witness || situation.state.is_primary(member)) {
        let is = if member.witness {
            "a witness"
        } else {
            "the primary"
        };
        let message = format!("{node} is {is}, and only a replica can be {designation}");
        return Err(refuse(message));
    }
    let node = node.clone();
    Ok(Plan {
        change: Some(
            Action::Designate {
                node,
                designation,
                on,
            }
            .saying(&done),
        ),
        done,
        ..Plan::default()
    })
}
