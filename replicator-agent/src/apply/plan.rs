//! Decides, with no I/O, which statements apply a run of records.

use super::rows::RowBuffer;
use crate::server::tracking::POSITION_TABLE;
use crate::trouble::{Result, Trouble};
use bytes::Bytes;
use scheelite_binlog::{Event, EventKind, Query, QueryKind, Splitter};
use scheelite_proto::Seqno;
use scheelite_thl::{Header, Record};

pub enum Step {
    /// Tells the session how the events that follow are laid out.
    Format(Bytes),
    /// Raw events for one `BINLOG` statement.
    Rows(Vec<u8>),
    Savepoint(Query),
    /// It commits by itself, so everything before it has been committed.
    Ddl(Ddl),
    /// Records this position and commits. It follows only whole source transactions.
    Commit(Header),
}

pub struct Ddl {
    pub seqno: Seqno,
    pub server_id: u32,
    pub query: Query,
}

pub struct Planner {
    tracking_schema: String,
    splitter: Splitter,
    rows: RowBuffer,
    format: Option<Bytes>,
    /// The last whole transaction that is planned but not yet followed by a commit.
    uncommitted: Option<Header>,
    /// The current transaction may still have its one DDL statement.
    expects_ddl: bool,
    /// The id that the current statement gives to the position table.
    position_table: Option<u64>,
    steps: Vec<Step>,
}

impl Planner {
    pub fn new(tracking_schema: &str, max_packet: usize) -> Self {
        Self {
            tracking_schema: tracking_schema.to_owned(),
            splitter: Splitter::default(),
            rows: RowBuffer::new(max_packet),
            format: None,
            uncommitted: None,
            expects_ddl: false,
            position_table: None,
            steps: Vec::new(),
        }
    }

    /// The steps end with a commit unless the records end inside a transaction.
    pub fn plan(&mut self, records: &[Record]) -> Result<Vec<Step>> {
        for record in records {
            let header = record.header();
            self.splitter.push(record.payload());
            while let Some(event) = self.splitter.next_event()? {
                self.take(event, header.seqno)?;
            }
            if header.last_fragment {
                if !self.splitter.is_empty() || self.rows.in_statement() {
                    return Err(Trouble::lasting(
                        "the transaction ends in the middle of a statement",
                    ));
                }
                self.uncommitted = Some(header.clone());
            }
        }
        if records
            .last()
            .is_some_and(|record| record.header().last_fragment)
        {
            self.commit();
        }
        Ok(std::mem::take(&mut self.steps))
    }

    fn take(&mut self, event: Event, seqno: Seqno) -> Result<()> {
        match event.kind() {
            EventKind::FormatDescription if self.format.as_ref() != Some(event.bytes()) => {
                self.commit();
                self.format = Some(event.bytes().clone());
                self.steps.push(Step::Format(event.bytes().clone()));
            }
            EventKind::Gtid => self.expects_ddl = event.is_ddl_group(),
            EventKind::TableMap => self.table_map(event)?,
            EventKind::Rows => self.row_event(event)?,
            EventKind::Query => self.query(&event, seqno)?,
            EventKind::FormatDescription | EventKind::Annotation | EventKind::Xid => {}
            EventKind::XaPrepare => return Err(xa()),
            EventKind::StatementContext => return Err(statement_format()),
            other => {
                return Err(Trouble::Lasting(format!(
                    "this version cannot apply a {other:?} event"
                )));
            }
        }
        Ok(())
    }

    fn table_map(&mut self, event: Event) -> Result<()> {
        self.expects_ddl = false;
        let map = event.table_map()?;
        if map.schema == self.tracking_schema && map.table == POSITION_TABLE {
            self.position_table = Some(map.table_id);
        } else {
            self.rows.map_table(event);
        }
        Ok(())
    }

    /// Each node keeps its own position, so changes to that table are passed over.
    fn row_event(&mut self, event: Event) -> Result<()> {
        let rows = event.rows()?;
        if Some(rows.table_id) != self.position_table {
            self.steps.extend(self.rows.add(event)?.map(Step::Rows));
        }
        if rows.ends_statement {
            self.rows.end_statement()?;
            self.position_table = None;
        }
        Ok(())
    }

    fn query(&mut self, event: &Event, seqno: Seqno) -> Result<()> {
        let query = event.query()?;
        match query.kind() {
            QueryKind::Begin | QueryKind::Commit => {}
            QueryKind::Savepoint => {
                self.steps.extend(self.rows.take().map(Step::Rows));
                self.steps.push(Step::Savepoint(query));
            }
            QueryKind::Xa => return Err(xa()),
            QueryKind::Rollback => {
                return Err(Trouble::lasting(
                    "this version cannot apply a transaction that ends in ROLLBACK",
                ));
            }
            QueryKind::Other if query.context.two_phase_alter().is_some() => {
                return Err(Trouble::lasting(
                    "this version cannot apply an ALTER logged under binlog_alter_two_phase",
                ));
            }
            QueryKind::Other if std::mem::take(&mut self.expects_ddl) => {
                self.commit();
                self.steps.push(Step::Ddl(Ddl {
                    seqno,
                    server_id: event.server_id(),
                    query,
                }));
            }
            QueryKind::Other => return Err(statement_format()),
        }
        Ok(())
    }

    /// Only where the current transaction has planned nothing yet, or has ended.
    fn commit(&mut self) {
        self.steps.extend(self.rows.take().map(Step::Rows));
        self.steps.extend(self.uncommitted.take().map(Step::Commit));
    }
}

fn xa() -> Trouble {
    Trouble::lasting("this version cannot apply a prepared XA transaction")
}

fn statement_format() -> Trouble {
    Trouble::lasting(
        "this version cannot apply changes logged as statements; sessions must use binlog_format=ROW",
    )
}
