//! Finishes the XA transactions that a crash of MariaDB has left prepared although they had ended.
//!
//! Its recovery does not look for XA COMMIT or XA ROLLBACK in the binlog. Replicas have the outcome,
//! so the server would differ from them, and hold the transaction's locks for ever.

use crate::agent::Agent;
use crate::server::binlog_files;
use crate::server::dialect::Dialect;
use crate::server::replay::{self, Target};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_binlog::{Event, EventKind, XaVerb};
use scheelite_proto::BinlogPosition;
use std::collections::BTreeMap;

/// Before the reigning primary is opened, and before a new session moves its checkpoint past what is
/// looked for. A server that takes writes has been through this.
pub async fn redo_for_reign(agent: &Agent, conn: &mut Conn) -> Result<()> {
    let start = agent
        .fence()
        .directive
        .reign()
        .and_then(|it| it.start.clone());
    let read_only = conn
        .query_first::<u8, _>("SELECT 1 FROM DUAL WHERE @@read_only")
        .await?;
    let Some((start, _)) = start.zip(read_only) else {
        return Ok(());
    };
    match redo(agent, conn, &start).await {
        Err(Trouble::Lasting(cause)) => {
            tracing::error!(cause, "compare XA RECOVER with a replica's")
        }
        outcome => outcome?,
    }
    Ok(())
}

/// For a read-only server that has been the primary since `reign_start`, on an unlogged session.
pub async fn redo(agent: &Agent, conn: &mut Conn, reign_start: &BinlogPosition) -> Result<()> {
    if Dialect::of(conn) != Dialect::MariaDb {
        return Ok(());
    }
    let target = Target::of(conn, false).await?;
    let prepared = target.prepared_xids(conn).await?.into_iter();
    let mut outcomes: BTreeMap<_, _> = prepared.map(|xid| (xid, None)).collect();
    if outcomes.is_empty() {
        return Ok(());
    }
    // Committing the checkpoint made durable all that had ended before it.
    let checkpoint = agent.server()?.tracking.position(conn).await?;
    let own = checkpoint.filter(|position| position.source == agent.name);
    let from = own.map_or_else(|| reign_start.clone(), |it| it.event_id.position);
    let dir = agent.server_files().await?.binlog_dir;
    let search = move || {
        let note = |mention: Option<(String, _)>| {
            if let Some((xid, outcome)) = mention {
                outcomes.entry(xid).and_modify(|last| *last = outcome);
            }
        };
        binlog_files::each_transaction(&dir, &from, mention, note).map(|()| outcomes)
    };
    for (xid, outcome) in tokio::task::spawn_blocking(search).await?? {
        if let Some(verb) = outcome {
            tracing::warn!(
                xid,
                verb,
                "ending an XA transaction as the binlog says it ended"
            );
            replay::end_prepared(conn, verb, &xid).await?;
        }
    }
    Ok(())
}

/// The XA transaction that a group prepares or ends, and how it ends it.
fn mention(found: &mut Option<(String, Option<&'static str>)>, event: &Event) -> Result<()> {
    if event.kind() == EventKind::XaPrepare {
        *found = Some((event.xa_prepare()?.xid, None));
    } else if event.kind() == EventKind::Query {
        match event.query()?.xa() {
            Some((XaVerb::Commit, xid)) => *found = Some((xid, Some("COMMIT"))),
            Some((XaVerb::Rollback, xid)) => *found = Some((xid, Some("ROLLBACK"))),
            _ => {}
        }
    }
    Ok(())
}
