//! What a transaction's row changes must have to themselves, or need to stay as it is.

use super::keys::{Collation, Key, Keys, Part, Role, Subject};
use crate::trouble::{Result, Trouble};
use scheelite_binlog::{Cell, Change, Event, EventKind, TableMap};
use std::collections::HashMap;
use std::sync::Arc;

/// A longer value of a key is not worth sending to the server to be weighed.
const LONGEST_TEXT: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub subject: Subject,
    /// Part of the subject, once the server has told how they compare.
    pub texts: Vec<Text>,
    pub exclusive: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Text {
    pub collation: Arc<Collation>,
    /// How many characters count.
    pub prefix: Option<usize>,
    pub bytes: Vec<u8>,
}

/// The image does not show which rows are concerned.
struct Unknown;

impl Claim {
    pub fn on(subject: Subject, exclusive: bool) -> Self {
        Self {
            subject,
            texts: Vec::new(),
            exclusive,
        }
    }
}

impl Keys {
    /// Whether these changes, whose images are whole, may have changed other rows too.
    pub fn may_cascade(&self, changes: &[Change]) -> bool {
        let by_row = || of_changes(self, Some(changes)).contains(&Claim::on(self.table, false));
        self.cascades && changes.iter().any(|it| it.before.is_some()) && !by_row()
    }
}

pub fn of_transaction<'a>(
    events: &[Event],
    keys_of: impl Fn(&TableMap) -> Option<&'a Keys>,
) -> Result<Vec<Claim>> {
    let (mut tables, mut claims) = (HashMap::new(), Vec::new());
    for event in events {
        match event.kind() {
            EventKind::TableMap => {
                let map = event.table_map()?;
                tables.insert(map.table_id, (keys_of(&map), event.layout()?));
            }
            EventKind::Rows => {
                let Some((Some(keys), layout)) = tables.get(&event.rows()?.table_id) else {
                    return Err(Trouble::lasting("rows come without their table"));
                };
                let layout = layout.as_ref().filter(|it| it.columns() == keys.columns);
                let changes = layout.and_then(|layout| event.changes(layout).ok());
                claims.extend(of_changes(keys, changes.as_deref()));
            }
            _ => {}
        }
    }
    Ok(claims)
}

/// `changes` is None if the images could not be read.
pub fn of_changes(table: &Keys, changes: Option<&[Change]>) -> Vec<Claim> {
    let by_row = || {
        let (keys, changes) = table.keys.as_ref().zip(changes).ok_or(Unknown)?;
        let mut claims = vec![Claim::on(table.table, false)];
        for change in changes {
            for key in keys {
                claims.extend(of_change(key, change)?.into_iter().flatten());
            }
        }
        Ok(claims)
    };
    by_row().unwrap_or_else(|Unknown| {
        let family = table.family.iter();
        family.map(|table| Claim::on(*table, true)).collect()
    })
}

fn of_change(key: &Key, change: &Change) -> Result<[Option<Claim>; 2], Unknown> {
    let (before, after) = (change.before.as_deref(), change.after.as_deref());
    // An update's second image leaves out what it does not change.
    let new = |after: &[Cell<'_>], index: usize| cell(after, index) != Cell::Absent;
    let kept = before.zip(after).is_some_and(|(before, after)| {
        key.parts.iter().all(|part| match part {
            Part::Ignored => false,
            Part::Column { index, .. } => {
                !new(after, *index) || cell(after, *index) == cell(before, *index)
            }
        })
    });
    let old = before.map(|before| of_value(key, |index| cell(before, index)));
    match key.role {
        Role::Identity => {}
        // The order does not matter, but a new child would wait for the lock on its parent.
        Role::Referenced { .. } if kept => return Ok([old.and_then(|old| old.ok()?), None]),
        _ if kept => return Ok([None, None]),
        Role::Referenced { cascades: true } if before.is_some() => return Err(Unknown),
        _ => {}
    }
    let new = after.filter(|_| !kept).map(|after| {
        of_value(key, |index| match before {
            Some(before) if !new(after, index) => cell(before, index),
            _ => cell(after, index),
        })
    });
    Ok([old.transpose()?.flatten(), new.transpose()?.flatten()])
}

fn cell<'a>(image: &[Cell<'a>], index: usize) -> Cell<'a> {
    image.get(index).copied().unwrap_or(Cell::Absent)
}

/// None if a part is NULL, which equals nothing and refers to nothing.
fn of_value<'a>(key: &Key, cell: impl Fn(usize) -> Cell<'a>) -> Result<Option<Claim>, Unknown> {
    let mut claim = Claim::on(key.subject, key.role != Role::Reference);
    for part in &key.parts {
        let Part::Column {
            index,
            prefix,
            collation,
        } = part
        else {
            continue;
        };
        match (cell(*index), collation) {
            (Cell::Null, _) => return Ok(None),
            (Cell::Value(bytes), None) => {
                let counting = prefix.and_then(|prefix| bytes.get(..prefix));
                let mut bytes = counting.unwrap_or(bytes);
                while let [rest @ .., 0] = bytes {
                    bytes = rest;
                }
                claim.subject = Subject::of((claim.subject, bytes));
            }
            (Cell::Value(bytes), Some(collation)) if bytes.len() <= LONGEST_TEXT => {
                claim.texts.push(Text {
                    collation: collation.clone(),
                    prefix: *prefix,
                    bytes: bytes.to_vec(),
                });
            }
            _ => return Err(Unknown),
        }
    }
    Ok(Some(claim))
}
