//! How to take back each change of an adoption, on disk before the change is made. So an attempt can
//! be undone although its command or this agent has died.

use super::tables_in;
use crate::agent::Agent;
use crate::notebook;
use crate::server::dialect::{self, Dialect};
use crate::server::quoting::quoted;
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::Generation;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::io::ErrorKind;
use std::path::PathBuf;

const FILE: &str = "adoption.json";

/// An inverse meets these if its change was never made: a missing or existing table, a missing
/// plugin or event, and the variable of a plugin that is gone.
const NOTHING_TO_UNDO: [u16; 6] = [1017, 1050, 1146, 1193, 1305, 1539];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Inverse {
    Sql(String),
    /// Drops the schema's other tables.
    KeepOnly {
        schema: String,
        tables: Vec<String>,
    },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Journal {
    /// The seal under which it was written. Once that has risen, the adoption has committed.
    generation: Generation,
    inverses: Vec<Inverse>,
    /// What each channel said of its position when that was put in the tracking table.
    pub marks: Vec<[Option<String>; 2]>,
}

impl Journal {
    /// That of the adoption which has not committed, or a new one.
    pub async fn open(agent: &Agent) -> Result<Self> {
        let generation = agent.fence().sealed();
        let found = load::<Self>(agent, FILE).await?;
        let current = found.filter(|journal| journal.generation == generation);
        Ok(current.unwrap_or(Self {
            generation,
            ..Self::default()
        }))
    }

    /// That of the adoption which has committed, until it is closed.
    pub async fn committed(agent: &Agent) -> Result<Option<Self>> {
        let found = load::<Self>(agent, FILE).await?;
        Ok(found.filter(|journal| journal.generation < agent.fence().sealed()))
    }

    pub fn is_begun(&self) -> bool {
        !self.inverses.is_empty()
    }

    pub async fn save(&self, agent: &Agent) -> Result<()> {
        store(agent, FILE, self).await
    }

    pub async fn note(&mut self, agent: &Agent, inverse: Inverse) -> Result<()> {
        self.inverses.push(inverse);
        self.save(agent).await
    }

    pub async fn change(
        &mut self,
        agent: &Agent,
        conn: &mut Conn,
        [statement, inverse]: [String; 2],
    ) -> Result<()> {
        self.note(agent, Inverse::Sql(inverse)).await?;
        tracing::info!(statement, "changing the server for its adoption");
        let outcome = conn.query_drop(&statement).await;
        outcome.map_err(|error| Trouble::from(error).during(statement))?;
        Ok(conn.query_drop(Dialect::of(conn).own_session()).await?)
    }

    /// Newest first.
    pub async fn undo(mut self, agent: &Agent, conn: &mut Conn) -> Result<()> {
        while let Some(inverse) = self.inverses.pop() {
            tracing::info!(?inverse, "undoing a change");
            match inverse {
                Inverse::Sql(statement) => {
                    dialect::tolerate(conn.query_drop(&statement).await, &NOTHING_TO_UNDO)
                        .map_err(|error| Trouble::from(error).during(statement))?;
                    conn.query_drop(Dialect::of(conn).own_session()).await?;
                }
                Inverse::KeepOnly { schema, tables } => {
                    let found = tables_in(conn, &schema).await?;
                    for table in found.iter().filter(|table| !tables.contains(table)) {
                        let drop = format!("DROP TABLE {schema}.{}", quoted(table));
                        conn.query_drop(drop).await?;
                    }
                }
            }
            self.save(agent).await?;
        }
        close_journal(agent).await
    }
}

pub async fn close_journal(agent: &Agent) -> Result<()> {
    match tokio::fs::remove_file(path(agent, FILE)).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => Ok(outcome?),
    }
}

fn path(agent: &Agent, file: &str) -> PathBuf {
    agent.data_dir.join("agent").join(file)
}

/// On the store's thread, as `store` is, so that it comes after a write whose caller has gone.
pub async fn load<T: DeserializeOwned + Send + 'static>(
    agent: &Agent,
    file: &str,
) -> Result<Option<T>> {
    let path = path(agent, file);
    let read = move |_: &mut _| match fs_err::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => serde_json::from_slice(&text?).map(Some).map_err(|error| {
            let path = path.display();
            Trouble::Lasting(format!("{path} is damaged ({error}); move it aside"))
        }),
    };
    agent.store.run(read).await
}

pub async fn store(agent: &Agent, file: &str, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_vec(value).map_err(Trouble::lasting)?;
    let path = path(agent, file);
    let write = move |_: &mut _| notebook::store(&path, &text);
    agent.store.run(write).await
}
