//! Errant transactions on a replica that is not in the service yet.

use super::{journal, locate, value};
use crate::agent::Agent;
use crate::errant::Footprint;
use crate::server::dialect::Dialect;
use crate::server::gtids::Gtids;
use crate::server::{self, binlog_files};
use crate::trouble::Result;
use mysql_async::Conn;
use scheelite_binlog::{Event, EventKind};
use scheelite_proto::BinlogPosition;
use scheelite_proto::grpc::pb::adopt::StrayRequest;
use std::path::Path;

/// Where the binlog ended at the last release. A service has accounted for all before that, its
/// own reigns included.
const RELEASED_AT: &str = "released-at.json";
const MOST_NAMED: usize = 5;

pub async fn note_release(agent: &Agent, conn: &mut Conn) -> Result<()> {
    journal::store(agent, RELEASED_AT, &server::last_commit(conn).await?).await
}

pub async fn find(agent: &Agent, request: StrayRequest) -> Result<Option<String>> {
    let server = agent.server()?;
    let mut conn = server.connect().await?;
    let dialect = Dialect::of(&conn);
    let local = value(&mut conn, "SELECT @@global.server_id").await?;
    let parse = |text: Option<String>| text.map(|it| Gtids::parse(dialect, &it)).transpose();
    let (own, primary) = (parse(request.own_gtids)?, parse(request.primary_gtids)?);
    let suspects = (own.zip(primary.as_ref())).map(|(own, primary)| own.unknown_to(primary, local));
    if suspects.as_ref().is_some_and(Vec::is_empty) {
        return Ok(None);
    }

    let files = server::file_ends(&mut conn).await?;
    let kept = |at: &BinlogPosition| (files.iter()).any(|end| end.file == at.file && at <= end);
    let released_at = journal::load(agent, RELEASED_AT).await?.filter(kept);
    let oldest = files.first().map(|end| binlog_files::start_of(&end.file));
    let Some(from) = released_at.clone().or(oldest) else {
        return Ok(None);
    };
    let (dir, schema) = (
        locate::binlog_dir(&mut conn).await?,
        server.tracking.schema.clone(),
    );
    let search = move || search(&dir, from, &schema, local, primary.as_ref());
    let suspects = suspects.map(|mut names| {
        let more = if names.len() > MOST_NAMED {
            ", ..."
        } else {
            ""
        };
        names.truncate(MOST_NAMED);
        format!("the primary lacks its GTIDs {}{more}", names.join(", "))
    });
    let written = match tokio::task::spawn_blocking(search).await? {
        Ok(None) if released_at.is_some() => return Ok(None),
        Ok(found) => found.map(|(first, count)| {
            let show = dialect.show_events(&first);
            format!("{count} transaction(s) were written directly on it, which `{show}` shows")
        }),
        Err(cause) => Some(format!("its binlog cannot be searched for them ({cause})")),
    };
    let signs = written.into_iter().chain(suspects);
    Ok(signs.reduce(|first, second| format!("{first}, and {second}")))
}

/// Gives where the first begins, and how many there are.
fn search(
    dir: &Path,
    mut from: BinlogPosition,
    tracking_schema: &str,
    local: u32,
    primary: Option<&Gtids>,
) -> Result<Option<(BinlogPosition, u64)>, scheelite_binlog::Error> {
    let fold = |(footprint, shared): &mut (Footprint, bool), event: &Event| {
        if let Some(primary) = primary.filter(|_| event.kind() == EventKind::Gtid) {
            *shared = primary.includes(&event.gtid()?.id);
        }
        footprint.add(event, tracking_schema)
    };
    let mut found = None;
    binlog_files::walk(dir, &mut from, fold, |(footprint, shared), start| {
        if footprint.is_errant_on(local) && !shared {
            found.get_or_insert((start.clone(), 0)).1 += 1;
        }
    })?;
    Ok(found)
}
