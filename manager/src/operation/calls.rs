//! Calls to agents, and the ways in which waiting for one ends.

use super::Halt;
use super::seat::{Commands, Seat};
use crate::decide::{Situation, health};
use crate::state::State;
use scheelite_proto::grpc::{IntoWire, explain, pb};
use scheelite_proto::{Incarnation, NodeName, Seqno};
use std::time::Duration;
use tokio::time::{sleep, timeout};
use tonic::{Code, Response, Status};

pub const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Repeats a call until the agent answers or refuses for good. The caller sets the deadline.
pub async fn call<S: Seat, T, Reply: Future<Output = Result<Response<T>, Status>>>(
    manager: &S,
    node: &NodeName,
    send: impl Fn(S::Agent) -> Reply,
) -> Result<T, Halt> {
    repeat(node, || manager.agent(node), send).await
}

/// The same through any of the agent's services.
pub async fn repeat<Client, T, Reply: Future<Output = Result<Response<T>, Status>>>(
    node: &NodeName,
    client: impl Fn() -> Result<Client, Status>,
    send: impl Fn(Client) -> Reply,
) -> Result<T, Halt> {
    let mut last_cause = String::new();
    loop {
        let status = match async { send(client()?).await }.await {
            Ok(response) => return Ok(response.into_inner()),
            Err(status) => status,
        };
        let cause = explain(&status);
        if matches!(
            status.code(),
            Code::FailedPrecondition | Code::InvalidArgument | Code::NotFound | Code::Unimplemented
        ) {
            return Err(Halt::Failed(format!("{node}: {cause}")));
        }
        if cause != last_cause {
            tracing::info!(%node, cause, "calling the agent again");
            last_cause = cause;
        }
        sleep(RETRY_PAUSE).await;
    }
}

/// `call` for one method of the agent, with a request that is sent anew each time.
macro_rules! ask {
    ($manager:expr, $node:expr, $method:ident, $request:expr) => {{
        let request = $request;
        $crate::operation::calls::call($manager, $node, move |mut agent| {
            let request = Clone::clone(&request);
            async move { agent.$method(request).await }
        })
    }};
}
pub(crate) use ask;

/// The same through the client of another of the agent's services.
macro_rules! ask_through {
    ($client:ty, $manager:expr, $node:expr, $method:ident, $request:expr) => {{
        let (manager, node, request) = ($manager, $node, $request);
        let client =
            move || $crate::operation::seat::Seat::channel(manager, node).map(<$client>::new);
        $crate::operation::calls::repeat(node, client, move |mut agent| {
            let request = Clone::clone(&request);
            async move { agent.$method(request).await }
        })
    }};
}
pub(crate) use ask_through;

macro_rules! ask_repair {
    ($($call:tt)+) => {
        $crate::operation::calls::ask_through!(
            scheelite_proto::grpc::pb::repair_client::RepairClient<_>,
            $($call)+
        )
    };
}
pub(crate) use ask_repair;

pub fn directive(state: &State) -> pb::Directive {
    state.directive().into_wire()
}

pub async fn open(
    manager: &impl Seat,
    state: &State,
    node: &NodeName,
    incarnation: Incarnation,
) -> Result<(), Halt> {
    let request = pb::OpenRequest {
        directive: Some(directive(state)),
        incarnation: incarnation.0,
    };
    ask!(manager, node, open, request).await.map(drop)
}

pub async fn await_applied(
    manager: &impl Seat,
    node: &NodeName,
    seqno: Option<Seqno>,
) -> Result<(), Halt> {
    ask!(
        manager,
        node,
        await_applied,
        pb::Reached {
            seqno: seqno.into_wire()
        }
    )
    .await
    .map(drop)
}

/// Gives up as soon as `node` is known to be dead.
pub async fn while_alive<T>(
    manager: &impl Seat,
    node: &NodeName,
    work: impl Future<Output = Result<T, Halt>>,
) -> Result<T, Halt> {
    let died = manager.until(|now| {
        let member = now.state.member(node)?;
        health::death(now, member).map(|death| death.sentence(member))
    });
    tokio::select! {
        biased;
        outcome = work => outcome,
        cause = died => Err(Halt::Failed(cause)),
    }
}

/// For work that needs the agent of `node`, and not its server.
pub async fn while_heard<T>(
    manager: &impl Seat,
    node: &NodeName,
    work: impl Future<Output = Result<T, Halt>>,
) -> Result<T, Halt> {
    let unheard = manager.until(|now| (!now.seen.reports.contains_key(node)).then_some(()));
    tokio::select! {
        biased;
        outcome = work => outcome,
        () = unheard => Err(Halt::Failed(format!("the agent of {node} does not answer"))),
    }
}

/// `what` completes "timed out ...".
pub async fn within<T>(
    limit: Duration,
    what: &str,
    work: impl Future<Output = Result<T, Halt>>,
) -> Result<T, Halt> {
    timeout(limit, work)
        .await
        .unwrap_or_else(|_| Err(timed_out(limit, what)))
}

/// A deadline that begins again whenever `progress` changes.
pub async fn while_advancing<T, Progress: PartialEq + Send + Sync>(
    manager: &impl Seat,
    limit: Duration,
    what: &str,
    progress: impl Fn(&Situation) -> Progress + Sync,
    work: impl Future<Output = Result<T, Halt>>,
) -> Result<T, Halt> {
    let stalled = async {
        let mut last = progress(&manager.situation());
        while let Ok(next) = timeout(
            limit,
            manager.until(|now| Some(progress(now)).filter(|next| *next != last)),
        )
        .await
        {
            last = next;
        }
    };
    tokio::select! {
        biased;
        outcome = work => outcome,
        () = stalled => Err(timed_out(limit, what)),
    }
}

fn timed_out(limit: Duration, what: &str) -> Halt {
    Halt::Failed(format!("timed out after {limit:?} {what}"))
}

/// What a freeze of `node` would have to wait for. None also if it does not say, which the freeze
/// itself will then meet.
pub async fn long_writes(manager: &impl Seat, node: &NodeName) -> Option<String> {
    let call = ask!(manager, node, find_long_writes, pb::Empty {});
    let answer = within(Duration::from_secs(2), "listing its writes", call).await;
    let found = answer.ok()?.descriptions;
    (!found.is_empty()).then(|| format!("on {node}, {}", found.join(", and ")))
}
