//! The applier's connection, which carries out planned steps.

use super::ddl::{self, Trace};
use super::invoker;
use super::plan::{Ddl, Step};
use crate::agent::Agent;
use crate::server::{self, Server, dialect, tracking::Position};
use crate::trouble::{Result, Trouble};
use base64::{Engine, engine::general_purpose::STANDARD};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_binlog::Query;

pub struct Session<'a> {
    agent: &'a Agent,
    server: &'a Server,
    conn: Conn,
    /// The server's `log_replica_updates`, which other readers of its binlog rely on.
    logged: bool,
    pub max_packet: usize,
    in_transaction: bool,
}

impl<'a> Session<'a> {
    pub async fn open(agent: &'a Agent, server: &'a Server) -> Result<Self> {
        let mut conn = server.position_session().await?;
        let settings = conn.query_first(dialect::APPLIER_SETTINGS).await?;
        let (logged, max_packet) =
            settings.ok_or_else(|| Trouble::passing("the server did not tell its settings"))?;
        Ok(Self {
            agent,
            server,
            conn,
            logged,
            max_packet,
            in_transaction: false,
        })
    }

    pub async fn position(&mut self) -> Result<Option<Position>> {
        self.server.tracking.position(&mut self.conn).await
    }

    pub async fn execute(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Format(event) => self.send_events(event).await,
            Step::Rows(events) => {
                self.begin().await?;
                self.send_events(events).await
            }
            Step::Savepoint(query) => {
                self.begin().await?;
                self.conn.query_drop(query.context.set_statement()).await?;
                self.conn.query_drop(&query.text[..]).await?;
                Ok(self.conn.query_drop(dialect::PLAIN_CONTEXT).await?)
            }
            Step::Ddl(ddl) => self.apply_ddl(ddl).await,
            Step::Commit(last) => {
                self.begin().await?;
                self.server
                    .tracking
                    .set_position(&mut self.conn, Some(&last.into()))
                    .await?;
                self.in_transaction = false;
                Ok(self.conn.query_drop("COMMIT").await?)
            }
        }
    }

    async fn begin(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.in_transaction, true) {
            self.conn.query_drop(dialect::begin(self.logged)).await?;
        }
        Ok(())
    }

    async fn send_events(&mut self, events: &[u8]) -> Result<()> {
        let mut statement = String::from("BINLOG '");
        STANDARD.encode_string(events, &mut statement);
        statement.push('\'');
        Ok(self.conn.query_drop(statement).await?)
    }

    /// DDL commits apart from the position. It is therefore logged, after a note of where the local
    /// binlog ended, and that binlog tells a later attempt whether it has run.
    async fn apply_ddl(&mut self, ddl: &Ddl) -> Result<()> {
        let tracking = &self.server.tracking;
        let text = invoker::spell_out(&ddl.query.text, ddl.query.context.invoker());
        let trace = match tracking.ddl_intent(&mut self.conn, ddl.seqno).await? {
            Some(from) => {
                let dir = self.agent.server_files().await?.binlog_dir;
                let (server_id, text) = (ddl.server_id, text.clone());
                tokio::task::spawn_blocking(move || ddl::trace(&dir, &from, server_id, &text))
                    .await??
            }
            None => {
                self.conn.query_drop(dialect::OWN_SESSION).await?;
                let end = server::binlog_end(&mut self.conn).await?;
                tracking
                    .set_ddl_intent(&mut self.conn, ddl.seqno, &end)
                    .await?;
                Trace::Absent
            }
        };
        let mut harmless = vec![ddl.query.error_code];
        match trace {
            Trace::Ran => return Ok(()),
            Trace::PartlyDropped => harmless.extend(dialect::ALREADY_DROPPED),
            Trace::Absent => {}
        }
        self.conn.query_drop(dialect::log_as(ddl.server_id)).await?;
        self.enter_context(&ddl.query).await?;
        dialect::tolerate(self.conn.query_drop(&text[..]).await, &harmless)?;
        Ok(self.conn.query_drop(dialect::PLAIN_CONTEXT).await?)
    }

    async fn enter_context(&mut self, query: &Query) -> Result<()> {
        if let Some(schema) = &query.schema {
            // A session keeps its default schema even after someone else has dropped it.
            let outcome = self
                .conn
                .query_drop([&b"USE "[..], &dialect::quote_name(schema)].concat())
                .await;
            dialect::tolerate(outcome, &[dialect::UNKNOWN_DATABASE])?;
        }
        Ok(self.conn.query_drop(query.context.set_statement()).await?)
    }
}
