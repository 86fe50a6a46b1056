//! Whether the servers of a new service hold the same data.

use super::{Server, dialect, quoting::quote_name};
use crate::agent::Agent;
use crate::trouble::Result;
use mysql_async::{Conn, Row, prelude::Queryable};
use scheelite_proto::Generation;
use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// Reading more would hold up the first start, and `tprovision` is then the way to be sure.
const MOST_BYTES: u64 = 64 << 20;
const MOST_TABLES: usize = 1000;
const LOOK_AGAIN: Duration = Duration::from_millis(500);

/// Of each view in `information_schema`: the column that names the schema, and those to compare.
const DEFINITIONS: [(&str, &str, &str); 7] = [
    ("schemata", "schema_name", "default_collation_name"),
    (
        "columns",
        "table_schema",
        "table_name, ordinal_position, column_name, column_type, is_nullable, collation_name",
    ),
    (
        "statistics",
        "table_schema",
        "table_name, index_name, seq_in_index, column_name, non_unique",
    ),
    ("views", "table_schema", "table_name, view_definition"),
    (
        "routines",
        "routine_schema",
        "routine_name, routine_definition",
    ),
    (
        "triggers",
        "trigger_schema",
        "trigger_name, action_statement",
    ),
    ("events", "event_schema", "event_name, event_definition"),
];

/// Of the application's definitions and rows, but not its accounts. None if they are too large.
pub async fn digest(server: &Server, conn: &mut Conn) -> Result<Option<String>> {
    let own = format!(
        "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema', '{}')",
        server.tracking.schema
    );
    conn.query_drop(dialect::FRESH_STATISTICS).await?;
    let query = format!(
        "SELECT table_schema, table_name, CAST(COALESCE(data_length, 0) AS UNSIGNED) \
         FROM information_schema.tables WHERE table_schema {own} AND table_type <> 'VIEW' LIMIT {}",
        MOST_TABLES + 1
    );
    let tables: Vec<(Vec<u8>, Vec<u8>, u64)> = conn.query(query).await?;
    if tables.len() > MOST_TABLES || tables.iter().map(|it| it.2).sum::<u64>() > MOST_BYTES {
        return Ok(None);
    }
    let mut facts = Vec::new();
    for (view, schema, columns) in DEFINITIONS {
        let query = format!(
            "SELECT {schema}, {columns} FROM information_schema.{view} WHERE {schema} {own}"
        );
        facts.extend(conn.query::<Row, _>(query).await?);
    }
    for (schema, table, _) in tables {
        let (schema, table) = (quote_name(&schema), quote_name(&table));
        let statement = [&b"CHECKSUM TABLE "[..], &schema, b".", &table].concat();
        facts.extend(conn.query::<Row, _>(statement).await?);
    }
    let spell = |row: Row| {
        row.unwrap()
            .iter()
            .map(|it| it.as_sql(false))
            .collect::<String>()
    };
    let mut facts: Vec<_> = facts.into_iter().map(spell).collect();
    facts.sort();
    let checksum = crc32c::crc32c(facts.concat().as_bytes());
    Ok(Some(format!("{}-{checksum:08x}", facts.len())))
}

/// Keeps the agent's report true of the first start's mark, also while its replicator is offline.
pub async fn watch_mark(agent: &Agent, server: &Server) -> Result<Infallible> {
    if agent.config.assume_same_data {
        return std::future::pending().await;
    }
    let mut fence = agent.store.fence.clone();
    fence.wait_for(|it| it.sealed() > Generation(0)).await?;
    loop {
        server.wait_for(|facts| facts.online()).await?;
        let look = async {
            let mut conn = server.connect().await?;
            let unmatched = server.tracking.is_unmatched(&mut conn).await?;
            conn.disconnect().await?;
            Result::<_>::Ok(unmatched)
        };
        match look.await {
            Ok(true) => agent.unmatched.store(true, Ordering::Relaxed),
            Ok(false) => break,
            // As while a copy replaces the tracking schema.
            Err(_) => {}
        }
        tokio::time::sleep(LOOK_AGAIN).await;
    }
    agent.unmatched.store(false, Ordering::Relaxed);
    std::future::pending().await
}
