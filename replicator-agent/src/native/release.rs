//! This agent's part in a release. What changes the server runs only once the managers have let go
//! of it, and can be repeated.

use super::channels::{self, LOOK_AGAIN};
use super::locate::{self, Bookkeeping};
use super::{events, strays};
use crate::agent::Agent;
use crate::server::Admin;
use crate::server::dialect::{self, Dialect};
use crate::server::quoting::literal;
use crate::stage::{Phase, Stage};
use crate::trouble::{Result, Trouble, within};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_binlog::DumpOptions;
use scheelite_proto::grpc::pb::adopt::{Attachment, Mark, Released, Standstill, Trial};
use scheelite_proto::{BinlogPosition, Seqno};
use std::time::Duration;

const STOP_LIMIT: Duration = Duration::from_secs(60);
const CONNECT_LIMIT: Duration = Duration::from_secs(30);

pub fn drop_statement(schema: &str) -> String {
    format!("DROP DATABASE IF EXISTS {schema}")
}

pub async fn try_source(agent: &Agent, trial: Trial) -> Result<()> {
    let source = trial.source.unwrap_or_default();
    let longest = channels::longest_password(Dialect::of(&agent.server()?.connect().await?));
    if source.password.len() > longest {
        return Err(Trouble::Lasting(format!(
            "its server takes a replication password of at most {longest} bytes"
        )));
    }
    let place = format!("{}:{} as {}", source.host, source.port, source.user);
    let options = DumpOptions {
        host: source.host,
        port: source.port.try_into().map_err(Trouble::lasting)?,
        user: source.user,
        password: source.password,
        tls: None,
        from: trial.from.parse().map_err(Trouble::lasting)?,
        semi_sync: false,
    };
    let read = async {
        scheelite_binlog::dump(&options)
            .await?
            .0
            .next_batch(0)
            .await
    };
    match read
        .await
        .map(|events| Some(events.first()?.event.server_id()))
    {
        Ok(id) if id == Some(trial.server_id) => Ok(()),
        Ok(_) => Err(Trouble::Lasting(format!(
            "it reaches another server than the primary at {place}"
        ))),
        Err(cause) => Err(Trouble::Lasting(format!(
            "it cannot read the binlog at {place}: {cause}"
        ))),
    }
}

pub async fn stand_still(agent: &Agent) -> Result<Standstill> {
    let stopped = async {
        agent.until(|stance| !stance.applies).await?;
        until_idle(&agent.apply_stage).await
    };
    within(STOP_LIMIT, "waiting for its applier to stop", stopped).await?;
    let (server, mut conn) = (agent.server()?, agent.server()?.position_session().await?);
    let mut standstill = Standstill {
        attached: channels::any(&mut conn).await?,
        gtids: channels::gtids(&mut conn).await?,
        ..Standstill::default()
    };
    if !standstill.attached {
        let tracking = &server.tracking;
        let position = tracking.position(&mut conn).await?;
        let position = position.ok_or_else(|| Trouble::lasting("it has applied nothing yet"))?;
        if tracking.is_trailing(&mut conn).await? {
            return Err(Trouble::lasting(
                "its recorded position is behind its data; run `recover` first",
            ));
        }
        let next = Seqno::after(Some(position.seqno));
        if !tracking.ahead(&mut conn, Some(&position)).await?.is_empty()
            || tracking.ddl_intent(&mut conn, next).await?.is_some()
        {
            return Err(Trouble::Lasting(format!(
                "its applier was cut short, and has done work beyond seqno {}; try again",
                position.seqno
            )));
        }
        standstill.source = position.source.to_string();
        standstill.position = position.event_id.position.to_string();
    }
    conn.disconnect().await?;
    Ok(standstill)
}

/// GTIDs are exact if the binlog shows that they lead to the same place, with nothing held beyond it.
pub async fn translate(agent: &Agent, standstill: Standstill) -> Result<Option<String>> {
    let (server, mut conn) = (agent.server()?, agent.server()?.connect().await?);
    let position: BinlogPosition = standstill.position.parse().map_err(Trouble::lasting)?;
    let by_position = Mark {
        executed: Some(standstill.position),
        gtids: None,
    };
    let mut marks = vec![("by position".to_owned(), by_position)];
    locate::locate(server, marks.clone(), Bookkeeping::Count).await?;
    let gtids = match Dialect::of(&conn) {
        Dialect::MariaDb => Some(locate::gtid_position(&mut conn, &position).await?),
        Dialect::MySql => channels::gtids(&mut conn).await?.and(standstill.gtids),
    };
    let by_gtid = Mark {
        executed: None,
        gtids: gtids.clone(),
    };
    marks.push(("by GTID".to_owned(), by_gtid));
    match locate::locate(server, marks, Bookkeeping::Count).await {
        Ok(placement) => {
            let mut places = placement.replicas.values();
            Ok(gtids.filter(|_| places.all(|it| it.last.is_none() && it.ahead.is_empty())))
        }
        Err(Trouble::Lasting(_)) => Ok(None),
        Err(passing) => Err(passing),
    }
}

pub async fn let_go(agent: &Agent, released: Released) -> Result<()> {
    let mut admin = take_turn(agent, Some(released)).await?;
    admin.set_semi_sync(false).await?;
    if agent.server()?.tracking.exists(&mut admin.conn).await? {
        strays::note_release(agent, &mut admin.conn).await?;
    }
    let ended = end_own_dumps(agent, &mut admin.conn);
    within(STOP_LIMIT, "ending its dumps", ended).await
}

/// The server keeps a dump, and counts it as a semi-sync replica, until a write to it fails.
async fn end_own_dumps(agent: &Agent, conn: &mut Conn) -> Result<()> {
    const DUMPS: &str = "SELECT id FROM information_schema.processlist \
        WHERE command LIKE 'Binlog Dump%' AND user = ?";
    const SESSIONS: &str = "SELECT 1 FROM information_schema.processlist WHERE id = ?";
    let dumps: Vec<u64> = conn.exec(DUMPS, (&agent.server()?.database.user,)).await?;
    for id in dumps {
        crate::server::depose::kill(conn, id).await?;
        while conn
            .exec_first::<u8, _, _>(SESSIONS, (id,))
            .await?
            .is_some()
        {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }
    Ok(())
}

pub async fn attach(agent: &Agent, attachment: Attachment) -> Result<()> {
    let mut admin = take_turn(agent, attachment.released).await?;
    // Its server may have restarted, and would then hold up whatever replication logs.
    admin.set_semi_sync(false).await?;
    let conn = &mut admin.conn;
    within(STOP_LIMIT, "ending its dumps", end_own_dumps(agent, conn)).await?;
    if !channels::any(conn).await? {
        set_up(agent, conn, attachment).await?;
    }
    let void = format!(
        "UPDATE {}.trep_commit_seqno SET trails_data = TRUE",
        agent.server()?.tracking.schema
    );
    let dropped = [dialect::NO_SUCH_TABLE, dialect::UNKNOWN_DATABASE];
    dialect::tolerate(conn.query_drop(void).await, &dropped)?;
    channels::control(conn, "START", "", "").await?;
    let running = async {
        loop {
            match channels::read(conn).await?.pop() {
                Some(channel) if !channel.error.is_empty() => {
                    return Err(Trouble::Lasting(channel.error));
                }
                Some(channel) if channel.connected && channel.applying => return Ok(()),
                _ => tokio::time::sleep(LOOK_AGAIN).await,
            }
        }
    };
    let outcome = within(CONNECT_LIMIT, "connecting", running).await;
    outcome.map_err(|why| why.during("its replication is set up, but does not run"))
}

async fn set_up(agent: &Agent, conn: &mut Conn, attachment: Attachment) -> Result<()> {
    let dialect = Dialect::of(conn);
    let position: BinlogPosition = attachment.position.parse().map_err(Trouble::lasting)?;
    for event in events::enabled(conn).await? {
        conn.query_drop(event.disable(conn)?).await?;
        conn.query_drop(dialect.own_session()).await?;
    }
    strays::note_release(agent, conn).await?;
    if dialect == Dialect::MariaDb {
        // What an earlier time as a replica left there would pass for its position.
        let gtids = literal(attachment.gtids.as_deref().unwrap_or_default());
        (conn.query_drop(format!("SET GLOBAL gtid_slave_pos = {gtids}"))).await?;
    }
    let from = attachment.gtids.is_none().then_some(&position);
    let source = attachment.source.unwrap_or_default();
    Ok((conn.query_drop(channels::change_source(dialect, &source, from))).await?)
}

/// It follows the last heartbeat in the binlog, so no replica loses the table before that.
pub async fn forget(agent: &Agent, released: Released) -> Result<()> {
    let (mut admin, tracking) = (
        take_turn(agent, Some(released)).await?,
        &agent.server()?.tracking,
    );
    if tracking.exists(&mut admin.conn).await? {
        admin.conn.query_drop("SET SESSION sql_log_bin = 1").await?;
        (admin.conn.query_drop(drop_statement(&tracking.schema))).await?;
    }
    Ok(())
}

/// Waits until this agent has heard of the release, and has stopped all its work.
async fn take_turn(agent: &Agent, released: Option<Released>) -> Result<Admin<'_>> {
    let generation = released.unwrap_or_default().generation;
    let mut fence = agent.store.fence.clone();
    let idle = async {
        let heard = fence.wait_for(|fence| fence.sealed().0 >= generation);
        if !heard.await?.directive.members.is_empty() {
            return Err(Trouble::lasting("it is part of a service"));
        }
        until_idle(&agent.log_stage).await?;
        until_idle(&agent.apply_stage).await
    };
    within(STOP_LIMIT, "waiting for its replicator to stop", idle).await?;
    agent.server()?.admin().await
}

async fn until_idle(stage: &Stage) -> Result<()> {
    let mut state = stage.state.subscribe();
    state.wait_for(|state| state.phase == Phase::Idle).await?;
    Ok(())
}
