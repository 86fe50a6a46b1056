//! The claims and the schedule, against a model of two tables.

use super::claims::{Claim, of_changes};
use super::keys::{Collation, Column, ForeignKey, Keys, Subject, Table};
use super::schedule::{Work, assign};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use scheelite_binlog::{Cell, Change};
use std::collections::BTreeMap;

/// `parent (id PRIMARY KEY, other UNIQUE, plain)` and `child (id PRIMARY KEY, other REFERENCES parent, plain)`.
const PARENT: usize = 0;
const CHILD: usize = 1;

type Row = [Option<[u8; 1]>; 3];

#[derive(Debug, Clone)]
struct Edit {
    table: usize,
    before: Option<Row>,
    after: Option<Row>,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Database {
    cascades: bool,
    tables: [BTreeMap<Option<[u8; 1]>, Row>; 2],
}

impl Database {
    /// None where a server would refuse it, or would overwrite something else than the source did.
    fn after(&self, edit: &Edit) -> Option<Self> {
        let mut next = self.clone();
        if let Some(old) = edit.before {
            (next.tables[edit.table].remove(&old[0])? == old).then_some(())?;
        }
        if let Some(new) = edit.after {
            let rows = &mut next.tables[edit.table];
            let taken = new[1].is_some() && rows.values().any(|row| row[1] == new[1]);
            (rows.insert(new[0], new).is_none() && !(taken && edit.table == PARENT))
                .then_some(())?;
        }
        if let Some(old) = edit
            .before
            .filter(|_| self.cascades && edit.table == PARENT)
        {
            next.tables[CHILD].retain(|_, child| {
                let follows = child[1] == old[0];
                if let Some(new) = edit.after.filter(|_| follows) {
                    child[1] = new[0];
                }
                !follows || edit.after.is_some()
            });
        }
        let has_parent = |row: &Row| row[1].is_none() || next.tables[PARENT].contains_key(&row[1]);
        next.tables[CHILD].values().all(has_parent).then_some(next)
    }
}

fn column(name: &str, data_type: &str, nullable: bool) -> Column {
    Column {
        name: name.into(),
        data_type: data_type.into(),
        precision: String::new(),
        collation: None,
        nullable,
        generated: false,
    }
}

fn table(unique: &[&[&str]]) -> Table {
    let part = |name: &&str| (Some((*name).to_owned()), None);
    Table {
        columns: vec![
            column("id", "tinyint", false),
            column("other", "tinyint", true),
            column("plain", "tinyint", true),
        ],
        unique: (unique.iter())
            .map(|index| index.iter().map(part).collect())
            .collect(),
    }
}

fn related(cascades: bool) -> [Keys; 2] {
    let [parent, child] = ["parent", "child"].map(|name| Subject::table("app", name));
    let foreign = [ForeignKey {
        child,
        parent,
        child_columns: vec!["other".into()],
        parent_columns: vec!["id".into()],
        cascades,
    }];
    let parents = [(parent, table(&[&["id"], &["other"]]))];
    [
        Keys::new(parent, &parents[0].1, &foreign, &[]),
        Keys::new(child, &table(&[&["id"]]), &foreign, &parents),
    ]
}

fn claims(keys: &Keys, edit: &Edit, minimal: bool) -> Vec<Claim> {
    fn image(row: &Row, logged: impl Fn(usize) -> bool) -> Vec<Cell<'_>> {
        let cell = |index| match &row[index] {
            _ if !logged(index) => Cell::Absent,
            Some(value) => Cell::Value(value),
            None => Cell::Null,
        };
        (0..row.len()).map(cell).collect()
    }
    let changed = |new: &Row, index: usize| edit.before.is_none_or(|old| old[index] != new[index]);
    let change = Change {
        before: (edit.before.as_ref()).map(|old| image(old, |index| !minimal || index == 0)),
        after: (edit.after.as_ref()).map(|new| image(new, |at| !minimal || changed(new, at))),
    };
    of_changes(keys, Some(&[change]))
}

fn work(claims: Vec<Claim>) -> Work {
    Work { bytes: 1, claims }
}

fn row(values: [u8; 3]) -> Row {
    values.map(|value| Some([value]))
}

fn insert(table: usize, values: [u8; 3]) -> Edit {
    Edit {
        table,
        before: None,
        after: Some(row(values)),
    }
}

/// A table, the id of a row to change or remove, a new row, and whether the image is minimal.
fn attempts() -> impl Strategy<Value = Vec<(usize, Option<u8>, Option<Row>, bool)>> {
    let value = || (0..6_u8).prop_map(|value| [value]);
    let row = (value(), prop::option::of(value()), value());
    let row = row.prop_map(|(id, other, plain)| [Some(id), other, Some(plain)]);
    let attempt = (
        PARENT..=CHILD,
        prop::option::of(0..6_u8),
        prop::option::weighted(0.8, row),
        prop::bool::weighted(0.2),
    );
    prop::collection::vec(attempt, 40..80)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn channels_in_either_order_leave_what_the_source_has(cascades: bool, attempts in attempts()) {
        let keys = related(cascades);
        let mut source = Database { cascades, ..Database::default() };
        let mut history = Vec::new();
        for (table, id, after, minimal) in attempts {
            let before = id.and_then(|id| source.tables[table].get(&Some([id])).copied());
            let edit = Edit { table, before, after };
            if let Some(next) = source.after(&edit) {
                let claims = claims(&keys[table], &edit, minimal);
                history.push((edit, work(claims), next.clone()));
                source = next;
            }
        }
        let mut replica = Database { cascades, ..Database::default() };
        for wave in history.chunks(3) {
            let works: Vec<_> = wave.iter().map(|(_, it, _)| work(it.claims.clone())).collect();
            let (mut shares, expected) = (assign(&works, 3), &wave[wave.len() - 1].2);
            for _order in 0..2 {
                let mut order = shares.iter().flatten();
                let applied = order.try_fold(replica.clone(), |it, index| it.after(&wave[*index].0));
                prop_assert_eq!(applied.as_ref(), Some(expected), "{:?}", shares);
                shares.reverse();
            }
            replica = expected.clone();
        }
    }
}

#[test]
fn rows_of_one_table_and_children_of_one_parent_are_spread_evenly() {
    let keys = related(true);
    let edits = (0..4).flat_map(|id| [insert(PARENT, [id, id, 0]), insert(CHILD, [id, 9, 0])]);
    let wave: Vec<_> = edits
        .map(|edit| work(claims(&keys[edit.table], &edit, false)))
        .collect();
    assert_eq!(assign(&wave, 4), [[0, 4], [1, 5], [2, 6], [3, 7]]);
}

#[test]
fn what_cannot_be_compared_exactly_conflicts() {
    let shares = |table: &Table, rows: [[u8; 3]; 2]| {
        let keys = Keys::new(Subject::table("app", "t"), table, &[], &[]);
        let wave = rows.map(|values| work(claims(&keys, &insert(0, values), false)));
        assign(&wave, 2).len()
    };
    let (different, unique) = ([[1, 1, 1], [2, 2, 2]], table(&[&["id"], &["other"]]));
    assert_eq!(shares(&unique, different), 2);
    assert_eq!(shares(&table(&[]), different), 1);
    assert_eq!(shares(&table(&[&["other"]]), different), 1);
    let doubts: [fn(&mut Table); 4] = [
        |table| table.columns[1].generated = true,
        |table| table.columns[1].data_type = "double".into(),
        |table| table.unique[1][0].0 = None,
        |table| table.unique[1][0].1 = Some(0),
    ];
    for doubt in doubts {
        let mut table = unique.clone();
        doubt(&mut table);
        assert_eq!(shares(&table, different), 1, "{table:?}");
    }

    let mut periods = table(&[&["id", "other", "plain"]]);
    periods.columns[1..].fill_with(|| column("other", "date", false));
    periods.columns[2].name = "plain".into();
    assert_eq!(shares(&periods, [[1, 1, 1], [1, 2, 2]]), 1);
    assert_eq!(shares(&periods, [[1, 1, 1], [2, 1, 1]]), 2);
}

#[test]
fn only_a_collation_with_a_plain_name_is_sent_to_the_server() {
    let texts = |name: &str| {
        let (mut table, charset, name) = (table(&[&["id"]]), "latin1".into(), name.into());
        table.columns[0].data_type = "varchar".into();
        table.columns[0].collation = Some(Collation { charset, name }.into());
        let keys = Keys::new(Subject::table("app", "t"), &table, &[], &[]);
        let claims = claims(&keys, &insert(0, [1, 1, 1]), false);
        claims.iter().map(|it| it.texts.len()).sum::<usize>()
    };
    assert_eq!([texts("latin1_bin"), texts("latin1 bin)")], [1, 0]);
}
