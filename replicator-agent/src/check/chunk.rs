//! The SQL that finds and sums a range of rows, on either family of server. There is no I/O here.

use super::table::{Column, Key, qualified};
use crate::server::quoting::{is_bare_word, quoted};
use scheelite_proto::TableName;
use serde::{Deserialize, Serialize};

/// One value for each column of a key.
pub type Bound = Vec<Vec<u8>>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Chunk {
    pub table: TableName,
    pub columns: Vec<Column>,
    pub key: Option<Key>,
    /// The first and last chunks are open, so they take in rows that only a replica has.
    pub after: Option<Bound>,
    pub through: Option<Bound>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sum {
    pub rows: u64,
    pub checksum: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// On a replica, where only the applier writes.
    Unlocked,
    /// Fails rather than wait for a row, so it can be part of no deadlock.
    LockedIfFree,
    Locked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Ordered as numbers, which ENUM and SET are too.
    Number,
    /// The server prints a FLOAT with six digits, and a computed DOUBLE in full.
    Float,
    Bytes,
    Text,
    /// It may be too long to be spelled out.
    Large,
    /// Dates, times, UUIDs and the like, which the server reads back from how it prints them.
    Printed,
}

impl Column {
    fn kind(&self) -> Kind {
        match self.data_type.as_str() {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "decimal" | "bit"
            | "year" | "enum" | "set" => Kind::Number,
            "float" | "double" => Kind::Float,
            "binary" | "varbinary" => Kind::Bytes,
            "char" | "varchar" => Kind::Text,
            "date" | "time" | "datetime" | "timestamp" | "uuid" | "inet4" | "inet6" => {
                Kind::Printed
            }
            _ => Kind::Large,
        }
    }

    /// An expression whose bytes differ whenever the values do.
    fn exact(&self) -> String {
        let name = quoted(&self.name);
        match self.kind() {
            Kind::Number => format!("CAST({name} + 0 AS BINARY)"),
            Kind::Float => format!("CAST(CONCAT({name} * 1e0) AS BINARY)"),
            Kind::Bytes | Kind::Text => format!("CAST({name} AS BINARY)"),
            Kind::Printed => format!("CAST(CAST({name} AS CHAR) AS BINARY)"),
            Kind::Large => format!("SHA2({name}, 256)"),
        }
    }

    /// The number of an ENUM or SET does not tell what it stands for.
    fn summed(&self) -> String {
        let value = match self.data_type.as_str() {
            "enum" | "set" => quoted(&self.name),
            _ => self.exact(),
        };
        format!("IFNULL(HEX({value}), 'N')")
    }

    /// Whatever `value` holds, this is one constant.
    fn literal(&self, value: &[u8]) -> String {
        let charset = self.charset.as_deref();
        let charset = charset.filter(|name| is_bare_word(name));
        let hex = hex::encode(value);
        match (self.kind(), charset) {
            (Kind::Number | Kind::Float, _) if is_number(value) => value.escape_ascii().to_string(),
            (Kind::Bytes, _) => format!("_binary x'{hex}'"),
            (Kind::Text, Some(charset)) => format!("_{charset} x'{hex}'"),
            _ => format!("_latin1 x'{hex}'"),
        }
    }

    /// For the operator, who can paste it into a query.
    fn shown(&self, value: &[u8]) -> String {
        let plain = |text: &&str| {
            let utf8 = self
                .charset
                .as_ref()
                .is_some_and(|it| it.starts_with("utf8"));
            (utf8 || text.is_ascii()) && !text.contains(|c: char| c.is_control() || c == '\\')
        };
        match (self.kind(), str::from_utf8(value).ok().filter(plain)) {
            (Kind::Text | Kind::Printed, Some(text)) => format!("'{}'", text.replace('\'', "''")),
            _ => self.literal(value),
        }
    }
}

/// The right characters are not enough: `e` names a column, and `--` begins a comment.
fn is_number(value: &[u8]) -> bool {
    let numeric = |byte: &u8| byte.is_ascii_digit() || b"+-.e".contains(byte);
    value.iter().all(numeric) && str::from_utf8(value).is_ok_and(|it| it.parse::<f64>().is_ok())
}

impl Chunk {
    fn key_columns(&self) -> &[Column] {
        self.key.as_ref().map_or(&[], |key| &key.columns)
    }

    /// Gives the key of the row that is `rows` after the chunk's start, if there is one.
    pub fn end_query(&self, rows: u64) -> String {
        let list = |part: fn(&Column) -> String| {
            let parts: Vec<_> = self.key_columns().iter().map(part).collect();
            parts.join(", ")
        };
        let (from, offset) = (self.source(true), rows.saturating_sub(1));
        match self.key {
            None => format!("SELECT '' {from} LIMIT 1 OFFSET {offset}"),
            Some(_) => format!(
                "SELECT {} {from} ORDER BY {} LIMIT 1 OFFSET {offset}",
                list(Column::exact),
                list(|column| quoted(&column.name))
            ),
        }
    }

    /// Rows' hashes are added, because under XOR two equal rows would cancel out.
    ///
    /// The time limit is this statement's alone. Were it the session's, it could end a commit's
    /// wait for the logs.
    pub fn sum_query(&self, reading: Reading) -> String {
        let (seconds, lock) = match reading {
            Reading::Unlocked => (20, ""),
            Reading::LockedIfFree => (
                2,
                "/*M! LOCK IN SHARE MODE NOWAIT */ /*!80000 FOR SHARE NOWAIT */",
            ),
            Reading::Locked => (2, "LOCK IN SHARE MODE"),
        };
        let values: Vec<_> = self.columns.iter().map(Column::summed).collect();
        format!(
            "/*M! SET STATEMENT max_statement_time = {seconds} FOR */ \
             SELECT /*+ MAX_EXECUTION_TIME({seconds}000) */ COUNT(*), \
             COALESCE(SUM(CAST(CONV(LEFT(SHA2(CONCAT_WS(',', '', {}), 256), 16), 16, 10) AS UNSIGNED)), 0) {} {lock}",
            values.join(", "),
            self.source(reading != Reading::Unlocked)
        )
    }

    /// Any other way through the table would lock rows outside the chunk. A replica may lack the index.
    fn source(&self, by_index: bool) -> String {
        let index = self.key.as_ref().filter(|_| by_index);
        let index = index.map(|key| format!(" FORCE INDEX ({})", quoted(&key.index)));
        format!(
            "FROM {}{} WHERE {} AND {}",
            qualified(&self.table),
            index.unwrap_or_default(),
            self.beyond(self.after.as_ref(), ">", ">"),
            self.beyond(self.through.as_ref(), "<", "<=")
        )
    }

    /// Spelled out, because the servers use no index for `(a, b) > (1, 2)`.
    fn beyond(&self, bound: Option<&Bound>, strict: &str, last: &str) -> String {
        let parts = self
            .key_columns()
            .iter()
            .zip(bound.map_or(&[][..], |it| it));
        let condition = parts.rev().fold(None, |rest, (column, value)| {
            let (name, value) = (quoted(&column.name), column.literal(value));
            Some(match rest {
                None => format!("{name} {last} {value}"),
                Some(rest) => format!("({name} {strict} {value} OR {name} = {value} AND {rest})"),
            })
        });
        condition.unwrap_or_else(|| "TRUE".into())
    }

    /// Such as `(a, b) > (1, 'x')`.
    pub fn in_words(&self, relation: &str, bound: &Bound) -> String {
        let parts = self.key_columns().iter().zip(bound);
        let (names, values): (Vec<_>, Vec<_>) = parts
            .map(|(column, value)| (column.name.clone(), column.shown(value)))
            .unzip();
        let (open, close) = if names.len() > 1 {
            ("(", ")")
        } else {
            ("", "")
        };
        let (names, values) = (names.join(", "), values.join(", "));
        format!("{open}{names}{close} {relation} {open}{values}{close}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunk(after: [&[u8]; 2]) -> Chunk {
        let column = |name: &str, data_type: &str, charset: Option<&str>| Column {
            name: name.into(),
            data_type: data_type.into(),
            charset: charset.map(String::from),
        };
        let columns = vec![
            column("a`", "int", None),
            column("b", "varchar", Some("utf8mb4")),
        ];
        Chunk {
            table: TableName {
                schema: "s".into(),
                table: "t`".into(),
            },
            key: Some(Key {
                index: "PRIMARY".into(),
                columns: columns.clone(),
            }),
            columns,
            after: Some(after.map(Vec::from).into()),
            through: None,
        }
    }

    #[test]
    fn names_and_bounds_stay_text() {
        assert_eq!(
            chunk([b"1)", b"'"]).source(false),
            "FROM `s`.`t``` WHERE (`a``` > _latin1 x'3129' OR `a``` = _latin1 x'3129' \
             AND `b` > _utf8mb4 x'27') AND TRUE"
        );
    }

    #[test]
    fn only_a_number_goes_unquoted() {
        let column = &chunk([b"", b""]).columns[0];
        for number in ["-7", "0.50", "1.5e-300", &"9".repeat(65)] {
            assert_eq!(column.literal(number.as_bytes()), number);
        }
        for other in ["", "e", "1--", "1-1", "inf"] {
            assert!(column.literal(other.as_bytes()).starts_with("_latin1 x'"));
        }
    }

    #[test]
    fn a_bound_is_shown_as_it_would_be_typed() {
        let shown = |text: &str| {
            let chunk = chunk([b"-7", text.as_bytes()]);
            chunk.in_words(">", chunk.after.as_ref().unwrap())
        };
        assert_eq!(shown("l'été"), "(a`, b) > (-7, 'l''été')");
        assert_eq!(shown("\n"), "(a`, b) > (-7, _utf8mb4 x'0a')");
    }
}
