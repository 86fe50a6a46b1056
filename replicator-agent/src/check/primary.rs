//! The primary's part: one chunk, one short transaction.

use super::Marker;
use super::chunk::{Bound, Chunk, Reading, Sum};
use super::table::{Key, Table, describe, qualified};
use crate::agent::Agent;
use crate::extract::Lead;
use crate::server::tracking::CONSISTENCY_TABLE;
use crate::server::{self, dialect};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, Row, prelude::Queryable};
use scheelite_proto::{Generation, Mark, Marking, TableName};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

const CHUNK_TIME: Duration = Duration::from_millis(40);
const FIRST_CHUNK_ROWS: u64 = 1000;
/// Also the most that a table without a key may have, since it is one chunk.
const LARGEST_CHUNK_ROWS: u64 = 100_000;
/// The first attempts at a chunk give way to any writer, and the others queue for its rows.
const POLITE_ATTEMPTS: u32 = 5;
const ATTEMPTS: u32 = 10;
const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// The others keep their rows elsewhere, or nowhere.
const ENGINES: [&str; 6] = ["InnoDB", "MyISAM", "Aria", "MEMORY", "CSV", "ARCHIVE"];

/// Only this isolation locks the gaps between a chunk's rows.
const SESSION: &str = "SET SESSION innodb_lock_wait_timeout = 1, lock_wait_timeout = 1; \
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";

/// Where the next chunk begins, and its size.
#[derive(Debug, Serialize, Deserialize)]
struct Bookmark {
    key: Option<Key>,
    after: Option<Bound>,
    rows: u64,
}

pub async fn mark(
    agent: &Agent,
    generation: Generation,
    name: &TableName,
    bookmark: Option<&str>,
) -> Result<Marking> {
    let mut bookmark = match bookmark {
        Some(text) => serde_json::from_str(text).map_err(Trouble::lasting)?,
        None => Bookmark {
            key: None,
            after: None,
            rows: FIRST_CHUNK_ROWS,
        },
    };
    let lead = Lead::of(agent, generation).await?;
    let mut attempts = 0;
    loop {
        attempts += 1;
        let reading = if attempts <= POLITE_ATTEMPTS {
            Reading::LockedIfFree
        } else {
            Reading::Locked
        };
        // A failed attempt ends with its session, and so do its locks.
        match lead
            .during(attempt(agent, &lead, name, &bookmark, reading))
            .await
        {
            Ok(marking) => return Ok(marking),
            Err(cause) if attempts == ATTEMPTS => {
                return Err(Trouble::Lasting(format!(
                    "{ATTEMPTS} attempts at a chunk failed, the last with: {cause}"
                )));
            }
            Err(_) => bookmark.rows = (bookmark.rows / 2).max(1),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

async fn attempt(
    agent: &Agent,
    lead: &Lead,
    name: &TableName,
    bookmark: &Bookmark,
    reading: Reading,
) -> Result<Marking> {
    let server = agent.server()?;
    let mut conn = server.connect().await?;
    conn.query_drop(dialect::HEARTBEAT_SESSION).await?;
    conn.query_drop(SESSION).await?;
    let Some(table) = describe(&mut conn, name).await? else {
        return Ok(Marking::Skipped("it has been dropped".into()));
    };
    let chunk = match next_chunk(&mut conn, name, &table, bookmark).await? {
        Ok(chunk) => chunk,
        Err(why) => return Ok(Marking::Skipped(why)),
    };
    let markers = format!("{}.{CONSISTENCY_TABLE}", server.tracking.schema);
    let (id, rows, took) = commit_marker(&mut conn, &markers, &table, &chunk, reading).await?;
    let end = server::last_commit(&mut conn).await?;
    let next = chunk.through.clone().map(|after| Bookmark {
        key: table.key,
        after: Some(after),
        rows: resized(bookmark.rows, took),
    });
    let next = next.as_ref().map(serde_json::to_string).transpose();
    Ok(Marking::Marked(Mark {
        id,
        seqno: lead.until_extracted(agent, end).await?,
        rows,
        after: chunk.after.as_ref().map(|it| chunk.in_words(">", it)),
        through: chunk.through.as_ref().map(|it| chunk.in_words("<=", it)),
        bookmark: next.map_err(Trouble::lasting)?,
    }))
}

/// The chunk, or why the table is skipped.
async fn next_chunk(
    conn: &mut Conn,
    name: &TableName,
    table: &Table,
    bookmark: &Bookmark,
) -> Result<Result<Chunk, String>> {
    if !ENGINES.contains(&table.engine.as_str()) {
        return Ok(Err(format!("its engine is {}", table.engine)));
    }
    let mut chunk = Chunk {
        table: name.clone(),
        columns: table.columns.clone(),
        key: table.key.clone(),
        // A table that has been given another key is begun again.
        after: bookmark.after.clone().filter(|_| bookmark.key == table.key),
        through: None,
    };
    let rows = match table.key {
        Some(_) => bookmark.rows,
        None => LARGEST_CHUNK_ROWS + 1,
    };
    let end: Option<Row> = conn.query_first(chunk.end_query(rows)).await?;
    if end.is_some() && table.key.is_none() {
        return Ok(Err(format!(
            "it has over {LARGEST_CHUNK_ROWS} rows and no key to divide them by; give it a primary key"
        )));
    }
    let values = |row: Row| {
        let value = |index| row.get_opt(index)?.ok();
        let values: Option<Bound> = (0..row.len()).map(value).collect();
        values.ok_or_else(|| Trouble::passing("a key is NULL"))
    };
    chunk.through = end.map(values).transpose()?;
    Ok(Ok(chunk))
}

/// Gives the marker's id, the chunk's rows, and how long summing them took.
async fn commit_marker(
    conn: &mut Conn,
    markers: &str,
    table: &Table,
    chunk: &Chunk,
    reading: Reading,
) -> Result<(u64, u64, Duration)> {
    // The other engines would let go of the rows at the end of the statement.
    let (lock, unlock) = match table.engine.as_str() {
        "InnoDB" => ("BEGIN".into(), "COMMIT"),
        _ => (
            format!(
                "LOCK TABLES {} READ, {markers} WRITE",
                qualified(&chunk.table)
            ),
            "UNLOCK TABLES",
        ),
    };
    conn.query_drop(lock).await?;
    let began = Instant::now();
    let sum = conn.query_first(chunk.sum_query(reading)).await?;
    let took = began.elapsed();
    let (rows, checksum) = sum.ok_or_else(|| Trouble::passing("the server gave no sum"))?;
    // From the sum until the commit no DDL can run, but some may have run before it.
    if describe(conn, &chunk.table).await?.as_ref() != Some(table) {
        return Err(Trouble::passing("the table is being altered"));
    }
    let (id, chunk, sum) = (rand::random(), chunk.clone(), Sum { rows, checksum });
    let marker = serde_json::to_vec(&Marker { chunk, sum }).map_err(Trouble::lasting)?;
    let statement = format!("UPDATE {markers} SET marker_id = ?, marker = ?, pending = 1");
    conn.exec_drop(statement, (id, marker)).await?;
    if conn.affected_rows() == 0 {
        return Err(Trouble::Lasting(format!(
            "{markers} has lost its row; insert one with id 1"
        )));
    }
    conn.query_drop(unlock).await?;
    Ok((id, rows, took))
}

/// The size that should take `CHUNK_TIME`. It at most doubles, as the next rows may be larger.
fn resized(rows: u64, took: Duration) -> u64 {
    let fitting = u128::from(rows) * CHUNK_TIME.as_micros() / took.as_micros().max(1);
    let most = rows.saturating_mul(2).clamp(1, LARGEST_CHUNK_ROWS);
    u64::try_from(fitting).unwrap_or(most).clamp(1, most)
}

#[test]
fn chunks_shrink_at_once_and_grow_by_steps() {
    let after = |rows, millis| resized(rows, Duration::from_millis(millis));
    assert_eq!(
        [
            after(1000, 400),
            after(1, 900),
            after(1000, 0),
            after(90_000, 1)
        ],
        [100, 1, 2000, LARGEST_CHUNK_ROWS]
    );
}
