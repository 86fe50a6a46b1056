//! Carries out an operator's command on whichever manager received it.

use super::{check, effect, heartbeat, logs, minority, wait};
use crate::decide::command::{self, Objection, Plan, Planned};
use crate::decide::{
    Situation, backoff, designation, drain, errant, explain, maintenance, membership, orders,
    provision, rebuild, restart, restore,
};
use crate::manager::{Author, Manager};
use crate::operation::{calls, supply};
use scheelite_proto::{Command, CommandRequest, DatasourceAction, Failure, FailureKind, Progress};
use std::time::Duration;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, timeout_at};

/// How long an objection that may pass is given to do so, so that scripts need no sleeps.
pub const PATIENCE: Duration = Duration::from_secs(3);
pub const EFFECT_LIMIT: Duration = Duration::from_secs(30);

pub type Listener = UnboundedSender<Progress>;

type Planner<'a> = &'a (dyn Fn(&Situation) -> Planned + Sync);

pub async fn run(manager: &Manager, request: &CommandRequest, listener: &Listener) {
    let last = carry_out(manager, request, listener)
        .await
        .unwrap_or_else(Progress::Failed);
    let _ = listener.send(last);
}

async fn carry_out(
    manager: &Manager,
    request: &CommandRequest,
    listener: &Listener,
) -> Result<Progress, Failure> {
    let holdings;
    let plan: Planner = match &request.command {
        Command::Wait(condition, limit) => {
            return for_listener(listener, wait::until(manager, condition, *limit, listener)).await;
        }
        Command::Heartbeat => return for_listener(listener, heartbeat::run(manager)).await,
        Command::Orphans(node) => {
            return for_listener(listener, logs::orphans(manager, node)).await;
        }
        Command::Check(scope) => {
            return for_listener(listener, check::run(manager, scope, listener)).await;
        }
        Command::Rebuild(asked) if asked.dry_run => {
            let plan = logs::rehearse_rebuild(manager, asked.dir.as_deref());
            return for_listener(listener, plan).await;
        }
        Command::Rebuild(asked) => {
            holdings = supply::holdings(manager).await;
            &|now| rebuild::begin(now, &holdings, asked.dir.as_deref())
        }
        Command::Purge(purge) => {
            let outcome = logs::purge(manager, &request.actor, *purge).await;
            return outcome.map(Progress::Done);
        }
        Command::Validate => return for_listener(listener, logs::validate(manager)).await,
        Command::ReleaseCommits => return minority::release(manager, request).await,
        Command::Add(node) => &|now| membership::add(now, node),
        Command::Remove(node) => &|now| membership::remove(now, node),
        Command::RecoverUsing(node) => &|now| restart::with_majority(now, node, request.force),
        Command::SetPolicy(policy) => &|now| Ok(maintenance::set_policy(now, *policy)),
        Command::Maintain(terms) => &|now| Ok(maintenance::begin(now, terms)),
        Command::Designate(node, what, on) => &|now| designation::designate(now, node, *what, *on),
        Command::Explain => &|now| explain::explain(now, &manager.name),
        Command::ClearBackoff => &|now| Ok(backoff::clear(now)),
        Command::DrySwitch(target) => &|now| {
            Ok(explain::rehearse(
                now,
                command::switch(now, target.as_ref())?,
            ))
        },
        Command::DryFailover(target) => &|now| {
            Ok(explain::rehearse(
                now,
                command::failover(now, target.as_ref(), request.force)?,
            ))
        },
        Command::Replicator(node, action) => &|now| command::replicator(now, node, *action),
        Command::Instruct(node, what) => &|now| orders::instruct(now, node, what),
        Command::Datasource(node, DatasourceAction::Welcome) => {
            &|now| errant::welcome(now, node, request.force)
        }
        Command::Datasource(node, DatasourceAction::Recover) => {
            &|now| provision::recover(now, node, request.force)
        }
        Command::Provision(order) => &|now| provision::provision(now, order),
        Command::CancelProvision => &|now| Ok(provision::cancel(now)),
        Command::Restored(restored) => {
            super::restore::place(manager, request, restored).await?;
            &|now| restore::go_on(now, restored)
        }
        Command::Datasource(node, action) => &|now| command::datasource(now, node, *action),
        Command::Drain(node, limit) => &|now| drain::drain(now, node, *limit),
        Command::Recover => &|now| command::recover(now, None),
        Command::Switch(target) => &|now| command::switch(now, target.as_ref()),
        Command::Failover(target) => &|now| command::failover(now, target.as_ref(), request.force),
    };
    let read = manager.raft.read().await;
    if let Some(survivor) = minority::survivor(manager, request, &read).await? {
        return minority::restart(manager, request, &survivor, read.is_ok(), listener).await;
    }
    enact(manager, request, plan, listener).await
}

/// Plans again whenever the state has moved on before the change could commit.
async fn enact(
    manager: &Manager,
    request: &CommandRequest,
    plan: Planner<'_>,
    listener: &Listener,
) -> Result<Progress, Failure> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let _ = timeout_at(
            deadline,
            manager.until(|now| (!matches!(plan(now), Err(Objection::ForNow(_)))).then_some(())),
        )
        .await;
        let situation = manager.situation();
        let Plan {
            question,
            change,
            then,
            done,
            mut notes,
        } = plan(&situation)?;
        if let (Command::DrySwitch(_), Some(primary)) =
            (&request.command, situation.state.primary())
        {
            let writes = calls::long_writes(manager, &primary.name).await;
            notes.extend(writes.map(|writes| format!("A switch would have to wait: {writes}")));
        }
        if let Some(question) = question.filter(|_| !request.confirmed) {
            return Ok(Progress::Question(question));
        }
        if let Some(change) = change
            && manager
                .propose(&situation.state, Author::Operator(&request.actor), change)
                .await?
                .is_err()
        {
            continue;
        }
        let answer = async {
            let done = effect::see_through(manager, &situation, then, done, listener).await?;
            Ok([vec![done], notes].concat().join("\n"))
        };
        return for_listener(listener, answer).await;
    }
}

/// What is only waited for can be dropped when nobody listens any more.
async fn for_listener(
    listener: &Listener,
    work: impl Future<Output = Result<String, Failure>>,
) -> Result<Progress, Failure> {
    tokio::select! {
        done = work => done.map(Progress::Done),
        () = listener.closed() => Err(FailureKind::Unsuccessful.because("nobody is listening")),
    }
}
