//! Decides, from a table's definition, by which values its rows can conflict.
//!
//! Taking two different values for the same only costs speed, and the reverse corrupts data. So
//! whatever is not known to compare exactly is left out of a key, or makes the table conflict whole.

use crate::server::quoting::is_bare_word;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

/// Equal values of these have equal bytes, but for zeros at the end.
const EXACT_TYPES: &str = "tinyint smallint mediumint int bigint decimal bit date time datetime \
    timestamp year enum set binary varbinary tinyblob blob mediumblob longblob uuid inet4 inet6";
const TEXT_TYPES: &str = "char varchar tinytext text mediumtext longtext";
const PERIOD_TYPES: &str = "date datetime timestamp";
/// Their weights do not tell which strings they take for equal.
const UNWEIGHABLE: [&str; 3] = ["latin2_czech_cs", "cp1250_czech_cs", "tis620_thai_nopad_ci"];

/// The hash of something that can be claimed: a table, or a value of one of its keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject(u64);

impl Subject {
    pub fn of(what: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(what))
    }

    /// Some servers ignore the case of names.
    pub fn table(schema: &str, table: &str) -> Self {
        Self::of((schema.to_lowercase(), table.to_lowercase()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Collation {
    pub charset: String,
    pub name: String,
}

#[derive(Debug, Clone)]
pub struct Column {
    /// In lower case, like every column's name here.
    pub name: String,
    pub data_type: String,
    /// Its digits before and after the point, which decide how a value is stored.
    pub precision: String,
    pub collation: Option<Arc<Collation>>,
    pub nullable: bool,
    pub generated: bool,
}

/// A column, or None for an expression, and how many of its characters count.
pub type IndexPart = (Option<String>, Option<usize>);

/// A table that is missing, or is not a plain InnoDB table, has no columns here.
#[derive(Debug, Clone, Default)]
pub struct Table {
    pub columns: Vec<Column>,
    /// The primary key is first.
    pub unique: Vec<Vec<IndexPart>>,
}

#[derive(Debug, Clone)]
pub struct ForeignKey {
    pub child: Subject,
    pub parent: Subject,
    pub child_columns: Vec<String>,
    pub parent_columns: Vec<String>,
    /// A change to a parent changes children, and the binlog does not show that.
    pub cascades: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    Ignored,
    Column {
        index: usize,
        prefix: Option<usize>,
        /// None if its bytes are compared.
        collation: Option<Arc<Collation>>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Tells one row from another.
    Identity,
    Unique,
    Referenced {
        cascades: bool,
    },
    /// Needs a parent's row to stay as it is.
    Reference,
}

#[derive(Debug, Clone)]
pub struct Key {
    pub subject: Subject,
    pub parts: Vec<Part>,
    pub role: Role,
}

#[derive(Debug, Clone)]
pub struct Keys {
    pub table: Subject,
    /// It, and every table that foreign keys connect it to.
    pub family: BTreeSet<Subject>,
    pub columns: usize,
    /// Some foreign key cascades from it.
    pub cascades: bool,
    /// None if its rows cannot be told apart.
    pub keys: Option<Vec<Key>>,
}

impl Keys {
    /// `parents` has the tables that this one refers to.
    pub fn new(
        name: Subject,
        table: &Table,
        foreign_keys: &[ForeignKey],
        parents: &[(Subject, Table)],
    ) -> Self {
        let keys = || {
            let mut keys = unique_keys(name, table)?;
            for foreign in foreign_keys {
                let subject = Subject::of((foreign.parent, &foreign.parent_columns));
                if foreign.parent == name {
                    let parts = whole_columns(table, &foreign.parent_columns)?;
                    let cascades = foreign.cascades;
                    let role = Role::Referenced { cascades };
                    keys.push(Key::new(subject, parts, role));
                }
                if foreign.child == name {
                    let (_, parent) = parents.iter().find(|(name, _)| *name == foreign.parent)?;
                    stored_alike(foreign, table, parent)?.then_some(())?;
                    let parts = whole_columns(table, &foreign.child_columns)?;
                    keys.push(Key::new(subject, parts, Role::Reference));
                }
            }
            Some(keys)
        };
        Self {
            table: name,
            family: family(name, foreign_keys),
            columns: table.columns.len(),
            cascades: (foreign_keys.iter()).any(|it| it.parent == name && it.cascades),
            keys: keys(),
        }
    }
}

impl Key {
    fn new(subject: Subject, parts: Vec<Part>, role: Role) -> Self {
        Self {
            subject,
            parts,
            role,
        }
    }
}

impl Table {
    fn column(&self, name: &str) -> Option<(usize, &Column)> {
        let mut columns = self.columns.iter().enumerate();
        columns.find(|(_, column)| column.name == name)
    }

    fn column_of(&self, (name, _): &IndexPart) -> Option<(usize, &Column)> {
        self.column(name.as_ref()?)
    }
}

fn unique_keys(name: Subject, table: &Table) -> Option<Vec<Key>> {
    let never_null = |part| table.column_of(part).is_some_and(|(_, it)| !it.nullable);
    let mut indexes = table.unique.iter();
    let identity = indexes.position(|index| index.iter().all(never_null))?;
    let key = |(number, index): (usize, &Vec<IndexPart>)| {
        let parts = without_period(table, index).map(|(counts, named)| {
            let column = table.column_of(named).filter(|_| counts);
            column.map_or(Part::Ignored, |found| part(found, named.1))
        });
        let role = match number == identity {
            true => Role::Identity,
            false => Role::Unique,
        };
        Key::new(Subject::of((name, number)), parts.collect(), role)
    };
    Some(table.unique.iter().enumerate().map(key).collect())
}

/// MariaDB lists `UNIQUE (a, p WITHOUT OVERLAPS)` as an ordinary key that ends in two times.
fn without_period<'a>(
    table: &Table,
    index: &'a [IndexPart],
) -> impl Iterator<Item = (bool, &'a IndexPart)> {
    let is_time = |part| (table.column_of(part)).is_some_and(|(_, it)| is_among(it, PERIOD_TYPES));
    let counting = match index {
        [_, .., end, start] if is_time(end) && is_time(start) => index.len() - 2,
        _ => index.len(),
    };
    let parts = index.iter().enumerate();
    parts.map(move |(rank, part)| (rank < counting, part))
}

fn part((index, column): (usize, &Column), prefix: Option<usize>) -> Part {
    let weighable = |collation: &Arc<Collation>| {
        let Collation { charset, name } = &**collation;
        is_bare_word(charset) && is_bare_word(name) && !UNWEIGHABLE.contains(&name.as_str())
    };
    let collation = match column.collation.clone().filter(weighable) {
        // An image may leave it out, or hold a value that was never computed.
        _ if column.generated => return Part::Ignored,
        _ if is_among(column, EXACT_TYPES) => None,
        Some(collation) if is_among(column, TEXT_TYPES) => Some(collation),
        _ => return Part::Ignored,
    };
    Part::Column {
        index,
        prefix,
        collation,
    }
}

fn is_among(column: &Column, types: &str) -> bool {
    types.split(' ').any(|known| known == column.data_type)
}

fn whole_columns(table: &Table, names: &[String]) -> Option<Vec<Part>> {
    let whole = |name: &String| Some(part(table.column(name)?, None));
    names.iter().map(whole).collect()
}

fn stored_alike(foreign: &ForeignKey, child: &Table, parent: &Table) -> Option<bool> {
    let storage = |table: &Table, names: &[String]| -> Option<Vec<_>> {
        let of = |name: &String| {
            let (_, it) = table.column(name)?;
            let storage = (&it.data_type, &it.precision, &it.collation, it.generated);
            Some(Subject::of(storage))
        };
        names.iter().map(of).collect()
    };
    Some(storage(child, &foreign.child_columns)? == storage(parent, &foreign.parent_columns)?)
}

fn family(table: Subject, foreign_keys: &[ForeignKey]) -> BTreeSet<Subject> {
    let mut family = BTreeSet::from([table]);
    loop {
        let known = family.len();
        for foreign in foreign_keys {
            if family.contains(&foreign.child) || family.contains(&foreign.parent) {
                family.extend([foreign.child, foreign.parent]);
            }
        }
        if family.len() == known {
            return family;
        }
    }
}
