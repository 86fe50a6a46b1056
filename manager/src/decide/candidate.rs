//! Whether a promotion can succeed, and of whom.

use super::{Situation, disks, errant, health};
use crate::state::{Availability, Member, Promotion, Purpose};
use scheelite_proto::{NodeName, Seqno, list_names};
use std::cmp::Reverse;

/// A candidate that trails the foremost by no more than both of these is as good as it.
const NEAR_TRANSACTIONS: i64 = 1000;
const NEAR_MILLIS: u64 = 1000;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Hindrance {
    #[error("{0} cannot be promoted: {1}")]
    Unfit(NodeName, String),
    #[error("no replica can be promoted ({0})")]
    NoCandidate(String),
    #[error(
        "it takes {needed} whole logs to tell what was committed, and only these answer: {found}"
    )]
    TooFewLogs { needed: usize, found: String },
    #[error(
        "the service is UNPROTECTED and the agent of {0} does not answer, so {0} may hold acknowledged \
         commits that no other node has, and may still take writes; bring its agent back, or accept \
         that with `set force true` and `failover`"
    )]
    Unfenced(NodeName),
    #[error(
        "the service is UNPROTECTED and the server of {0} hangs, so it may wake and go on taking \
         writes; kill it, or accept that with `set force true` and `failover`"
    )]
    MayWake(NodeName),
    #[error("the primary {0} is not ready to hand over: {1}")]
    PrimaryNotReady(NodeName, String),
}

pub fn plan_failover(
    situation: &Situation,
    primary: &Member,
    wanted: Option<&Member>,
    force: bool,
) -> Result<Promotion, Hindrance> {
    let candidate = choose(situation, wanted, health::replicator_willing)?;
    enough_logs(situation)?;
    if !force && situation.state.unprotected.is_some() && !situation.state.leased() {
        if situation.report(primary).is_none() {
            return Err(Hindrance::Unfenced(primary.name.clone()));
        }
        if health::death(situation, primary) == Some(health::Death::ServerHung) {
            return Err(Hindrance::MayWake(primary.name.clone()));
        }
    }
    Ok(Promotion {
        force,
        ..Promotion::new(Purpose::Failover, &primary.name, &candidate.name)
    })
}

pub fn plan_switch(
    situation: &Situation,
    primary: &Member,
    wanted: Option<&Member>,
) -> Result<Promotion, Hindrance> {
    let not_ready = |why| Hindrance::PrimaryNotReady(primary.name.clone(), why);
    health::replicating(situation, primary).map_err(not_ready)?;
    let candidate = choose(situation, wanted, health::replicating)?;
    if let Some(unprotected) = situation
        .state
        .unprotected
        .as_ref()
        .filter(|it| it.releases_commits && !situation.state.asynchronous)
    {
        return Err(not_ready(format!(
            "the service is UNPROTECTED because {}",
            unprotected.reason
        )));
    }
    enough_logs(situation)?;
    Ok(Promotion::new(
        Purpose::Switch,
        &primary.name,
        &candidate.name,
    ))
}

pub fn enough_logs(situation: &Situation) -> Result<(), Hindrance> {
    let whole = |member: &&Member| health::has_whole_log(situation, member);
    let found: Vec<_> = situation
        .state
        .voters()
        .filter(whole)
        .map(|member| &member.name)
        .collect();
    let needed = situation.state.majority();
    if found.len() < needed {
        let found = if found.is_empty() {
            "none".into()
        } else {
            list_names(found)
        };
        return Err(Hindrance::TooFewLogs { needed, found });
    }
    Ok(())
}

type Check = fn(&Situation, &Member) -> Result<(), String>;

/// Whoever is chosen is given the longest log, so what counts is how much it has to apply, and
/// among those with little, the operator's wishes.
fn choose<'a>(
    situation: &'a Situation,
    wanted: Option<&'a Member>,
    replicator: Check,
) -> Result<&'a Member, Hindrance> {
    let fitness = |member| fit(situation, member).and_then(|()| replicator(situation, member));
    if let Some(member) = wanted {
        return fitness(member)
            .map(|()| member)
            .map_err(|why| Hindrance::Unfit(member.name.clone(), why));
    }
    let fit = || {
        situation
            .state
            .replicas()
            .filter(|member| fitness(member).is_ok())
    };
    let applied = |member: &Member| Seqno::signed(situation.applied(&member.name));
    let foremost = fit().map(applied).max().unwrap_or_default();
    let rank = |member: &&'a Member| {
        let (report, behind) = (situation.report(member), foremost - applied(member));
        let brisk = report.is_some_and(|report| report.backlog_millis <= NEAR_MILLIS);
        (
            behind == 0 || (behind <= NEAR_TRANSACTIONS && brisk),
            !member.standby,
            Reverse((precedence(situation, member), behind)),
            report.map(|report| report.stored_seqno()),
        )
    };
    // Among equals `max_by_key` takes the last, and the first in `members` is wanted.
    fit().rev().max_by_key(rank).ok_or_else(|| {
        let reasons = situation
            .state
            .replicas()
            .filter_map(|member| Some(format!("{}: {}", member.name, fitness(member).err()?)));
        let reasons = reasons.reduce(|all, next| format!("{all}; {next}"));
        Hindrance::NoCandidate(reasons.unwrap_or("there is none".into()))
    })
}

pub fn precedence(situation: &Situation, member: &Member) -> u8 {
    let configured = situation.config.member(&member.name);
    configured.map_or(u8::MAX, |it| it.precedence)
}

pub fn fit(situation: &Situation, member: &Member) -> Result<(), String> {
    if member.archive {
        let name = &member.name;
        return Err(format!(
            "it is an archive; `datasource {name} clear archive` changes that"
        ));
    }
    if member.witness {
        return Err("it is a witness".into());
    }
    if !member.vote.counts() {
        return Err(format!(
            "it has no vote; `add {}` gives it one",
            member.name
        ));
    }
    if member.led.is_some() {
        return Err("it is a former primary that has not rejoined".into());
    }
    if let Some(reason) = super::orders::hindrance(member) {
        return Err(reason);
    }
    if let Some(reason) = errant::reason(situation, member) {
        return Err(reason);
    }
    health::reachable(situation, member)?;
    if let Some(trouble) = disks::failure(situation, member) {
        return Err(trouble.text.clone());
    }
    // A replica that failed and is back cannot go online before there is a primary to follow.
    if !matches!(
        member.availability,
        Availability::Online
            | Availability::Failed {
                by_operator: false,
                ..
            }
    ) {
        return Err(format!("it is {}", member.availability.state()));
    }
    match situation
        .report(member)
        .and_then(|report| report.server.findings.first())
    {
        Some(finding) => Err(finding.clone()),
        None => Ok(()),
    }
}
