//! Asks the server about its tables' keys, and about which texts it takes for equal.

use super::claims::{Claim, Text};
use super::keys::{Collation, Column, ForeignKey, Keys, Subject, Table};
use crate::server::dialect::Dialect;
use crate::trouble::{Result, Trouble};
use bytes::Bytes;
use mysql_async::{Conn, Row, prelude::Queryable};
use scheelite_binlog::{Event, EventKind, TableMap};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// Of the longest texts, this many still fit in a packet of 1 MiB.
const TEXTS_PER_QUERY: usize = 100;

const IS_PLAIN: &str = "SELECT 1 FROM information_schema.tables \
    WHERE table_schema = ? AND table_name = ? AND table_type = 'BASE TABLE' AND engine = 'InnoDB'";
const COLUMNS: &str = "SELECT column_name, data_type, \
    CONCAT_WS(',', numeric_precision, numeric_scale, datetime_precision), \
    character_set_name, collation_name, is_nullable = 'YES', COALESCE(generation_expression, '') <> '' \
    FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position";
const UNIQUE_PARTS: &str = "SELECT index_name, column_name, sub_part FROM information_schema.statistics \
    WHERE table_schema = ? AND table_name = ? AND non_unique = 0 \
    ORDER BY index_name <> 'PRIMARY', CAST(index_name AS BINARY), seq_in_index";
const FOREIGN_PARTS: &str = "SELECT table_schema, table_name, constraint_name, \
    referenced_table_schema, referenced_table_name, column_name, referenced_column_name \
    FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL \
    ORDER BY CAST(table_schema AS BINARY), CAST(table_name AS BINARY), \
    CAST(constraint_name AS BINARY), ordinal_position";
const CASCADING: &str = "SELECT constraint_schema, table_name, constraint_name \
    FROM information_schema.referential_constraints \
    WHERE update_rule NOT IN ('RESTRICT', 'NO ACTION') OR delete_rule NOT IN ('RESTRICT', 'NO ACTION')";

/// What has been learnt since the last DDL.
#[derive(Default)]
pub struct Catalog {
    relations: Option<Relations>,
    tables: HashMap<(Bytes, Bytes), Keys>,
}

#[derive(Default)]
struct Relations {
    foreign_keys: Vec<ForeignKey>,
    /// The schema and name of each one's parent.
    parents: Vec<(String, String)>,
}

impl Catalog {
    pub fn keys(&self, map: &TableMap) -> Option<&Keys> {
        self.tables.get(&(map.schema.clone(), map.table.clone()))
    }

    pub async fn learn_tables(&mut self, conn: &mut Conn, events: &[Event]) -> Result<()> {
        for map in events.iter().filter(|it| it.kind() == EventKind::TableMap) {
            self.learn(conn, &map.table_map()?).await?;
        }
        Ok(())
    }

    async fn learn(&mut self, conn: &mut Conn, map: &TableMap) -> Result<()> {
        if self.keys(map).is_some() {
            return Ok(());
        }
        let relations = match &mut self.relations {
            Some(relations) => relations,
            unknown => unknown.insert(relations(conn).await?),
        };
        let [schema, table] = [&map.schema, &map.table].map(|name| String::from_utf8_lossy(name));
        let name = Subject::table(&schema, &table);
        let mut parents = Vec::new();
        for (foreign, (schema, table)) in relations.foreign_keys.iter().zip(&relations.parents) {
            if foreign.child == name {
                parents.push((foreign.parent, describe(conn, schema, table).await?));
            }
        }
        let described = describe(conn, &schema, &table).await?;
        let keys = Keys::new(name, &described, &relations.foreign_keys, &parents);
        (self.tables).insert((map.schema.clone(), map.table.clone()), keys);
        Ok(())
    }
}

async fn describe(conn: &mut Conn, schema: &str, table: &str) -> Result<Table> {
    let names = (schema, table);
    if conn
        .exec_first::<u8, _, _>(IS_PLAIN, names)
        .await?
        .is_none()
    {
        return Ok(Table::default());
    }
    type Listed = (
        String,
        String,
        String,
        Option<String>,
        Option<String>,
        bool,
        bool,
    );
    let column = |(name, data_type, precision, charset, collation, nullable, generated): Listed| {
        let collation = charset.zip(collation);
        Column {
            name: name.to_lowercase(),
            data_type,
            precision,
            collation: collation.map(|(charset, name)| Arc::new(Collation { charset, name })),
            nullable,
            generated,
        }
    };
    let columns = conn.exec_map(COLUMNS, names, column).await?;
    type Indexed = (String, Option<String>, Option<usize>);
    let parts: Vec<Indexed> = conn.exec(UNIQUE_PARTS, names).await?;
    let part = |(_, name, prefix): &Indexed| (name.as_deref().map(str::to_lowercase), *prefix);
    let indexes = parts.chunk_by(|one, next| one.0 == next.0);
    let unique = indexes.map(|parts| parts.iter().map(part).collect());
    Ok(Table {
        columns,
        unique: unique.collect(),
    })
}

async fn relations(conn: &mut Conn) -> Result<Relations> {
    let cascading: Vec<(String, String, String)> = conn.query(CASCADING).await?;
    let cascading: HashSet<_> = cascading.into_iter().collect();
    let part = |(schema, table, name, parent_schema, parent, from, to)| {
        let [from, to] = [from, to].map(|column: String| column.to_lowercase());
        ((schema, table, name), (parent_schema, parent), from, to)
    };
    let parts = conn.query_map(FOREIGN_PARTS, part).await?;
    let mut relations = Relations::default();
    for parts in parts.chunk_by(|one, next| one.0 == next.0) {
        let (constraint, parent, ..) = &parts[0];
        relations.parents.push(Clone::clone(parent));
        relations.foreign_keys.push(ForeignKey {
            cascades: cascading.contains(constraint),
            child: Subject::table(&constraint.0, &constraint.1),
            parent: Subject::table(&parent.0, &parent.1),
            child_columns: parts.iter().map(|part| part.2.clone()).collect(),
            parent_columns: parts.iter().map(|part| part.3.clone()).collect(),
        });
    }
    Ok(relations)
}

/// Makes each claim's texts part of its subject, by their weights in their collations.
pub async fn weigh(conn: &mut Conn, claims: impl Iterator<Item = &mut Claim>) -> Result<()> {
    let claims: Vec<_> = claims.filter(|claim| !claim.texts.is_empty()).collect();
    let texts: HashSet<_> = claims.iter().flat_map(|claim| &claim.texts).collect();
    let texts: Vec<Text> = texts.into_iter().cloned().collect();
    let (dialect, mut weights) = (Dialect::of(conn), HashMap::new());
    for texts in texts.chunks(TEXTS_PER_QUERY) {
        let columns: Vec<_> = texts.iter().map(|text| weight(text, dialect)).collect();
        let row: Option<Row> = (conn.query_first(format!("SELECT {}", columns.join(",")))).await?;
        for (index, text) in texts.iter().enumerate() {
            let weight = row.as_ref().and_then(|row| row.get_opt(index)?.ok());
            let weight: Vec<u8> =
                weight.ok_or_else(|| Trouble::lasting("the server cannot weigh a key's value"))?;
            weights.insert(text, weight);
        }
    }
    for claim in claims {
        for text in std::mem::take(&mut claim.texts) {
            claim.subject = Subject::of((claim.subject, weights.get(&text)));
        }
    }
    Ok(())
}

/// Without the weights of spaces at the end, which most collations ignore.
fn weight(text: &Text, dialect: Dialect) -> String {
    let Collation { charset, name } = &*text.collation;
    let value = format!("_{charset} X'{}' COLLATE {name}", hex::encode(&text.bytes));
    let value = match text.prefix {
        Some(prefix) => format!("LEFT({value}, {prefix})"),
        None => value,
    };
    let level = dialect.words().first_weight_level;
    format!(
        "TRIM(TRAILING WEIGHT_STRING(CONVERT(' ' USING {charset}) COLLATE {name}{level}) \
         FROM WEIGHT_STRING({value}{level})) w"
    )
}
