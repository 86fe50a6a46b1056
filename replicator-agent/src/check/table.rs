//! What the server says about tables.

use crate::server::{Server, quoting::quoted};
use crate::trouble::Result;
use mysql_async::{Conn, Row, prelude::Queryable};
use scheelite_proto::{Scope, TableName};
use serde::{Deserialize, Serialize};

/// Views and sequences have no rows of their own.
const HOLDS_ROWS: &str = "table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')";
const SYSTEM_SCHEMAS: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub data_type: String,
    pub charset: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub index: String,
    pub columns: Vec<Column>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Table {
    pub engine: String,
    /// Without the virtual ones, which hold nothing and may depend on the time.
    pub columns: Vec<Column>,
    pub key: Option<Key>,
}

pub async fn list_tables(server: &Server, scope: &Scope) -> Result<Vec<TableName>> {
    let mut query = format!(
        "SELECT table_schema, table_name FROM information_schema.tables WHERE {HOLDS_ROWS}"
    );
    let mut names = Vec::new();
    for (column, name) in [
        ("table_schema", &scope.schema),
        ("table_name", &scope.table),
    ] {
        if let Some(name) = name {
            query += &format!(" AND {column} = ?");
            names.push(name);
        }
    }
    let mut conn = server.connect().await?;
    let name = |(schema, table)| TableName { schema, table };
    let mut tables = conn.exec_map(query, names, name).await?;
    tables.retain(|name| {
        let system = scope.schema.is_none() && SYSTEM_SCHEMAS.contains(&name.schema.as_str());
        !system && name.schema != server.tracking.schema
    });
    tables.sort();
    Ok(tables)
}

/// None if there is no such table.
pub async fn describe(conn: &mut Conn, name: &TableName) -> mysql_async::Result<Option<Table>> {
    let (this, names) = (
        "table_schema = ? AND table_name = ?",
        (&name.schema, &name.table),
    );
    let query = format!(
        "SELECT COALESCE(engine, '') FROM information_schema.tables WHERE {this} AND {HOLDS_ROWS}"
    );
    let Some(engine) = conn.exec_first(query, names).await? else {
        return Ok(None);
    };
    let query = format!(
        "SELECT column_name, data_type, character_set_name FROM information_schema.columns \
         WHERE {this} AND extra NOT LIKE '%VIRTUAL%' ORDER BY ordinal_position"
    );
    let column = |(name, data_type, charset)| Column {
        name,
        data_type,
        charset,
    };
    let columns = conn.exec_map(query, names, column).await?;
    let parts: Vec<Row> = conn
        .query(format!("SHOW INDEX FROM {}", qualified(name)))
        .await?;
    let key = choose_key(&parts, &columns);
    Ok(Some(Table {
        engine,
        columns,
        key,
    }))
}

/// The server lists the primary key first. The key only keeps chunks small: any order of the rows
/// would give a true result, so its leading columns will do where a later one is hidden.
fn choose_key(parts: &[Row], columns: &[Column]) -> Option<Key> {
    let text = |part: &Row, field: &str| part.get_opt::<String, _>(field)?.ok();
    let says = |part: &Row, field, word: &str| text(part, field).as_deref() == Some(word);
    let usable = |part: &Row| {
        says(part, "Non_unique", "0")
            && says(part, "Index_type", "BTREE")
            && text(part, "Sub_part").is_none()
            && !says(part, "Null", "YES")
            && !says(part, "Ignored", "YES")
            && !says(part, "Visible", "NO")
    };
    let column = |part| {
        columns
            .iter()
            .find(|it| says(part, "Column_name", &it.name))
    };
    parts
        .chunk_by(|one, next| text(one, "Key_name") == text(next, "Key_name"))
        .filter(|parts| parts.iter().all(usable))
        .find_map(|parts| {
            let columns: Vec<_> = parts.iter().map_while(column).cloned().collect();
            let index = text(parts.first()?, "Key_name")?;
            (!columns.is_empty()).then_some(Key { index, columns })
        })
}

pub fn qualified(name: &TableName) -> String {
    format!("{}.{}", quoted(&name.schema), quoted(&name.table))
}
