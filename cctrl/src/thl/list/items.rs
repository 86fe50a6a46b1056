//! Turns records into what the layouts print, holding no more than one event between them.

use super::Halt;
use bytes::Bytes;
use scheelite_binlog::{
    Change, Charset, Column, Event, EventKind, Gtid, Layout, Load, Part, Query, QueryKind,
    Splitter, XaPrepare,
};
use scheelite_proto::ServiceName;
use scheelite_thl::Record;
use std::collections::BTreeMap;
use std::rc::Rc;

/// A longer rows event passes through in pieces, undecoded.
const LONGEST_DECODED: usize = 32 << 20;

pub enum Item {
    Format(Event),
    Start(Event, Gtid),
    /// BEGIN, COMMIT or ROLLBACK.
    Control(Bytes),
    Prepare(XaPrepare),
    Statement(Box<Query>),
    /// A LOAD DATA that was logged as a statement.
    Load(Box<Query>),
    /// The SQL that sets a variable for the next statement.
    Variable(Vec<u8>),
    /// The statement that caused the rows which follow.
    Annotation(Bytes),
    Rows(Rows),
    /// More of a rows event that is too long to decode.
    Rest(Bytes),
}

impl Item {
    /// Of an item that is a statement with no session of its own, unless it only begins or commits.
    pub fn plain_sql(&self) -> Option<String> {
        match self {
            Self::Control(sql) if sql == "ROLLBACK" => Some(name(sql)),
            Self::Variable(sql) => Some(name(sql)),
            Self::Prepare(XaPrepare { xid, one_phase }) => Some(match one_phase {
                true => format!("XA COMMIT {xid} ONE PHASE"),
                false => format!("XA PREPARE {xid}"),
            }),
            _ => None,
        }
    }
}

pub struct Table {
    pub schema: String,
    pub name: String,
    /// It is in the service's tracking schema.
    pub tracking: bool,
    pub map: Event,
    /// Or why its rows cannot be decoded.
    shape: Result<(Layout, Vec<Field>), String>,
}

pub struct Field {
    /// From 1.
    pub number: usize,
    pub name: Option<String>,
    pub charset: Option<Charset>,
    pub column: Column,
}

pub struct Rows {
    pub table: Rc<Table>,
    /// Every table that the statement has mapped.
    pub tables: Vec<Rc<Table>>,
    pub event: Event,
}

pub struct Row<'a> {
    pub fields: &'a [Field],
    pub change: Change<'a>,
    /// The columns whose value after the change is a list of JSON edits.
    pub edited: Vec<usize>,
}

impl Rows {
    /// Or why they cannot be.
    pub fn decode(&self) -> Result<Vec<Row<'_>>, String> {
        let (layout, fields) = self.table.shape.as_ref()?;
        if self.event.is_abridged() {
            return Err(format!("its event has {} bytes", self.event.size()));
        }
        let changes = self.event.changes_with_edits(layout);
        let row = |(change, edited)| Row {
            fields,
            change,
            edited,
        };
        Ok(changes
            .map_err(|it| it.to_string())?
            .into_iter()
            .map(row)
            .collect())
    }
}

impl Table {
    fn new(map: Event, tracking_schema: &str) -> Result<(u64, Self), Halt> {
        let names = map.table_map()?;
        let field = |(index, column): (usize, Column)| Field {
            number: index + 1,
            name: column.name.as_deref().map(name),
            charset: column.collation.and_then(Charset::of),
            column,
        };
        let shape = match (map.layout()?, map.columns()) {
            (Some(layout), Ok(Some(columns))) => {
                Ok((layout, columns.into_iter().enumerate().map(field).collect()))
            }
            (_, Err(error)) => Err(error.to_string()),
            _ => Err("the log does not give the width of one of its columns".to_owned()),
        };
        let table = Self {
            schema: name(&names.schema),
            name: name(&names.table),
            tracking: names.schema == tracking_schema,
            map,
            shape,
        };
        Ok((names.table_id, table))
    }
}

/// The server keeps names in UTF-8.
pub fn name(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub struct Decoder {
    tracking_schema: String,
    splitter: Splitter,
    /// By the current statement's ids.
    tables: BTreeMap<u64, Rc<Table>>,
}

impl Decoder {
    pub fn new(service: &ServiceName) -> Self {
        Self {
            tracking_schema: service.tracking_schema(),
            splitter: Splitter::default(),
            tables: BTreeMap::new(),
        }
    }

    pub(super) fn push(&mut self, record: &Record) -> Result<Vec<Item>, Halt> {
        self.splitter.push(record.payload());
        let mut items = Vec::new();
        while let Some(part) = self.splitter.next_part_over(LONGEST_DECODED)? {
            items.extend(match part {
                Part::Event(event) => self.item(event)?,
                Part::Rest(bytes) => Some(Item::Rest(bytes)),
            });
        }
        if record.header().last_fragment {
            self.tables.clear();
            if !self.splitter.is_empty() {
                return Err(Halt::Record("it ends in the middle of an event".into()));
            }
        }
        Ok(items)
    }

    fn item(&mut self, event: Event) -> Result<Option<Item>, Halt> {
        Ok(Some(match event.kind() {
            EventKind::FormatDescription => Item::Format(event),
            EventKind::Gtid => Item::Start(event.clone(), event.gtid()?),
            EventKind::Query => {
                let query = event.query()?;
                match query.kind() {
                    QueryKind::Begin | QueryKind::Commit | QueryKind::Rollback => {
                        Item::Control(query.text)
                    }
                    _ => Item::Statement(query.into()),
                }
            }
            EventKind::Xid => Item::Control("COMMIT".into()),
            EventKind::XaPrepare => Item::Prepare(event.xa_prepare()?),
            EventKind::Annotation => Item::Annotation(event.annotation()?),
            EventKind::StatementContext => match event.load()? {
                None => Item::Variable(event.context_statement()?),
                Some(Load::Execute(query)) => Item::Load(query),
                Some(_) => return Ok(None),
            },
            EventKind::TableMap => {
                let (id, table) = Table::new(event, &self.tracking_schema)?;
                self.tables.insert(id, table.into());
                return Ok(None);
            }
            EventKind::Rows => Item::Rows(self.rows(event)?),
            EventKind::Ignorable => return Ok(None),
            other => return Err(Halt::Record(format!("it holds a {other:?} event"))),
        }))
    }

    fn rows(&mut self, event: Event) -> Result<Rows, Halt> {
        let header = event.rows()?;
        let table = self.tables.get(&header.table_id).cloned();
        let table = table.ok_or_else(|| Halt::Record("rows come without their table".into()))?;
        let tables = self.tables.values().cloned().collect();
        if header.ends_statement {
            self.tables.clear();
        }
        Ok(Rows {
            table,
            tables,
            event,
        })
    }
}
