//! `trepctl online` with `-from-event`, `-base-seqno` or `-force`, on the primary.

use super::adjust::{Deed, Plan};
use super::{set, table};
use crate::agent::Agent;
use crate::extract::numbering::{self, Detour};
use crate::server::{self, tracking::Ahead};
use crate::trouble::{Result, Trouble};
use scheelite_proto::{Link, Reign, Resumption};

const NO_FORCE: &str = "-force accepts a new numbering only for an empty log";
const NOTHING_TO_FORCE: &str = "the position is sound, so -force has nothing to override";

pub async fn plan(agent: &Agent, reign: &Reign, how: &Resumption) -> Result<Plan> {
    let last = agent.store.tip.borrow().last_link();
    match last {
        Some(last) => after_records(agent, reign, how, last).await,
        None => with_empty_log(agent, reign, how).await,
    }
}

/// Seqnos have no gaps, so only the place in the binlog can change.
async fn after_records(agent: &Agent, reign: &Reign, how: &Resumption, last: Link) -> Result<Plan> {
    let (node, seqno) = (&agent.name, last.seqno);
    let elsewhere = how.base_seqno.is_some_and(|base| base != seqno);
    if elsewhere || (how.from_event.is_some() && last.generation != reign.generation) {
        return Err(Trouble::Lasting(format!(
            "the log of {node} ends at seqno {seqno}, and can only go on from there; run `thl purge` first"
        )));
    }
    let from = match &how.from_event {
        Some(event) => (set::extracted(agent, reign, seqno, event).await?.event_id).position,
        None => last.position.clone(),
    };
    let unforced = how.force.then(|| NO_FORCE.to_owned());
    if from == last.position {
        return Ok(match numbering::misnumbered(agent) {
            Some(flaw) => Plan::nothing(flaw).warning(unforced),
            None => Plan::default().warning(how.force.then(|| NOTHING_TO_FORCE.to_owned())),
        });
    }
    let summary = format!(
        "{node} extracts from {from}, and numbers what it finds from seqno {}",
        seqno.next()
    );
    let detour = Detour { last, from };
    let warning = set::misnumbering(detour.consequence());
    let plan = Plan::of([Deed::TakeDetour(detour)], summary);
    Ok(plan.warning([warning]).warning(unforced))
}

/// What is not given comes from the tracking table, or after a reset from the binlog.
async fn with_empty_log(agent: &Agent, reign: &Reign, how: &Resumption) -> Result<Plan> {
    let server = agent.server()?;
    let mut conn = server.connect().await?;
    let (recorded, _) = table::read(server, &mut conn).await?;
    let recorded = recorded.filter(|it| it.seqno >= reign.epoch);
    let end = match (&how.from_event, &recorded, how.base_seqno) {
        (Some(event), ..) => event.clone(),
        (None, Some(recorded), _) => recorded.event_id.position.clone(),
        (None, None, Some(_)) => server::last_commit(&mut conn).await?,
        (None, None, None) => return Ok(Plan::nothing(NOTHING_TO_FORCE)),
    };
    let mut position = set::extracted(agent, reign, reign.epoch, &end).await?;
    position.seqno = match how.base_seqno.or(recorded.as_ref().map(|it| it.seqno)) {
        Some(seqno) => seqno,
        None => {
            let counted = numbering::seqno_at(agent, reign.generation, &position.event_id.position);
            let unknown = "nothing tells which seqno that event has; give both with `dsctl set`";
            counted.await?.ok_or_else(|| Trouble::lasting(unknown))?
        }
    };
    if position.seqno < reign.epoch {
        return Err(Trouble::Lasting(format!(
            "seqno {} is from before {} became primary, at seqno {}",
            position.seqno, agent.name, reign.epoch
        )));
    }
    let anchor = set::anchor(reign, &position);
    let doubt = numbering::doubt(agent, &anchor).await;
    let summary = set::summary(agent, &position).await?;
    let shift = Deed::Move(position, Ahead::new());
    Ok(match (doubt, how.force) {
        (Some(doubt), true) => {
            let summary = format!("{summary}. This is forced, although {doubt}");
            Plan::of([shift, Deed::Accept(anchor)], summary).warning([format!(
                "{doubt}. Each must now be provisioned again, or put online with -force"
            )])
        }
        (None, true) if how.from_event.is_none() && how.base_seqno.is_none() => {
            Plan::nothing(NOTHING_TO_FORCE)
        }
        (doubt, _) => Plan::of([shift], summary).warning(doubt.map(set::misnumbering)),
    })
}
