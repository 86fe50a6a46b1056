//! `recover`.

use super::{Plan, Planned, current_primary, idle};
use crate::decide::{Situation, errant, health, orders};
use crate::state::{Action, Availability, Member, Task};
use scheelite_proto::list_names;

/// Of one node, or of every node that is out of service.
pub fn recover(situation: &Situation, only: Option<&Member>) -> Planned {
    current_primary(situation)?;
    idle(situation)?;
    let state = &situation.state;
    let ailing = |member: &&Member| {
        member.availability != Availability::Online
            || health::closed_by_hand(situation, member)
            || health::able(situation, member).is_err()
    };
    let mut members: Vec<_> = only.map_or_else(
        || {
            let wanted = |member: &&Member| !orders::is_set_aside(member);
            state.members.iter().filter(ailing).filter(wanted).collect()
        },
        |member| vec![member],
    );
    // The others need the primary's log.
    members.sort_by_key(|member| !state.is_primary(member));
    let nodes: Vec<_> = members
        .into_iter()
        .map(|member| member.name.clone())
        .collect();
    let plan = if nodes.is_empty() {
        Plan::nothing_to_do(recovered_all(situation, 0))
    } else {
        let text = format!("recovering {}", list_names(&nodes));
        let recovery = Task::Recovery {
            nodes,
            whole_service: only.is_none(),
            automatic: false,
        };
        Plan::operation(Action::Begin(recovery).saying(text))
    };
    let notes = errant::notes(situation, only.map(|member| &member.name));
    Ok(Plan { notes, ..plan })
}

pub fn recovered_all(situation: &Situation, count: usize) -> String {
    format!(
        "RECOVERED {count} DATA SOURCES IN SERVICE '{}'",
        situation.config.service
    )
}
