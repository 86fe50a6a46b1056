//! What one transaction in the local binlog did, and who wrote it.

use crate::server::tracking::POSITION_TABLE;
use scheelite_binlog::{Error, Event, EventKind, QueryKind};

/// How statements begin that are logged, but leave the data as it is. `ANALYZE UPDATE` is not one.
const HARMLESS: [&[&str]; 8] = [
    &["FLUSH"],
    &["OPTIMIZE"],
    &["ANALYZE", "TABLE"],
    &["ANALYZE", "TABLES"],
    &["CREATE", "TEMPORARY"],
    &["CREATE", "OR", "REPLACE", "TEMPORARY"],
    &["DROP", "TEMPORARY"],
    &["DROP", "/*!40005", "TEMPORARY"],
];

#[derive(Debug, Default)]
pub struct Footprint {
    /// Outside the tracking schema, whose rows the next heartbeat or marker overwrites.
    pub changes_data: bool,
    /// The applier wrote it, or crash recovery did on finishing the applier's DDL.
    replayed: bool,
    /// The id that it is logged under. On MariaDB the applier uses its source's.
    server_id: Option<u32>,
}

impl Footprint {
    pub fn add(&mut self, event: &Event, tracking_schema: &str) -> Result<(), Error> {
        match event.kind() {
            EventKind::Gtid => {
                self.server_id = Some(event.server_id());
                self.replayed |= event.gtid()?.replicated;
            }
            EventKind::TableMap => {
                let map = event.table_map()?;
                let ours = map.schema == tracking_schema;
                self.changes_data |= !ours;
                self.replayed |= ours && map.table == POSITION_TABLE;
            }
            EventKind::Query => {
                let query = event.query()?;
                let frames = matches!(
                    query.kind(),
                    QueryKind::Begin
                        | QueryKind::Commit
                        | QueryKind::Rollback
                        | QueryKind::Savepoint
                );
                self.changes_data |= !frames && !is_harmless(&query.text);
                // No client has thread 0.
                self.replayed |= query.thread == 0;
            }
            EventKind::StatementContext | EventKind::XaPrepare => self.changes_data = true,
            _ => {}
        }
        Ok(())
    }

    pub fn is_errant_on(&self, local_server: u32) -> bool {
        self.changes_data && !self.replayed && self.server_id == Some(local_server)
    }
}

fn is_harmless(statement: &[u8]) -> bool {
    let words = without_leading_comments(statement)
        .split(|byte| byte.is_ascii_whitespace() || *byte == b'`')
        .filter(|word| !word.is_empty());
    HARMLESS.iter().any(|beginning| {
        let mut words = words.clone();
        let follows = |wanted: &&str| {
            let word = words.next();
            word.is_some_and(|word| word.eq_ignore_ascii_case(wanted.as_bytes()))
        };
        beginning.iter().all(follows)
    })
}

/// A comment that the server executes stays.
fn without_leading_comments(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii_start();
        let (rest, end): (_, &[u8]) = match text {
            [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => return text,
            [b'/', b'*', rest @ ..] => (rest, b"*/"),
            [b'#', rest @ ..] | [b'-', b'-', rest @ ..] => (rest, b"\n"),
            _ => return text,
        };
        let found = rest.windows(end.len()).position(|window| window == end);
        text = found
            .and_then(|at| rest.get(at + end.len()..))
            .unwrap_or(&[]);
    }
}

#[test]
fn only_statements_that_change_no_data_are_harmless() {
    for harmless in [
        "flush privileges",
        "/* nightly */ -- job\n ANALYZE\tTABLE`t`",
        "# x\noptimize table t",
        "DROP /*!40005 TEMPORARY */ TABLE IF EXISTS `t`",
    ] {
        assert!(is_harmless(harmless.as_bytes()), "{harmless}");
    }
    for change in [
        "ANALYZE UPDATE t SET a = 1",
        "/* FLUSH */ DROP TABLE t",
        "/*!50000 DROP TABLE */ flush",
        "REPAIR TABLE t",
        "DROP TABLE temporary",
        "/* FLUSH",
    ] {
        assert!(!is_harmless(change.as_bytes()), "{change}");
    }
}
