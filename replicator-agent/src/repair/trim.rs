//! `purge thl` and `purge binlogs` on one node. The managers say what the members need.

use super::retention::{self, removable};
use crate::agent::Agent;
use crate::protocol::stance::ServerDuty;
use crate::server::{Server, quoting::literal};
use crate::store::Vault;
use crate::trouble::{Result, Trouble};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use scheelite_proto::{BinlogFile, BinlogPosition, BinlogTerms, Seqno, Trimmed};
use std::time::SystemTime;

const FIRST_EVENT: u64 = 4;

pub async fn log(agent: &Agent, keep_from: Seqno, dry_run: bool) -> Result<Trimmed> {
    retention::notice_deletions(agent).await?;
    let trim = move |vault: &mut Vault| {
        let files = vault.files();
        let (gone, all) = (
            removable(&files, keep_from),
            removable(&files, Seqno(u64::MAX)),
        );
        if !dry_run {
            vault.expire(keep_from, SystemTime::now())?;
        }
        Ok(Trimmed {
            files: gone.len() as u64,
            bytes: gone.iter().map(|file| file.bytes).sum(),
            held: (all.len() - gone.len()) as u64,
        })
    };
    agent.store.run(trim).await
}

pub async fn binlog(
    agent: &Agent,
    keep_from: Option<BinlogPosition>,
    dry_run: bool,
) -> Result<Trimmed> {
    let mut conn = agent.server()?.connect().await?;
    let before = binlog_files(&mut conn).await?;
    let own = own_needs(agent, &mut conn).await?;
    let needed = keep_from.into_iter().chain(own).map(|at| at.file);
    let newest = before.last().map(|(file, _)| file.clone());
    let keep = needed.chain(newest).min();
    let mut count = before.partition_point(|(file, _)| Some(file) < keep.as_ref());
    if let Some((first_kept, _)) = before.get(count).filter(|_| count > 0 && !dry_run) {
        let name = literal(&first_kept.to_string());
        conn.query_drop(format!("PURGE BINARY LOGS TO {name}"))
            .await?;
        // The server keeps, with no error, a file that is being read or that its recovery would need.
        let left = binlog_files(&mut conn).await?;
        count = before.partition_point(|file| Some(file) < left.first());
    }
    Ok(Trimmed {
        files: count as u64,
        bytes: before.iter().take(count).map(|(_, bytes)| bytes).sum(),
        held: before.len().saturating_sub(count + 1) as u64,
    })
}

/// A replica reads its own binlog for errant writes, and for what became of a statement that a crash
/// interrupted.
async fn own_needs(agent: &Agent, conn: &mut Conn) -> Result<Vec<BinlogPosition>> {
    if !matches!(agent.stance().server, ServerDuty::Replica { .. }) {
        return Ok(Vec::new());
    }
    let tracking = &agent.server()?.tracking;
    let applied = tracking.position(conn).await?.map(|it| it.seqno);
    let intent = tracking.ddl_intent(conn, Seqno::after(applied)).await?;
    let trail = agent.store.run(|vault| Ok(vault.trail())).await?;
    let needs = [intent.map(|it| it.binlog_end), trail.map(|it| it.from)];
    Ok(needs.into_iter().flatten().collect())
}

pub async fn binlog_terms(server: &Server) -> Result<BinlogTerms> {
    let mut conn = server.connect().await?;
    let expiry = conn.query_first("SELECT @@binlog_expire_logs_seconds");
    let expiry_seconds = expiry.await?.filter(|seconds| *seconds > 0);
    let oldest = binlog_files(&mut conn).await?.into_iter().next();
    let (file, _) = oldest.ok_or_else(|| Trouble::lasting("the server lists no binlog file"))?;
    let offset = FIRST_EVENT;
    Ok(BinlogTerms {
        expiry_seconds,
        oldest: BinlogPosition { file, offset },
    })
}

/// With their sizes, oldest first.
async fn binlog_files(conn: &mut Conn) -> Result<Vec<(BinlogFile, u64)>> {
    let rows: Vec<Row> = conn.query("SHOW BINARY LOGS").await?;
    let file = |row: &Row| {
        let name = row.get_opt::<String, _>(0)?.ok()?.parse().ok()?;
        Some((name, row.get_opt(1)?.ok()?))
    };
    Ok(rows.iter().filter_map(file).collect())
}
