//! The agents' answers to `cluster check`, which protobuf spells as `oneof`s.

use super::pb::{self, comparison, marking};
use super::wire::{FromWire, IntoWire, WireError, convert};
use crate::{Comparison, Marking};

convert!(
    Marking as pb::Marking,
    |marking| pb::Marking {
        kind: Some(match marking {
            Self::Marked(mark) => marking::Kind::Marked(mark.into_wire()),
            Self::Skipped(why) => marking::Kind::Skipped(why),
        })
    },
    |wire| Ok(match wire.kind.ok_or(WireError::Missing("marking"))? {
        marking::Kind::Marked(mark) => Self::Marked(FromWire::from_wire(mark)?),
        marking::Kind::Skipped(why) => Self::Skipped(why),
    })
);

convert!(
    Comparison as pb::Comparison,
    |comparison| pb::Comparison {
        kind: Some(match comparison {
            Self::Same => comparison::Kind::Same(pb::Empty {}),
            Self::OtherRows(rows) => comparison::Kind::OtherRows(rows),
            Self::OtherColumns => comparison::Kind::OtherColumns(pb::Empty {}),
            Self::NoTable => comparison::Kind::NoTable(pb::Empty {}),
            Self::Unreadable(why) => comparison::Kind::Unreadable(why),
        })
    },
    |wire| Ok(match wire.kind.ok_or(WireError::Missing("comparison"))? {
        comparison::Kind::Same(_) => Self::Same,
        comparison::Kind::OtherRows(rows) => Self::OtherRows(rows),
        comparison::Kind::OtherColumns(_) => Self::OtherColumns,
        comparison::Kind::NoTable(_) => Self::NoTable,
        comparison::Kind::Unreadable(why) => Self::Unreadable(why),
    })
);
