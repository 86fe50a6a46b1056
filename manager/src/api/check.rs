//! `cluster check`: has the primary mark each chunk, and hears every replica before the next.
//!
//! So the check goes at the pace of the slowest replica and cannot make it fall behind. It is no
//! operation: nothing is journalled, and it ends when the operator leaves or a promotion begins.

mod findings;

use super::execute::Listener;
use super::heartbeat;
use crate::decide::{Situation, command, health};
use crate::manager::Manager;
use crate::operation::Halt;
use crate::operation::calls::{self, ask, directive, while_advancing, while_alive, within};
use crate::state::Member;
use findings::Findings;
use futures::future::join_all;
use scheelite_proto::grpc::{FromWire, IntoWire, pb};
use scheelite_proto::{
    Comparison, Failure, FailureKind, Mark, Marking, NodeName, Progress, Scope, TableName,
};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// How long an agent may take over one request, or a replica apply nothing.
const LIMIT: Duration = Duration::from_secs(60);
const REMINDER_INTERVAL: Duration = Duration::from_secs(10);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

struct Check<'a> {
    manager: &'a Manager,
    listener: &'a Listener,
    primary: NodeName,
    directive: pb::Directive,
    /// Those that are still taking part.
    replicas: Vec<NodeName>,
    findings: Findings,
}

pub async fn run(manager: &Manager, scope: &Scope, listener: &Listener) -> Result<String, Failure> {
    manager.raft.read().await?;
    let now = manager.situation();
    let primary = command::current_primary(&now)?;
    let hindrance = |later: &Situation| {
        if later.state.promotion().is_some() || later.state.generation != now.state.generation {
            return Some("the primary is being replaced".into());
        }
        let why = takes_part(later, later.state.primary()?).err()?;
        Some(format!("the primary {} is not ready: {why}", primary.name))
    };
    let mut check = Check {
        manager,
        listener,
        primary: primary.name.clone(),
        directive: directive(&now.state),
        replicas: now.state.replicas().map(|it| it.name.clone()).collect(),
        findings: Findings::default(),
    };
    let outcome = tokio::select! {
        biased;
        why = manager.until(hindrance) => Err(why),
        outcome = check.everything(scope) => outcome.map_err(|halt| halt.to_string()),
    };
    if let Err(why) = outcome {
        check
            .findings
            .gap(format!("the check stopped early: {why}"));
    }
    let summary = check.findings.summary(&check.primary, &check.replicas);
    summary.map_err(|summary| FailureKind::Unsuccessful.because(summary))
}

fn takes_part(now: &Situation, member: &Member) -> Result<(), String> {
    health::rejoined(now, member)?;
    health::able(now, member)
}

impl Check<'_> {
    async fn everything(&mut self, scope: &Scope) -> Result<(), Halt> {
        let tables = self.tables(&self.primary, scope).await?;
        self.find_extra_tables(scope).await;
        if tables.is_empty() && scope.schema.is_some() {
            return Err(Halt::Failed(format!(
                "{} has no such tables; check the names and their letter case",
                self.primary
            )));
        }
        for (index, table) in tables.iter().enumerate() {
            if self.replicas.is_empty() {
                return Err(Halt::Failed("there is no replica to compare".into()));
            }
            let title = format!("[{}/{}] {table}", index + 1, tables.len());
            let outcome = self.table(table, &title).await;
            self.say(format!("{title}: {outcome}"));
        }
        Ok(())
    }

    /// Says in a few words how it went.
    async fn table(&mut self, table: &TableName, title: &str) -> String {
        let (mut bookmark, mut rows, mut told) = (None, 0, Instant::now());
        loop {
            let mark = match self.mark(table, bookmark).await {
                Ok(Marking::Marked(mark)) => mark,
                Ok(Marking::Skipped(why)) => {
                    self.findings.skip(table, &why);
                    return format!("skipped: {why}");
                }
                Err(why) => {
                    self.findings.gap(format!("{table} was not checked: {why}"));
                    return "not checked".into();
                }
            };
            let replicas = self.replicas.clone();
            let answers = join_all(replicas.iter().map(|node| self.compare(node, &mark))).await;
            for (node, comparison) in replicas.into_iter().zip(answers) {
                if let Some(comparison) = self.heard(&node, comparison) {
                    self.findings.add(&node, table, &mark, comparison);
                }
            }
            rows += mark.rows;
            bookmark = mark.bookmark;
            if self.replicas.is_empty() {
                return "not checked".into();
            }
            if bookmark.is_none() {
                return self.findings.finish(table, rows);
            }
            if told.elapsed() > PROGRESS_INTERVAL {
                self.say(format!("{title}: {rows} rows so far"));
                told = Instant::now();
            }
        }
    }

    async fn mark(&self, table: &TableName, bookmark: Option<String>) -> Result<Marking, Halt> {
        let request = pb::ChunkRequest {
            directive: Some(self.directive.clone()),
            table: table.clone().into_wire(),
            bookmark,
        };
        let call = ask!(self.manager, &self.primary, mark_chunk, request);
        let marking = within(LIMIT, "waiting for the primary's marker", call).await?;
        Ok(Marking::from_wire(marking)?)
    }

    async fn compare(&self, node: &NodeName, mark: &Mark) -> Result<Comparison, Halt> {
        let request = pb::ComparisonRequest {
            marker: mark.id,
            seqno: mark.seqno.into_wire(),
        };
        let call = ask!(self.manager, node, compare_chunk, request);
        Ok(Comparison::from_wire(
            self.while_applying(node, call).await?,
        )?)
    }

    /// DDL cannot be held off, so a table counts only if the primary lacks it before and after the
    /// replica is asked, twice over.
    async fn find_extra_tables(&mut self, scope: &Scope) {
        for node in self.replicas.clone() {
            let mut found = self.extra_tables(&node, scope).await;
            if let Some(first) = found.as_ref().ok().filter(|first| !first.is_empty()) {
                let second = self.extra_tables(&node, scope).await;
                found = second.map(|second| first & &second);
            }
            for table in self.heard(&node, found).unwrap_or_default() {
                self.findings.extra(&node, &table);
            }
        }
    }

    async fn extra_tables(
        &self,
        node: &NodeName,
        scope: &Scope,
    ) -> Result<BTreeSet<TableName>, Halt> {
        let before = self.tables(&self.primary, scope).await?;
        let caught_up = async {
            let seqno = heartbeat::commit(self.manager).await;
            let seqno = seqno.map_err(|failure| Halt::Failed(failure.message))?;
            calls::await_applied(self.manager, node, seqno).await
        };
        self.while_applying(node, caught_up).await?;
        let theirs = self.tables(node, scope).await?;
        let after = self.tables(&self.primary, scope).await?;
        Ok(&(&theirs - &before) - &after)
    }

    async fn tables(&self, node: &NodeName, scope: &Scope) -> Result<BTreeSet<TableName>, Halt> {
        let request: pb::Scope = scope.clone().into_wire();
        let call = while_alive(
            self.manager,
            node,
            ask!(self.manager, node, list_tables, request),
        );
        let tables = within(LIMIT, "listing the tables", call).await?.tables;
        Ok(BTreeSet::from_iter(Vec::from_wire(tables)?))
    }

    /// A backlog is waited out, and a replica that has stopped is not.
    async fn while_applying<T>(
        &self,
        node: &NodeName,
        work: impl Future<Output = Result<T, Halt>>,
    ) -> Result<T, Halt> {
        let applied = |now: &Situation| now.applied(node);
        let stopped = |now: &Situation| takes_part(now, now.state.member(node)?).err();
        let what = "in which it applied nothing; look for a lock or a long statement there";
        let remind = async {
            loop {
                tokio::time::sleep(REMINDER_INTERVAL).await;
                self.say(format!("waiting for {node}, which is behind"));
            }
        };
        tokio::select! {
            biased;
            never = remind => never,
            why = self.manager.until(stopped) => Err(Halt::Failed(why)),
            outcome = while_advancing(self.manager, LIMIT, what, applied, work) => outcome,
        }
    }

    /// A replica that fails to answer takes no further part.
    fn heard<T>(&mut self, node: &NodeName, answer: Result<T, Halt>) -> Option<T> {
        let leave_out = |why| {
            let text = format!("{node} was not checked: {why}");
            self.say(text.clone());
            self.findings.gap(text);
            self.replicas.retain(|other| other != node);
        };
        answer.map_err(leave_out).ok()
    }

    fn say(&self, text: String) {
        let _ = self.listener.send(Progress::Step(text));
    }
}
