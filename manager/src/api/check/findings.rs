//! What a check has found, and its closing words. There is no I/O here.

use scheelite_proto::{Comparison, Mark, NodeName, TableName, list_names};
use std::collections::BTreeMap;

/// For one table on one replica. The last range grows to take in any further ones.
const MOST_RANGES: usize = 10;
/// Of each kind in the closing words. The steps name every table.
const MOST_LINES: usize = 200;

#[derive(Debug, Default)]
pub struct Findings {
    tables: u64,
    rows: u64,
    differences: BTreeMap<(TableName, NodeName), Difference>,
    /// What should have been compared and was not.
    gaps: Vec<String>,
    unreadable: BTreeMap<(TableName, NodeName), String>,
    skipped: Vec<String>,
}

#[derive(Debug)]
enum Difference {
    Rows(Vec<Range>),
    Whole(&'static str),
}

#[derive(Debug)]
struct Range {
    after: Option<String>,
    through: Option<String>,
    /// The rows on the replica and on the primary, unless it takes in chunks that are the same.
    rows: Option<(u64, u64)>,
}

impl Findings {
    pub fn gap(&mut self, text: String) {
        self.gaps.push(text);
    }

    pub fn skip(&mut self, table: &TableName, why: &str) {
        self.skipped.push(format!("{table} was skipped: {why}"));
    }

    pub fn extra(&mut self, node: &NodeName, table: &TableName) {
        let extra = Difference::Whole("the primary has no such table");
        self.differences
            .insert((table.clone(), node.clone()), extra);
    }

    pub fn add(&mut self, node: &NodeName, table: &TableName, mark: &Mark, found: Comparison) {
        let place = (table.clone(), node.clone());
        let whole = match found {
            Comparison::Same => return,
            Comparison::Unreadable(why) => return drop(self.unreadable.insert(place, why)),
            Comparison::NoTable => "the table is missing",
            Comparison::OtherColumns => "the columns differ",
            Comparison::OtherRows(rows) => {
                let known = self.differences.entry(place);
                if let Difference::Rows(ranges) = known.or_insert(Difference::Rows(Vec::new())) {
                    extend(ranges, mark, rows);
                }
                return;
            }
        };
        self.differences.insert(place, Difference::Whole(whole));
    }

    /// Counts a table as compared, and says how that went.
    pub fn finish(&mut self, table: &TableName, rows: u64) -> String {
        self.tables += 1;
        self.rows += rows;
        let nodes = |places: &mut dyn Iterator<Item = &(TableName, NodeName)>| {
            list_names(places.filter(|it| it.0 == *table).map(|it| &it.1))
        };
        let (differing, unread) = (
            nodes(&mut self.differences.keys()),
            nodes(&mut self.unreadable.keys()),
        );
        match (differing.is_empty(), unread.is_empty()) {
            (true, true) => format!("{rows} rows, the same"),
            (true, false) => format!("{rows} rows, not checked on {unread}"),
            (false, _) => format!("{rows} rows, DIFFERENT on {differing}"),
        }
    }

    /// `Ok` only if every replica was compared and none differs.
    pub fn summary(&self, primary: &NodeName, replicas: &[NodeName]) -> Result<String, String> {
        let differences = self.differences.iter().flat_map(|((table, node), it)| {
            let lines = match it {
                Difference::Whole(what) => vec![(*what).to_owned()],
                Difference::Rows(ranges) => ranges.iter().map(Range::in_words).collect(),
            };
            (lines.into_iter()).map(move |line| format!("{node} differs in {table}: {line}"))
        });
        let unreadable = (self.unreadable.iter())
            .map(|((table, node), why)| format!("{table} was not checked on {node}: {why}"));
        let gaps: Vec<_> = self.gaps.iter().cloned().chain(unreadable).collect();
        let compared = format!("{} table(s), {} row(s)", self.tables, self.rows);
        let only_skipped = self.tables == 0 && !self.skipped.is_empty();
        let (passed, verdict) = if !self.differences.is_empty() {
            (
                false,
                format!("CHECK FOUND DIFFERENCES FROM {primary} ({compared})"),
            )
        } else if !gaps.is_empty() || only_skipped {
            (false, format!("CHECK IS INCOMPLETE ({compared})"))
        } else {
            let replicas = list_names(replicas);
            (
                true,
                format!("CHECK PASSED ({compared}): the same on {primary}, {replicas}"),
            )
        };
        let lines = [
            vec![verdict],
            capped(differences.collect()),
            capped(gaps),
            capped(self.skipped.clone()),
        ];
        let text = lines.concat().join("\n");
        if passed { Ok(text) } else { Err(text) }
    }
}

fn extend(ranges: &mut Vec<Range>, mark: &Mark, rows: u64) {
    let full = ranges.len() >= MOST_RANGES;
    match ranges.last_mut().filter(|_| full) {
        Some(last) => (last.through, last.rows) = (mark.through.clone(), None),
        None => ranges.push(Range {
            after: mark.after.clone(),
            through: mark.through.clone(),
            rows: Some((rows, mark.rows)),
        }),
    }
}

impl Range {
    fn in_words(&self) -> String {
        let bounds: Vec<_> = self.after.iter().chain(&self.through).cloned().collect();
        let place = match bounds.as_slice() {
            [] => "anywhere in the table".into(),
            bounds => format!("where {}", bounds.join(" and ")),
        };
        match self.rows {
            Some((ours, theirs)) => format!("{place} ({ours} rows there, {theirs} on the primary)"),
            None => format!("{place} (in several places)"),
        }
    }
}

fn capped(mut lines: Vec<String>) -> Vec<String> {
    let more = lines.len().saturating_sub(MOST_LINES);
    lines.truncate(MOST_LINES);
    lines.extend(
        (more > 0).then(|| format!("and {more} more; check one schema or table at a time")),
    );
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names() -> (NodeName, NodeName, TableName) {
        let (schema, table) = ("app".into(), "t".into());
        let node = |name: &str| name.parse().unwrap();
        (node("db1"), node("db2"), TableName { schema, table })
    }

    fn mark(number: u64) -> Mark {
        Mark {
            id: number,
            seqno: None,
            rows: 1,
            after: Some(format!("id > {number}")),
            through: Some(format!("id <= {}", number + 1)),
            bookmark: None,
        }
    }

    #[test]
    fn many_ranges_are_shortened_and_none_is_left_out() {
        let (mut findings, (db1, db2, table)) = (Findings::default(), names());
        for number in 0..50 {
            findings.add(&db2, &table, &mark(number), Comparison::OtherRows(2));
        }
        assert_eq!(findings.finish(&table, 50), "50 rows, DIFFERENT on db2");
        let summary = findings.summary(&db1, &[db2]).unwrap_err();
        assert_eq!(summary.lines().count(), 1 + MOST_RANGES);
        assert!(summary.contains("id > 0 and id <= 1 (2 rows there, 1 on the primary)"));
        assert!(summary.ends_with("id > 9 and id <= 50 (in several places)"));
    }

    #[test]
    fn what_was_not_compared_does_not_pass() {
        let (mut findings, (db1, db2, table)) = (Findings::default(), names());
        let replicas = [db2.clone()];
        findings.skip(&table, "it is large");
        assert!(findings.summary(&db1, &replicas).is_err());
        findings.finish(&table, 1);
        assert!(
            findings
                .summary(&db1, &replicas)
                .unwrap()
                .contains("skipped")
        );
        findings.add(&db2, &table, &mark(0), Comparison::Unreadable("bad".into()));
        let summary = findings.summary(&db1, &replicas).unwrap_err();
        assert!(summary.contains("app.t was not checked on db2: bad"));
    }
}
