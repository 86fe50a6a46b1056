//! The statements that `SET GLOBAL read_only` would have to wait for.

use super::Server;
use super::words::Words;
use crate::trouble::Result;
use mysql_async::prelude::Queryable;

const MOST_NAMED: usize = 5;
const LONG_STATEMENTS: &str = "SELECT id, user, host, time, LEFT(info, 10000) \
    FROM information_schema.processlist WHERE time >= 2 AND info IS NOT NULL ORDER BY time DESC";
const WRITES: [&str; 12] = [
    "INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD", "ALTER", "CREATE", "DROP", "RENAME",
    "TRUNCATE", "OPTIMIZE", "REPAIR",
];

/// Describes those that have run for two seconds, the longest first. A statement's text can hold
/// users' data, so only its verb is told.
pub async fn find(server: &Server) -> Result<Vec<String>> {
    let describe = |(id, user, host, seconds, text): (u64, String, String, i64, Vec<u8>)| {
        let verb = writing_verb(&text)?;
        Some(format!(
            "session {id} of {user}@{host} has been running {verb} for {seconds}s"
        ))
    };
    let mut conn = server.connect().await?;
    let found = conn.query_map(LONG_STATEMENTS, describe).await?;
    Ok(found.into_iter().flatten().take(MOST_NAMED).collect())
}

fn writing_verb(statement: &[u8]) -> Option<&'static str> {
    let words = Words::of(statement);
    let verb_at = |index| WRITES.into_iter().find(|verb| words.is(index, &[verb]));
    let after_for = || (0..words.spans.len()).find(|index| words.is(*index, &["FOR"]));
    match verb_at(0) {
        None if words.is(0, &["WITH"]) => ["UPDATE", "DELETE"]
            .into_iter()
            .find(|verb| words.has(verb)),
        None if words.is(0, &["SET"]) && words.is(1, &["STATEMENT"]) => verb_at(after_for()? + 1),
        verb => verb,
    }
}

#[test]
fn the_verb_is_found_behind_comments_and_prefixes() {
    for (statement, verb) in [
        ("/** orm */ update t SET v = 1", Some("UPDATE")),
        ("/*!40000 ALTER TABLE t ENABLE KEYS */", Some("ALTER")),
        ("WITH c AS (SELECT 1) DELETE FROM t", Some("DELETE")),
        (
            "SET STATEMENT max_statement_time = 0 FOR INSERT INTO t SELECT 1",
            Some("INSERT"),
        ),
        (
            "WITH c AS (SELECT REPLACE(v, 'DELETE', '') FROM t) SELECT * FROM c",
            None,
        ),
        ("-- update\nSELECT SLEEP(9)", None),
    ] {
        assert_eq!(writing_verb(statement.as_bytes()), verb, "{statement}");
    }
}
