//! What trepctl asks of one replicator: where to go offline, and what to skip.

use super::command::{self, Objection, Plan, Planned, Then, refuse, refuse_for_now};
use super::{Situation, Verdict};
use crate::state::{Action, Member};
use scheelite_proto::{
    Instruction, NodeName, Orders, ReplicatorAction, ReplicatorState, Seqno, Span, Stop,
};

/// Every directive carries them.
const MOST_ORDERS: usize = 64;
/// As the heartbeat table has it.
const LONGEST_NAME: usize = 128;

pub fn instruct(situation: &Situation, node: &NodeName, instruction: &Instruction) -> Planned {
    let member = command::member(situation, node)?;
    match instruction {
        Instruction::Online { stops, skips } => online(situation, member, stops, skips),
        Instruction::Offline { immediate } => offline(situation, member, *immediate),
        Instruction::Defer(stops) => defer(situation, member, stops),
        Instruction::Hold(text) => {
            let orders = Orders {
                held: true,
                ..member.orders.clone()
            };
            Ok(Plan {
                change: Some(order(member, orders, false, false).alarming(text)),
                ..command::replicator(situation, node, ReplicatorAction::Offline)?
            })
        }
        Instruction::Record(text) => {
            let unchanged = order(
                member,
                member.orders.clone(),
                member.replicator_online,
                false,
            );
            Ok(Plan {
                change: Some(unchanged.alarming(text)),
                ..Plan::default()
            })
        }
    }
}

fn order(member: &Member, orders: Orders, online: bool, restart: bool) -> Action {
    Action::Order {
        node: member.name.clone(),
        orders,
        online,
        restart,
    }
}

fn online(situation: &Situation, member: &Member, stops: &[Stop], skips: &[Span]) -> Planned {
    let (node, mut orders) = (&member.name, member.orders.clone());
    orders.resume();
    if stops.is_empty() && skips.is_empty() {
        let mut plan = command::replicator(situation, node, ReplicatorAction::Online)?;
        if let Some(terms) = terms(&orders) {
            plan.notes = vec![format!(
                "It is still {terms}; `trepctl offline` withdraws that"
            )];
        }
        return Ok(not_awaited_if_it_may_stop(plan, &orders));
    }
    if !skips.is_empty() {
        if situation.state.is_primary(member) {
            return Err(refuse(format!(
                "{node} is the primary, and applies nothing; skip a transaction on each replica that cannot apply it"
            )));
        }
        let primary = situation.state.primary();
        let end = primary.and_then(|it| situation.report(it)?.stored_seqno());
        let last = skips.iter().map(|span| span.last).max();
        if let Some((end, last)) = end.zip(last).filter(|(end, last)| last > end) {
            // The primary's report may be a moment behind its log.
            let why =
                format!("seqno {last} cannot be skipped, because the log ends at seqno {end}");
            return Err(refuse_for_now(why));
        }
        orders.skips = skips.to_vec();
    }
    if !stops.is_empty() {
        (orders.given, orders.stops) = (situation.state.revision.next(), stops.to_vec());
    }
    let plan = give(situation, member, orders.clone(), "is put online,")?;
    let plan = Plan {
        then: Then::ReplicatorOnline(node.clone()),
        done: format!("Replicator '{node}' is now ONLINE"),
        ..plan
    };
    Ok(not_awaited_if_it_may_stop(plan, &orders))
}

/// It may be offline again before it is seen online, and that is no failure.
fn not_awaited_if_it_may_stop(plan: Plan, orders: &Orders) -> Plan {
    match orders.stops.is_empty() {
        true => plan,
        false => Plan {
            then: Then::Nothing,
            ..plan
        },
    }
}

fn defer(situation: &Situation, member: &Member, stops: &[Stop]) -> Planned {
    let node = &member.name;
    super::health::replicator_willing(situation, member).map_err(|why| {
        refuse(format!(
            "{node} cannot go offline later: {why}. `trepctl online -until-seqno N` and its kin start it with a stop"
        ))
    })?;
    let mut orders = member.orders.clone();
    for stop in stops {
        if !orders.stops.contains(stop) {
            orders.stops.push(stop.clone());
        }
    }
    let done = format!(
        "Replicator '{node}' will go offline {}",
        orders.stops_in_words()
    );
    if orders == member.orders {
        return Ok(Plan::nothing_to_do(done));
    }
    orders.given = situation.state.revision.next();
    Ok(Plan {
        done,
        ..give(situation, member, orders, "is")?
    })
}

/// The replicator starts afresh, since each of its runs obeys the orders that it began with.
fn give(situation: &Situation, member: &Member, orders: Orders, verb: &str) -> Planned {
    can_obey(situation, member, &orders)?;
    let node = &member.name;
    let question = match orders.stops.is_empty() {
        true => None,
        false => command::replicator(situation, node, ReplicatorAction::Offline)?.question,
    };
    let text = format!(
        "the replicator of {node} {verb} {}",
        terms(&orders).unwrap_or_default()
    );
    let change = match orders.skips.is_empty() {
        true => order(member, orders, true, true).saying(text),
        false => order(member, orders, true, true).alarming(text),
    };
    Ok(Plan {
        question,
        change: Some(change),
        ..Plan::default()
    })
}

fn can_obey(situation: &Situation, member: &Member, orders: &Orders) -> Result<(), Objection> {
    let node = &member.name;
    let too_long = |stop: &Stop| matches!(stop, Stop::Heartbeat(Some(it)) if it.chars().count() > LONGEST_NAME);
    let why = if member.witness {
        format!("{node} is a witness, and applies nothing")
    } else if situation.state.must_rejoin(member) {
        format!(
            "{node} is a former primary, and applies nothing until it has rejoined; see `help recover` in cctrl"
        )
    } else if orders.stops.len().max(orders.skips.len()) > MOST_ORDERS {
        format!("a replicator takes at most {MOST_ORDERS} stops and as many ranges to skip")
    } else if orders.stops.iter().any(too_long) {
        format!("a heartbeat's name has at most {LONGEST_NAME} characters")
    } else {
        return command::not_in_promotion(situation, member);
    };
    Err(refuse(why))
}

/// Completes "the replicator is ...".
fn terms(orders: &Orders) -> Option<String> {
    let skip = format!("to skip seqno {}", orders.skips_in_words());
    let stop = format!("to go offline {}", orders.stops_in_words());
    match (orders.skips.is_empty(), orders.stops.is_empty()) {
        (true, true) => None,
        (false, true) => Some(skip),
        (true, false) => Some(stop),
        (false, false) => Some(format!("{skip} and {stop}")),
    }
}

fn offline(situation: &Situation, member: &Member, immediate: bool) -> Planned {
    let node = &member.name;
    let plan = command::replicator(situation, node, ReplicatorAction::Offline)?;
    // A stop that was reached is what keeps the node where it is.
    if member.orders.reached {
        return Ok(Plan {
            done: format!("Replicator '{node}' is now OFFLINE"),
            ..plan
        });
    }
    let orders = Orders {
        immediate,
        held: member.orders.held,
        ..Orders::default()
    };
    if orders == member.orders {
        return Ok(plan);
    }
    let how = if immediate { " at once" } else { "" };
    let withdrawn = terms(&member.orders).map(|terms| format!(", and is no longer {terms}"));
    let withdrawn = withdrawn.unwrap_or_default();
    let text = format!("the replicator of {node} is taken offline{how}{withdrawn}");
    Ok(Plan {
        done: format!("Replicator '{node}' is now OFFLINE{withdrawn}"),
        change: Some(order(member, orders, false, false).saying(text)),
        ..plan
    })
}

/// Records what replicators have done about their orders. An operator asked, so any policy allows it.
pub fn mind(situation: &Situation, verdict: &mut Verdict) {
    let running = |member: &&Member| member.replicator_online;
    for member in situation.state.members.iter().filter(running) {
        let Some(report) = situation.fresh_report(member) else {
            continue;
        };
        let (node, mut orders) = (&member.name, member.orders.clone());
        // Only an applier that has started knows its position.
        let started = report.halted || report.replicator == ReplicatorState::Online;
        let last_skip = orders.skips.iter().map(|span| span.last).max();
        if started && last_skip.is_some() && report.applied_seqno() >= last_skip {
            // Left standing, they would be skipped again after a restore.
            let text = format!("{node} is past seqno {}", orders.skips_in_words());
            orders.skips.clear();
            (verdict.changes).push(order(member, orders, true, false).saying(text));
        } else if report.halted && !orders.stops.is_empty() {
            let text = format!(
                "the replicator of {node} has gone offline at seqno {}, as it was to {}",
                Seqno::signed(report.applied_seqno()),
                orders.stops_in_words()
            );
            (orders.reached, orders.held) = (true, true);
            (verdict.changes).push(order(member, orders, false, false).saying(text));
        }
    }
}

/// Why the node would not apply all of the log, and so cannot be promoted.
pub fn hindrance(member: &Member) -> Option<String> {
    let (node, stops) = (&member.name, member.orders.stops_in_words());
    match (member.orders.stops.is_empty(), member.orders.reached) {
        (true, _) if member.orders.skips.is_empty() => None,
        (true, _) => Some(format!(
            "its replicator is to skip seqno {}; `trepctl offline` there withdraws that",
            member.orders.skips_in_words()
        )),
        (false, false) => Some(format!(
            "its replicator is to go offline {stops}; `trepctl offline` there withdraws that"
        )),
        (false, true) => Some(format!(
            "its replicator went offline {stops}, as it was told to; `replicator {node} online` lets it go on"
        )),
    }
}

/// A shunned node with a stop is being recovered to a point in time. Only a command that names it ends that.
pub fn is_set_aside(member: &Member) -> bool {
    member.shunned() && !member.orders.stops.is_empty()
}
