//! Work that commits apart from the position: whether an earlier attempt has done it.
//!
//! Such work is always logged, after a note of where the local binlog ended. If the note is there
//! already, the binlog or the list of prepared transactions shows what became of that attempt.

use super::plan::Evidence;
use super::trace::{self, Trace};
use crate::agent::Agent;
use crate::server::dialect::Dialect;
use crate::server::replay::Target;
use crate::server::{self, tracking::Intent};
use crate::trouble::{Result, Trouble};
use mysql_async::Conn;
use scheelite_proto::Seqno;

/// If it is not, the note for a new attempt has been made.
pub async fn is_done(
    agent: &Agent,
    conn: &mut Conn,
    target: Target,
    seqno: Seqno,
    evidence: &Evidence,
) -> Result<bool> {
    let tracking = &agent.server()?.tracking;
    if let Some(intent) = tracking.ddl_intent(conn, seqno).await? {
        let trace = examine(agent, conn, target, &intent, evidence).await?;
        let cause = match (intent.failure, evidence) {
            _ if trace == Trace::Nothing => None,
            (Some(Trouble::Passing(_)), _) if trace == Trace::Whole => return Ok(true),
            (Some(_), Evidence::NoLongerPrepared { .. }) => None,
            (Some(failure), _) => Some(format!("it failed ({failure})")),
            (None, Evidence::Begun) => Some("it was interrupted".to_owned()),
            (None, _) => return Ok(true),
        };
        if let Some(cause) = cause {
            return Err(Trouble::Lasting(format!(
                "{cause} after changes that cannot be rolled back, which `{}` shows; \
                 to have it tried again, undo them and empty {}.trep_ddl_intent, with sql_log_bin=0",
                target.dialect.show_events(&intent.binlog_end),
                tracking.schema
            )));
        }
    }
    if let Evidence::NoLongerPrepared { xid, commits } = evidence
        && !is_prepared(conn, target, xid).await?
    {
        return match commits {
            true => Err(Trouble::Lasting(format!(
                "it commits the XA transaction {xid}, which is not prepared on this server"
            ))),
            false => Ok(true),
        };
    }
    let end = server::binlog_end(conn).await?;
    tracking.set_ddl_intent(conn, seqno, &end).await?;
    Ok(false)
}

async fn examine(
    agent: &Agent,
    conn: &mut Conn,
    target: Target,
    intent: &Intent,
    evidence: &Evidence,
) -> Result<Trace> {
    let text = match evidence {
        Evidence::NoLongerPrepared { xid, .. } => {
            return Ok(match is_prepared(conn, target, xid).await? {
                true => Trace::Nothing,
                false => Trace::Some,
            });
        }
        Evidence::Prepared(xid) if is_prepared(conn, target, xid).await? => {
            return Ok(Trace::Whole);
        }
        Evidence::Prepared(_) if target.dialect == Dialect::MariaDb => return Ok(Trace::Nothing),
        // MySQL logs XA COMMIT ... ONE PHASE in the same shape, and that leaves nothing prepared.
        Evidence::Prepared(_) | Evidence::Begun => None,
        Evidence::Logged(text) => text.clone(),
    };
    let (dir, from) = (
        agent.server_files().await?.binlog_dir,
        intent.binlog_end.clone(),
    );
    let search = move || trace::find(&dir, &from, &target, text.as_deref());
    tokio::task::spawn_blocking(search).await?
}

async fn is_prepared(conn: &mut Conn, target: Target, xid: &str) -> Result<bool> {
    let prepared = target.prepared_xids(conn).await?;
    Ok(prepared.iter().any(|found| found.eq_ignore_ascii_case(xid)))
}
