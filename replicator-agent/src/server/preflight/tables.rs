//! Warns of tables that replicate badly. Nothing waits for this, and nothing is refused for it.

use crate::server::Server;
use crate::trouble::Result;
use mysql_async::{Conn, prelude::Queryable};
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::{Duration, Instant};

const SHORTEST_REST: Duration = Duration::from_secs(60);
/// A look opens every table, so it gets a thousandth of the server's time at most.
const REST_PER_LOOK: u32 = 1000;
const MOST_NAMED: usize = 5;

const DDL_COUNTS: &str = "SHOW GLOBAL STATUS WHERE variable_name IN ('Com_alter_table', \
    'Com_create_index', 'Com_create_table', 'Com_drop_db', 'Com_drop_index', 'Com_drop_table', \
    'Com_rename_table')";
const TRANSACTIONAL_ENGINES: &str =
    "SELECT engine FROM information_schema.engines WHERE transactions = 'YES'";

/// Looks at the start, and again once there has been DDL.
pub async fn run(server: &Server) -> Result<Infallible> {
    let mut seen = None;
    loop {
        server.wait_for(|facts| facts.online()).await?;
        let began = Instant::now();
        if let Err(error) = look(server, &mut seen).await {
            tracing::debug!(%error, "cannot list the tables");
        }
        tokio::time::sleep(SHORTEST_REST.max(began.elapsed() * REST_PER_LOOK)).await;
    }
}

async fn look(server: &Server, seen: &mut Option<Vec<(String, String)>>) -> Result<()> {
    let mut conn = server.connect().await?;
    let counts = Some(conn.query(DDL_COUNTS).await?);
    if counts != *seen {
        let found = warnings(&list(&mut conn, &server.tracking.schema).await?);
        if server.warnings.send_replace(found.clone()) != found {
            found.iter().for_each(|warning| tracing::warn!("{warning}"));
        }
        *seen = counts;
    }
    Ok(conn.disconnect().await?)
}

struct Table {
    name: String,
    keyed: bool,
    transactional: bool,
}

/// Joined here, because a server may read one of these views again for each row of another.
async fn list(conn: &mut Conn, tracking_schema: &str) -> Result<Vec<Table>> {
    let users = format!(
        "table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema', \
         '{tracking_schema}')"
    );
    conn.query_drop("SET SESSION lock_wait_timeout = 1").await?;
    let engines: Vec<String> = conn.query(TRANSACTIONAL_ENGINES).await?;
    let tables = format!(
        "SELECT table_schema, table_name, engine FROM information_schema.tables \
         WHERE {users} AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND engine IS NOT NULL"
    );
    let tables: BTreeSet<(String, String, String)> =
        conn.query(tables).await?.into_iter().collect();
    // A unique key whose columns are all NOT NULL shows as the primary key.
    let keyed = format!(
        "SELECT table_schema, table_name FROM information_schema.columns \
         WHERE {users} AND column_key = 'PRI'"
    );
    let keyed: BTreeSet<(String, String)> = conn.query(keyed).await?.into_iter().collect();
    let table = |(schema, name, engine): (String, String, String)| Table {
        name: format!("{schema}.{name}"),
        keyed: keyed.contains(&(schema, name)),
        transactional: engines.contains(&engine),
    };
    Ok(tables.into_iter().map(table).collect())
}

fn warnings(tables: &[Table]) -> Vec<String> {
    let keyless = warning(
        tables.iter().filter(|table| !table.keyed),
        "without a primary key, which a replica may scan for each row changed",
    );
    let unsafe_in_a_crash = warning(
        tables.iter().filter(|table| !table.transactional),
        "without transactions, to compare with `cluster check` after a server crashes",
    );
    keyless.into_iter().chain(unsafe_in_a_crash).collect()
}

fn warning<'a>(tables: impl Iterator<Item = &'a Table>, flaw: &str) -> Option<String> {
    let names: Vec<_> = tables.map(|table| table.name.as_str()).collect();
    let (count, named) = (names.len(), names.chunks(MOST_NAMED).next()?.join(", "));
    let rest = match count.saturating_sub(MOST_NAMED) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Some(format!("{count} table(s) {flaw}: {named}{rest}"))
}

#[test]
fn a_warning_names_a_few_tables_and_counts_the_rest() {
    let table = |number: u32| Table {
        name: format!("app.t{number}"),
        keyed: number == 0,
        transactional: number != 3,
    };
    assert!(warnings(&[table(0)]).is_empty());
    let found = warnings(&(0..8).map(table).collect::<Vec<_>>());
    assert!(found[0].starts_with("7 table(s) without a primary key"));
    assert!(found[0].ends_with(": app.t1, app.t2, app.t3, app.t4, app.t5 and 2 more"));
    assert!(
        found[1].starts_with("1 table(s) without transactions") && found[1].ends_with(": app.t3")
    );
}
