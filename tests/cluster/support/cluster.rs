//! A sandbox that lives as long as its test.

use super::panics::{last_panic, remember_panics};
use super::{Run, SCHEELITE, Signal, command};
use nix::unistd::Pid;
use scheelite_config::Config;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// The nodes of a default sandbox.
pub const NODES: [&str; 3] = ["db1", "db2", "db3"];

/// The processes of a node.
pub const WHOLE_HOST: &[&str] = &["database", "agent", "manager"];

/// The folder of `mariadbd` or `mysqld`, for testing another server than the installed one.
const SERVER_DIR: &str = "SCHEELITE_TEST_SERVER_DIR";

/// `NAME=VALUE ...` for every server's my.cnf. A test's own `--server-set` counts for more.
const SERVER_SET: &str = "SCHEELITE_TEST_SERVER_SET";

/// How many sandboxes may run at once. Most of a test's time goes to waiting.
const SLOTS: u16 = 4;
/// Each slot has ports of its own, since no process holds those of a sandbox that is down.
const FIRST_PORT: u16 = 11_000;
const PORTS_PER_SLOT: u16 = 1000;

const TAIL_LINES: usize = 30;

const JANITOR: &str = r#"read -r _
    if [ -e "$2/sandbox.json" ]; then "$0" sandbox down --dir "$2" || exit; fi
    rm -rf "$1""#;

pub struct Cluster {
    /// A folder for the test's own files. It also holds `dir`.
    pub scratch: PathBuf,
    /// The sandbox's folder.
    pub dir: PathBuf,
    slot: u16,
    janitor: Child,
}

/// `scheelite sandbox status --json`.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Status {
    pub user: String,
    pub password: String,
    pub api_token: String,
    pub connector: Connector,
    pub nodes: Vec<Node>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Connector {
    pub port: u16,
    pub readonly_port: u16,
    pub metrics_port: u16,
    pub pid: Option<i32>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Node {
    pub name: String,
    pub config: PathBuf,
    pub port: Option<u16>,
    pub socket: Option<PathBuf>,
    pub http_port: u16,
    pub thl_dir: PathBuf,
    pub binlog_dir: Option<PathBuf>,
    pub pids: BTreeMap<String, Option<i32>>,
}

impl Cluster {
    /// Three nodes, protected, with db1 as the primary.
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// With these options of `sandbox up`.
    pub fn start_with(options: &str) -> Self {
        let cluster = Self::planned("sandbox");
        cluster.sandbox(&format!("up {options}"));
        cluster
    }

    /// As [`Self::start_with`], on servers that put what they apply in their binlogs.
    pub fn with_logging_replicas(options: &str) -> Self {
        let cluster = Self::planned("sandbox");
        let variable = cluster.replica_logging_variable();
        cluster.sandbox(&format!("up {options} --server-set {variable}=ON"));
        cluster
    }

    /// A place for a sandbox in a folder of this name. It waits for a free slot.
    pub fn planned(folder: &str) -> Self {
        remember_panics();
        let (slot, turn) = take_slot();
        let scratch = tempfile::Builder::new().prefix("scheelite-").tempdir();
        let scratch = scratch.unwrap().keep().canonicalize().unwrap();
        let dir = scratch.join(folder);
        let janitor = janitor(&scratch, &dir, turn);
        Self {
            scratch,
            dir,
            slot,
            janitor,
        }
    }

    /// Runs `scheelite sandbox WORDS`, such as `kill db1 database`, which must succeed.
    #[track_caller]
    pub fn sandbox(&self, words: &str) -> Run {
        self.try_sandbox(words).succeeds()
    }

    pub fn try_sandbox(&self, words: &str) -> Run {
        let mut sandbox = command(SCHEELITE);
        let (verb, options) = words.split_once(' ').unwrap_or((words, ""));
        sandbox.args(["sandbox", verb]);
        let makes_it = verb == "up" && !self.dir.join("sandbox.json").exists();
        if makes_it {
            let first = FIRST_PORT + self.slot * PORTS_PER_SLOT;
            sandbox.args(["--ports-from", &first.to_string()]);
        }
        if makes_it && let Ok(settings) = std::env::var(SERVER_SET) {
            for setting in settings.split_whitespace() {
                sandbox.args(["--server-set", setting]);
            }
        }
        sandbox.args(options.split_whitespace());
        if makes_it
            && !words.contains("--server-dir")
            && let Some(dir) = std::env::var_os(SERVER_DIR)
        {
            sandbox.arg("--server-dir").arg(dir);
        }
        Run::of(sandbox.arg("--dir").arg(&self.dir))
    }

    /// Whether the servers are MySQL. It also answers for a sandbox that is only planned.
    pub fn is_mysql(&self) -> bool {
        std::env::var_os(SERVER_DIR).is_some_and(|dir| !Path::new(&dir).join("mariadbd").exists())
    }

    /// Whichever of the two goes with the servers.
    pub fn either<T>(&self, mariadb: T, mysql: T) -> T {
        if self.is_mysql() { mysql } else { mariadb }
    }

    /// The variable that makes a server put what it applies in its binlog.
    pub fn replica_logging_variable(&self) -> &'static str {
        self.either("log_slave_updates", "log_replica_updates")
    }

    /// The variable that makes a server's commits wait.
    pub fn semi_sync_variable(&self) -> &'static str {
        self.either(
            "rpl_semi_sync_master_enabled",
            "rpl_semi_sync_source_enabled",
        )
    }

    /// A client program of the servers' family, logged in to `node` as root.
    pub fn client(&self, mariadb: &str, mysql: &str, node: &str) -> Command {
        let mut client = command(find_client(self.either(mariadb, mysql)));
        client.args(["--no-defaults", "-uroot", "-S"]);
        client.arg(self.node(node).socket.expect("a witness has no server"));
        client
    }

    /// Servers that start from now on run the program under test, whatever the sandbox was made with.
    pub fn upgrade_server_program(&self) {
        let file = self.dir.join("sandbox.json");
        let mut record: serde_json::Value =
            serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        record["server"]["path"] = format!("{}/mysqld", std::env::var(SERVER_DIR).unwrap()).into();
        fs::write(file, record.to_string()).unwrap();
    }

    pub fn status(&self) -> Status {
        serde_json::from_str(&self.sandbox("status --json").stdout).unwrap()
    }

    pub fn node(&self, name: &str) -> Node {
        let mut nodes = self.status().nodes.into_iter();
        nodes.find(|node| node.name == name).expect("no such node")
    }

    /// The nodes that are not witnesses.
    pub fn databases(&self) -> Vec<String> {
        let nodes = self.status().nodes.into_iter();
        nodes
            .filter(|node| node.port.is_some())
            .map(|node| node.name)
            .collect()
    }

    pub fn config_file(&self, node: &str) -> PathBuf {
        self.dir.join(node).join("scheelite.ini")
    }

    /// As db1 has it.
    pub fn config(&self) -> Config {
        Config::load(&self.config_file("db1")).unwrap()
    }

    pub fn agent_password(&self) -> String {
        let database = self.config().members.remove(0).database.unwrap();
        database.password.expose().into()
    }

    /// What a process of `node` has logged so far.
    pub fn log(&self, node: &str, process: &str) -> String {
        let file = self.dir.join(node).join(format!("{process}.log"));
        String::from_utf8_lossy(&fs_err::read(file).unwrap()).into()
    }

    /// Changes the configuration on every host, each file at one stroke.
    pub fn reconfigure(&self, edit: impl Fn(&str) -> String) {
        for file in self.status().nodes.into_iter().map(|node| node.config) {
            let draft = file.with_extension("new");
            fs::write(&draft, edit(&fs::read_to_string(&file).unwrap())).unwrap();
            fs::rename(draft, file).unwrap();
        }
    }

    /// Signals these processes (`database`, `agent`, `manager`) of these nodes, all at once.
    pub fn signal(&self, nodes: &[&str], processes: &[&str], signal: Signal) {
        let mut pids = Vec::new();
        for node in nodes.iter().map(|name| self.node(name)) {
            pids.extend(
                processes
                    .iter()
                    .map(|p| node.pids[*p].expect("it does not run")),
            );
        }
        for pid in pids {
            nix::sys::signal::kill(Pid::from_raw(pid), signal).unwrap();
        }
    }

    /// Asks the kernel: each process of a sandbox has its folder among its arguments.
    #[track_caller]
    pub fn assert_nothing_runs(&self) {
        let folder = format!("{}/", self.scratch.display());
        for process in procfs::process::all_processes().unwrap().flatten() {
            let arguments = process.cmdline().unwrap_or_default().join(" ");
            let janitor = arguments.contains(JANITOR);
            assert!(
                janitor || !arguments.contains(&folder),
                "still running: {arguments}"
            );
        }
    }

    /// Prints what the logs and the service say, and keeps the logs. It must not panic.
    /// The most telling comes last, for readers who are shown only the end.
    fn report(&self) {
        let test = std::thread::current()
            .name()
            .unwrap_or("test")
            .replace("::", "-");
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test);
        let _ = fs::remove_dir_all(&kept);
        for node in (1..)
            .map(|n| format!("db{n}"))
            .take_while(|n| self.dir.join(n).exists())
            .chain(["connector".to_owned()])
        {
            for name in ["manager.log", "agent.log", "database.log", "connector.log"] {
                let Ok(log) = fs::read(self.dir.join(&node).join(name)) else {
                    continue;
                };
                let copy = kept.join(format!("{node}-{name}"));
                let _ = fs::create_dir_all(&kept).and_then(|()| fs::write(&copy, &log));
                let log = String::from_utf8_lossy(&log);
                let lines: Vec<_> = log.lines().collect();
                let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
                println!("==> {}\n{tail}\n", copy.display());
            }
        }
        println!("{}\n", self.try_sandbox("status"));
        println!("{}\n", self.try_cctrl("ls; events 60"));
        println!("{}", last_panic());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let failed = std::thread::panicking();
        if failed {
            self.report();
        }
        // Waiting closes its input.
        let tidied = self.janitor.wait().is_ok_and(|status| status.success());
        assert!(tidied || failed, "the sandbox did not go down");
    }
}

/// The one beside the server under test, if there is one. Distributions keep the clients in PATH.
pub fn find_client(name: &str) -> PathBuf {
    let beside = std::env::var_os(SERVER_DIR).map(|dir| Path::new(&dir).join(name));
    beside.filter(|path| path.exists()).unwrap_or(name.into())
}

/// The file that is locked while each slot is taken.
pub fn slot_locks() -> impl Iterator<Item = PathBuf> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    (0..SLOTS).map(|slot| folder.join(format!("cluster-{slot}.lock")))
}

fn take_slot() -> (u16, File) {
    let take = |(slot, lock)| {
        let turn = File::create(lock).unwrap();
        turn.try_lock().is_ok().then_some((slot, turn))
    };
    loop {
        if let Some(taken) = (0..).zip(slot_locks()).find_map(take) {
            return taken;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
}

/// A process that removes the sandbox when its input closes, which also happens if the test is
/// killed. It holds `turn`, a lock that works across threads and processes, until it is done.
fn janitor(scratch: &Path, dir: &Path, turn: File) -> Child {
    let mut janitor = Command::new("sh");
    janitor
        .args(["-c", JANITOR, SCHEELITE])
        .args([scratch, dir]);
    janitor.stdin(Stdio::piped()).stdout(turn).process_group(0);
    janitor.spawn().unwrap()
}
