//! Takes a former primary's orphans back out of its database, where that is provably exact.
//!
//! The server applies an inverted row event without complaint even where that leaves wrong data, so
//! everything is examined first. What is not known to be exact is refused.

use super::parallel::Catalog;
use super::wire::Wire;
use crate::server::Server;
use crate::server::replay::Target;
use crate::trouble::{Result, Trouble};
use mysql_async::Conn;
use scheelite_binlog::{Event, EventKind, Layout, TableMap};
use std::collections::HashMap;

/// The events of one `BINLOG` statement, which needs this format description.
struct Reversal<'a> {
    format: &'a Event,
    events: Vec<u8>,
}

/// `conn` is the position session. `record` runs in the same transaction. After a lasting error,
/// which says why they cannot be undone, nothing has changed.
pub async fn undo(
    server: &Server,
    conn: &mut Conn,
    orphans: &[Vec<Event>],
    record: &[String],
) -> Result<()> {
    let (mut catalog, mut reversals) = (Catalog::default(), Vec::new());
    for events in orphans {
        catalog.learn_tables(conn, events).await?;
        reversals.extend(reverse(events, &catalog, &server.tracking.schema)?);
    }
    let Some(format) = reversals.first().map(|first| first.format) else {
        return Err(Trouble::lasting("they hold no rows"));
    };
    // A session cannot change its format inside a transaction.
    if reversals.iter().any(|other| other.format != format) {
        return Err(Trouble::lasting("the binlog's format changed among them"));
    }
    let target = Target::of(conn, false).await?;
    let mut wire = Wire::for_channel(server, target, 0).await?;
    // Had the position session died before the channel took its lock, this would fail.
    server.tracking.position(conn).await?;
    wire.send_events(format.bytes()).await?;
    wire.run(format!("{}; BEGIN", target.unlogged())).await?;
    for reversal in reversals.iter().rev() {
        wire.send_events(&reversal.events).await?;
    }
    for statement in record {
        wire.run(statement).await?;
    }
    wire.run("COMMIT").await
}

/// In the order of the changes that they reverse.
fn reverse<'a>(
    events: &'a [Event],
    catalog: &Catalog,
    tracking: &str,
) -> Result<Vec<Reversal<'a>>> {
    let refusal =
        || Trouble::lasting("one is DDL, a statement, XA, or a change without transactions");
    let [format, between @ .., last] = events else {
        return Err(refusal());
    };
    if last.kind() != EventKind::Xid {
        return Err(refusal());
    }
    let (mut maps, mut reversals) = (HashMap::new(), Vec::new());
    for event in between {
        match event.kind() {
            EventKind::TableMap => drop(maps.insert(event.table_map()?.table_id, event)),
            EventKind::Rows => {
                let map = maps.get(&event.rows()?.table_id).ok_or_else(refusal)?;
                let table = map.table_map()?;
                if table.schema != tracking {
                    let inverse = invert(event, &table, map.layout()?, catalog)?;
                    let events = [&map.bytes()[..], inverse.bytes()].concat();
                    reversals.push(Reversal { format, events });
                }
            }
            EventKind::Query => {
                let text = event.query()?.text;
                if text != "BEGIN" && !text.starts_with(b"SAVEPOINT ") {
                    return Err(refusal());
                }
            }
            EventKind::Gtid | EventKind::Annotation | EventKind::Ignorable => {}
            _ => return Err(refusal()),
        }
    }
    Ok(reversals)
}

fn invert(
    rows: &Event,
    table: &TableMap,
    layout: Option<Layout>,
    catalog: &Catalog,
) -> Result<Event> {
    let refuse = |why: &str| {
        let [schema, table] = [&table.schema, &table.table].map(|it| String::from_utf8_lossy(it));
        Trouble::Lasting(format!("one changes {schema}.{table}, {why}"))
    };
    let known = catalog.keys(table).zip(layout);
    let (keys, layout) = (known.filter(|(keys, layout)| keys.columns == layout.columns()))
        .ok_or_else(|| refuse("which is not a plain InnoDB table or has hidden columns"))?;
    let inverse = rows.inverted(&layout)?;
    let inverse = inverse.ok_or_else(|| refuse("and its row images are not whole"))?;
    if keys.may_cascade(&rows.changes(&layout)?) {
        return Err(refuse(
            "and may have cascaded to rows that the binlog does not show",
        ));
    }
    Ok(inverse)
}
