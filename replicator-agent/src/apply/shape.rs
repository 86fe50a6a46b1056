//! What kind of transaction some events begin, which decides how it is committed on a replica.

use crate::trouble::{Result, Trouble};
use scheelite_binlog::{AlterPhase, Event, EventKind, Gtid, GtidId, Query, QueryKind, XaVerb};

/// The format description, the GTID, and two more show the shape of any transaction.
pub const TELLING_EVENTS: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shape {
    /// Row changes that can share a local transaction with their neighbours.
    Rows,
    /// It is atomic with its position, but is large or has statements, and so goes alone.
    Alone,
    /// One statement that commits by itself. In MariaDB's CREATE TABLE ... SELECT, rows follow it.
    Ddl,
    /// It changes tables that have no transactions, so it cannot be atomic with its position.
    Apart,
    /// MySQL's CREATE TABLE ... SELECT, whose statement opens a transaction that allows only rows.
    CreateWithRows,
    XaPrepare(String),
    /// XA COMMIT or XA ROLLBACK of a prepared transaction.
    XaOutcome(String),
    /// The start or the failure of an ALTER that is logged in two phases. Its commit does the work.
    Nothing,
}

/// `head` is the whole transaction, or at least its first [`TELLING_EVENTS`].
pub fn shape(head: &[Event], whole: bool) -> Result<(Shape, Gtid)> {
    let opening = head.iter().find(|event| event.kind() == EventKind::Gtid);
    let opening = opening.ok_or_else(|| Trouble::lasting("the transaction has no GTID event"))?;
    let gtid = opening.gtid()?;
    let queries = head.iter().filter(|event| event.kind() == EventKind::Query);
    let queries: Vec<Query> = queries.map(Event::query).collect::<Result<_, _>>()?;
    let first = queries.first();
    let standalone = match gtid.id {
        GtidId::MariaDb { .. } => opening.is_ddl_group(),
        _ => first.is_some_and(|query| query.kind() == QueryKind::Other),
    };
    let phase = first.and_then(|query| query.context.two_phase_alter());
    let ends_without_xid = whole
        && head
            .last()
            .is_some_and(|event| event.kind() == EventKind::Query);
    let only_rows = queries.iter().all(|query| query.kind() == QueryKind::Begin)
        && (head.iter()).all(|event| event.kind() != EventKind::StatementContext);
    let shape = match (&gtid.xa, first.and_then(Query::xa)) {
        (_, Some((XaVerb::Commit | XaVerb::Rollback, xid))) => Shape::XaOutcome(xid),
        (_, Some((XaVerb::Start, xid))) => Shape::XaPrepare(xid),
        (Some(xid), _) => Shape::XaPrepare(xid.clone()),
        _ if matches!(phase, Some(AlterPhase::Start | AlterPhase::Rollback)) => Shape::Nothing,
        _ if standalone => Shape::Ddl,
        _ if queries.get(1).is_some_and(creates_table_for_rows) => Shape::CreateWithRows,
        _ if ends_without_xid => Shape::Apart,
        _ if whole && only_rows => Shape::Rows,
        _ => Shape::Alone,
    };
    Ok((shape, gtid))
}

pub fn creates_table_for_rows(query: &Query) -> bool {
    query.text.starts_with(b"CREATE TABLE") && query.text.ends_with(b" START TRANSACTION")
}
