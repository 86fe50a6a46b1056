//! The heart of a promotion: seal a majority, copy the longest tail to a majority, record its end.

use super::calls::{ask, directive, while_advancing};
use super::seat::{Commands, Seat};
use super::{Halt, Turn};
use crate::decide::seal::{self, Answers, Tail};
use crate::decide::{Situation, errant, health};
use crate::state::{Action, Promotion, Purpose};
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use scheelite_proto::grpc::{FromWire, pb};
use scheelite_proto::{Errant, Link, NodeName, SealAnswer, Seqno, list_names};
use std::pin::pin;
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// While protected, draining only saves the old primary from orphans, and is not worth a long outage.
const QUICK_DRAIN: Duration = Duration::from_secs(1);
const WHOLE_DRAIN: Duration = Duration::from_secs(24 * 3600);
const ANSWER_LIMIT: Duration = Duration::from_secs(5);
/// A candidate has at most a moment's binlog left to read, and the service is down meanwhile.
const LAST_LOOK_LIMIT: Duration = Duration::from_secs(2);
const COPY_LIMIT: Duration = Duration::from_secs(60);

pub async fn seal_and_appoint(
    turn: &Turn<'_, impl Seat>,
    promotion: &Promotion,
) -> Result<(), Halt> {
    let (state, from) = (&turn.began.state, &promotion.from);
    let lease_over = Instant::now() + seal::lease_wait(turn.manager.config());
    let mut tail = seal_majority(turn, promotion).await?;
    let holders = copy_tail(turn, promotion, &tail).await?;
    if promotion.purpose == Purpose::Restart {
        tail.last = tail
            .last
            .or_else(|| applied_by_replica(&turn.began, &promotion.to));
    } else {
        refuse_errant_candidate(turn, promotion).await?;
    }
    if state.leased() && !tail.holders.contains(from) && !tail.lacking.contains(from) {
        sleep_until(lease_over).await;
    }
    let mut text = format!(
        "generation {}: the log ends at seqno {}, stored on {}; {} is appointed",
        turn.began.state.generation,
        Seqno::signed(tail.last.as_ref().map(|last| last.seqno)),
        list_names(&holders),
        promotion.to,
    );
    let appoint = Action::Appoint { last: tail.last };
    if tail.lossy {
        text += &match promotion.force {
            true => format!(
                "; by force, so later commits of {from} are lost and it may still be taking writes"
            ),
            false => format!(
                "; any later commits of {from} are left behind, and `datasource {from} orphans` lists them once it is back"
            ),
        };
        return turn.commit(appoint.alarming(text)).await;
    }
    turn.commit(appoint.saying(text)).await
}

/// A replica whose log is empty still has its database.
fn applied_by_replica(situation: &Situation, node: &NodeName) -> Option<Link> {
    let member = situation.state.member(node).filter(|it| it.led.is_none())?;
    situation.report(member)?.applied.clone()
}

/// The candidate was chosen by its last report, which lacks a write made just before.
async fn refuse_errant_candidate(
    turn: &Turn<'_, impl Seat>,
    Promotion { from, to, .. }: &Promotion,
) -> Result<(), Halt> {
    let Some(candidate) = turn.began.state.member(to).filter(|_| from != to) else {
        return Ok(());
    };
    let look = ask!(turn.manager, to, find_errant, pb::Empty {});
    let Ok(Ok(answer)) = timeout(LAST_LOOK_LIMIT, look).await else {
        tracing::warn!(%to, "going on without a last look for errant writes");
        return Ok(());
    };
    let found = answer.errant.and_then(|it| Errant::from_wire(it).ok());
    let Some(found) = found.filter(|found| candidate.has_not_accepted(found)) else {
        return Ok(());
    };
    turn.commit_with(|now| {
        let unknown = now.state.member(to).is_some_and(|it| it.errant.is_none());
        Ok(unknown.then(|| errant::record(to, found.clone())))
    })
    .await?;
    Err(Halt::Failed(format!(
        "{to} cannot be promoted: {}",
        found.text
    )))
}

async fn seal_majority(turn: &Turn<'_, impl Seat>, promotion: &Promotion) -> Result<Tail, Halt> {
    let (manager, state, from) = (turn.manager, &turn.began.state, &promotion.from);
    // Under a lease, a server that hangs is left behind like a host that is silent.
    let hangs = |member| health::death(&turn.began, member) == Some(health::Death::ServerHung);
    let hopeless = state.leased() && state.member(from).is_some_and(hangs);
    let drain = if seal::must_drain(state, promotion) && !hopeless {
        WHOLE_DRAIN
    } else {
        QUICK_DRAIN
    };
    let drain_millis = u64::try_from(drain.as_millis()).unwrap_or(u64::MAX);
    let request = pb::SealRequest {
        directive: Some(directive(state)),
        drain_millis,
    };
    let mut calls: FuturesUnordered<_> = (state.voters())
        .map(|member| {
            ask!(manager, &member.name, seal, request.clone()).map(|answer| (&member.name, answer))
        })
        .collect();

    // The old primary's answer is worth waiting for as long as its agent is heard.
    let unheard = manager.until(|now| (!now.seen.reports.contains_key(from)).then_some(()));
    let mut outgoing_lost = pin!(tokio::time::timeout(drain + QUICK_DRAIN, unheard));
    let mut deadline = pin!(sleep(ANSWER_LIMIT));
    let (mut answers, mut awaiting_outgoing) = (Answers::new(), state.votes(from));
    loop {
        tokio::select! {
            biased;
            Some((node, answer)) = calls.next() => {
                awaiting_outgoing &= node != from;
                match answer.and_then(|wire| Ok(SealAnswer::from_wire(wire)?)) {
                    Ok(answer) => drop(answers.insert(node.clone(), answer)),
                    Err(error) => tracing::warn!(%error, "an agent did not take the seal"),
                }
            }
            _ = &mut outgoing_lost, if awaiting_outgoing => awaiting_outgoing = false,
            () = &mut deadline, if !awaiting_outgoing => {}
        }
        match seal::judge(state, promotion, &answers) {
            _ if awaiting_outgoing => {}
            Ok(tail) => return Ok(tail),
            Err(shortfall) if calls.is_empty() || deadline.is_elapsed() => {
                return Err(Halt::Failed(shortfall.to_string()));
            }
            Err(_) => {}
        }
    }
}

/// Gives the logs that have the tail. A straggler is not waited for.
async fn copy_tail(
    turn: &Turn<'_, impl Seat>,
    promotion: &Promotion,
    tail: &Tail,
) -> Result<Vec<NodeName>, Halt> {
    let (manager, state) = (turn.manager, &turn.began.state);
    let copy = async {
        let mut copies: FuturesUnordered<_> = tail
            .lacking
            .iter()
            .map(|node| fetch(turn, tail, node))
            .collect();
        let (mut holders, mut errors) = (tail.holders.clone(), Vec::new());
        while !seal::copied(state, promotion, &holders) {
            match copies.next().await {
                Some(Ok(node)) => holders.push(node),
                Some(Err(error)) => errors.push(error.to_string()),
                None if promotion.force && holders.contains(&promotion.to) => break,
                None => {
                    return Err(Halt::Failed(format!(
                        "the tail could not be copied to a majority; `set force true` and `failover to {}` go on with that log alone ({})",
                        tail.source,
                        errors.join("; ")
                    )));
                }
            }
        }
        holders.sort();
        Ok(holders)
    };
    let party_lost = manager.until(|now| {
        let lost = |node: &&_| now.seen.silent.contains(*node);
        let left = tail.holders.len() + tail.lacking.iter().filter(|node| !lost(node)).count();
        let vital = [&tail.source, &promotion.to].into_iter().find(lost);
        vital.or_else(|| {
            tail.lacking
                .iter()
                .find(lost)
                .filter(|_| left < state.majority())
        })
    });
    let stored =
        |now: &Situation| -> Vec<_> { tail.lacking.iter().map(|node| now.stored(node)).collect() };
    tokio::select! {
        biased;
        copied = while_advancing(manager, COPY_LIMIT, "copying the tail", stored, copy) => copied,
        node = party_lost => Err(Halt::Failed(format!("{node} went silent while the tail was being copied"))),
    }
}

/// A log that was refilled may begin too late to serve `node`, so the other holders are tried too.
async fn fetch(turn: &Turn<'_, impl Seat>, tail: &Tail, node: &NodeName) -> Result<NodeName, Halt> {
    let from = async |source: &NodeName| {
        let request = pb::FetchRequest {
            directive: Some(directive(&turn.began.state)),
            source: source.to_string(),
            through: tail.last.as_ref().map_or(0, |last| last.seqno.0),
        };
        ask!(turn.manager, node, fetch, request)
            .await
            .map(|_| node.clone())
    };
    let mut outcome = from(&tail.source).await;
    for holder in &tail.holders {
        if outcome.is_err() && *holder != tail.source {
            outcome = from(holder).await;
        }
    }
    outcome
}
