//! `purge thl` and `purge binlogs` on one node. The managers say what the members need.

use super::retention::{self, removable};
use crate::agent::Agent;
use crate::server::{Server, binlog_files, file_ends, quoting::literal};
use crate::store::Vault;
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::{BinlogPosition, BinlogTerms, Seqno, Trimmed};
use std::time::SystemTime;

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
    let before = file_ends(&mut conn).await?;
    let own = own_needs(agent, &mut conn).await?;
    let needed = keep_from.into_iter().chain(own).map(|at| at.file);
    let newest = before.last().map(|end| end.file.clone());
    let keep = needed.chain(newest).min();
    let mut count = before.partition_point(|end| Some(&end.file) < keep.as_ref());
    if let Some(first_kept) = before.get(count).filter(|_| count > 0 && !dry_run) {
        let name = literal(&first_kept.file.to_string());
        conn.query_drop(format!("PURGE BINARY LOGS TO {name}"))
            .await?;
        // The server keeps, with no error, a file that is being read or that its recovery would need.
        let left = file_ends(&mut conn).await?;
        count = before.partition_point(|end| Some(end) < left.first());
    }
    Ok(Trimmed {
        files: count as u64,
        bytes: before.iter().take(count).map(|end| end.offset).sum(),
        held: before.len().saturating_sub(count + 1) as u64,
    })
}

/// A replica reads its own binlog for errant writes, and for what became of a statement that a crash
/// interrupted.
async fn own_needs(agent: &Agent, conn: &mut Conn) -> Result<Vec<BinlogPosition>> {
    if !agent.stance().server.is_replica() {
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
    let oldest = file_ends(&mut conn).await?.into_iter().next();
    let oldest = oldest.ok_or_else(|| Trouble::lasting("the server lists no binlog file"))?;
    Ok(BinlogTerms {
        expiry_seconds,
        oldest: binlog_files::start_of(&oldest.file),
    })
}
