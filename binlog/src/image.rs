//! Row images, cut into their columns' bytes. What the bytes mean is left to `value`.

use crate::event::Header;
use crate::{Error, Event, EventKind, Kind, decimal};
use mysql_common::io::ParseBuf;

/// How the body of a table map or a rows event begins.
pub(crate) const TABLE_ID_AND_FLAGS_LEN: usize = 8;
/// The low byte of the flags.
pub(crate) const FLAGS: usize = 6;
pub(crate) const NO_FOREIGN_KEY_CHECKS: u8 = 0x02;
/// Together with the one above, it lets MariaDB load in bulk, which no single row can undo.
pub(crate) const RELAXED_UNIQUE_CHECKS: u8 = 0x04;
/// Each has a second version, which has extra data before the rows.
pub(crate) const WRITE: [u8; 2] = [23, 30];
pub(crate) const UPDATE: [u8; 2] = [24, 31];
pub(crate) const DELETE: [u8; 2] = [25, 32];
/// MySQL's update whose JSON values may be differences.
const PARTIAL_UPDATE: u8 = 39;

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
        let layout = |kinds: Vec<Kind>| Layout(kinds.into_iter().map(width).collect());
        Ok(self.kinds()?.0.map(layout))
    }

    /// A table map's types, and what follows them.
    pub(crate) fn kinds(&self) -> Result<(Option<Vec<Kind>>, ParseBuf<'_>), Error> {
        let kinds = self.parse(EventKind::TableMap, "table map", |body| {
            let mut body = ParseBuf(body.get(TABLE_ID_AND_FLAGS_LEN..)?);
            for _name in 0..2 {
                body.checked_eat_u8_str()?;
                body.checked_eat_u8()?;
            }
            let types = body.checked_eat_lenenc_str()?;
            let mut metadata = ParseBuf(body.checked_eat_lenenc_str()?);
            let kinds = types.iter().map(|code| Kind::parse(*code, &mut metadata));
            Some((kinds.collect(), body))
        });
        Ok(kinds?)
    }

    /// Of a rows event.
    pub fn changes(&self, layout: &Layout) -> Result<Vec<Change<'_>>, Error> {
        let (_, rows) = self.cut_rows(layout)?;
        Ok(rows.into_iter().map(|row| row.change).collect())
    }

    /// As [`Self::changes`], each with the columns whose value after it is a list of JSON edits.
    pub fn changes_with_edits(
        &self,
        layout: &Layout,
    ) -> Result<Vec<(Change<'_>, Vec<usize>)>, Error> {
        let (_, rows) = self.cut_rows(layout)?;
        Ok(rows
            .into_iter()
            .map(|row| (row.change, row.edited))
            .collect())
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
                let edited = match code {
                    PARTIAL_UPDATE => edited_columns(&mut body, layout)?,
                    _ => Vec::new(),
                };
                let after = image(&mut body, layout, after)?;
                let bytes = unread
                    .get(..unread.len() - body.len())
                    .filter(|it| !it.is_empty())?;
                let change = Change { before, after };
                let (before, after) = bytes.split_at(first_len);
                rows.push(Row {
                    change,
                    edited,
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
    edited: Vec<usize>,
    before: &'a [u8],
    after: &'a [u8],
}

fn width(kind: Kind) -> Width {
    match kind {
        Kind::Integer(len) | Kind::Float(len) | Kind::Enum(len) | Kind::Set(len) => {
            Width::Fixed(len)
        }
        Kind::Decimal { precision, scale } => Width::Fixed(
            decimal::bytes_for((precision - scale).into()) + decimal::bytes_for(scale.into()),
        ),
        Kind::Bit { bits } => Width::Fixed(bits.div_ceil(8)),
        Kind::Year => Width::Fixed(1),
        Kind::Date => Width::Fixed(3),
        Kind::Time(digits) => Width::Fixed(3 + digits.div_ceil(2)),
        Kind::Timestamp(digits) => Width::Fixed(4 + digits.div_ceil(2)),
        Kind::DateTime(digits) => Width::Fixed(5 + digits.div_ceil(2)),
        Kind::Char { len } | Kind::VarChar { len, .. } => {
            Width::Counted(if len > 0xff { 2 } else { 1 })
        }
        Kind::Blob { count, .. } | Kind::Geometry { count } | Kind::Vector { count } => {
            Width::Counted(count)
        }
        Kind::Json { count } => Width::Json(count),
    }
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
fn edited_columns(body: &mut ParseBuf, layout: &Layout) -> Option<Vec<usize>> {
    if body.checked_eat_lenenc_int()? == 0 {
        return Some(Vec::new());
    }
    let json = (0..layout.columns()).filter(|column| matches!(layout.0[*column], Width::Json(_)));
    let bits = body.checked_eat(json.clone().count().div_ceil(8))?;
    let edited = json.enumerate().filter(|(rank, _)| bit(bits, *rank));
    Some(edited.map(|(_, column)| column).collect())
}
