//! Row images, cut into their columns' bytes. What the bytes mean is left to the server.

use crate::event::Header;
use crate::{Error, Event, EventKind};
use mysql_common::constants::ColumnType;
use mysql_common::io::ParseBuf;

const TABLE_ID_AND_FLAGS_LEN: usize = 8;
/// The low byte of the flags.
const FLAGS: usize = 6;
const NO_FOREIGN_KEY_CHECKS: u8 = 0x02;
/// Together with the one above, it lets MariaDB load in bulk, which no single row can undo.
const RELAXED_UNIQUE_CHECKS: u8 = 0x04;
/// Each has a second version, which has extra data before the rows.
const WRITE: [u8; 2] = [23, 30];
const DELETE: [u8; 2] = [25, 32];
/// MySQL's update whose JSON values may be differences.
const PARTIAL_UPDATE: u8 = 39;
const MARIADB_COMPRESSED_BLOB: u8 = 140;
const MARIADB_COMPRESSED_VARCHAR: u8 = 141;
const VECTOR: u8 = 242;

/// How to step over each column of a table's row images.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout(Vec<Width>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Width {
    Fixed(usize),
    /// The value follows its length, which has this many bytes.
    Counted(usize),
    /// Counted as well.
    Json(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cell<'a> {
    /// Left out of a minimal image.
    Absent,
    Null,
    Value(&'a [u8]),
}

/// An insert has no image before it, and a delete none after it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change<'a> {
    pub before: Option<Vec<Cell<'a>>>,
    pub after: Option<Vec<Cell<'a>>>,
}

impl Layout {
    pub fn columns(&self) -> usize {
        self.0.len()
    }
}

impl Event {
    /// Of a table map. None if the map alone does not tell the width of some column.
    pub fn layout(&self) -> Result<Option<Layout>, Error> {
        let (types, metadata) = self.parse(EventKind::TableMap, "table map", |body| {
            let mut body = ParseBuf(body.get(TABLE_ID_AND_FLAGS_LEN..)?);
            for _name in 0..2 {
                body.checked_eat_u8_str()?;
                body.checked_eat_u8()?;
            }
            Some((
                body.checked_eat_lenenc_str()?,
                body.checked_eat_lenenc_str()?,
            ))
        })?;
        let mut metadata = ParseBuf(metadata);
        let widths = types.iter().map(|code| width(*code, &mut metadata));
        Ok(widths.collect::<Option<_>>().map(Layout))
    }

    /// Of a rows event.
    pub fn changes(&self, layout: &Layout) -> Result<Vec<Change<'_>>, Error> {
        let (_, rows) = self.cut_rows(layout)?;
        Ok(rows.into_iter().map(|row| row.change).collect())
    }

    /// The rows event that takes this one back, as a statement of its own that cascades to no other
    /// row. None if an image leaves anything out.
    pub fn inverted(&self, layout: &Layout) -> Result<Option<Event>, Error> {
        let ((front, rows), code) = (self.cut_rows(layout)?, self.header().code);
        let images = rows
            .iter()
            .flat_map(|row| [&row.change.before, &row.change.after]);
        if code == PARTIAL_UPDATE || images.flatten().flatten().any(|cell| *cell == Cell::Absent) {
            return Ok(None);
        }
        let mut opposites = WRITE.iter().zip(DELETE).chain(DELETE.iter().zip(WRITE));
        let header = Header {
            code: opposites
                .find(|(own, _)| **own == code)
                .map_or(code, |(_, other)| other),
            ..self.header()
        };
        let swapped = rows.iter().rev().flat_map(|row| [row.after, row.before]);
        let swapped = swapped.collect::<Vec<_>>().concat();
        let inverse = self.rewritten(header, |body| {
            body[FLAGS] = body[FLAGS] & !RELAXED_UNIQUE_CHECKS | NO_FOREIGN_KEY_CHECKS;
            body[front..].copy_from_slice(&swapped);
        });
        inverse.ending_statement().map(Some)
    }

    /// Gives the rows, and how much of the body comes before them.
    fn cut_rows(&self, layout: &Layout) -> Result<(usize, Vec<Row<'_>>), Error> {
        let code = self.header().code;
        let rows = self.parse(EventKind::Rows, "rows event", |whole| {
            let mut body = ParseBuf(whole.get(TABLE_ID_AND_FLAGS_LEN..)?);
            if code > DELETE[0] {
                let extra = usize::from(body.checked_eat_u16_le()?);
                body.checked_eat(extra.checked_sub(2)?)?;
            }
            let columns = layout.columns();
            (body.checked_eat_lenenc_int()? == columns as u64).then_some(())?;
            let mut present = |has_image: bool| match has_image {
                true => body.checked_eat(columns.div_ceil(8)).map(Some),
                false => Some(None),
            };
            let before = present(!WRITE.contains(&code))?;
            let after = present(!DELETE.contains(&code))?;
            let (front, mut rows) = (whole.len() - body.len(), Vec::new());
            while !body.is_empty() {
                let unread = body.0;
                let before = image(&mut body, layout, before)?;
                let first_len = unread.len() - body.len();
                if code == PARTIAL_UPDATE {
                    skip_json_options(&mut body, layout)?;
                }
                let after = image(&mut body, layout, after)?;
                let bytes = unread
                    .get(..unread.len() - body.len())
                    .filter(|it| !it.is_empty())?;
                let change = Change { before, after };
                let (before, after) = bytes.split_at(first_len);
                rows.push(Row {
                    change,
                    before,
                    after,
                });
            }
            Some((front, rows))
        });
        Ok(rows?)
    }
}

/// A change, and the bytes of its two images.
struct Row<'a> {
    change: Change<'a>,
    before: &'a [u8],
    after: &'a [u8],
}

/// Takes the column's share of the metadata.
fn width(code: u8, metadata: &mut ParseBuf) -> Option<Width> {
    use ColumnType::*;
    let counted = |longest: usize| Width::Counted(if longest > 0xff { 2 } else { 1 });
    let mut byte = || metadata.checked_eat_u8().map(usize::from);
    let kind = match code {
        MARIADB_COMPRESSED_BLOB | VECTOR => MYSQL_TYPE_BLOB,
        MARIADB_COMPRESSED_VARCHAR => MYSQL_TYPE_VARCHAR,
        code => ColumnType::try_from(code).ok()?,
    };
    Some(match kind {
        MYSQL_TYPE_TINY | MYSQL_TYPE_YEAR => Width::Fixed(1),
        MYSQL_TYPE_SHORT => Width::Fixed(2),
        MYSQL_TYPE_INT24 | MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Width::Fixed(3),
        MYSQL_TYPE_LONG => Width::Fixed(4),
        MYSQL_TYPE_LONGLONG => Width::Fixed(8),
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => Width::Fixed(byte()?),
        MYSQL_TYPE_TIME2 => Width::Fixed(3 + byte()?.div_ceil(2)),
        MYSQL_TYPE_TIMESTAMP2 => Width::Fixed(4 + byte()?.div_ceil(2)),
        MYSQL_TYPE_DATETIME2 => Width::Fixed(5 + byte()?.div_ceil(2)),
        MYSQL_TYPE_BIT => Width::Fixed(byte()?.min(1) + byte()?),
        MYSQL_TYPE_NEWDECIMAL => {
            let (precision, scale) = (byte()?, byte()?);
            Width::Fixed(decimal_bytes(precision.checked_sub(scale)?) + decimal_bytes(scale))
        }
        MYSQL_TYPE_VARCHAR => counted(byte()? | byte()? << 8),
        MYSQL_TYPE_STRING => match (byte()?, byte()?) {
            (real, len) if real == MYSQL_TYPE_ENUM as usize => Width::Fixed(len),
            (real, len) if real == MYSQL_TYPE_SET as usize => Width::Fixed(len),
            // The length's two high bits are hidden in the type, inverted.
            (real, len) => counted(len | (!real & 0x30) << 4),
        },
        MYSQL_TYPE_BLOB | MYSQL_TYPE_GEOMETRY => Width::Counted(byte()?),
        MYSQL_TYPE_JSON => Width::Json(byte()?),
        // MariaDB's older time types have fractions of a second that the map does not mention.
        _ => return None,
    })
}

/// Nine digits take four bytes.
fn decimal_bytes(digits: usize) -> usize {
    digits / 9 * 4 + (digits % 9).div_ceil(2)
}

fn bit(bitmap: &[u8], index: usize) -> bool {
    (bitmap.get(index / 8)).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}

/// `Some(None)` if events of this kind have no such image.
fn image<'a>(
    body: &mut ParseBuf<'a>,
    layout: &Layout,
    present: Option<&[u8]>,
) -> Option<Option<Vec<Cell<'a>>>> {
    let Some(present) = present else {
        return Some(None);
    };
    let listed = (0..layout.columns()).filter(|column| bit(present, *column));
    let nulls = body.checked_eat(listed.clone().count().div_ceil(8))?;
    let mut cells = vec![Cell::Absent; layout.columns()];
    for (rank, column) in listed.enumerate() {
        cells[column] = match layout.0[column] {
            _ if bit(nulls, rank) => Cell::Null,
            Width::Fixed(len) => Cell::Value(body.checked_eat(len)?),
            Width::Counted(count) | Width::Json(count) => {
                let digits = body.checked_eat(count)?.iter().rev();
                let len = digits.fold(0, |len, byte| len << 8 | usize::from(*byte));
                Cell::Value(body.checked_eat(len)?)
            }
        };
    }
    Some(Some(cells))
}

/// If an option is set, a bit for each JSON column follows, present or not.
fn skip_json_options(body: &mut ParseBuf, layout: &Layout) -> Option<()> {
    if body.checked_eat_lenenc_int()? != 0 {
        let json = (layout.0.iter()).filter(|width| matches!(width, Width::Json(_)));
        body.checked_eat(json.count().div_ceil(8))?;
    }
    Some(())
}
