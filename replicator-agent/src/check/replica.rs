//! A replica's part: summing a marker's chunk, and telling the result.

use super::Marker;
use super::chunk::{Reading, Sum};
use super::table::describe;
use crate::agent::Agent;
use crate::control::await_applied;
use crate::server::tracking::{CONSISTENCY_TABLE, Tracking};
use crate::trouble::{Result, Trouble, within};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::{Comparison, Seqno};
use std::time::Duration;

const RESULT_TABLE: &str = "consistency_result";
/// Each running check needs only its latest.
const RESULTS_KEPT: u64 = 100;
/// Longer than a sum may take.
const RESULT_LIMIT: Duration = Duration::from_secs(25);
const LOOK_AGAIN: Duration = Duration::from_millis(5);

/// For the applier to call straight after a transaction that wrote a marker, and when it starts.
///
/// The marker arrives pending, and stops being so in the transaction that records its result. As
/// nothing is applied in between, a pending marker is always at the database's own seqno.
pub async fn on_marker(conn: &mut Conn, tracking: &Tracking) -> Result<()> {
    let schema = &tracking.schema;
    let query = format!("SELECT marker_id, marker FROM {schema}.{CONSISTENCY_TABLE} WHERE pending");
    let Some((id, marker)) = conn.query_first::<(u64, Vec<u8>), _>(query).await? else {
        return Ok(());
    };
    let comparison = match serde_json::from_slice(&marker) {
        Err(_) => Comparison::Unreadable("the marker is from another version of the agent".into()),
        Ok(marker) => match compare(conn, &marker).await {
            Err(mysql_async::Error::Server(error)) => Comparison::Unreadable(error.to_string()),
            compared => compared?,
        },
    };
    let comparison = serde_json::to_string(&comparison).map_err(Trouble::lasting)?;
    conn.query_drop("BEGIN").await?;
    let newest = format!("SELECT COALESCE(MAX(id), 0) FROM {schema}.{RESULT_TABLE}");
    let newest: u64 = conn.query_first(newest).await?.unwrap_or(0);
    let insert = format!("INSERT INTO {schema}.{RESULT_TABLE} VALUES (? + 1, ?, ?)");
    conn.exec_drop(insert, (newest, id, comparison)).await?;
    let expired = newest.saturating_sub(RESULTS_KEPT);
    conn.query_drop(format!(
        "DELETE FROM {schema}.{RESULT_TABLE} WHERE id <= {expired}"
    ))
    .await?;
    forget_marker(conn, tracking).await?;
    Ok(conn.query_drop("COMMIT").await?)
}

/// A former primary needs this too: the last marker that it wrote is still pending there.
pub async fn forget_marker(conn: &mut Conn, tracking: &Tracking) -> Result<()> {
    let schema = &tracking.schema;
    let statement = format!("UPDATE {schema}.{CONSISTENCY_TABLE} SET pending = 0");
    Ok(conn.query_drop(statement).await?)
}

async fn compare(conn: &mut Conn, marker: &Marker) -> mysql_async::Result<Comparison> {
    let Marker { chunk, sum } = marker;
    match describe(conn, &chunk.table).await? {
        None => return Ok(Comparison::NoTable),
        Some(table) if table.columns != chunk.columns => return Ok(Comparison::OtherColumns),
        Some(_) => {}
    }
    let ours = conn.query_first(chunk.sum_query(Reading::Unlocked)).await?;
    let (rows, checksum) = ours.unwrap_or_default();
    Ok(if (Sum { rows, checksum }) == *sum {
        Comparison::Same
    } else {
        Comparison::OtherRows(rows)
    })
}

/// Waits for the applier to reach a marker, and gives what it found there.
pub async fn comparison(agent: &Agent, id: u64, seqno: Option<Seqno>) -> Result<Comparison> {
    let server = agent.server()?;
    await_applied(agent, seqno).await?;
    let mut conn = server.connect().await?;
    let schema = &server.tracking.schema;
    let query = format!("SELECT result FROM {schema}.{RESULT_TABLE} WHERE marker_id = {id}");
    let recorded = async {
        loop {
            if let Some(result) = conn.query_first::<String, _>(&query).await? {
                return serde_json::from_str(&result).map_err(Trouble::lasting);
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    };
    let result = within(RESULT_LIMIT, "waiting for the applier's sum", recorded).await;
    result.map_err(Trouble::lasting)
}
