//! `cluster validate`: whatever would defeat a failover or a repair.

use super::purge::Laggard;
use super::sources::Holdings;
use super::{Situation, backoff, candidate, errant, health, rebuild};
use crate::state::Member;
use scheelite_proto::{BinlogTerms, NodeName, Policy, Standing, Timestamp};
use std::collections::BTreeMap;
use std::time::Duration;

pub struct Evidence {
    pub holdings: Holdings,
    pub binlogs: BTreeMap<NodeName, BinlogTerms>,
    pub now: Timestamp,
}

/// Each with its next step.
pub fn warnings(situation: &Situation, evidence: &Evidence) -> Vec<String> {
    let mut warnings = Vec::from_iter(policy(situation, evidence.now));
    warnings.extend(failover(situation));
    for member in &situation.state.members {
        let found = [
            fitness(situation, member),
            binlog(situation, member, evidence),
            Vec::from_iter(missing_records(situation, member, evidence)),
        ];
        let named = |warning| format!("{}: {warning}", member.name);
        warnings.extend(found.into_iter().flatten().map(named));
    }
    warnings
}

fn policy(situation: &Situation, now: Timestamp) -> Option<String> {
    let state = &situation.state;
    let terms = match state.maintenance.as_ref().map(|it| &it.window) {
        _ if state.policy == Policy::Automatic => return None,
        None => String::new(),
        Some(window) => {
            let age = Duration::from_secs(now.millis_since(window.since) / 1000);
            let end = window.until.map_or("with no end", |_| "for a time");
            let age = humantime::format_duration(age);
            format!(" (set by {} {age} ago, {end})", window.actor)
        }
    };
    Some(format!(
        "the policy is {}{terms}, so nothing fails over or is repaired unasked; `set policy automatic` ends that",
        state.policy
    ))
}

fn failover(situation: &Situation) -> Vec<String> {
    let state = &situation.state;
    let Some(primary) = state.primary() else {
        return vec!["the service has not started; `ls` says what it waits for".into()];
    };
    let exposure = state.unprotected.as_ref();
    let exposure = exposure.map(|it| format!("the service is UNPROTECTED: {}", it.reason));
    let hindrance = match candidate::plan_failover(situation, primary, None, false) {
        Err(why) => Some(why.to_string()),
        Ok(_) => survivors(situation).err(),
    };
    let hindrance = hindrance.map(|why| {
        let name = &primary.name;
        format!("if the host of {name} failed, there would be no failover: {why}")
    });
    let found = [exposure, hindrance, backoff::check(situation).err()];
    found.into_iter().flatten().collect()
}

fn survivors(situation: &Situation) -> Result<(), String> {
    let state = &situation.state;
    let others = || state.voters().filter(|it| !state.is_primary(it));
    let whole = |it: &&Member| health::has_whole_log(situation, it);
    let managed = |it: &&Member| situation.seen.managers.contains(&it.name);
    let counts = [
        ("whole logs", others().filter(whole).count()),
        ("managers", others().filter(managed).count()),
    ];
    let needed = state.majority();
    match counts.iter().find(|(_, count)| *count < needed) {
        Some((what, count)) => Err(format!(
            "it takes {needed} {what}, and {count} would be left"
        )),
        None => Ok(()),
    }
}

fn fitness(situation: &Situation, member: &Member) -> Vec<String> {
    let mut found = Vec::from_iter(health::replicating(situation, member).err());
    if !situation.seen.managers.contains(&member.name) {
        found.push("its manager does not answer".into());
    }
    if member.shunned() || member.failed() {
        let state = member.availability.state();
        found.push(format!("it is {state}; `recover` brings it back"));
    }
    found.extend(errant::reason(situation, member));
    if let Some(report) = situation.report(member) {
        found.extend(report.disk.iter().map(|disk| disk.text.clone()));
        let unfit = |finding| format!("unfit to be the primary: {finding}");
        found.extend(report.server.findings.iter().map(unfit));
        if report.standing == Standing::Refilling {
            found.push("its log counts in no failover until it has been refilled".into());
        }
    }
    found
}

/// A binlog is the only source once the logs have lost a record.
fn binlog(situation: &Situation, member: &Member, evidence: &Evidence) -> Vec<String> {
    let Some(terms) = evidence.binlogs.get(&member.name) else {
        return Vec::new();
    };
    let retention = situation.config.thl_retention;
    let early = (terms.expiry_seconds).filter(|seconds| *seconds < retention.as_secs());
    let early = early.map(|seconds| {
        format!(
            "binlog_expire_logs_seconds is {seconds}, less than `thl-log-retention` ({}), and the server \
             expires binlogs whoever needs them; raise it, or set it to 0 and use `purge binlogs`",
            humantime::format_duration(retention)
        )
    });
    let laggard = Laggard::of(&situation.state, &evidence.holdings).filter(|it| it.told);
    let gone = laggard.and_then(|laggard| {
        let place = laggard.place_in_binlog(&situation.state.history, &member.name)?;
        (place.file < terms.oldest.file).then(|| {
            format!(
                "{}, and {} is no longer in this binlog, so a lost log could not be rebuilt; keep its backup at hand",
                laggard.explanation(),
                place.file
            )
        })
    });
    early.into_iter().chain(gone).collect()
}

fn missing_records(situation: &Situation, member: &Member, evidence: &Evidence) -> Option<String> {
    let follows = !situation.state.is_primary(member) && health::log_is_served(situation);
    let want = rebuild::want(situation, &evidence.holdings, &member.name).filter(|_| follows)?;
    Some(format!(
        "it needs seqno {}, which its log or the primary's lacks; run `rebuild thl`",
        want.first()
    ))
}
