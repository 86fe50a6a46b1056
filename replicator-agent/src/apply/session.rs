//! The applier's connection, which carries out planned steps.

use super::invoker;
use super::plan::{Evidence, Step};
use super::shape::creates_table_for_rows;
use super::trace::{Trace, trace};
use crate::agent::Agent;
use crate::server::dialect::{self, Dialect};
use crate::server::replay::{self, Target};
use crate::server::{self, Server, tracking::Position};
use crate::trouble::{Result, Trouble};
use base64::{Engine, engine::general_purpose::STANDARD};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_binlog::{Gtid, Query, QueryKind};
use scheelite_proto::{BinlogPosition, Seqno};

pub struct Session<'a> {
    agent: &'a Agent,
    server: &'a Server,
    conn: Conn,
    pub target: Target,
    /// The server logs what it applies, and each transaction keeps its source's GTID.
    pub keeps_gtids: bool,
    in_transaction: bool,
    /// Inside `BeginApart`: how much of that work an earlier attempt did.
    apart: Option<(Trace, Gtid)>,
}

impl<'a> Session<'a> {
    pub async fn open(agent: &'a Agent, server: &'a Server) -> Result<Self> {
        let mut conn = server.position_session().await?;
        let dialect = Dialect::of(&conn);
        let settings = conn.query_first(replay::describe_target(dialect)).await?;
        let (server_id, logs_updates, uses_gtids, max_packet) =
            settings.ok_or_else(|| Trouble::passing("the server did not tell its settings"))?;
        let target = Target {
            dialect,
            server_id,
            logs_updates,
            uses_gtids,
            max_packet,
        };
        let keeps_gtids = logs_updates && uses_gtids && agent.config.preserve_gtid;
        let mut session = Self {
            agent,
            server,
            conn,
            target,
            keeps_gtids,
            in_transaction: false,
            apart: None,
        };
        session.run(target.prepare_session()).await?;
        Ok(session)
    }

    pub async fn position(&mut self) -> Result<Option<Position>> {
        let position = self.server.tracking.position(&mut self.conn).await?;
        self.server.tracking.ensure_exact(&mut self.conn).await?;
        Ok(position)
    }

    pub async fn execute(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::EndApart => {
                self.apart = None;
                self.run(format!(
                    "{}; {}",
                    self.target.unlogged(),
                    replay::PLAIN_CONTEXT
                ))
                .await
            }
            _ if matches!(self.apart, Some((Trace::Ran, _))) => Ok(()),
            Step::Format(event) => {
                self.send_events(event).await?;
                self.run(self.target.unlogged()).await
            }
            Step::Begin(source) => self.begin(source).await,
            Step::BeginApart(seqno, source, evidence) => {
                self.begin_apart(*seqno, source, evidence).await
            }
            Step::Rows(events) => self.send_events(events).await,
            Step::Statement(variables, query) => self.replay(variables, query).await,
            Step::Control(sql) => self.run(sql).await,
            Step::Rollback => self.end("ROLLBACK").await,
            Step::Commit(last) => {
                self.server
                    .tracking
                    .set_position(&mut self.conn, Some(&last.into()))
                    .await?;
                self.end("COMMIT").await
            }
            Step::Compare => crate::check::on_marker(&mut self.conn, &self.server.tracking).await,
        }
    }

    async fn run(&mut self, sql: impl AsRef<[u8]>) -> Result<()> {
        Ok(self.conn.query_drop(sql.as_ref()).await?)
    }

    async fn begin(&mut self, source: &Gtid) -> Result<()> {
        self.in_transaction = true;
        if self.target.logs_updates {
            self.run(format!(
                "{}; BEGIN",
                self.target.logged(source, self.keeps_gtids)
            ))
            .await
        } else {
            self.run("BEGIN").await
        }
    }

    async fn end(&mut self, how: &str) -> Result<()> {
        match std::mem::take(&mut self.in_transaction) {
            true if self.target.logs_updates => {
                self.run(format!("{how}; {}", self.target.unlogged())).await
            }
            true => self.run(how).await,
            false => Ok(()),
        }
    }

    async fn send_events(&mut self, events: &[u8]) -> Result<()> {
        let mut statement = String::from("BINLOG '");
        STANDARD.encode_string(events, &mut statement);
        statement.push('\'');
        self.run(statement).await
    }

    /// Such work is always logged, after a note of where the local binlog ended. If the note is
    /// there already, an earlier attempt may have done the work.
    async fn begin_apart(
        &mut self,
        seqno: Seqno,
        source: &Gtid,
        evidence: &Evidence,
    ) -> Result<()> {
        let tracking = &self.server.tracking;
        let done = match tracking.ddl_intent(&mut self.conn, seqno).await? {
            Some(from) => self.examine(from, evidence).await?,
            None => {
                let end = server::binlog_end(&mut self.conn).await?;
                tracking.set_ddl_intent(&mut self.conn, seqno, &end).await?;
                Trace::Absent
            }
        };
        self.apart = Some((done, source.clone()));
        if done == Trace::Ran {
            Ok(())
        } else {
            self.log_apart(source).await
        }
    }

    async fn log_apart(&mut self, source: &Gtid) -> Result<()> {
        // Under a GTID of its own, MySQL's DDL would look like an errant write to other tools.
        let keep_gtid = self.keeps_gtids || self.target.dialect == Dialect::MySql;
        self.run(self.target.logged(source, keep_gtid)).await
    }

    async fn examine(&mut self, from: BinlogPosition, evidence: &Evidence) -> Result<Trace> {
        let verdict = |done| if done { Trace::Ran } else { Trace::Absent };
        let text = match evidence {
            Evidence::NoLongerPrepared(xid) => return Ok(verdict(!self.is_prepared(xid).await?)),
            Evidence::Prepared(xid) if self.is_prepared(xid).await? => return Ok(Trace::Ran),
            Evidence::Prepared(_) if self.target.dialect == Dialect::MariaDb => {
                return Ok(Trace::Absent);
            }
            // MySQL logs XA COMMIT ... ONE PHASE in the same shape, and that leaves nothing prepared.
            Evidence::Prepared(_) => None,
            Evidence::Logged(text) => text.clone(),
        };
        let (dir, target) = (self.agent.server_files().await?.binlog_dir, self.target);
        tokio::task::spawn_blocking(move || trace(&dir, &from, &target, text.as_deref())).await?
    }

    async fn is_prepared(&mut self, xid: &str) -> Result<bool> {
        let rows = self.conn.query(self.target.prepared_xids()).await?;
        Ok(rows
            .into_iter()
            .filter_map(|row| self.target.spell_xid(row))
            .any(|found| found.eq_ignore_ascii_case(xid)))
    }

    async fn replay(&mut self, variables: &[Vec<u8>], query: &Query) -> Result<()> {
        let text = invoker::spell_out(&query.text, query.context.invoker(), self.target.dialect);
        let needs_roles = self.target.dialect == Dialect::MariaDb && invoker::grants_roles(&text);
        let roles = if needs_roles {
            self.conn.query(replay::FOREIGN_ROLES).await?
        } else {
            Vec::new()
        };
        self.change_roles(replay::BORROW_ROLE, &roles).await?;
        let outcome = self.run_in_context(variables, query, &text).await;
        if creates_table_for_rows(query) {
            return outcome;
        }
        let restored = self.run(replay::PLAIN_CONTEXT).await;
        outcome
            .and(restored)
            .and(self.change_roles(replay::RETURN_ROLE, &roles).await)
    }

    async fn run_in_context(
        &mut self,
        variables: &[Vec<u8>],
        query: &Query,
        text: &[u8],
    ) -> Result<()> {
        if let Some(schema) = query
            .schema
            .as_ref()
            .filter(|_| query.kind() != QueryKind::Savepoint)
        {
            // A session keeps its default schema even after someone else has dropped it.
            let outcome = self
                .conn
                .query_drop([&b"USE "[..], &dialect::quote_name(schema)].concat())
                .await;
            dialect::tolerate(outcome, &[dialect::UNKNOWN_DATABASE])?;
        }
        for variable in variables {
            self.run(variable).await?;
        }
        self.run(query.context.set_statement()).await?;
        let outcome = self.conn.query_drop(text).await;
        match (outcome, query.error_code) {
            (outcome, 0) if matches!(self.apart, Some((Trace::PartlyDropped, _))) => {
                Ok(dialect::tolerate(outcome, &dialect::ALREADY_DROPPED)?)
            }
            (outcome, 0) => Ok(outcome?),
            // It stopped half-way on the source, and must stop at the same place here.
            (Ok(()), expected) => Err(Trouble::Lasting(format!(
                "the statement ended with error {expected} on its source and succeeded here, so the data may differ"
            ))),
            (outcome, expected) => Ok(dialect::tolerate(outcome, &[expected])?),
        }
    }

    /// MariaDB lets only a role's administrators grant it, whatever their other privileges. So the
    /// agent becomes one for the length of the statement, unlogged.
    async fn change_roles(&mut self, statement: &str, roles: &[String]) -> Result<()> {
        let Some((_, source)) = self.apart.clone().filter(|_| !roles.is_empty()) else {
            return Ok(());
        };
        self.run(self.target.unlogged()).await?;
        for role in roles {
            self.conn.exec_drop(statement, (role,)).await?;
        }
        self.run(replay::RELOAD_ROLES).await?;
        if statement == replay::BORROW_ROLE {
            self.log_apart(&source).await
        } else {
            Ok(())
        }
    }
}
