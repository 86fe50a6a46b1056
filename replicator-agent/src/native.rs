//! The replication that comes before and after a service: the servers' own, or Tungsten's.
//!
//! `scheelite adopt` and `scheelite release` decide, and call on this module of each agent.

mod adoption;
mod api;
mod channels;
mod events;
mod journal;
mod locate;
mod release;
mod settings;
mod strays;
mod survey;
mod trace;
mod tungsten;
mod usage;

pub use adoption::complete_adoption;
pub use journal::close_journal;
pub use usage::{Usage, ensure_unused};

use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::FromValue, prelude::Queryable};

async fn value<T: FromValue + Send + 'static>(conn: &mut Conn, query: &str) -> Result<T> {
    let row: Option<mysql_async::Row> = conn.query_first(query).await?;
    let value = row.and_then(|mut row| row.take_opt(0)?.ok());
    value.ok_or_else(|| Trouble::Lasting(format!("the server gave no usable answer to {query}")))
}

async fn tables_in(conn: &mut Conn, schema: &str) -> Result<Vec<String>> {
    let query = "SELECT table_name FROM information_schema.tables WHERE table_schema = ?";
    Ok(conn.exec(query, (schema,)).await?)
}
