//! `trepctl online`: first what acts once, and then the standing orders.

use super::change::Change;
use super::remote::{Remote, instruct};
use super::{done, flags, stops, watch};
use crate::tool::{Error, Terminal};
use scheelite_proto::{
    Adjustment, FailureKind, Inspection, Instruction, NodeName, ReplicatorState, Resumption,
    Revision, Seqno, Stop,
};
use std::time::Duration;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);

pub async fn online(
    remote: &Remote,
    terminal: &mut Terminal,
    flags: &flags::Online,
) -> Result<(), Error> {
    let (node, before) = (&remote.site.member.name, remote.inspect().await?);
    let stops = stops::resolve(&flags.until(), &before)?;
    let once = Resumption {
        from_event: flags.from_event.clone().map(|event| event.position),
        base_seqno: flags.base_seqno,
        force: flags.force,
    };
    refuse_impossible(flags, &stops, node, &before)?;
    if once != Resumption::default() {
        resume(remote, terminal, once, flags.yes).await?;
    }

    let standing = (before.directive.duty(node)).map(|duty| &duty.orders);
    let given_after = match stops.is_empty() {
        false => Some(before.directive.revision),
        true => (standing.filter(|it| !it.stops.is_empty() && !it.reached)).map(|_| Revision(0)),
    };
    let skips = flags.skip_seqno.clone();
    let online = Instruction::Online { stops, skips };
    let said = instruct(&remote.site, terminal, online, flags.yes).await?;
    let Some(given_after) = given_after else {
        return done(terminal, &said);
    };
    let outcome = |now: &Inspection| outcome(now, node, given_after);
    let said = watch::until(remote, CONNECT_LIMIT, outcome).await?;
    let waiting = format!(
        "Replicator '{node}' is now SYNCHRONIZING: it waits for its server or for the primary's log"
    );
    done(terminal, &said.unwrap_or(Ok(waiting))?)
}

fn refuse_impossible(
    flags: &flags::Online,
    stops: &[Stop],
    node: &NodeName,
    before: &Inspection,
) -> Result<(), Error> {
    if flags.from_event.is_none() && flags.base_seqno.is_none() {
        stops::refuse_passed(stops, before)?;
    } else if !flags.skip_seqno.is_empty() {
        return Err(Error::Usage(
            "-skip-seqno is for a replica, and -from-event and -base-seqno are for the primary"
                .into(),
        ));
    }
    let applied = before.position.as_ref().map(|position| position.seqno);
    if let Some(span) = (flags.skip_seqno.iter()).find(|span| Some(span.last) <= applied) {
        return Err(Error::refused(format!(
            "seqno {span} cannot be skipped, because {node} is already at seqno {}",
            Seqno::signed(applied)
        )));
    }
    Ok(())
}

/// Changes where the log goes on from. Only a change that removes records asks first.
async fn resume(
    remote: &Remote,
    terminal: &mut Terminal,
    once: Resumption,
    yes: bool,
) -> Result<(), Error> {
    let change = Change::rehearse(remote, Adjustment::Resume(once)).await?;
    match change.told.removed {
        Some(_) => terminal.confirm(&change.warnings().join("\n"), yes)?,
        None => change.warn(terminal),
    }
    change.make(terminal, yes).await
}

/// Of going online with a stop, which may be reached before the replicator is ever seen online.
fn outcome(now: &Inspection, node: &NodeName, after: Revision) -> Option<Result<String, Error>> {
    let (orders, report) = (&now.directive.duty(node)?.orders, &now.report);
    if orders.given <= after || report.revision < now.directive.revision {
        return None;
    }
    match (report.replicator, report.fault()) {
        (_, Some(fault)) => {
            let message = format!(
                "{node} did not go online: {}\nIt is still to go offline {}",
                fault.message,
                orders.stops_in_words()
            );
            Some(Err(FailureKind::Unsuccessful.because(message).into()))
        }
        (ReplicatorState::Online, _) => Some(Ok(format!(
            "Replicator '{node}' is now ONLINE, and will go offline {}",
            orders.stops_in_words()
        ))),
        // A primary's backup turns out to hold more than its position said.
        (ReplicatorState::Offline, _) if orders.reached => {
            Some(stops::refuse_passed(&orders.stops, now).map(|()| {
                format!(
                    "Replicator '{node}' has reached its stop, and is OFFLINE at seqno {}",
                    Seqno::signed(report.applied_seqno())
                )
            }))
        }
        _ => None,
    }
}
