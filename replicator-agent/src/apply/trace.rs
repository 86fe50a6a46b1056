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

/// Nothing else is replayed between the note of `from` and the work, so whatever is there is the work.
pub fn was_logged(
    dir: &Path,
    from: &BinlogPosition,
    target: &Target,
    text: Option<&[u8]>,
) -> Result<bool> {
    let mut found = false;
    let fold = |shown: &mut bool, event: &Event| {
        *shown |= match (event.kind(), text) {
            (EventKind::Gtid, _) => target.replayed(&event.gtid()?),
            // MariaDB's crash recovery logs under the local server id, so only the text tells.
            (EventKind::Query, Some(ours)) if event.is_abridged() => {
                ours.starts_with(&event.query()?.text)
            }
            (EventKind::Query, Some(ours)) => event.query()?.text == ours,
            _ => false,
        };
        Ok(())
    };
    binlog_files::each_transaction(dir, from, fold, |shown| found |= shown)?;
    Ok(found)
}
