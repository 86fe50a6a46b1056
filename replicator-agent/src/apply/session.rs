//! Carries out one channel's planned steps.

use super::invoker;
use super::plan::{Evidence, Step};
use super::shape::creates_table_for_rows;
use super::trace::{Trace, trace};
use super::wire::Wire;
use crate::agent::Agent;
use crate::server::dialect::{self, Dialect};
use crate::server::replay::{self, Target};
use crate::server::{self, Server, tracking};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_binlog::{Gtid, Query, QueryKind};
use scheelite_proto::{BinlogPosition, Seqno};
use std::sync::Arc;
use tokio::fs::File;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use tokio::sync::Mutex;

pub struct Session<'a> {
    agent: &'a Agent,
    server: &'a Server,
    wire: Wire,
    /// Unlogged, and outside the wire's transactions.
    side: Arc<Mutex<Conn>>,
    target: Target,
    in_transaction: bool,
    /// Inside `BeginApart`: how much of that work an earlier attempt did.
    apart: Option<Trace>,
    /// For the next statement to load. It has no name, so a crash leaves nothing behind.
    file: Option<File>,
}

impl<'a> Session<'a> {
    pub async fn open(
        agent: &'a Agent,
        server: &'a Server,
        side: Arc<Mutex<Conn>>,
        target: Target,
        channel: usize,
    ) -> Result<Self> {
        let mut wire = Wire::open(server, target.max_packet).await?;
        wire.run(target.dialect.own_session()).await?;
        wire.run(target.prepare_session()).await?;
        wire.run(server.take_channel(channel)).await?;
        Ok(Self {
            agent,
            server,
            wire,
            side,
            target,
            in_transaction: false,
            apart: None,
            file: None,
        })
    }

    /// `update` records in the position table what is being committed.
    pub async fn commit(&mut self, update: &str) -> Result<()> {
        tracking::ensure_found(self.wire.ask(update.as_bytes(), None).await?.found()?)?;
        self.end("COMMIT").await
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
            _ if self.apart == Some(Trace::Ran) => Ok(()),
            Step::Format(event) => {
                self.wire.start_events(event.len()).await?;
                self.wire.more_events(event).await?;
                self.run(self.target.unlogged()).await
            }
            Step::Begin(source) => self.begin(source).await,
            Step::BeginApart(seqno, source, evidence) => {
                self.begin_apart(*seqno, source, evidence).await
            }
            Step::StartRows(total) => self.wire.start_events(*total).await,
            Step::Rows(events) => self.wire.more_events(events).await,
            Step::StartFile => {
                let file = tempfile::tempfile_in(&self.agent.data_dir)?;
                self.file = Some(file.into());
                Ok(())
            }
            Step::MoreFile(block) => {
                let unbegun = || Trouble::lasting("a file for LOAD DATA has no beginning");
                let file = self.file.as_mut().ok_or_else(unbegun)?;
                Ok(file.write_all(block).await?)
            }
            Step::DropFile => {
                self.file = None;
                Ok(())
            }
            Step::Statement(variables, query) => self.replay(variables, query).await,
            Step::Control(sql) => self.run(sql).await,
            Step::Rollback => self.end("ROLLBACK").await,
            Step::Commit(_) => Ok(()),
            Step::Compare => {
                let mut side = self.side.lock().await;
                crate::check::on_marker(&mut side, &self.server.tracking).await
            }
        }
    }

    async fn run(&mut self, sql: impl AsRef<[u8]>) -> Result<()> {
        self.wire.run(sql).await
    }

    async fn begin(&mut self, source: &Gtid) -> Result<()> {
        self.in_transaction = true;
        if self.target.logs_updates {
            self.run(format!(
                "{}; BEGIN",
                self.target.logged(source, self.target.keeps_gtids)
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

    /// Such work is always logged, after a note of where the local binlog ended. If the note is
    /// there already, an earlier attempt may have done the work.
    async fn begin_apart(
        &mut self,
        seqno: Seqno,
        source: &Gtid,
        evidence: &Evidence,
    ) -> Result<()> {
        let (tracking, mut side) = (&self.server.tracking, self.side.lock().await);
        let done = match tracking.ddl_intent(&mut side, seqno).await? {
            Some(from) => self.examine(&mut side, from, evidence).await?,
            None => {
                let end = server::binlog_end(&mut side).await?;
                tracking.set_ddl_intent(&mut side, seqno, &end).await?;
                Trace::Absent
            }
        };
        self.apart = Some(done);
        if done == Trace::Ran {
            return Ok(());
        }
        // Under a GTID of its own, MySQL's DDL would look like an errant write to other tools.
        let keep_gtid = self.target.keeps_gtids || self.target.dialect == Dialect::MySql;
        self.wire.run(self.target.logged(source, keep_gtid)).await
    }

    async fn examine(
        &self,
        side: &mut Conn,
        from: BinlogPosition,
        evidence: &Evidence,
    ) -> Result<Trace> {
        let verdict = |done| if done { Trace::Ran } else { Trace::Absent };
        let text = match evidence {
            Evidence::NoLongerPrepared(xid) => {
                return Ok(verdict(!self.is_prepared(side, xid).await?));
            }
            Evidence::Prepared(xid) if self.is_prepared(side, xid).await? => return Ok(Trace::Ran),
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

    async fn is_prepared(&self, side: &mut Conn, xid: &str) -> Result<bool> {
        let rows = side.query(self.target.prepared_xids()).await?;
        Ok(rows
            .into_iter()
            .filter_map(|row| self.target.spell_xid(row))
            .any(|found| found.eq_ignore_ascii_case(xid)))
    }

    async fn replay(&mut self, variables: &[Vec<u8>], query: &Query) -> Result<()> {
        let text = invoker::spell_out(&query.text, query.context.invoker(), self.target.dialect);
        let needs_roles = self.target.dialect == Dialect::MariaDb && invoker::grants_roles(&text);
        let roles = if needs_roles {
            self.side.lock().await.query(replay::FOREIGN_ROLES).await?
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
            let statement = [&b"USE "[..], &dialect::quote_name(schema)].concat();
            let answer = self.wire.ask(&statement, None).await?;
            answer.tolerating(&[dialect::UNKNOWN_DATABASE])?;
        }
        for variable in variables {
            self.run(variable).await?;
        }
        self.run(query.context.set_statement()).await?;
        let mut file = self.file.take();
        if let Some(file) = &mut file {
            file.flush().await?;
            file.rewind().await?;
        }
        let loads = file.is_some();
        let answer = self.wire.ask(text, file).await?;
        match (answer.error_code(), query.error_code) {
            (Some(code), _) if loads && dialect::NO_LOCAL_FILES.contains(&code) => {
                Err(Trouble::lasting(
                    "LOAD DATA logged as a statement needs local_infile=ON on this server",
                ))
            }
            (_, 0) if self.apart == Some(Trace::PartlyDropped) => {
                answer.tolerating(&dialect::ALREADY_DROPPED)
            }
            (_, 0) => answer.tolerating(&[]),
            // It stopped half-way on the source, and must stop at the same place here.
            (None, expected) => Err(Trouble::Lasting(format!(
                "the statement ended with error {expected} on its source and succeeded here, so the data may differ"
            ))),
            (_, expected) => answer.tolerating(&[expected]),
        }
    }

    /// MariaDB lets only a role's administrators grant it, whatever their other privileges. So the
    /// agent becomes one for the length of the statement, unlogged.
    async fn change_roles(&self, statement: &str, roles: &[String]) -> Result<()> {
        if roles.is_empty() {
            return Ok(());
        }
        let mut side = self.side.lock().await;
        for role in roles {
            side.exec_drop(statement, (role,)).await?;
        }
        Ok(side.query_drop(replay::RELOAD_ROLES).await?)
    }
}
