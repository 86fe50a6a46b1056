//! Ordinary programs that write through the connector, and know of no other address.

use crate::support::*;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

const SCRIPT: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/cluster/connector/reconnecting.lua"
);

pub struct Sysbench {
    process: Background,
    log: PathBuf,
}

impl Sysbench {
    pub fn start(cluster: &Cluster) -> Self {
        let status = cluster.status();
        let options = format!(
            "--table-size=200 --mysql-host=127.0.0.1 --mysql-port={} \
             --mysql-user=app --mysql-password={} --mysql-db=app",
            status.connector.port, status.password
        );
        Run::of(
            command("sysbench")
                .arg(SCRIPT)
                .args(options.split_whitespace())
                .arg("prepare"),
        )
        .succeeds();
        let log = cluster.scratch.join("sysbench.log");
        let output = std::fs::File::create(&log).unwrap();
        let process = Command::new("sysbench")
            .arg(SCRIPT)
            .args(options.split_whitespace())
            .args([
                "--mysql-ignore-errors=1062,1213",
                "--threads=2",
                "--time=300",
                "run",
            ])
            .stderr(output.try_clone().unwrap())
            .stdout(output)
            .spawn()
            .unwrap();
        let mut sysbench = Self {
            process: Background(process),
            log,
        };
        sysbench.wait_for_writes_on(cluster, "db1");
        sysbench
    }

    #[track_caller]
    pub fn wait_for_writes_on(&mut self, cluster: &Cluster, primary: &str) {
        let mut app = cluster.app(primary);
        let mut sum = || app.value::<u64>("SELECT SUM(CRC32(c)) FROM sbtest1");
        let before = sum();
        wait_until("sysbench writes", || {
            let log = || fs_err::read_to_string(&self.log).unwrap();
            assert_eq!(
                self.process.0.try_wait().unwrap(),
                None,
                "sysbench ended: {}",
                log()
            );
            sum() != before
        });
    }

    /// It lost connections, and met no other error.
    #[track_caller]
    pub fn verify(self) {
        drop(self.process);
        let log = fs_err::read_to_string(self.log).unwrap();
        let errors: Vec<_> = log
            .lines()
            .filter(|line| line.contains(" error "))
            .collect();
        let lost = |line: &&str| line.contains("error 2006") || line.contains("error 2013");
        assert!(!errors.is_empty() && errors.iter().all(lost), "{log}");
    }
}

/// Runs `mariadb` and `mysql` in turn, each for one numbered row that names the server it went to.
pub struct ClientLoop {
    record: Arc<Record>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Record {
    stop: AtomicBool,
    acknowledged: Mutex<Vec<u64>>,
    errors: Mutex<Vec<String>>,
}

impl ClientLoop {
    pub fn start(cluster: &Cluster) -> Self {
        let table = "CREATE TABLE numbered (id BIGINT PRIMARY KEY, server INT)";
        cluster.app("db1").run(table);
        let programs = ["mariadb", "mysql"].map(|name| cluster.client_program(name));
        let record = Arc::<Record>::default();
        let shared = record.clone();
        let thread = thread::spawn(move || {
            let turns = (0..).zip(programs.iter().cycle());
            for (id, program) in turns.take_while(|_| !shared.stop.load(Ordering::Relaxed)) {
                let insert = format!("INSERT INTO numbered VALUES ({id}, @@server_id)");
                let run = Run::of(program().args(["-e", &insert]));
                match run.code {
                    Some(0) => shared.acknowledged.lock().unwrap().push(id),
                    _ => shared.errors.lock().unwrap().push(run.stderr),
                }
            }
        });
        let thread = Some(thread);
        let clients = Self { record, thread };
        clients.wait_for_more();
        clients
    }

    #[track_caller]
    pub fn wait_for_more(&self) {
        let count = || self.record.acknowledged.lock().unwrap().len();
        let wanted = count() + 4;
        wait_until("the clients write", || count() >= wanted);
    }

    /// Every acknowledged row is there, the primaries took strict turns, and a client that failed had
    /// only lost its connection: none was refused, and none met a read-only server.
    #[track_caller]
    pub fn verify(mut self, cluster: &Cluster, primaries: &[&str]) {
        self.record.stop.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap();
        let mut app = cluster.app(primaries.last().unwrap());
        let rows: Vec<(u64, u32)> = app.rows("SELECT id, server FROM numbered ORDER BY id");
        for id in self.record.acknowledged.lock().unwrap().iter() {
            assert!(rows.iter().any(|row| row.0 == *id), "row {id} is lost");
        }
        let reigns = rows.chunk_by(|a, b| a.1 == b.1);
        let succession: Vec<_> = reigns.map(|rows| format!("db{}", rows[0].1)).collect();
        assert_eq!(succession, primaries);
        for error in self.record.errors.lock().unwrap().iter() {
            let lost = ["ERROR 2006", "ERROR 2013", "ERROR 2026"];
            assert!(lost.iter().any(|code| error.contains(code)), "{error}");
        }
    }
}

impl Drop for ClientLoop {
    fn drop(&mut self) {
        self.record.stop.store(true, Ordering::Relaxed);
    }
}
