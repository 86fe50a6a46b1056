//! Finds the transactions in a stream of events.

use crate::event::start_of;
use crate::format::Format;
use crate::inflate::DAMAGED;
use crate::query::RawQuery;
use crate::{Error, Event, EventKind, Fault, Located, QueryKind};
use scheelite_proto::BinlogPosition;

/// Where an event stands in relation to transactions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    /// Not part of any: a format description, rotate, GTID list, checkpoint or stop event.
    Between,
    /// Opens one. `format` is the format description in force, normalised so that a dump and a
    /// file give identical bytes and a `BINLOG` statement accepts it without side effects.
    First {
        format: Event,
    },
    Middle,
    /// Ends it, and all of it has passed its checksums. `thread` is known if the transaction had a query event.
    Last {
        thread: Option<u32>,
    },
}

/// Finds the transactions in a stream of events. Each new stream needs a new one.
#[derive(Debug, Default)]
pub struct Assembler {
    format: Option<Event>,
    open: Option<Group>,
}

#[derive(Debug)]
struct Group {
    start: BinlogPosition,
    /// Whether it is one statement. On MySQL that is unknown until its first query.
    standalone: Option<bool>,
    thread: Option<u32>,
}

impl Assembler {
    /// After [`Error::Abandoned`] the transaction is forgotten and the stream can go on. Any other
    /// error is final.
    pub fn place(&mut self, located: &Located) -> Result<Place, Error> {
        let event = &located.event;
        let place = match event.kind() {
            _ if !located.completes_event && self.in_transaction() => Ok(Place::Middle),
            EventKind::FormatDescription => return self.new_file(located),
            EventKind::Gtid => self.begin(located),
            EventKind::Query => self.query(event),
            EventKind::Xid | EventKind::XaPrepare => self.end(),
            EventKind::TableMap
            | EventKind::Rows
            | EventKind::Annotation
            | EventKind::StatementContext => self.group().map(|_| Place::Middle),
            EventKind::Ignorable if self.in_transaction() => Ok(Place::Middle),
            EventKind::Ignorable
            | EventKind::Rotate
            | EventKind::Stop
            | EventKind::GtidList
            | EventKind::Checkpoint
            | EventKind::StartEncryption
            | EventKind::Heartbeat => self.between(),
            EventKind::Incident => Err(Fault::Incident),
            EventKind::Compressed | EventKind::Unknown => {
                Err(Fault::UnknownType(event.header().code))
            }
        };
        let place = place.and_then(|place| match place {
            // Only a container's last event waits for its checksum, so no other may commit.
            Place::Last { .. } if !located.verified => Err(DAMAGED),
            place => Ok(place),
        });
        place.map_err(|fault| fault.at(&located.start()))
    }

    pub fn in_transaction(&self) -> bool {
        self.open.is_some()
    }

    fn new_file(&mut self, located: &Located) -> Result<Place, Error> {
        let next = start_of(located.end.file.clone());
        let format = Format::parse(&located.event).map_err(|fault| fault.at(&next))?;
        self.format = Some(format.normalised());
        let crashed =
            |group: &mut Group| format.follows_restart() && group.start.file.next() == next.file;
        match self.open.take_if(crashed) {
            Some(Group { start: at, .. }) => Err(Error::Abandoned { at, next }),
            None => self.between().map_err(|fault| fault.at(&next)),
        }
    }

    fn between(&self) -> Result<Place, Fault> {
        match &self.open {
            Some(group) => Err(Fault::InsideTransaction(group.start.clone())),
            None => Ok(Place::Between),
        }
    }

    fn begin(&mut self, gtid: &Located) -> Result<Place, Fault> {
        self.between()?;
        let format = self.format.clone().ok_or(Fault::NoFormat)?;
        self.open = Some(Group {
            start: gtid.start(),
            standalone: gtid.event.is_standalone_group()?,
            thread: None,
        });
        Ok(Place::First { format })
    }

    fn query(&mut self, event: &Event) -> Result<Place, Fault> {
        let query = RawQuery::parse(event)?;
        let group = self.group()?;
        group.thread = Some(query.thread);
        // XA COMMIT and XA ROLLBACK are standalone groups.
        let standalone = *group.standalone.get_or_insert(!query.opens_transaction());
        if standalone || matches!(query.kind(), QueryKind::Commit | QueryKind::Rollback) {
            return self.end();
        }
        Ok(Place::Middle)
    }

    fn end(&mut self) -> Result<Place, Fault> {
        let Group { thread, .. } = self.open.take().ok_or(Fault::OutsideTransaction)?;
        Ok(Place::Last { thread })
    }

    fn group(&mut self) -> Result<&mut Group, Fault> {
        self.open.as_mut().ok_or(Fault::OutsideTransaction)
    }
}
