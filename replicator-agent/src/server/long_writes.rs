//! The statements that `SET GLOBAL read_only` would have to wait for.

use super::Server;
use crate::trouble::Result;
use mysql_async::prelude::Queryable;

const MOST_NAMED: usize = 5;

/// Only a statement's first word leaves the server, since the rest can hold users' data.
const LONG_WRITES: &str = r"SELECT id, user, host, verb, time FROM (
        SELECT id, user, host, time,
            UPPER(REGEXP_SUBSTR(REGEXP_REPLACE(LEFT(info, 1000), '/[*][^*]*[*]/', ' '), '[A-Za-z]+')) AS verb
        FROM information_schema.processlist WHERE time >= 2 AND info IS NOT NULL) AS running
    WHERE verb IN ('INSERT', 'UPDATE', 'DELETE', 'REPLACE', 'LOAD', 'ALTER', 'CREATE', 'DROP',
        'RENAME', 'TRUNCATE', 'OPTIMIZE', 'REPAIR')
    ORDER BY time DESC";

/// Describes those that have run for two seconds, the longest first.
pub async fn find(server: &Server) -> Result<Vec<String>> {
    let describe = |(id, user, host, verb, seconds): (u64, String, String, String, i64)| {
        format!("session {id} of {user}@{host} has been running {verb} for {seconds}s")
    };
    let mut conn = server.connect().await?;
    let mut found = conn.query_map(LONG_WRITES, describe).await?;
    found.truncate(MOST_NAMED);
    Ok(found)
}
