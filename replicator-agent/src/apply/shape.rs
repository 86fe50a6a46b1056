//! What kind of transaction some events begin, which decides how it is committed on a replica.

use crate::server::words::Words;
use crate::trouble::{Result, Trouble};
use scheelite_binlog::{
    AlterPhase, Event, EventKind, Gtid, GtidId, Load, Query, QueryKind, XaVerb,
};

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
    XaOutcome {
        xid: String,
        commits: bool,
    },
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
        // A transaction that makes or drops a temporary table is flagged as DDL too.
        GtidId::MariaDb { .. } => {
            opening.is_lone_statement() || (opening.is_ddl_group() && opens_with_ddl(head))
        }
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
        (_, Some((verb @ (XaVerb::Commit | XaVerb::Rollback), xid))) => Shape::XaOutcome {
            xid,
            commits: verb == XaVerb::Commit,
        },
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

fn opens_with_ddl(head: &[Event]) -> bool {
    let is_change = |event: &&Event| matches!(event.kind(), EventKind::Query | EventKind::TableMap);
    let first = head.iter().find(is_change).map(Event::query);
    first.and_then(Result::ok).is_some_and(|query| {
        let words = Words::of(&query.text);
        words.is(0, &["CREATE", "DROP"]) && !(1..=3).any(|index| words.is(index, &["TEMPORARY"]))
    })
}

/// Whether a whole transaction's changes reach a replica as one statement, which the server
/// finishes even if the agent dies.
pub fn is_one_statement(events: &[Event], capacity: usize) -> bool {
    let is_statement = |event: &&Event| match event.kind() {
        EventKind::Query => event.query().is_ok_and(|it| it.kind() == QueryKind::Other),
        EventKind::Rows => event.rows().is_ok_and(|rows| rows.ends_statement),
        _ => matches!(event.load(), Ok(Some(Load::Execute(_)))),
    };
    let has_rows = events.iter().any(|event| event.kind() == EventKind::Rows);
    let fits = !has_rows || events.iter().map(Event::size).sum::<usize>() <= capacity;
    fits && events.iter().filter(is_statement).count() <= 1
}

pub fn creates_table_for_rows(query: &Query) -> bool {
    query.text.starts_with(b"CREATE TABLE") && query.text.ends_with(b" START TRANSACTION")
}
