//! Finds out from the replica's own binlog whether work that commits by itself has been done.
//!
//! The servers keep their schema and their binlog consistent across a crash: recovery either undoes a
//! DDL statement, or completes it and logs its text. For a DROP that it finds half done MariaDB logs
//! another text, so that one is run again.

use crate::server::{binlog_files, replay::Target};
use crate::trouble::Result;
use scheelite_binlog::{Event, EventKind};
use scheelite_proto::BinlogPosition;
use std::path::Path;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trace {
    #[default]
    Nothing,
    /// It was at least begun.
    Some,
    /// It ended without an error, whatever its session was told.
    Whole,
}

/// Nothing else is replayed between the note of `from` and the work, so whatever is there is the work.
pub fn find(
    dir: &Path,
    from: &BinlogPosition,
    target: &Target,
    text: Option<&[u8]>,
) -> Result<Trace> {
    let mut found = Trace::Nothing;
    let fold = |trace: &mut Trace, event: &Event| {
        *trace = shown_by(event, target, text)?.max(*trace);
        Ok(())
    };
    binlog_files::each_transaction(dir, from, fold, |trace| found = found.max(trace))?;
    Ok(found)
}

fn shown_by(event: &Event, target: &Target, text: Option<&[u8]>) -> Result<Trace> {
    Ok(match (event.kind(), text) {
        (EventKind::Gtid, _) if target.replayed(&event.gtid()?) => Trace::Some,
        // MariaDB's crash recovery logs under the local server id, so only the text tells.
        (EventKind::Query, Some(ours)) => {
            let query = event.query()?;
            let same = query.text == ours || (event.is_abridged() && ours.starts_with(&query.text));
            match (same, query.error_code) {
                (true, 0) => Trace::Whole,
                (true, _) => Trace::Some,
                (false, _) => Trace::Nothing,
            }
        }
        _ => Trace::Nothing,
    })
}
