//! Finds the transactions that can be applied side by side.
//!
//! A wave is a run of transactions that hold only row changes. Each claims the rows that it touches,
//! and those whose claims meet go to one channel, in their order. So the channels commit in any order,
//! and whichever of them a crash cuts short, what has been committed depends on nothing that has not.

mod catalog;
mod claims;
mod keys;
mod schedule;
#[cfg(test)]
mod tests;

pub use catalog::Catalog;

use super::shape::{Shape, shape};
use crate::server::tracking::CONSISTENCY_TABLE;
use crate::trouble::Result;
use mysql_async::Conn;
use scheelite_binlog::{Event, EventKind, Splitter};
use scheelite_thl::Record;

/// The events of a transaction that may join a wave. Whatever is wrong with any other is for the
/// planner to report.
pub fn row_changes(record: &Record, tracking_schema: &str) -> Option<Vec<Event>> {
    let header = record.header();
    (header.fragno == 0 && header.last_fragment).then_some(())?;
    let (mut splitter, mut events) = (Splitter::default(), Vec::new());
    splitter.push(record.payload());
    while let Some(event) = splitter.next_event().ok()? {
        if event.kind() == EventKind::TableMap {
            // A marker of `cluster check` is compared at exactly its own seqno.
            let map = event.table_map().ok()?;
            (map.schema != tracking_schema || map.table != CONSISTENCY_TABLE).then_some(())?;
        }
        events.push(event);
    }
    (shape(&events, true).ok()?.0 == Shape::Rows).then_some(events)
}

/// For each channel that has work, its transactions as ascending indexes into `wave`.
pub async fn share_out(
    catalog: &mut Catalog,
    conn: &mut Conn,
    wave: &[&[Event]],
    channels: usize,
) -> Result<Vec<Vec<usize>>> {
    let mut claims = Vec::new();
    for events in wave {
        catalog.learn_tables(conn, events).await?;
        claims.push(claims::of_transaction(events, |map| catalog.keys(map))?);
    }
    catalog::weigh(conn, claims.iter_mut().flatten()).await?;
    let work = wave.iter().zip(claims).map(|(events, claims)| {
        let bytes = events.iter().map(Event::size).sum();
        schedule::Work { bytes, claims }
    });
    Ok(schedule::assign(&work.collect::<Vec<_>>(), channels))
}
