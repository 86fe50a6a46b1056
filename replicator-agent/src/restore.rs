//! Makes a database that came from a backup this node's own, at its exact position.
//!
//! A replica's backup records that position. A primary's records an earlier one, from which the log
//! is searched for the backup's binlog coordinates or GTIDs. Where those are in doubt, it is refused.

mod api;
mod evidence;
mod locate;
mod search;

use crate::agent::Agent;
use crate::server::Server;
use crate::server::dialect::Dialect;
use crate::server::tracking::{Origin, Position, Tracking};
use crate::trouble::{Result, Trouble};
use crate::{apply, check};
use evidence::Evidence;
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::{BinlogPosition, History, Link, Reign, Seqno};
use std::convert::Infallible;
use std::time::Duration;

pub use evidence::{has_backup_note, noted_coordinates};

/// A primary records its position every second or two. A binlog that runs on for much longer than
/// that after the recorded position was not copied at the same moment as the data.
const LONGEST_TRAIL: Duration = Duration::from_secs(10);
/// Rebuilding the tracking tables changes their ids, and reading those takes long where tables are many.
const STAMP_INTERVAL: Duration = Duration::from_secs(600);
const STAMP_RETRY: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// An operator's, which the audit log has not heard of.
    Backup,
    Copy,
}

/// On the position session of a node that is not the primary. It changes nothing on a database that
/// has not been restored. `at` is the operator's word for a backup's coordinates.
pub async fn settle(
    agent: &Agent,
    conn: &mut Conn,
    at: Option<&BinlogPosition>,
    cause: Cause,
) -> Result<()> {
    let tracking = &agent.server()?.tracking;
    let (recorded, origin) = (tracking.position(conn).await?, tracking.origin(conn).await?);
    let own = Origin::of(conn, &agent.name).await?;
    if let Some(origin) = origin.as_ref().filter(|origin| origin.node != own.node) {
        ensure_distinct(agent, origin, &own)?;
        ensure_between_statements(agent, conn, origin, recorded.as_ref()).await?;
    }
    if tracking.is_trailing(conn).await? {
        let position = find(agent, conn, recorded, origin.as_ref(), at).await?;
        make_exact(conn, tracking, position.as_ref()).await?;
        if cause == Cause::Backup {
            agent.raise(format!(
            "the database of {} was restored from a backup of a primary, which ends at seqno {}",
            agent.name,
            Seqno::signed(position.map(|position| position.seqno))
        ));
        }
    } else if let Some(at) = at {
        ensure_not_contradicted(agent, recorded.as_ref(), at)?;
    }
    evidence::retire_backup_note(conn).await?;
    if origin.is_none_or(|origin| origin.node != own.node) {
        tracking.set_origin(conn, &own).await?;
    }
    Ok(())
}

/// Turns a primary's trailing position into a replica's, at one stroke.
pub async fn make_exact(
    conn: &mut Conn,
    tracking: &Tracking,
    position: Option<&Position>,
) -> Result<()> {
    conn.query_drop("BEGIN").await?;
    check::forget_marker(conn, tracking).await?;
    tracking.set_position(conn, position).await?;
    tracking.set_trailing(conn, false).await?;
    Ok(conn.query_drop("COMMIT").await?)
}

/// Keeps on the primary's database what its backups will need to find their place.
pub async fn keep_stamp(agent: &Agent, server: &Server) -> Result<Infallible> {
    let mut opened = server.opened.subscribe();
    loop {
        opened.mark_unchanged();
        let pause = match stamp(agent, server).await {
            Ok(()) => STAMP_INTERVAL,
            Err(cause) => {
                tracing::warn!(%cause, "cannot record this reign in the database; trying again");
                STAMP_RETRY
            }
        };
        if let Ok(changed) = tokio::time::timeout(pause, opened.changed()).await {
            changed?;
        }
    }
}

async fn stamp(agent: &Agent, server: &Server) -> Result<()> {
    let (tracking, reign) = (&server.tracking, agent.fence().sealed());
    let leads = agent.stance().server.is_primary();
    if !leads || server.opened.borrow().is_none() {
        return Ok(());
    }
    let mut conn = server.connect().await?;
    // A first primary has never been through `settle`, and may have been made from a backup.
    evidence::retire_backup_note(&mut conn).await?;
    let origin = Origin {
        reign,
        table_ids: tracking.table_ids(&mut conn).await?,
        ..Origin::of(&mut conn, &agent.name).await?
    };
    if tracking.origin(&mut conn).await?.as_ref() != Some(&origin) {
        tracking.set_origin(&mut conn, &origin).await?;
    }
    Ok(())
}

/// Two members with one identity would give different transactions the same GTID.
fn ensure_distinct(agent: &Agent, origin: &Origin, own: &Origin) -> Result<()> {
    let (fence, other) = (agent.fence(), &origin.node);
    let mut members = fence.directive.members.iter();
    let (name, cure) = if !members.any(|duty| duty.node.as_str() == other) {
        return Ok(());
    } else if own.server_id == origin.server_id {
        ("server_id", "give it one of its own in my.cnf")
    } else if own.server_uuid == origin.server_uuid && !own.server_uuid.is_empty() {
        ("server_uuid", "delete auto.cnf from its data directory")
    } else {
        return Ok(());
    };
    Err(Trouble::Lasting(format!(
        "this server has the {name} of {other}, from whose backup it was restored; \
         {cure}, restart it, then run `recover`"
    )))
}

/// Only the binlog of the replica that ran such a statement tells whether it was done.
async fn ensure_between_statements(
    agent: &Agent,
    conn: &mut Conn,
    origin: &Origin,
    recorded: Option<&Position>,
) -> Result<()> {
    let next = Seqno::after(recorded.map(|position| position.seqno));
    match agent.server()?.tracking.ddl_intent(conn, next).await? {
        None => Ok(()),
        Some(_) => Err(Trouble::Lasting(format!(
            "this database was copied from {} while that was applying seqno {next}, which cannot be \
             rolled back, so it may hold any part of it; restore another backup, or provision it",
            origin.node
        ))),
    }
}

/// The same coordinates may come twice, since a command can be repeated.
fn ensure_not_contradicted(
    agent: &Agent,
    recorded: Option<&Position>,
    at: &BinlogPosition,
) -> Result<()> {
    if recorded.is_some_and(|position| position.event_id.position == *at) {
        return Ok(());
    }
    Err(Trouble::Lasting(format!(
        "the database of {} records its exact position, seqno {}, as a replica's backup does; leave out `at`",
        agent.name,
        Seqno::signed(recorded.map(|position| position.seqno))
    )))
}

/// The last transaction that a primary's backup holds.
async fn find(
    agent: &Agent,
    conn: &mut Conn,
    recorded: Option<Position>,
    origin: Option<&Origin>,
    at: Option<&BinlogPosition>,
) -> Result<Option<Position>> {
    let (server, fence) = (agent.server()?, agent.fence());
    let (history, stray) = (&fence.directive.history, || apply::foreign_position(server));
    let known = recorded
        .as_ref()
        .map(|it| it.link(history).ok_or_else(stray));
    let known = known.transpose()?;
    let reign = reign_of_backup(history, known.as_ref(), origin).ok_or_else(stray)?;
    let start = search::start(reign, known.as_ref()).ok_or_else(stray)?;
    let dialect = Dialect::of(conn);
    let ask = |why: String| ask_for_coordinates(agent, reign, dialect, &why);
    let evidence = match at {
        Some(at) => Evidence::Given(at.clone()),
        None => {
            let origin = origin.filter(|origin| origin.reign == reign.generation);
            let found = evidence::gather(agent, conn, origin, start).await?;
            found.map_err(ask)?
        }
    };
    let found = locate::anywhere(agent, reign, known.as_ref(), evidence.mark()).await?;
    let found = found.map_err(|why| match &evidence {
        Evidence::Given(_) => Trouble::Lasting(format!("{why}; check the backup's coordinates")),
        other => ask(format!("by {other}, {why}")),
    })?;
    let Some(found) = found else {
        return Ok(recorded);
    };
    let ends_reign = history.limit(reign.generation) == Some(found.position.seqno.next());
    if evidence.may_outrun_data() && (found.span > LONGEST_TRAIL || ends_reign) {
        return Err(ask(format!("{evidence} may be newer than its data")));
    }
    Ok(Some(found.position))
}

/// A primary that has recorded no position of its own yet still has its predecessor's last.
fn reign_of_backup<'a>(
    history: &'a History,
    known: Option<&Link>,
    origin: Option<&Origin>,
) -> Option<&'a Reign> {
    let recorded = known.map(|link| link.generation);
    match origin.filter(|origin| Some(origin.reign) > recorded && origin.reign.0 > 0) {
        Some(origin) => (history.reign(origin.reign)).filter(|reign| {
            reign.epoch == Seqno::after(known.map(|link| link.seqno))
                && reign.primary.as_str() == origin.node
        }),
        None => history.owner(known.map_or(Seqno(0), |link| link.seqno)),
    }
}

fn ask_for_coordinates(agent: &Agent, reign: &Reign, dialect: Dialect, why: &str) -> Trouble {
    let option = match dialect {
        Dialect::MariaDb => "--master-data=2",
        Dialect::MySql => "--source-data=2",
    };
    Trouble::Lasting(format!(
        "this database was restored from a backup of a primary, whose recorded position is behind its \
         data, and {why}. Give the backup's coordinates in the binlog of {}, which a dump made with \
         {option} has in its first lines: `datasource {} recover at FILE:OFFSET`",
        reign.primary, agent.name
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::fixtures::*;
    use scheelite_proto::Generation;

    #[test]
    fn a_position_at_the_end_of_a_reign_belongs_to_the_primary_that_stamped_it() {
        let reign = |known: Option<Link>, stamp: Option<(&str, u64)>| {
            let origin = stamp.map(|(node, reign)| Origin {
                node: node.into(),
                server_id: 1,
                server_uuid: String::new(),
                reign: Generation(reign),
                table_ids: String::new(),
            });
            reign_of_backup(&history(), known.as_ref(), origin.as_ref()).map(|it| it.generation.0)
        };
        assert_eq!(reign(None, None), Some(1));
        assert_eq!(reign(Some(link(1, 9)), Some(("db1", 1))), Some(1));
        assert_eq!(reign(Some(link(1, 9)), Some(("db2", 3))), Some(3));
        assert_eq!(reign(Some(link(3, 12)), Some(("db2", 0))), Some(3));
        // Reigns that a forced restart has dropped, or begun elsewhere.
        assert_eq!(reign(Some(link(1, 9)), Some(("db3", 2))), None);
        assert_eq!(reign(Some(link(1, 5)), Some(("db2", 3))), None);
    }
}
