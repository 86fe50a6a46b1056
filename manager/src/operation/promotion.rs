//! The steps of a switch or a failover.

use super::calls::{self, ask, directive, while_advancing, while_alive, within};
use super::seat::{Commands, Seat};
use super::{Halt, Turn, recovery, sealing};
use crate::decide::chase::{self, Chase};
use crate::decide::{Situation, routes};
use crate::state::{Action, Promotion, Purpose, Step};
use scheelite_proto::grpc::FromWire;
use scheelite_proto::{BinlogPosition, NodeName, Seqno, Standing};
use std::time::Duration;
use tokio::time::Instant;

const LOOK_AGAIN: Duration = Duration::from_millis(250);
const OPEN_LIMIT: Duration = Duration::from_secs(30);

pub async fn take_step(
    turn: &Turn<'_, impl Seat>,
    promotion: &Promotion,
    inherited: bool,
) -> Result<(), Halt> {
    let may_go_back = promotion.purpose == Purpose::Switch
        && promotion.reverted.is_none()
        && matches!(promotion.step, Step::Freeze | Step::Seal);
    let outcome = match promotion.step {
        // The connectors may have let writers in again since the candidate caught up.
        _ if inherited && (may_go_back || promotion.step == Step::Quiesce) => Err(Halt::Failed(
            "the managers' leader changed before it had committed".into(),
        )),
        Step::CatchUp => catch_up(turn, promotion).await,
        Step::Quiesce => quiesce(turn, promotion).await,
        Step::Freeze => freeze(turn, promotion).await,
        Step::Seal => sealing::seal_and_appoint(turn, promotion).await,
        Step::Apply => apply(turn, promotion).await,
        Step::Open => open(turn, promotion).await,
        Step::Rejoin => rejoin(turn, promotion).await,
    };
    match outcome {
        Err(Halt::Failed(reason)) if may_go_back => {
            let text = format!("going back to {}: {reason}", promotion.from);
            turn.commit(Action::Revert { reason }.alarming(text)).await
        }
        Err(Halt::Failed(reason)) => {
            turn.fail(format!("the {} failed: {reason}", turn.operation.task))
                .await
        }
        outcome => outcome,
    }
}

async fn catch_up(
    turn: &Turn<'_, impl Seat>,
    Promotion { from, to, .. }: &Promotion,
) -> Result<(), Halt> {
    let manager = turn.manager;
    outwait_long_writes(manager, from).await?;
    close_in(manager, from, to).await?;
    if routes::has_clients(&manager.situation()) {
        let text = format!("{to} is close behind; the connectors hold new clients");
        return turn.commit(Action::Enter(Step::Quiesce).saying(text)).await;
    }
    let text = format!("{to} is close behind; freezing writes on {from}");
    turn.commit(Action::Enter(Step::Freeze).saying(text)).await
}

/// A freeze would hold up every other write for as long as it waited for these.
async fn outwait_long_writes(manager: &impl Seat, from: &NodeName) -> Result<(), Halt> {
    let limit = manager.config().switch_timeout;
    let waiting_since = Instant::now();
    while let Some(writes) = calls::long_writes(manager, from).await {
        if waiting_since.elapsed() >= limit {
            let way_out = "wait for that to end, or KILL it; no write was held up";
            return Err(Halt::Failed(format!("{writes}; {way_out}")));
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    }
    Ok(())
}

/// Returns once `to` is so close behind `from` that a freeze will be short.
async fn close_in(manager: &impl Seat, from: &NodeName, to: &NodeName) -> Result<(), Halt> {
    let limit = manager.config().switch_timeout;
    let applied = |now: &Situation| now.applied(to);
    let what = format!("in which {to} applied nothing; look for a lock or a long statement there");
    let (mut rounds, mut chase) = (Vec::new(), Chase::GoOn);
    while chase != Chase::Freeze {
        let began = Instant::now();
        let target = manager
            .situation()
            .seen
            .reports
            .get(from)
            .and_then(|report| report.committed);
        let reach = while_alive(manager, to, calls::await_applied(manager, to, target));
        let round = while_advancing(manager, limit, &what, applied, reach);
        if chase == Chase::Trial {
            tokio::time::timeout(limit, round).await.map_err(|_| {
                Halt::Failed(format!(
                    "{to} does not catch up with the writes of {from}; lessen the load, or name another node; no write was held up"
                ))
            })??;
        } else {
            round.await?;
        }
        rounds.push(began.elapsed());
        chase = chase::judge(&rounds, limit);
    }
    Ok(())
}

/// The connectors close each connection as soon as it is between transactions, so idle ones cost no time.
async fn quiesce(
    turn: &Turn<'_, impl Seat>,
    Promotion { from, to, .. }: &Promotion,
) -> Result<(), Halt> {
    let (manager, revision) = (turn.manager, turn.began.state.revision);
    let quiet = manager.until(|now| {
        let mut connectors = now.seen.connectors.iter();
        (connectors.all(|it| it.revision >= revision && it.writers == 0)).then_some(())
    });
    let grace = manager.config().switch_grace;
    let waited = async { Ok(tokio::time::timeout(grace, quiet).await) };
    let text = match while_alive(manager, to, waited).await? {
        Ok(()) => format!("the connectors' clients have finished; freezing writes on {from}"),
        Err(_) => format!("the connectors' grace of {grace:?} is over; freezing writes on {from}"),
    };
    turn.commit(Action::Enter(Step::Freeze).saying(text)).await
}

async fn freeze(
    turn: &Turn<'_, impl Seat>,
    Promotion { from, to, .. }: &Promotion,
) -> Result<(), Halt> {
    let (manager, limit) = (turn.manager, turn.manager.config().switch_timeout);
    let began = Instant::now();
    let frozen = while_alive(
        manager,
        from,
        ask!(manager, from, freeze, directive(&turn.began.state)),
    );
    let what = format!("making {from} read-only; a long write or a table lock may be in the way");
    let last = match within(limit, &what, frozen).await {
        Err(Halt::Failed(why)) => {
            let writes = calls::long_writes(manager, from).await;
            let reasons: Vec<_> = [why].into_iter().chain(writes).collect();
            return Err(Halt::Failed(reasons.join("; ")));
        }
        frozen => frozen?.seqno.map(Seqno),
    };

    let applied = while_alive(manager, to, calls::await_applied(manager, to, last));
    let what = format!("waiting for {to} to apply the last writes");
    within(limit.saturating_sub(began.elapsed()), &what, applied).await?;
    let text = format!(
        "writes are frozen at seqno {}, which {to} has applied; sealing the logs",
        Seqno::signed(last)
    );
    turn.commit(Action::Enter(Step::Seal).saying(text)).await
}

/// There is no deadline: a backlog, a lock or a long ALTER is waited out, and nothing is skipped.
async fn apply(turn: &Turn<'_, impl Seat>, Promotion { to, .. }: &Promotion) -> Result<(), Halt> {
    let (manager, state) = (turn.manager, &turn.began.state);
    // A primary that is appointed again holds all that it wrote, and goes on where its log ended.
    let resumed = state
        .member(to)
        .and_then(|member| state.history.reign(member.led?)?.end.clone());
    let position = match resumed {
        Some(position) => position,
        None => {
            let take_over =
                while_alive(manager, to, ask!(manager, to, take_over, directive(state)));
            let started = tokio::select! {
                biased;
                started = take_over => started?,
                () = manager.until(|now| lost_tail(now, to).then_some(())) => {
                    return Err(Halt::Failed(format!("{to} lost its log before it had applied it")));
                }
            };
            BinlogPosition::from_wire(started.position)?
        }
    };
    let text = format!(
        "PUT THE NEW MASTER '{}' ONLINE at {position}",
        turn.began.qualified(to)
    );
    turn.commit(Action::Start { position }.saying(text)).await
}

/// Nothing refills a log until a reign begins, so only another promotion can give it the tail again.
fn lost_tail(now: &Situation, candidate: &NodeName) -> bool {
    let member = now.state.member(candidate);
    (member.and_then(|member| now.fresh_report(member))).is_some_and(|report| {
        let held = report.stored_seqno().max(report.applied_seqno());
        report.standing == Standing::Refilling && held < now.state.history.committed()
    })
}

async fn open(turn: &Turn<'_, impl Seat>, promotion: &Promotion) -> Result<(), Halt> {
    let (manager, state, to) = (turn.manager, &turn.began.state, &promotion.to);
    if state.writes_allowed() {
        let work = async {
            let incarnation = |now: &Situation| {
                now.seen
                    .reports
                    .get(to)
                    .map(|report| report.server.incarnation)
            };
            loop {
                let seen = manager.until(incarnation).await;
                tokio::select! {
                    biased;
                    opened = calls::open(manager, state, to, seen) => return opened,
                    _ = manager.until(|now| incarnation(now).filter(|now| *now != seen)) => {}
                }
            }
        };
        within(
            OPEN_LIMIT,
            &format!("opening {to} for writes"),
            while_alive(manager, to, work),
        )
        .await?;
    }
    let name = turn.began.qualified(to);
    match (promotion.purpose, &promotion.reverted) {
        (_, Some(reason)) => {
            turn.fail(format!(
                "the switch was turned back, and {to} is still the primary: {reason}"
            ))
            .await
        }
        (Purpose::Switch, None) => {
            let text = format!("{to} takes writes; making {} a replica", promotion.from);
            turn.commit(Action::Enter(Step::Rejoin).saying(text)).await
        }
        (Purpose::Failover, None) => {
            turn.succeed(format!("FAILOVER TO '{name}' WAS SUCCESSFUL"))
                .await
        }
        (Purpose::Restart, None) => {
            turn.succeed(format!("RESTART ON '{name}' WAS SUCCESSFUL"))
                .await
        }
        (Purpose::Start | Purpose::Reinstate, None) => {
            turn.succeed(format!("'{name}' is the master")).await
        }
    }
}

/// The roles have changed whatever becomes of the old primary.
async fn rejoin(
    turn: &Turn<'_, impl Seat>,
    Promotion { from, to, .. }: &Promotion,
) -> Result<(), Halt> {
    let success = format!("SWITCH TO '{}' WAS SUCCESSFUL", turn.began.qualified(to));
    match recovery::recover(turn, from, recovery::ManualShun::Keep).await {
        Ok(()) => turn.succeed(success).await,
        Err(Halt::Failed(why)) => {
            let text = format!("{success}, but {from} is not back in service: {why}");
            turn.commit(Action::Finish { success: true }.alarming(text))
                .await
        }
        Err(halt) => Err(halt),
    }
}
