//! Decides, with no I/O, which statements apply a run of records.

use super::rows::RowBuffer;
use super::shape::{Shape, TELLING_EVENTS, is_one_statement, shape};
use crate::server::tracking::{Ahead, CONSISTENCY_TABLE, POSITION_TABLE};
use crate::trouble::{Result, Trouble};
use bytes::Bytes;
use scheelite_binlog::{Event, EventKind, Gtid, Load, Part, Query, QueryKind, Splitter, TableMap};
use scheelite_proto::Seqno;
use scheelite_thl::{Header, Record};

const TABLES_NAMED: usize = 5;

pub enum Step {
    /// Tells the session how the events that follow are laid out.
    Format(Bytes),
    /// Opens the local transaction that the next `Commit` ends, for this source transaction and
    /// perhaps more.
    Begin(Gtid),
    /// A `Begin` and all its rows, which are few enough to be sent with the `Commit` that follows.
    Brief(Gtid, Bytes),
    /// Opens work that commits apart from the position. If the server shows that an earlier attempt
    /// did it, the steps up to `EndApart` are passed over.
    BeginApart(Seqno, Gtid, Evidence),
    EndApart,
    /// Opens a `BINLOG` statement for this many bytes of raw events, which `Rows` steps bring.
    StartRows(usize),
    Rows(Bytes),
    /// A statement from the binlog, after those that set the variables it reads.
    Statement(Vec<Vec<u8>>, Box<Query>),
    /// Starts the file that the next statement loads, to which `MoreFile` steps add.
    StartFile,
    MoreFile(Bytes),
    /// No statement will load it.
    DropFile,
    /// Begins or ends a transaction inside `BeginApart`.
    Control(String),
    /// Undoes what followed `Begin`.
    Rollback,
    /// Calls for a commit, with the record that all planned so far is applied. It follows only whole
    /// source transactions, of which this is the last.
    Commit(Header),
    /// The transaction just committed asks replicas to compare a chunk of a table.
    Compare,
}

/// How to tell that work which commits apart from the position has been done.
pub enum Evidence {
    /// It is in the replica's own binlog, perhaps with this text.
    Logged(Option<Bytes>),
    /// It takes several statements, so the binlog shows only that it was begun.
    Begun,
    Prepared(String),
    NoLongerPrepared {
        xid: String,
        commits: bool,
    },
}

pub struct Planner {
    tracking_schema: String,
    /// Each source transaction needs a local one, to keep its GTID.
    one_by_one: bool,
    splitter: Splitter,
    rows: RowBuffer,
    format: Option<Bytes>,
    /// The current transaction's first events, until they show its shape.
    head: Vec<Part>,
    current: Option<Current>,
    /// A `Begin` has been planned, and no `Commit` after it.
    begun: bool,
    /// The last whole transaction that is planned but not yet followed by a commit.
    uncommitted: Option<Header>,
    steps: Vec<Step>,
    /// The first tables that the newest transaction changes.
    tables: Vec<TableMap>,
}

struct Current {
    shape: Shape,
    gtid: Gtid,
    /// Inside `BeginApart`.
    apart: bool,
    /// For the next statement.
    variables: Vec<Vec<u8>>,
    /// The id that the current statement gives to the position table.
    position_table: Option<u64>,
    /// The newest rows event is for that table.
    passing_over: bool,
    compares: bool,
}

impl Planner {
    pub fn new(tracking_schema: &str, max_packet: usize, one_by_one: bool) -> Self {
        Self {
            tracking_schema: tracking_schema.to_owned(),
            one_by_one,
            splitter: Splitter::default(),
            rows: RowBuffer::new(max_packet),
            format: None,
            head: Vec::new(),
            current: None,
            begun: false,
            uncommitted: None,
            steps: Vec::new(),
            tables: Vec::new(),
        }
    }

    /// The steps end with a commit unless the records end inside a transaction. Those in `applied`
    /// only move the position.
    pub fn plan(&mut self, records: &[Record], applied: &Ahead) -> Result<Vec<Step>> {
        for record in records {
            let header = record.header();
            if applied.contains(&header.seqno) {
                self.uncommitted = Some(header.clone());
                continue;
            }
            self.splitter.push(record.payload());
            while let Some(part) = self.splitter.next_part()? {
                self.head.push(part);
            }
            self.take_events(header)?;
        }
        if records
            .last()
            .is_some_and(|record| record.header().last_fragment)
        {
            self.commit();
        }
        Ok(std::mem::take(&mut self.steps))
    }

    /// For an error message, since the server's own does not always name the table.
    pub fn tables(&self) -> String {
        let text = String::from_utf8_lossy;
        let names: Vec<_> = self
            .tables
            .iter()
            .map(|map| format!("{}.{}", text(&map.schema), text(&map.table)))
            .collect();
        names.join(", ")
    }

    fn take_events(&mut self, header: &Header) -> Result<()> {
        let mut current = match self.current.take() {
            Some(current) => current,
            None if header.last_fragment || self.head.len() >= TELLING_EVENTS => {
                self.open(header)?
            }
            None => return Ok(()),
        };
        for part in std::mem::take(&mut self.head) {
            match part {
                Part::Event(event) => self.take(&mut current, event)?,
                Part::Rest(_) if current.passing_over => {}
                Part::Rest(bytes) => self.steps.push(Step::Rows(bytes)),
            }
        }
        if header.last_fragment {
            return self.close(&current, header);
        }
        self.current = Some(current);
        Ok(())
    }

    fn open(&mut self, header: &Header) -> Result<Current> {
        self.tables.clear();
        let head = self.head.iter().filter_map(|part| match part {
            Part::Event(event) => Some(event.clone()),
            Part::Rest(_) => None,
        });
        let head: Vec<_> = head.collect();
        let (shape, gtid) = shape(&head, header.last_fragment)?;
        let format = head
            .first()
            .map(Event::bytes)
            .filter(|format| Some(*format) != self.format.as_ref())
            .cloned();
        if shape != Shape::Rows || format.is_some() {
            self.commit();
        }
        if let Some(format) = format {
            self.format = Some(format.clone());
            self.steps.push(Step::Format(format));
        }
        let text = || head.iter().find_map(|event| Some(event.query().ok()?.text));
        let (evidence, opening) = match &shape {
            Shape::Rows | Shape::Alone | Shape::Nothing => (None, None),
            Shape::Ddl => (Some(Evidence::Logged(text())), None),
            Shape::CreateWithRows => (Some(Evidence::Logged(None)), None),
            Shape::Apart if is_one_statement(&head, self.rows.capacity) => {
                (Some(Evidence::Logged(None)), Some("BEGIN".to_owned()))
            }
            Shape::Apart => (Some(Evidence::Begun), Some("BEGIN".to_owned())),
            Shape::XaPrepare(xid) => (
                Some(Evidence::Prepared(xid.clone())),
                Some(format!("XA START {xid}")),
            ),
            Shape::XaOutcome { xid, commits } => {
                let (xid, commits) = (xid.clone(), *commits);
                (Some(Evidence::NoLongerPrepared { xid, commits }), None)
            }
        };
        let apart = evidence.is_some();
        self.steps.extend(
            evidence.map(|evidence| Step::BeginApart(header.seqno, gtid.clone(), evidence)),
        );
        self.steps.extend(opening.map(Step::Control));
        Ok(Current {
            shape,
            gtid,
            apart,
            variables: Vec::new(),
            position_table: None,
            passing_over: false,
            compares: false,
        })
    }

    fn close(&mut self, current: &Current, header: &Header) -> Result<()> {
        if !self.splitter.is_empty() {
            return Err(Trouble::lasting(
                "the transaction ends in the middle of an event",
            ));
        }
        // MariaDB can map a table and then log no row of it.
        self.rows.end_statement()?;
        if current.apart {
            self.push(Step::EndApart);
        }
        self.uncommitted = Some(header.clone());
        if current.shape != Shape::Rows || self.one_by_one || current.compares {
            self.commit();
        }
        if current.compares {
            self.steps.push(Step::Compare);
        }
        Ok(())
    }

    fn take(&mut self, current: &mut Current, event: Event) -> Result<()> {
        if !matches!(event.kind(), EventKind::TableMap | EventKind::Rows) {
            self.rows.close_piece()?;
        }
        match event.kind() {
            EventKind::TableMap => self.table_map(current, event)?,
            EventKind::Rows => self.row_event(current, event)?,
            EventKind::Query => self.query(current, event.query()?),
            EventKind::StatementContext => match event.load()? {
                None => current.variables.push(event.context_statement()?),
                Some(load) => self.load(current, load),
            },
            EventKind::Xid if current.shape == Shape::CreateWithRows => {
                self.push(Step::Control("COMMIT".into()))
            }
            EventKind::XaPrepare => {
                let prepare = event.xa_prepare()?;
                let xid = prepare.xid;
                let sql = if prepare.one_phase {
                    format!("XA COMMIT {xid} ONE PHASE")
                } else {
                    format!("XA PREPARE {xid}")
                };
                self.push(Step::Control(sql));
            }
            EventKind::FormatDescription
            | EventKind::Gtid
            | EventKind::Annotation
            | EventKind::Ignorable
            | EventKind::Xid => {}
            other => {
                return Err(Trouble::Lasting(format!(
                    "this version cannot apply a {other:?} event"
                )));
            }
        }
        Ok(())
    }

    fn table_map(&mut self, current: &mut Current, event: Event) -> Result<()> {
        self.begin(current);
        let map = event.table_map()?;
        let tracked = map.schema == self.tracking_schema;
        current.compares |= tracked && map.table == CONSISTENCY_TABLE;
        if tracked && map.table == POSITION_TABLE {
            current.position_table = Some(map.table_id);
        } else {
            self.rows.map_table(map.table_id, event);
        }
        if self.tables.len() < TABLES_NAMED
            && self
                .tables
                .iter()
                .all(|known| known.table_id != map.table_id)
        {
            self.tables.push(map);
        }
        Ok(())
    }

    /// Each node keeps its own position, so changes to that table are passed over.
    fn row_event(&mut self, current: &mut Current, event: Event) -> Result<()> {
        let rows = event.rows()?;
        current.passing_over = Some(rows.table_id) == current.position_table;
        if !current.passing_over {
            self.rows.add(event, &mut self.steps)?;
        }
        if rows.ends_statement {
            self.rows.end_statement()?;
            current.position_table = None;
        }
        Ok(())
    }

    fn query(&mut self, current: &mut Current, query: Query) {
        let control = || Step::Control(String::from_utf8_lossy(&query.text).into_owned());
        match query.kind() {
            _ if current.shape == Shape::Nothing => {}
            QueryKind::Commit | QueryKind::Rollback if current.apart => self.push(control()),
            QueryKind::Rollback => self.push(Step::Rollback),
            QueryKind::Begin | QueryKind::Commit => {}
            QueryKind::Xa if query.text.starts_with(b"XA START") => {}
            QueryKind::Xa => self.push(control()),
            QueryKind::Savepoint | QueryKind::Other => {
                self.begin(current);
                self.push(Step::Statement(
                    std::mem::take(&mut current.variables),
                    Box::new(query),
                ));
                if current.shape == Shape::Ddl && std::mem::take(&mut current.apart) {
                    self.push(Step::EndApart);
                }
            }
        }
    }

    fn load(&mut self, current: &mut Current, load: Load) {
        match load {
            Load::FirstBlock(block) => self.steps.extend([Step::StartFile, Step::MoreFile(block)]),
            Load::NextBlock(block) => self.steps.push(Step::MoreFile(block)),
            Load::Execute(query) => self.query(current, *query),
            Load::Discard => self.steps.push(Step::DropFile),
        }
    }

    fn begin(&mut self, current: &Current) {
        if !current.apart && !std::mem::replace(&mut self.begun, true) {
            self.steps.push(Step::Begin(current.gtid.clone()));
        }
    }

    /// Only between statements.
    fn push(&mut self, step: Step) {
        self.rows.flush(&mut self.steps);
        self.steps.push(step);
    }

    /// Only between transactions.
    fn commit(&mut self) {
        if let Some(last) = self.uncommitted.take() {
            let is_begin = |step: &mut Step| matches!(step, Step::Begin(_));
            if self.rows.is_brief()
                && let Some(Step::Begin(source)) = self.steps.pop_if(is_begin)
            {
                self.steps.push(Step::Brief(source, self.rows.take()));
            }
            self.push(Step::Commit(last));
            self.begun = false;
        }
    }
}
