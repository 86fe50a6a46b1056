//! A private server, and reading transactions from it.

use crate::installation;
pub use crate::installation::{by_family, is_mysql};
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, OptsBuilder};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use scheelite_binlog::*;
use scheelite_proto::BinlogPosition;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::Duration;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

pub async fn within<T>(future: impl Future<Output = T>) -> T {
    let result = tokio::time::timeout(PATIENCE, future).await;
    result.expect("the deadline passed")
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    within(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

/// A table of the numbers from 1, in the column `seq`.
pub fn numbers(count: u32) -> String {
    format!(
        "(WITH RECURSIVE s (seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM s WHERE seq < {count})
          SELECT seq FROM s) AS numbers"
    )
}

pub struct Server {
    process: Option<Child>,
    dir: TempDir,
    port: u16,
}

impl Server {
    /// With the schema `app`, its table `t`, and an account for dumps.
    pub async fn start() -> Self {
        let mut server = Self {
            process: None,
            dir: TempDir::new().unwrap(),
            port: 0,
        };
        installation::fill(&server.data());
        server.boot().await;
        let setup = "CREATE DATABASE app; CREATE TABLE app.t (id INT PRIMARY KEY, v LONGBLOB);
            CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'sécret';
            GRANT REPLICATION SLAVE ON *.* TO reader@'127.0.0.1'";
        let mut root = Conn::new(server.root()).await.unwrap();
        root.query_drop(setup).await.unwrap();
        server
    }

    pub async fn boot(&mut self) {
        // Another program can take the port between our choosing it and the server binding it.
        while !within(self.boot_on_free_port()).await {
            let log = fs_err::read_to_string(self.dir.path().join("log")).unwrap();
            assert!(log.contains("Address already in use"), "{log}");
        }
    }

    async fn boot_on_free_port(&mut self) -> bool {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        self.port = listener.local_addr().unwrap().port();
        drop(listener);
        let root = self.root();
        let process = installation::server(self.dir.path())
            .arg(format!("--socket={}", root_socket(&self.dir)))
            .arg(format!("--port={}", self.port))
            .args(["--bind-address=127.0.0.1", "--skip-name-resolve"])
            .args(["--log-bin=b", "--binlog-format=ROW", "--server-id=7"])
            .args(["--sync-binlog=1", "--max-allowed-packet=256M"])
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(self.dir.path().join("log")).unwrap())
            .spawn();
        let process = self.process.insert(process.unwrap());
        let mut up = false;
        until(async || {
            up = Conn::new(root.clone()).await.is_ok();
            up || process.try_wait().unwrap().is_some()
        })
        .await;
        up
    }

    pub fn data(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub fn signal(&self, signal: Signal) {
        let pid = self.process.as_ref().unwrap().id();
        kill(Pid::from_raw(pid as i32), signal).unwrap();
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub async fn shut_down(&mut self) {
        self.signal(Signal::SIGTERM);
        let process = self.process.as_mut().unwrap();
        until(async || process.try_wait().unwrap().is_some()).await;
    }

    fn root(&self) -> OptsBuilder {
        let socket = Some(root_socket(&self.dir));
        OptsBuilder::default().socket(socket).user(Some("root"))
    }

    pub async fn connect(&self) -> Conn {
        Conn::new(self.root().db_name(Some("app"))).await.unwrap()
    }

    /// Runs statements, split at `;`, in a session of their own.
    pub async fn run(&self, script: &str) {
        let mut session = self.connect().await;
        for statement in script.split(';') {
            let result = within(session.query_drop(statement)).await;
            result.unwrap_or_else(|error| panic!("{statement}: {error}"));
        }
    }

    pub async fn rows<T: FromRow + Send + 'static>(&self, sql: &str) -> Vec<T> {
        within(self.connect().await.query(sql)).await.unwrap()
    }

    pub async fn position(&self) -> BinlogPosition {
        let mut files: Vec<mysql_async::Row> = self.rows("SHOW BINARY LOGS").await;
        let newest = files.pop().unwrap();
        let (file, offset): (String, u64) = (newest.get(0).unwrap(), newest.get(1).unwrap());
        let file = file.parse().unwrap();
        BinlogPosition { file, offset }
    }

    pub fn options(&self, from: &BinlogPosition, semi_sync: bool) -> DumpOptions {
        DumpOptions {
            host: "127.0.0.1".to_owned(),
            port: self.port,
            user: "reader".to_owned(),
            password: "sécret".to_owned(),
            tls: None,
            from: from.clone(),
            semi_sync,
        }
    }

    pub async fn dump(&self, from: &BinlogPosition, semi_sync: bool) -> (Dump, Acknowledger) {
        // In a task of its own, so that both sides and the future must be Send.
        let options = self.options(from, semi_sync);
        let opening = tokio::spawn(async move { dump(&options).await });
        opening.await.unwrap().unwrap()
    }

    pub fn read_files(&self, from: &BinlogPosition) -> Result<Vec<Located>, Error> {
        FileReader::open(&self.data(), from)?.collect()
    }

    /// The transactions from a position on, which a dump and the files must agree on.
    pub async fn transactions(&self, from: &BinlogPosition) -> Vec<Transaction> {
        let filed = self.read_files(from).unwrap();
        let mut dump = self.dump(from, false).await.0;
        let mut dumped = Vec::new();
        while dumped.len() < filed.len() {
            dumped.extend(within(dump.next_batch(1 << 20)).await.unwrap());
        }
        // The server writes checkpoints in the background.
        dumped.truncate(filed.len());
        assert_eq!(dumped[0].end, filed[0].end);
        assert_eq!(dumped[1..], filed[1..]);
        let transactions = assemble(&filed);
        assert_eq!(assemble(&dumped), transactions);
        transactions
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

fn root_socket(dir: &TempDir) -> String {
    dir.path().join("socket").display().to_string()
}

pub async fn read_through(dump: &mut Dump, end: &BinlogPosition) -> Vec<Located> {
    let mut events: Vec<Located> = Vec::new();
    while events
        .last()
        .is_none_or(|last| last.end < *end || !last.completes_event())
    {
        events.extend(within(dump.next_batch(1 << 20)).await.unwrap());
    }
    events
}

pub async fn read_to_failure(dump: &mut Dump) -> Error {
    within(async {
        loop {
            if let Err(error) = dump.next_batch(1 << 20).await {
                return error;
            }
        }
    })
    .await
}

#[derive(Debug, PartialEq)]
pub struct Transaction {
    pub format: Event,
    pub events: Vec<Event>,
    pub end: BinlogPosition,
    pub thread: Option<u32>,
}

impl Transaction {
    pub fn last(&self) -> &Event {
        self.events.last().unwrap()
    }
}

pub fn assemble(events: &[Located]) -> Vec<Transaction> {
    let mut assembler = Assembler::default();
    let (mut whole, mut open, mut in_force) = (Vec::new(), Vec::new(), None);
    for located in events {
        let place = assembler.place(located).unwrap();
        if place != Place::Between && located.completes_event() {
            open.push(located.event.clone());
        }
        match place {
            Place::Between | Place::Middle => {}
            Place::First { format } => in_force = Some(format),
            Place::Last { thread } => whole.push(Transaction {
                format: in_force.take().unwrap(),
                events: std::mem::take(&mut open),
                end: located.end.clone(),
                thread,
            }),
        }
    }
    assert!(!assembler.in_transaction());
    whole
}
