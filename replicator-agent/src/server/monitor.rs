//! Probes the server over a kept connection: regularly, and at once when anything hints at trouble.

mod vetting;

use super::activation::Supervision;
use super::dialect::{self, Dialect, mariadb, mysql};
use super::preflight::{self, Settings};
use super::silence::{Probe, Silence};
use super::{Facts, Server, process};
use crate::native::Usage;
use crate::store::{ServerFiles, Store};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, Error, IoError, Row, prelude::Queryable};
use scheelite_proto::{Generation, Incarnation, ServerReport, ServerState};
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use tokio::task::block_in_place;
use tokio::time::timeout;

const INTERVAL: Duration = Duration::from_millis(250);
/// A dying server resets a connection or two before its port refuses them.
const TRIES: usize = 4;
/// The server takes a moment to notice that an earlier dump of ours has gone.
const OTHER_REPLICA_GRACE: Duration = Duration::from_secs(10);

/// The answer to [`dialect::FILES`].
type Paths = (Option<String>, Option<String>, String, String);

struct Contact {
    conn: Conn,
    incarnation: Incarnation,
    /// Findings that only a restart of the server can change.
    fixed_findings: Vec<String>,
    /// Where to learn the newest binlog file, if no status variable tells it.
    binlog_index: Option<PathBuf>,
    binlog_dir: Option<PathBuf>,
    /// Since when the server has counted more than one semi-sync replica.
    crowded_since: Option<Instant>,
}

enum Setback {
    Sql(Error),
    Unsupported(String),
    Silent,
    /// Its process has ended, and systemd holds its port.
    Vacant,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Sql(error)
    }
}

/// Ends only to refuse a server that has never been part of the service and is unfit for it. One
/// that is in use is not judged: it waits to be adopted.
pub async fn run(server: &Server, store: &Store, hang_timeout: Duration) -> Result<Infallible> {
    let (mut contact, mut silence) = (None, Silence::new(hang_timeout));
    let mut vetted = store.fence.borrow().sealed() > Generation(0);
    let mut usage = Usage::default();
    let outside = || store.fence.borrow().directive.members.is_empty();
    loop {
        let began = Instant::now();
        let (limit, mut answered) = (silence.probe_limit(), false);
        let packets = server.dump_packets.load(Ordering::Relaxed);
        let outcome = probe_patiently(server, store, &mut contact, limit, &mut answered).await;
        // During the first silent probe they may be from before the silence.
        answered |= silence.has_begun() && server.dump_packets.load(Ordering::Relaxed) != packets;
        let probe = match outcome {
            Err(Setback::Silent) if answered => Probe::Slow,
            Err(Setback::Silent) => Probe::Silent(limit),
            _ => Probe::Ended,
        };
        silence.note(probe);
        let logs_in = matches!(outcome, Ok(_) | Err(Setback::Unsupported(_)));
        let in_use = match outside() && logs_in {
            true => usage.look(server).await,
            false => Ok(None),
        };
        if !vetted && matches!(in_use, Ok(None) | Err(Trouble::Lasting(_))) {
            vetted = vetting::vet(server, &outcome).await?;
        }
        let mut facts = match outcome {
            Ok((facts, _)) => facts,
            Err(setback) => diagnose(&setback, &silence),
        };
        if let Some(finding) = in_use.ok().flatten().filter(|_| outside()) {
            facts.report.findings = vec![finding];
        }
        server.facts.send_if_modified(|known| {
            if known.report.state != facts.report.state {
                let (state, error) = (facts.report.state, facts.report.error.as_deref());
                tracing::info!(%state, error, "the server's state changed");
            }
            std::mem::replace(known, facts) != *known
        });
        server.probed.send_replace(Some(began));
        if !silence.has_begun() {
            let _ = timeout(INTERVAL, server.probe_now.notified()).await;
        }
    }
}

/// Sets `answered` if a new connection got an answer, even though the probe may not have ended.
async fn probe_patiently(
    server: &Server,
    store: &Store,
    contact: &mut Option<Contact>,
    limit: Duration,
    answered: &mut bool,
) -> Result<(Facts, Settings), Setback> {
    let mut tries = 0;
    loop {
        let vacant = until_vacant(server, contact.is_none());
        let outcome = tokio::select! {
            outcome = timeout(limit, probe(server, store, contact, answered)) => {
                outcome.unwrap_or(Err(Setback::Silent))
            }
            () = vacant => Err(Setback::Vacant),
        };
        let Err(setback) = &outcome else {
            return outcome;
        };
        let had_contact = contact.take().is_some();
        let unclear = matches!(setback, Setback::Sql(error) if had_contact || !is_refusal(error));
        tries += 1;
        if !unclear || tries == TRIES {
            return outcome;
        }
    }
}

/// Only a new connection can be left waiting at a port that has no server.
async fn until_vacant(server: &Server, connecting: bool) {
    let supervision = server.supervision.borrow().clone();
    match supervision.filter(|_| connecting) {
        Some(it) => it.until_only_a_socket_is_left().await,
        None => std::future::pending().await,
    }
}

async fn probe(
    server: &Server,
    store: &Store,
    contact: &mut Option<Contact>,
    answered: &mut bool,
) -> Result<(Facts, Settings), Setback> {
    let contact = match contact {
        Some(contact) => contact,
        None => {
            let conn = server.connect_as_it_is().await?;
            *answered = true;
            contact.insert(make_contact(conn, server, store).await?)
        }
    };
    let family = Dialect::of(&contact.conn);
    let settings = read_settings(&mut contact.conn).await?;
    let status: Vec<(String, String)> = contact.conn.query(family.words().semi_sync_status).await?;
    let status = |suffix| {
        status
            .iter()
            .find(|(name, _)| name.ends_with(suffix))
            .map_or("", |row| &row.1)
    };
    let count = |suffix| status(suffix).parse::<u64>().unwrap_or(0);

    let mut findings = settings.findings(&family.required());
    // The name stands last in the index, which can be read while commits wait.
    let newest_file = match &contact.binlog_index {
        Some(index) => tokio::fs::read_to_string(index).await.unwrap_or_default(),
        None => status("snapshot_file").to_owned(),
    };
    findings.extend(preflight::binlog_number(newest_file.trim_end()));
    let newest = Path::new(newest_file.lines().last().unwrap_or_default()).file_name();
    let newest = (contact.binlog_dir.as_ref()).zip(newest);
    (server.newest_binlog).send_replace(newest.map(|(dir, name)| dir.join(name)));
    findings.extend(contact.fixed_findings.iter().cloned());
    contact.crowded_since =
        (count("clients") > 1).then(|| contact.crowded_since.unwrap_or_else(Instant::now));
    if contact
        .crowded_since
        .is_some_and(|since| since.elapsed() > OTHER_REPLICA_GRACE)
    {
        findings.push(
            "another semi-sync replica is connected and can release commits; make it asynchronous"
                .into(),
        );
    }
    let facts = Facts {
        report: ServerReport {
            state: ServerState::Online,
            error: None,
            incarnation: contact.incarnation,
            writable: settings.is("read_only", "OFF"),
            semi_sync: settings.is(family.words().semi_sync, "ON"),
            findings,
            opened: *server.opened.borrow() == Some(contact.incarnation),
        },
        scheduler: settings.is("event_scheduler", "ON"),
        logins_blocked: settings
            .get("init_connect")
            .starts_with(dialect::LOGIN_BLOCK),
        escapes: count("no_tx"),
        commits_waiting: count("wait_sessions") > 0,
    };
    Ok((facts, settings))
}

async fn make_contact(mut conn: Conn, server: &Server, store: &Store) -> Result<Contact, Setback> {
    let version: Option<String> = conn.query_first("SELECT @@version").await?;
    if let Some(why) = preflight::unsupported(&version.unwrap_or_default(), conn.server_version()) {
        return Err(Setback::Unsupported(why));
    }
    check_semi_sync(&mut conn).await?;
    let (mut fixed_findings, mut binlog_index, mut binlog_dir) = (Vec::new(), None, None);
    let paths: Option<Paths> = conn.query_first(dialect::FILES).await?;
    if let Some((Some(basename), Some(index), pid_file, data_dir)) = paths {
        if Dialect::of(&conn) == Dialect::MySql {
            binlog_index = Some(Path::new(&data_dir).join(index));
        }
        let files = server_files(&basename, &pid_file, &data_dir);
        binlog_dir = Some(files.binlog_dir.clone());
        (server.directories).send_replace(vec![files.binlog_dir.clone(), data_dir.into()]);
        (server.supervision).send_replace(files.pid_file.as_deref().and_then(Supervision::of));
        if files.pid_file.is_none() {
            tracing::warn!(
                pid_file,
                "cannot see the server's process, so an UNPROTECTED failover from it will need force"
            );
        }
        if let Err(error) = block_in_place(|| fs_err::read_dir(&files.binlog_dir)) {
            fixed_findings.push(format!(
                "the agent must be able to read the binlog files: {error}"
            ));
        }
        if let Err(error) = store.run(|vault| vault.remember(files)).await {
            tracing::warn!(%error, "cannot record where the binlog is");
        }
    }
    let incarnation = Incarnation(rand::random());
    Ok(Contact {
        conn,
        incarnation,
        fixed_findings,
        binlog_index,
        binlog_dir,
        crowded_since: None,
    })
}

async fn check_semi_sync(conn: &mut Conn) -> Result<(), Setback> {
    let family = Dialect::of(conn);
    let question = match family {
        Dialect::MariaDb => mariadb::SEMI_SYNC_TOO_EARLY,
        Dialect::MySql => mysql::SEMI_SYNC_PLUGIN,
    };
    match (family, conn.query_first::<u8, _>(question).await?) {
        (Dialect::MariaDb, Some(_)) => tracing::warn!(
            "the server will hang at boot if it crashes during DDL; set {} in its init_file, not in my.cnf",
            family.words().semi_sync
        ),
        (Dialect::MySql, None) => {
            return Err(Setback::Unsupported(mysql::NO_SEMI_SYNC_PLUGIN.into()));
        }
        _ => {}
    }
    Ok(())
}

fn server_files(basename: &str, pid_file: &str, data_dir: &str) -> ServerFiles {
    let absolute = |path| Path::new(data_dir).join(path);
    ServerFiles {
        binlog_dir: absolute(basename)
            .parent()
            .map_or_else(|| data_dir.into(), PathBuf::from),
        pid_file: Some(absolute(pid_file)).filter(|path| process::is_running(path)),
    }
}

/// None with no binlog.
pub async fn binlog_dir(conn: &mut Conn) -> Result<Option<PathBuf>> {
    Ok(files(conn).await?.map(|files| files.binlog_dir))
}

pub(super) async fn files(conn: &mut Conn) -> Result<Option<ServerFiles>> {
    let paths: Option<Paths> = conn.query_first(dialect::FILES).await?;
    Ok(paths.and_then(|(basename, _, pid_file, data_dir)| {
        Some(server_files(&basename?, &pid_file, &data_dir))
    }))
}

pub(super) async fn read_settings(conn: &mut Conn) -> mysql_async::Result<Settings> {
    let family = Dialect::of(conn);
    let wanted = family.required().into_iter().chain(family.at_boot());
    let names = wanted.map(|(name, _)| name);
    let names: Vec<_> = names.chain(["init_connect"]).collect();
    let row: Option<Row> = conn
        .query_first(dialect::select_variables(names.iter().copied()))
        .await?;
    let value = |index| row.as_ref()?.get_opt::<String, _>(index)?.ok();
    let pairs = names
        .iter()
        .enumerate()
        .map(|(index, name)| (name.to_string(), value(index).unwrap_or_default()));
    Ok(Settings(pairs.collect()))
}

fn is_refusal(error: &Error) -> bool {
    match error {
        Error::Io(IoError::Io(error)) => error.kind() == std::io::ErrorKind::ConnectionRefused,
        other => dialect::server_code(other).is_some(),
    }
}

fn diagnose(setback: &Setback, silence: &Silence) -> Facts {
    let (state, error) = match setback {
        Setback::Sql(Error::Server(error))
            if dialect::TOO_MANY_CONNECTIONS.contains(&error.code) =>
        {
            (ServerState::Saturated, error.to_string())
        }
        Setback::Sql(Error::Server(error)) => (ServerState::Refusing, error.to_string()),
        Setback::Sql(error) if is_refusal(error) => {
            (ServerState::Stopped, "connection refused".into())
        }
        Setback::Sql(error) => (ServerState::Unresponsive, error.to_string()),
        Setback::Unsupported(why) => (ServerState::Refusing, why.clone()),
        Setback::Silent => silence.diagnosis(),
        Setback::Vacant => (ServerState::Stopped, "its process has ended".into()),
    };
    let report = ServerReport {
        state,
        error: Some(error),
        ..ServerReport::default()
    };
    Facts {
        report,
        ..Facts::default()
    }
}
