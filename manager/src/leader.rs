//! What a manager does while it leads: applies the rules, and runs the journalled operation.

use crate::decide::{Errand, decide, membership};
use crate::manager::{Author, Manager};
use crate::operation::seat::{Commands, Seat};
use crate::operation::{self, Halt, calls};
use crate::raft::Leadership;
use crate::state::{Action, Founder};
use crate::workers::Workers;
use scheelite_proto::grpc::{IntoWire, pb};
use scheelite_proto::{Event, Generation, Grant, NodeName, OperationId};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};

const RETRY_PAUSE: Duration = Duration::from_millis(250);
const SEATING_INTERVAL: Duration = Duration::from_millis(100);
const TRANSFER_PAUSE: Duration = Duration::from_secs(2);
/// An errand that takes longer is begun afresh.
const ERRAND_LIMIT: Duration = Duration::from_secs(30);

pub async fn lead_when_elected(manager: Arc<Manager>) {
    let mut leadership = manager.raft.leadership();
    loop {
        let leading = matches!(*leadership.borrow_and_update(), Leadership::Leading { .. });
        tokio::select! {
            biased;
            changed = leadership.changed() => if changed.is_err() { return },
            () = lead(&manager), if leading => sleep(RETRY_PAUSE).await,
            () = keep_seating(&manager), if leading => {}
        }
    }
}

/// Never returns. Brings Raft's own membership into line with the state's.
async fn keep_seating(manager: &Manager) {
    let mut last_trouble = None;
    loop {
        let wanted = manager.until(membership::seating).await;
        let trouble = manager.raft.reseat(&wanted).await.err();
        if let Some(cause) = trouble.as_ref().filter(|_| trouble != last_trouble) {
            tracing::warn!(cause, "cannot change the managers' membership yet");
        }
        last_trouble = trouble;
        sleep(SEATING_INTERVAL).await;
    }
}

/// Returns only if no majority confirms this leader.
pub async fn lead(manager: &Arc<impl Seat>) {
    let Ok(inherited) = manager.read().await else {
        return;
    };
    tracing::info!("leading the managers");
    let inherited = operation::inherited(&inherited);
    let (mut errands, mut operations) = (
        Workers::<Errand>::default(),
        Workers::<OperationId>::default(),
    );
    let mut next_transfer = Instant::now();
    loop {
        let situation = manager.situation();
        let verdict = decide(&situation, manager.name());
        let running = situation
            .state
            .operation
            .as_ref()
            .map(|operation| operation.id);
        operations.keep(running.as_slice(), |id| {
            operation::run(manager.clone(), id, inherited == Some(id))
        });
        errands.keep(&verdict.errands, |errand| {
            run_errand(manager.clone(), errand)
        });
        if let Some(change) = verdict.changes.into_iter().next() {
            if let Err(error) = manager
                .propose(&situation.state, Author::Rules, change)
                .await
            {
                tracing::warn!(%error, "cannot commit a decision");
                sleep(RETRY_PAUSE).await;
            }
            continue;
        }
        if let Some(successor) = verdict
            .better_leader
            .filter(|_| Instant::now() >= next_transfer)
        {
            hand_over(&**manager, &successor).await;
            next_transfer = Instant::now() + TRANSFER_PAUSE;
            continue;
        }
        let news = manager.until(|now| {
            let same = now.state.revision == situation.state.revision && now.seen == situation.seen;
            (!same).then_some(())
        });
        news.await;
    }
}

/// No operation is begun meanwhile, because the next leader would have to turn it back.
async fn hand_over(manager: &impl Seat, successor: &NodeName) {
    tracing::info!(%successor, "moving the leadership off the primary's host");
    match manager.transfer_leadership(successor).await {
        Ok(()) => sleep(RETRY_PAUSE).await,
        Err(error) => tracing::warn!(%error, "the leadership stays here for now"),
    }
}

async fn run_errand(manager: Arc<impl Seat>, errand: Errand) {
    let manager = &*manager;
    let work = async {
        match &errand {
            Errand::Found(founders) => found(manager, founders).await,
            Errand::Open(node, generation, incarnation) => {
                // Only a leader that a majority has just confirmed may open a server.
                let state = manager.read().await?;
                if state.generation != *generation {
                    return Ok(());
                }
                calls::open(manager, &state, node, *incarnation).await
            }
            Errand::Protect(node, generation, grant) => {
                protect(manager, node, *generation, *grant).await
            }
            Errand::EndRelease(node, _) => {
                let directive = calls::directive(&manager.situation().state);
                calls::ask!(manager, node, end_release, directive)
                    .await
                    .map(drop)
            }
            Errand::Alarm(alarm) => pass_on(manager, alarm).await,
        }
    };
    let limit = match errand {
        Errand::Alarm(_) => ERRAND_LIMIT + manager.config().hook_timeout,
        _ => ERRAND_LIMIT,
    };
    match timeout(limit, work).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::warn!(%error, ?errand, "trying again"),
        Err(_) => tracing::warn!(?errand, "timed out; trying again"),
    }
    sleep(RETRY_PAUSE).await;
}

async fn pass_on(manager: &impl Seat, event: &Event) -> Result<(), Halt> {
    let (config, alarm) = (manager.config(), event.number);
    let Some(program) = &config.alarm_hook else {
        return Ok(());
    };
    let facts = [
        ("EVENT", "alarm".to_owned()),
        ("SERVICE", config.service.to_string()),
        ("NODE", manager.name().to_string()),
        ("NUMBER", alarm.to_string()),
        ("TEXT", event.text.clone()),
    ];
    // Its failure is no alarm, or it would be run for that without end.
    let text = match scheelite_hooks::run(program, &facts, config.hook_timeout).await {
        Ok(()) => format!("the on-alarm hook has run for event {alarm}"),
        Err(failure) => format!(
            "for event {alarm}, the on-alarm hook {} {failure}",
            program.display()
        ),
    };
    let proposal = Action::PassedOn { alarm }.saying(text);
    let commit = manager.commit(Author::Rules, |now| {
        Ok((now.state.alarms_passed_on < alarm).then(|| proposal.clone()))
    });
    commit.await.map(drop)
}

async fn found(manager: &impl Seat, founders: &[Founder]) -> Result<(), Halt> {
    let primary = &manager.config().first_primary;
    let contents = calls::ask!(manager, primary, enrol, pb::Enrolment::default()).await?;
    for founder in founders.iter().filter(|it| it.name != *primary) {
        let primary = Some(contents.clone());
        calls::ask!(manager, &founder.name, enrol, pb::Enrolment { primary }).await?;
    }
    let found = Action::Found {
        members: founders.to_vec(),
        primary: primary.clone(),
    };
    let proposal = found.saying(format!("the service begins with {primary} as its primary"));
    let commit = manager.commit(Author::Rules, |now| {
        Ok((now.state.generation == Generation(0)).then(|| proposal.clone()))
    });
    commit.await.map(drop)
}

async fn protect(
    manager: &impl Seat,
    primary: &NodeName,
    generation: Generation,
    grant: Grant,
) -> Result<(), Halt> {
    let unchanged = |state: &crate::state::State| {
        state.generation == generation
            && state
                .unprotected
                .as_ref()
                .is_some_and(|it| it.grant == grant)
    };
    let state = manager.situation().state;
    if !unchanged(&state) {
        return Ok(());
    }
    let request = pb::ProtectRequest {
        directive: state.directive().into_wire(),
        grant: grant.0,
    };
    calls::ask!(manager, primary, protect, request).await?;
    let proposal = Action::Protect.saying("the service is PROTECTED again");
    let commit = manager.commit(Author::Rules, |now| {
        Ok(unchanged(&now.state).then(|| proposal.clone()))
    });
    commit.await.map(drop)
}
