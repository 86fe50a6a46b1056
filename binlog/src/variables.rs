//! The events that come before a statement with values that its text does not hold.

use crate::charset::BINARY_COLLATION;
use crate::{Error, Event, EventKind, decimal};
use mysql_common::io::ParseBuf;

const INTVAR: u8 = 5;
const RAND: u8 = 13;
const USER_VARIABLE: u8 = 14;

/// The types of a user variable's value.
const STRING: u8 = 0;
const DOUBLE: u8 = 1;
const INTEGER: u8 = 2;
const DECIMAL: u8 = 4;
/// In the byte after an integer.
const UNSIGNED: u8 = 0x01;

impl Event {
    /// The SQL that recreates an intvar, rand or user variable event, whatever the session's
    /// character sets and `sql_mode`. For a user variable it is two `SET` statements in one text.
    pub fn context_statement(&self) -> Result<Vec<u8>, Error> {
        let kind = EventKind::StatementContext;
        let read = match self.header().code {
            INTVAR => intvar,
            RAND => rand,
            USER_VARIABLE => user_variable,
            _ => |_: &mut ParseBuf| None,
        };
        let sql = self.parse(kind, "variable event", |body| read(&mut ParseBuf(body)))?;
        Ok(sql.into_bytes())
    }
}

fn intvar(body: &mut ParseBuf) -> Option<String> {
    let name = match body.checked_eat_u8()? {
        1 => "last_insert_id",
        2 => "insert_id",
        _ => return None,
    };
    let value = body.checked_eat_u64_le()?;
    Some(format!("SET @@session.{name}={value}"))
}

fn rand(body: &mut ParseBuf) -> Option<String> {
    let (first, second) = (body.checked_eat_u64_le()?, body.checked_eat_u64_le()?);
    Some(format!(
        "SET @@session.rand_seed1={first}, @@session.rand_seed2={second}"
    ))
}

/// The name is in UTF-8, and the event gives a string's collation only by number, which nothing
/// but `collation_connection` takes. Both count when a statement is parsed, so one statement
/// chooses them, and the next assigns the value and puts them back.
fn user_variable(body: &mut ParseBuf) -> Option<String> {
    let name = str::from_utf8(body.checked_eat_u32_str()?).ok()?;
    let name = name.replace('`', "``");
    let (value, collation) = match body.checked_eat_u8()? {
        0 => value(body)?,
        _ => ("NULL".to_owned(), BINARY_COLLATION.into()),
    };
    Some(format!(
        "SET @scheelite_client=@@session.character_set_client, \
         @scheelite_collation=@@session.collation_connection, \
         @@session.character_set_client=utf8mb4, @@session.collation_connection={collation}; \
         SET @`{name}`={value}, @@session.character_set_client=@scheelite_client, \
         @@session.collation_connection=@scheelite_collation"
    ))
}

/// An expression of the value's own type, and the collation under which to parse it.
fn value(body: &mut ParseBuf) -> Option<(String, u32)> {
    let kind = body.checked_eat_u8()?;
    let collation = body.checked_eat_u32_le()?;
    let bytes = body.checked_eat_u32_str()?;
    let unsigned = (body.checked_eat_u8()).is_some_and(|flags| flags & UNSIGNED != 0);
    let word = bytes.try_into().ok();
    let number = match kind {
        STRING => {
            let string = format!("CAST(X'{}' AS CHAR)", hex::encode(bytes));
            return Some((string, collation));
        }
        // Rust prints the shortest digits that read back as the same double.
        DOUBLE => format!(
            "{:e}",
            word.map(f64::from_le_bytes).filter(|n| n.is_finite())?
        ),
        INTEGER if unsigned => format!("CAST({} AS UNSIGNED)", u64::from_le_bytes(word?)),
        INTEGER => format!("CAST({} AS SIGNED)", i64::from_le_bytes(word?)),
        DECIMAL => decimal::literal(bytes)?,
        _ => return None,
    };
    Some((number, BINARY_COLLATION.into()))
}
