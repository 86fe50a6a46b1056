//! Carries out one channel's planned steps.

use super::plan::{Evidence, Step};
use super::shape::creates_table_for_rows;
use super::wire::{Wire, binlog_statement};
use super::{intent, invoker};
use crate::agent::Agent;
use crate::server::dialect::{self, Dialect};
use crate::server::quoting::quote_name;
use crate::server::replay::{self, Target};
use crate::server::words::Words;
use crate::server::{Server, grants, tracking};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_binlog::{Gtid, Query, QueryKind};
use scheelite_proto::Seqno;
use std::sync::Arc;
use tokio::fs::File;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use tokio::sync::Mutex;
use tokio::task::block_in_place;

pub struct Session<'a> {
    agent: &'a Agent,
    server: &'a Server,
    wire: Wire,
    /// Unlogged, and outside the wire's transactions.
    side: Arc<Mutex<Conn>>,
    target: Target,
    in_transaction: bool,
    /// A transaction that has not been sent yet, up to its last row.
    brief: Option<Vec<String>>,
    /// A brief transaction has left the binlog on, since the next is likely to need it too.
    still_logging: bool,
    apart: Option<Apart>,
    /// For the next statement to load. It has no name, so a crash leaves nothing behind.
    file: Option<File>,
}

/// Inside `BeginApart`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Apart {
    DoneBefore,
    Running,
}

impl<'a> Session<'a> {
    pub async fn open(
        agent: &'a Agent,
        server: &'a Server,
        side: Arc<Mutex<Conn>>,
        target: Target,
        channel: usize,
    ) -> Result<Self> {
        let wire = Wire::for_channel(server, target, channel).await?;
        Ok(Self {
            agent,
            server,
            wire,
            side,
            target,
            in_transaction: false,
            brief: None,
            still_logging: false,
            apart: None,
            file: None,
        })
    }

    pub fn holds_brief(&self) -> bool {
        self.brief.is_some()
    }

    /// `update` records in the position table what is being committed.
    pub async fn commit(&mut self, update: &str) -> Result<()> {
        if let Some(changes) = self.brief.take() {
            return self.commit_brief(changes, update).await;
        }
        self.stop_logging().await?;
        tracking::ensure_found(self.wire.ask(update.as_bytes(), None).await?.found()?)?;
        self.end("COMMIT").await
    }

    async fn commit_brief(&mut self, mut statements: Vec<String>, update: &str) -> Result<()> {
        (self.in_transaction, self.still_logging) = (true, self.target.logs_updates);
        statements.extend([update, replay::FAIL_UNLESS_FOUND, "COMMIT"].map(String::from));
        let answer = self.wire.ask_all(&statements).await?;
        if answer.mentions(replay::NONE_FOUND) {
            return tracking::ensure_found(0);
        }
        answer.found()?;
        self.in_transaction = false;
        Ok(())
    }

    async fn stop_logging(&mut self) -> Result<()> {
        if !self.in_transaction && std::mem::take(&mut self.still_logging) {
            self.run(self.target.unlogged()).await?;
        }
        Ok(())
    }

    pub async fn execute(&mut self, step: &Step) -> Result<()> {
        let outcome = self.carry_out(step).await;
        if let (Err(trouble), Some(Apart::Running)) = (&outcome, self.apart) {
            // What it logged before it failed must not pass for all of it.
            let mut side = self.side.lock().await;
            (self.server.tracking.fail_ddl_intent(&mut side, trouble)).await?;
        }
        outcome
    }

    async fn carry_out(&mut self, step: &Step) -> Result<()> {
        if !matches!(step, Step::Brief(..) | Step::Commit(_)) {
            self.stop_logging().await?;
        }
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
            _ if self.apart == Some(Apart::DoneBefore) => Ok(()),
            Step::Format(event) => {
                self.wire.send_events(event).await?;
                self.run(self.target.unlogged()).await
            }
            Step::Begin(source) => {
                self.in_transaction = true;
                self.run(self.opening(source).join(";")).await
            }
            Step::Brief(source, events) => {
                let mut statements = self.opening(source);
                statements.push(binlog_statement(events));
                self.brief = Some(statements);
                Ok(())
            }
            Step::BeginApart(seqno, source, evidence) => {
                self.begin_apart(*seqno, source, evidence).await
            }
            Step::StartRows(total) => self.wire.start_events(*total).await,
            Step::Rows(events) => self.wire.more_events(events).await,
            Step::StartFile => {
                let file = block_in_place(|| tempfile::tempfile_in(&self.agent.data_dir))?;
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
            Step::Control(sql) => {
                let answer = self.wire.ask(sql.as_bytes(), None).await?;
                answer.tolerating(harmless_errors(sql.as_bytes(), self.target.dialect))
            }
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

    fn opening(&self, source: &Gtid) -> Vec<String> {
        let target = self.target;
        let logged = (target.logs_updates).then(|| target.logged(source, target.keeps_gtids));
        logged.into_iter().chain(["BEGIN".into()]).collect()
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

    async fn begin_apart(
        &mut self,
        seqno: Seqno,
        source: &Gtid,
        evidence: &Evidence,
    ) -> Result<()> {
        let mut side = self.side.lock().await;
        if intent::is_done(self.agent, &mut side, self.target, seqno, evidence).await? {
            self.apart = Some(Apart::DoneBefore);
            return Ok(());
        }
        self.apart = Some(Apart::Running);
        // Under a GTID of its own, MySQL's DDL would look like an errant write to other tools.
        let keep_gtid = self.target.keeps_gtids || self.target.dialect == Dialect::MySql;
        self.wire.run(self.target.logged(source, keep_gtid)).await
    }

    async fn replay(&mut self, variables: &[Vec<u8>], query: &Query) -> Result<()> {
        let (account, collation) = (query.context.invoker(), query.context.client_collation());
        let text = invoker::spell_out(&query.text, account, collation, self.target.dialect)?;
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
            let statement = [&b"USE "[..], &quote_name(schema)].concat();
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
            (Some(code), 0) if grants::is_beyond_the_agent(text, code) => {
                Err(grants::lack(&mut *self.side.lock().await, text, code).await?)
            }
            (None, 0) => Ok(()),
            (_, 0) => answer.tolerating(harmless_errors(text, self.target.dialect)),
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

/// The errors with which MariaDB answers a statement that has left things as they are on its source.
fn harmless_errors(statement: &[u8], dialect: Dialect) -> &'static [u16] {
    let words = Words::of(statement);
    match dialect {
        // It logs a DROP of several objects as a success although some were missing, and a crash
        // can leave one half done.
        Dialect::MariaDb if words.is(0, &["DROP"]) => &dialect::ALREADY_DROPPED,
        Dialect::MariaDb if words.is(0, &["XA"]) && words.is(1, &["COMMIT", "ROLLBACK"]) => {
            &[dialect::XA_WITHOUT_CHANGES]
        }
        _ => &[],
    }
}
