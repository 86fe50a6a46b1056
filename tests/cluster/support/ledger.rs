//! A load that remembers what it was promised.
//!
//! Every database has writers of its own that never stop trying, whatever the managers say. So the
//! load finds a new primary by itself, a hung server holds up no other, and a server that takes
//! writes when it should not is caught.

use super::history::{Ack, Entry, Holdings, check};
use super::{Cluster, Session, wait_until};
use mysql::prelude::Queryable;
use mysql::{Conn, Opts, TxOpts};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Enough for commits to wait in groups.
const WRITERS_PER_NODE: usize = 3;
/// Between attempts, so that the load leaves the service its share of a small machine.
const PACE: Duration = Duration::from_millis(10);
/// After this long with no answer, a writer hangs up and connects again.
const HUNG: Duration = Duration::from_secs(15);
const READ_ONLY_ERROR: u16 = 1290;

/// `position` orders the commits. `ledger_copy` has no key, so an insert applied twice shows.
const TABLES: &str = "
    CREATE TABLE ledger (
        position BIGINT AUTO_INCREMENT PRIMARY KEY,
        writer INT NOT NULL, attempt BIGINT NOT NULL, node VARCHAR(16) NOT NULL);
    CREATE TABLE ledger_copy (writer INT NOT NULL, attempt BIGINT NOT NULL);
    CREATE TABLE ledger_count (writer INT PRIMARY KEY, commits BIGINT NOT NULL)";

pub struct Ledger<'a> {
    cluster: &'a Cluster,
    enter: fn(&str),
    shared: Arc<Shared>,
    writers: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    stop: AtomicBool,
    acks: Mutex<Vec<Ack>>,
    errors: Mutex<HashMap<String, usize>>,
}

impl<'a> Ledger<'a> {
    /// Returns once the load is flowing.
    #[track_caller]
    pub fn start(cluster: &'a Cluster) -> Self {
        Self::start_on_hosts(cluster, |_| ())
    }

    /// A thread calls `enter` with a node's name before it connects to that node's server.
    #[track_caller]
    pub fn start_on_hosts(cluster: &'a Cluster, enter: fn(&str)) -> Self {
        session(cluster, enter, &cluster.ls().primary.unwrap()).run(TABLES);
        let shared = Arc::<Shared>::default();
        let mut writers = Vec::new();
        for node in cluster.databases() {
            let login = cluster.app_login(&node).tcp_connect_timeout(Some(HUNG));
            let login = Opts::from(login.read_timeout(Some(HUNG)).write_timeout(Some(HUNG)));
            for _ in 0..WRITERS_PER_NODE {
                let writer = Writer {
                    number: writers.len(),
                    node: node.clone(),
                    login: login.clone(),
                    connection: None,
                };
                let shared = shared.clone();
                writers.push(thread::spawn(move || {
                    enter(&writer.node);
                    writer.run(&shared);
                }));
            }
        }
        let ledger = Self {
            cluster,
            enter,
            shared,
            writers,
        };
        ledger.wait_for_more(100);
        ledger
    }

    /// Waits for `count` acknowledged commits that begin after this call.
    #[track_caller]
    pub fn wait_for_more(&self, count: usize) {
        let now = Instant::now();
        wait_until(&format!("{count} more commits are acknowledged"), || {
            let acks = self.shared.acks.lock().unwrap();
            acks.iter().filter(|ack| ack.began > now).count() >= count
        });
    }

    /// How many attempts on `node` have ended in an error, a refusal or silence.
    pub fn errors_on(&self, node: &str) -> usize {
        let errors = self.shared.errors.lock().unwrap();
        errors.get(node).copied().unwrap_or(0)
    }

    /// Ends the load, and checks every node in service: it holds each acknowledged commit once,
    /// and the writes went to exactly these primaries, strictly one after another.
    #[track_caller]
    pub fn verify(mut self, primaries: &[impl AsRef<str>]) {
        let acks = self.finish();
        let primaries: Vec<_> = primaries.iter().map(AsRef::as_ref).collect();
        let nodes = self.cluster.ls().in_service();
        assert!(!nodes.is_empty(), "no node is in service");
        for node in nodes {
            let verdict = check(&acks, &self.holdings(&node), &primaries);
            assert_eq!(verdict, Ok(()), "on {node}, after {} commits", acks.len());
        }
    }

    /// Ends the load, and gives all that it was promised.
    pub fn finish(&mut self) -> Vec<Ack> {
        self.shared.stop.store(true, Ordering::Relaxed);
        self.writers
            .drain(..)
            .for_each(|writer| writer.join().unwrap());
        std::mem::take(&mut self.shared.acks.lock().unwrap())
    }

    /// What `node` holds once it has caught up.
    pub fn holdings(&self, node: &str) -> Holdings {
        self.cluster.wait_until_caught_up(node);
        let mut app = session(self.cluster, self.enter, node);
        app.run("START TRANSACTION WITH CONSISTENT SNAPSHOT");
        let rows = app.rows("SELECT writer, attempt, node FROM ledger ORDER BY position");
        let entry = |(writer, attempt, node)| Entry {
            id: (writer, attempt),
            node,
        };
        Holdings {
            entries: rows.into_iter().map(entry).collect(),
            copies: app.value("SELECT COUNT(*) FROM ledger_copy"),
            counted: app.value("SELECT COALESCE(SUM(commits), 0) FROM ledger_count"),
        }
    }
}

/// Connects on a thread of its own, so that `enter` leaves the caller where it is.
fn session(cluster: &Cluster, enter: fn(&str), node: &str) -> Session {
    let connect = || {
        enter(node);
        cluster.app(node)
    };
    thread::scope(|scope| scope.spawn(connect).join().unwrap())
}

impl Drop for Ledger<'_> {
    fn drop(&mut self) {
        self.shared.stop.store(true, Ordering::Relaxed);
    }
}

struct Writer {
    number: usize,
    node: String,
    login: Opts,
    connection: Option<Conn>,
}

impl Writer {
    fn run(mut self, shared: &Shared) {
        for attempt in (0..).take_while(|_| !shared.stop.load(Ordering::Relaxed)) {
            let began = Instant::now();
            let outcome = self.commit(attempt);
            let (ended, node) = (Instant::now(), self.node.clone());
            match outcome {
                Ok(()) => {
                    let entry = Entry {
                        id: (self.number, attempt),
                        node,
                    };
                    shared.acks.lock().unwrap().push(Ack {
                        entry,
                        began,
                        ended,
                    });
                }
                Err(error) => {
                    *shared.errors.lock().unwrap().entry(node).or_default() += 1;
                    if !matches!(error, mysql::Error::MySqlError(e) if e.code == READ_ONLY_ERROR) {
                        self.connection = None;
                    }
                }
            }
            thread::sleep(PACE);
        }
    }

    fn commit(&mut self, attempt: u64) -> mysql::Result<()> {
        let Self {
            number,
            node,
            login,
            connection,
        } = self;
        let connection = match connection {
            Some(open) => open,
            None => connection.insert(Conn::new(login.clone())?),
        };
        let mut transaction = connection.start_transaction(TxOpts::default())?;
        for statement in [
            format!("INSERT INTO ledger VALUES (NULL, {number}, {attempt}, '{node}')"),
            format!("INSERT INTO ledger_copy VALUES ({number}, {attempt})"),
            format!(
                "INSERT INTO ledger_count VALUES ({number}, 1)
                 ON DUPLICATE KEY UPDATE commits = commits + 1"
            ),
        ] {
            transaction.query_drop(statement)?;
        }
        transaction.commit()
    }
}
