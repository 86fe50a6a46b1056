//! `purge`: through the agent while it runs and holds the log's lock, and otherwise directly.

use super::summary::ends;
use super::{failure, flags, only_copy, select, unreadable};
use crate::managers::{PATIENCE, within};
use crate::tool::{Error, Site, Terminal, actor};
use scheelite_proto::grpc::pb::{self, purging_client::PurgingClient};
use scheelite_proto::grpc::{Channel, IntoWire, explain};
use scheelite_thl::{DataFile, Listing, Purge};
use serde_json::json;
use std::io::Write;
use tonic::{Code, Status};

pub async fn run(site: &Site, flags: &flags::Purge, terminal: &mut Terminal) -> Result<(), Error> {
    select::in_order(flags.low, flags.high)?;
    let agent = willing_agent(site).await?;
    let listing = Listing::of(&site.member.thl_dir).map_err(unreadable)?;
    let purge = Purge::plan(&listing, flags.low, flags.high);
    let purge = purge.map_err(|why| Error::refused(why.to_string()))?;
    let warnings = warnings(site, &purge).await?;
    if !purge.files.is_empty() {
        let lines = std::iter::once(intention(site, &purge)).chain(warnings.clone());
        terminal.confirm(&lines.collect::<Vec<_>>().join("\n"), flags.yes)?;
    }
    match agent {
        // Even with no file left, since the agent may not know that they have gone.
        Some(agent) => through(agent, site, flags, &purge).await?,
        None if purge.files.is_empty() => {}
        None => directly(site, &purge, terminal)?,
    }
    let text = match (&purge.kept, purge.files.is_empty()) {
        (_, true) => "The log is already empty".to_owned(),
        (None, _) => format!("Purged {purge}. The log is empty"),
        (Some(kept), _) => {
            let (first, last) = (kept.start(), kept.end());
            format!("Purged {purge}. The log holds seqnos {first} to {last}")
        }
    };
    let files: Vec<_> = purge.files.iter().map(DataFile::name).collect();
    let ((low, high), (min, max)) = (ends(purge.seqnos().as_ref()), ends(purge.kept.as_ref()));
    let object = json!({
        "ok": true, "files": files, "low": low, "high": high, "minSeqno": min, "maxSeqno": max,
        "warnings": warnings,
    });
    terminal.report(&text, &object)
}

/// None if nothing listens. The log's lock has the last word on whether the agent is stopped.
async fn willing_agent(site: &Site) -> Result<Option<PurgingClient<Channel>>, Error> {
    let mut agent = PurgingClient::new(site.agent()?);
    match within(PATIENCE, agent.may_purge(pb::Empty {})).await {
        Ok(_) => Ok(Some(agent)),
        Err(status) if status.code() == Code::Unavailable => Ok(None),
        Err(status) if status.code() == Code::FailedPrecondition => {
            Err(Error::refused(status.message()))
        }
        Err(status) => Err(failure(format!(
            "the agent at {} does not say whether its replicator is offline ({}). \
             Nothing was changed; stop the agent, and try again",
            site.member.agent_address,
            explain(&status)
        ))),
    }
}

fn intention(site: &Site, purge: &Purge) -> String {
    let consequence = match purge.takes_the_end {
        true => " That log will count in no failover until it is refilled.",
        false => "",
    };
    let name = &site.member.name;
    format!("This removes {purge} from the log of {name}.{consequence}")
}

async fn warnings(site: &Site, purge: &Purge) -> Result<Vec<String>, Error> {
    let (name, Some(removed)) = (&site.member.name, purge.seqnos()) else {
        return Ok(Vec::new());
    };
    let view = site.view().await.ok();
    // A log that keeps its end goes on counting in majorities, so it must keep what it counts for.
    if !purge.takes_the_end {
        only_copy::check_front(view.as_ref(), name, *removed.end()).map_err(Error::refused)?;
    }
    let unknown = "No manager answers, so whether this is the only copy of anything is unknown.";
    Ok(match view {
        Some(view) => only_copy::warnings(&view, name, &removed),
        None => vec![unknown.into()],
    })
}

async fn through(
    mut agent: PurgingClient<Channel>,
    site: &Site,
    flags: &flags::Purge,
    purge: &Purge,
) -> Result<(), Error> {
    let request = pb::PurgeRequest {
        actor: actor(),
        low: flags.low.into_wire(),
        high: flags.high.into_wire(),
        confirmed: purge.to_string(),
    };
    // It takes as long as the disk does. The connection's pings end it if the agent freezes.
    let outcome = agent.purge(request).await;
    outcome
        .map(drop)
        .map_err(|status: Status| match status.code() {
            Code::FailedPrecondition => Error::refused(status.message()),
            _ => failure(format!(
                "the purge on {} did not finish: {}. `thl index` shows what is left",
                site.member.name,
                explain(&status)
            )),
        })
}

fn directly(site: &Site, purge: &Purge, terminal: &mut Terminal) -> Result<(), Error> {
    let member = &site.member;
    let account = purge.account(&actor(), &member.name);
    let outcome = purge.carry_out_unopened(&member.thl_marker(), &account);
    outcome.map_err(|error| match error {
        scheelite_thl::Error::Locked { .. } => Error::refused(format!(
            "an agent is using the log, but none answered at {}. Nothing was changed; \
             try again, or stop that agent",
            member.agent_address
        )),
        error => unreadable(error),
    })?;
    let mut notes = fs_err::File::options();
    let notes = notes.create(true).append(true).open(member.purge_notes());
    if let Err(error) = notes.and_then(|mut notes| writeln!(notes, "{account}")) {
        terminal.warn(&format!(
            "the audit log will not hear of this purge: {error}"
        ));
    }
    Ok(())
}
