//! The commands that look into the agents' logs and binlogs: a rehearsed rebuild, the purges, the
//! list of orphans, and `cluster validate`.

use super::execute::EFFECT_LIMIT;
use crate::decide::purge::{self, Laggard};
use crate::decide::validate::{self, Evidence};
use crate::decide::{Situation, command, health, rebuild};
use crate::manager::{Author, Manager};
use crate::operation::Halt;
use crate::operation::calls::{ask, ask_repair, directive, while_heard, within};
use crate::operation::seat::Seat;
use crate::operation::supply::{self, Search};
use crate::raft::RaftError;
use crate::state::{Action, Member};
use futures::future::join_all;
use scheelite_proto::grpc::{FromWire, IntoWire, pb};
use scheelite_proto::{BinlogTerms, Failure, FailureKind, NodeName, Purge, Timestamp, Trimmed};
use std::time::Duration;

const INSPECTION_LIMIT: Duration = Duration::from_secs(5);

/// It reads the binlogs through, so a missing or damaged file shows here too.
pub async fn rehearse_rebuild(manager: &Manager, dir: Option<&str>) -> Result<String, Failure> {
    manager.raft.read().await?;
    let (holdings, now) = (supply::holdings(manager).await, manager.situation());
    rebuild::ensure_possible(&now, dir)?;
    let (needy, notes) = rebuild::needy(&now, &holdings);
    let (mut lines, mut possible) = (vec![rebuild::lowest_position(&needy)], true);
    for (node, want) in &needy {
        let failed = Vec::new();
        let search = Search { node, dir, failed };
        match search.route(manager, &now, &holdings, want).await {
            Ok(route) => {
                let afresh = format!(
                    "{node} would begin its log afresh, at seqno {}",
                    want.first()
                );
                lines.extend(want.discard.then_some(afresh));
                lines.extend(route.iter().map(|leg| format!("{node} would get {leg}")));
            }
            Err(_) if now.state.member(node).is_some_and(|it| it.witness) => lines.push(format!(
                "{node} would begin its log where the primary's does"
            )),
            Err(why) => {
                lines.push(why);
                possible = false;
            }
        }
    }
    let text = [lines, notes, vec!["Nothing was changed".into()]];
    verdict(possible, text.concat().join("\n"))
}

pub async fn purge(manager: &Manager, actor: &str, purge: Purge) -> Result<String, Failure> {
    manager.raft.read().await?;
    let now = manager.situation();
    command::current_primary(&now)?;
    // A copy or a rebuild under way needs more than its node's position shows.
    command::idle(&now)?;
    let laggard = Laggard::of(&now.state, &supply::holdings(manager).await);
    let laggard = laggard.ok_or_else(|| FailureKind::Refused.because("there are no members"))?;
    let members = now.state.members.iter();
    let members: Vec<_> = members
        .filter(|it| !(purge.binlogs && it.witness))
        .collect();
    let work = members.iter().map(|member| {
        let work = while_heard(
            manager,
            &member.name,
            trim(manager, &now, member, &laggard, purge),
        );
        within(EFFECT_LIMIT, "removing files", work)
    });
    let outcomes = join_all(work.collect::<Vec<_>>()).await;
    let line = |(member, outcome): (&&Member, &Result<String, Halt>)| match outcome {
        Ok(line) => format!("{}: {line}", member.name),
        Err(halt) => format!(
            "{}: {}",
            member.name,
            supply::without_name(&member.name, halt)
        ),
    };
    let lines: Vec<_> = members.iter().zip(&outcomes).map(line).collect();
    if !purge.dry_run {
        let what = if purge.binlogs { "binlogs" } else { "thl" };
        let note = Action::Note.saying(format!("purge {what}: {}", lines.join(". ")));
        let note = |_: &_| Ok::<_, RaftError>(Some(note.clone()));
        manager.commit(Author::Operator(actor), note).await?;
    }
    let answered = |(member, outcome): (&&Member, &Result<_, _>)| {
        outcome.is_ok() || now.report(member).is_none()
    };
    verdict(
        members.iter().zip(&outcomes).all(answered),
        lines.join("\n"),
    )
}

async fn trim(
    manager: &Manager,
    now: &Situation,
    member: &Member,
    laggard: &Laggard,
    Purge { binlogs, dry_run }: Purge,
) -> Result<String, Halt> {
    let (node, mut holder) = (&member.name, laggard.explanation());
    let trimmed = if binlogs {
        let keep_from = match purge::binlog_need(&now.state, member, laggard) {
            Ok(place) => place,
            Err(why) => return Ok(format!("all is held back: {why}")),
        };
        if keep_from.is_none() {
            holder = "its server or its agent still reads them".into();
        }
        let request = pb::TrimBinlogRequest {
            directive: Some(directive(&now.state)),
            keep_from: keep_from.into_wire(),
            dry_run,
        };
        ask_repair!(manager, node, trim_binlog, request).await?
    } else {
        let keep_from = laggard.needs_from().0;
        let request = pb::TrimLogRequest { keep_from, dry_run };
        ask_repair!(manager, node, trim_log, request).await?
    };
    let trimmed = Trimmed::from_wire(trimmed)?;
    Ok(purge::outcome(trimmed, dry_run, &holder))
}

pub async fn validate(manager: &Manager) -> Result<String, Failure> {
    manager.raft.read().await?;
    let now = manager.situation();
    let hosts = now.state.members.iter();
    let hosts = hosts.filter(|it| health::reachable(&now, it).is_ok() && !it.witness);
    let terms = hosts.map(|member| async {
        let call = ask_repair!(manager, &member.name, inspect_binlog, pb::Empty {});
        let answer = within(INSPECTION_LIMIT, "listing its binlog", call).await;
        let terms = answer.map_err(|halt| supply::without_name(&member.name, &halt));
        let terms = terms.and_then(|it| BinlogTerms::from_wire(it).map_err(|e| e.to_string()));
        (member.name.clone(), terms)
    });
    let mut evidence = Evidence {
        holdings: supply::holdings(manager).await,
        binlogs: Default::default(),
        now: Timestamp::now(),
    };
    let mut unseen = Vec::new();
    for (node, terms) in join_all(terms.collect::<Vec<_>>()).await {
        match terms {
            Ok(terms) => drop(evidence.binlogs.insert(node, terms)),
            Err(why) => unseen.push(format!("{node}: its binlog cannot be examined: {why}")),
        }
    }
    let warnings = [validate::warnings(&now, &evidence), unseen].concat();
    let mut lines: Vec<_> = warnings.iter().map(|it| format!("WARNING: {it}")).collect();
    let service = &now.config.service;
    lines.push(match warnings.len() {
        0 => format!("SERVICE '{service}' IS VALID"),
        count => format!("SERVICE '{service}' HAS {count} WARNING(S)"),
    });
    Ok(lines.join("\n"))
}

pub async fn orphans(manager: &Manager, node: &NodeName) -> Result<String, Failure> {
    command::member(&manager.situation(), node)?;
    let call = ask!(manager, node, list_orphans, pb::Empty {});
    let list = within(EFFECT_LIMIT, "listing its orphans", call).await?;
    Ok(match list.text.trim_end() {
        "" => format!(
            "{node} has saved no orphans. A former primary looks for them when it is recovered"
        ),
        text => text.to_owned(),
    })
}
fn verdict(success: bool, text: String) -> Result<String, Failure> {
    match success {
        true => Ok(text),
        false => Err(FailureKind::Unsuccessful.because(text)),
    }
}
