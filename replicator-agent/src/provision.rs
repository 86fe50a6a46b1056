//! Replaces this node's database with a copy of another's, and serves such copies.
//!
//! The managers mark the node before the first change and until the last, so nothing here has to be
//! atomic: a copy that is cut short is simply made again.

mod api;
mod backup;
mod clone;
mod dump;
mod installation;
mod lifecycle;
mod program;
mod source;

pub use installation::keep_note;

use crate::agent::{Agent, Applied};
use crate::control::rejoin;
use crate::protocol::fence::Fence;
use crate::server::{self, depose, dialect, dialect::Dialect};
use crate::stage::Phase;
use crate::trouble::{Result, Trouble};
use crate::{errant, restore};
use installation::Installation;
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::grpc::pb::{self, provisioning_client::ProvisioningClient};
use scheelite_proto::grpc::{Channel, IntoWire};
use scheelite_proto::{BinlogPosition, CopyProgress, Link, Method, NodeName, OperationId, Seqno};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, watch};

const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// For the rollback of whatever an earlier copy left running.
const EARLIER_COPY_SECONDS: u64 = 600;

type Outcome = watch::Receiver<Option<Result<Option<Seqno>>>>;

#[derive(Default)]
pub struct Copies {
    latest: Mutex<Option<(OperationId, Outcome)>>,
    pub progress: watch::Sender<Option<CopyProgress>>,
}

#[derive(Debug, Clone)]
struct Order {
    operation: OperationId,
    source: NodeName,
    method: Option<Method>,
    threads: u64,
    automatic: bool,
}

/// One copy, on its target.
struct Job<'a> {
    agent: &'a Agent,
    order: &'a Order,
    method: Method,
    installation: Installation,
    expected_bytes: u64,
}

impl<'a> Job<'a> {
    /// Fails if anything that can be known beforehand is in the way.
    async fn prepare(agent: &'a Agent, order: &'a Order) -> Result<Self> {
        let (server, source) = (agent.server()?, &order.source);
        let installation = Installation::last_known(agent).await?;
        let method = match (order.method, installation.dialect()) {
            (Some(method), _) => method,
            (None, _) if lifecycle::ensure_configured(agent).is_err() => Method::Dump,
            (None, Dialect::MariaDb) => Method::Backup,
            (None, Dialect::MySql) => Method::Clone,
        };
        installation.ensure_has(method)?;
        if method != Method::Dump {
            lifecycle::rehearse(agent).await?;
        }
        if method != Method::Backup && !server.refresh().await?.online() {
            return Err(Trouble::Lasting(format!(
                "{method} needs its server running; start it, on an empty data directory with the \
                 agent's account if its own is damaged"
            )));
        }
        match method {
            Method::Dump => drop(dump::loader(&installation)?),
            Method::Backup => backup::ensure_can_receive(&installation)?,
            Method::Clone => clone::install_plugin(&mut server.connect().await?).await?,
        }
        ensure_same_account(agent, source)?;
        let prospect = pb::Prospect {
            method: method.into_wire(),
        };
        let offer = ProvisioningClient::new(agent.channel(source)?)
            .offer(prospect)
            .await;
        let from_source = |status| Trouble::from(status).during(format_args!("on {source}"));
        let donor = offer.map_err(from_source)?.into_inner();
        if donor.series != installation.series() {
            return Err(Trouble::Lasting(format!(
                "it runs {} and {source} runs {}, whose system tables differ; choose another source",
                installation.series(),
                donor.series
            )));
        }
        keep_orphans(agent, order).await?;
        Ok(Self {
            agent,
            order,
            method,
            installation,
            expected_bytes: donor.bytes,
        })
    }

    async fn run(&self) -> Result<Option<Seqno>> {
        self.agent.copies.progress.send_replace(Some(CopyProgress {
            expected: self.expected_bytes,
            ..CopyProgress::default()
        }));
        self.enter("stopping the applier");
        let mut applier = self.agent.apply_stage.state.subscribe();
        applier.wait_for(|it| it.phase == Phase::Idle).await?;
        let at = match self.method {
            Method::Dump => dump::receive(self).await?,
            Method::Backup => backup::receive(self).await?,
            Method::Clone => clone::receive(self).await?,
        };
        self.enter("finding its position");
        let link = self.take_position(&at).await?;
        self.fit_log(link.as_ref()).await?;
        let seqno = link.as_ref().map(|link| link.seqno);
        (self.agent.applied).send_replace(Applied {
            link,
            ..Applied::default()
        });
        Ok(seqno)
    }

    /// `at` is the copy's place in its source's binlog, which only a primary's copy needs.
    async fn take_position(&self, at: &BinlogPosition) -> Result<Option<Link>> {
        let (agent, server) = (self.agent, self.agent.server()?);
        let mut conn = server.position_session().await?;
        let trails = server.tracking.is_trailing(&mut conn).await?;
        restore::settle(agent, &mut conn, trails.then_some(at), restore::Cause::Copy).await?;
        // What the binlog holds so far, a torn write included, belongs to the old database.
        conn.query_drop("FLUSH LOCAL BINARY LOGS").await?;
        errant::begin_afresh(agent, server::binlog_end(&mut conn).await?).await?;
        agent.store.run(|vault| vault.set_released(None)).await?;
        let position = server.tracking.position(&mut conn).await?;
        let link = position.map(|it| it.link(&agent.fence().directive.history));
        let stray = || crate::apply::foreign_position(server);
        link.map(|link| link.ok_or_else(stray)).transpose()
    }

    /// A log that can lead to the copy's position is kept, since it counts in failovers.
    async fn fit_log(&self, link: Option<&Link>) -> Result<()> {
        let (agent, seqno) = (self.agent, link.map(|link| link.seqno));
        let tip = agent.store.tip.borrow().clone();
        let gets_there = match agent.log_stage.state.borrow().phase {
            Phase::Running => true,
            Phase::Failed(_) => false,
            _ => tip.synced_seqno() >= seqno,
        };
        if gets_there && tip.first <= Some(Seqno::after(seqno)) {
            return Ok(());
        }
        agent.store.discard(agent.fence().sealed()).await
    }

    fn enter(&self, phase: &str) {
        tracing::info!(phase, "provisioning");
        self.note(|progress| progress.phase = phase.into());
    }

    fn count(&self, bytes: usize) {
        self.note(|progress| progress.bytes += bytes as u64);
    }

    fn note(&self, edit: impl FnOnce(&mut CopyProgress)) {
        (self.agent.copies.progress).send_modify(|it| edit(it.get_or_insert_default()));
    }

    fn source(&self) -> Result<ProvisioningClient<Channel>> {
        Ok(ProvisioningClient::new(
            self.agent.channel(&self.order.source)?,
        ))
    }

    fn claim(&self) -> pb::CopyClaim {
        pb::CopyClaim {
            target: self.agent.name.to_string(),
            operation: self.order.operation.0,
        }
    }

    /// For the session that writes the copy, so that the next copy can find it and end it.
    fn take_copy_lock(&self) -> Result<String> {
        let schema = &self.agent.server()?.tracking.schema;
        Ok(format!(
            "DO GET_LOCK('{schema}_copy', {EARLIER_COPY_SECONDS})"
        ))
    }

    /// Ends all that could hold a lock on the old data, on a server that runs.
    async fn clear_the_way(&self) -> Result<Conn> {
        let server = self.agent.server()?;
        let mut conn = loop {
            match server.position_session().await {
                Err(Trouble::Passing(_)) if server.facts.borrow().online() => {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                session => break session?,
            }
        };
        let lock = format!("{}_copy", server.tracking.schema);
        let holder = format!("SELECT IS_USED_LOCK('{lock}')");
        let earlier = conn.query_first::<Option<u64>, _>(holder).await?.flatten();
        let clients: Vec<(u64, bool, bool)> =
            (conn.exec(dialect::CLIENTS, (&server.database.user,))).await?;
        let others = clients.into_iter().filter(|(_, ours, _)| !ours);
        for id in others.map(|(id, ..)| id).chain(earlier) {
            depose::kill(&mut conn, id).await?;
        }
        conn.query_drop(self.take_copy_lock()?).await?;
        conn.query_drop(format!("DO RELEASE_LOCK('{lock}')"))
            .await?;
        let target = server::replay::Target::of(&mut conn, false).await?;
        for xid in target.prepared_xids(&mut conn).await? {
            server::replay::end_prepared(&mut conn, "ROLLBACK", &xid).await?;
        }
        Ok(conn)
    }
}

/// The copy brings the source's accounts along.
fn ensure_same_account(agent: &Agent, source: &NodeName) -> Result<()> {
    let ours = &agent.server()?.database;
    let theirs = agent.listed_member(source).and_then(|it| it.database);
    match theirs.is_some_and(|it| (&it.user, &it.password) == (&ours.user, &ours.password)) {
        true => Ok(()),
        false => Err(Trouble::Lasting(format!(
            "a copy of {source} would lock its agent out; give both the same `replication-user` and \
             `replication-password`"
        ))),
    }
}

/// An operator who asks has been warned. Unasked, nothing is erased that is saved nowhere.
async fn keep_orphans(agent: &Agent, order: &Order) -> Result<()> {
    let Some(led) = agent.fence().led(&agent.name) else {
        return Ok(());
    };
    let why = match rejoin::ensure_orphans_saved(agent, led).await {
        Ok(true) => return Ok(()),
        Ok(false) => "its binlog shows no orphans that would explain its state".to_owned(),
        Err(cause) => format!("its orphans cannot be saved ({cause})"),
    };
    if order.automatic {
        return Err(Trouble::Lasting(format!(
            "{why}, so it may hold the only copy of something"
        )));
    }
    tracing::info!(why, "no orphans were saved");
    Ok(())
}

/// Runs `work` for as long as the directive has `target` receive the copy of this operation.
async fn while_ordered<T>(
    agent: &Agent,
    (target, operation): (&NodeName, OperationId),
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let why = || format!("operation {operation} is not copying to {target}");
    let withdrawn = |fence: &Fence| (!is_ordered(fence, target, operation)).then(why);
    agent.unless(withdrawn, work).await
}

fn is_ordered(fence: &Fence, target: &NodeName, id: OperationId) -> bool {
    let copying = fence.directive.duty(target).and_then(|duty| duty.copying);
    copying.is_some_and(|copying| copying.operation == Some(id))
}

/// The work outlives the call, so that a new leader of the managers finds it under way.
async fn receive(agent: &Arc<Agent>, order: Order) -> Result<Option<Seqno>> {
    let mut latest = agent.copies.latest.lock().await;
    let mut outcome = match latest.clone() {
        Some((operation, outcome)) if operation == order.operation => outcome,
        Some((operation, _)) if is_ordered(&agent.fence(), &agent.name, operation) => {
            return Err(Trouble::Lasting(format!(
                "operation {operation} is under way"
            )));
        }
        earlier => {
            if let Some((_, mut ending)) = earlier {
                let _ = ending.wait_for(Option::is_some).await;
            }
            let (agent, (done, outcome)) = (agent.clone(), watch::channel(None));
            *latest = Some((order.operation, outcome.clone()));
            tokio::spawn(async move {
                let work = async { Job::prepare(&agent, &order).await?.run().await };
                let outcome = while_ordered(&agent, (&agent.name, order.operation), work).await;
                agent.copies.progress.send_replace(None);
                done.send_replace(Some(outcome));
            });
            outcome
        }
    };
    drop(latest);
    loop {
        if let Some(outcome) = outcome.borrow_and_update().clone() {
            return outcome;
        }
        outcome.changed().await?;
    }
}
