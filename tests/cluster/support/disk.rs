//! Disks that fill up, and syncs that hang. Both need root.

use super::{Background, Cluster, Run, command, wait_until};
use nix::sched::{CloneFlags, unshare};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const MOVE_TO_TMPFS: &str = r#"mount --make-rprivate / && cp -a "$0" "$0.old" &&
    mount -t tmpfs -o size=48m tmpfs "$0" && cp -a "$0.old/." "$0""#;

fn assert_root() {
    let root = nix::unistd::geteuid().is_root();
    assert!(root, "breaking a disk needs root");
}

/// A filesystem of 48 MiB that only this thread and the programs that it starts can see.
pub struct SmallDisk {
    filler: PathBuf,
}

impl SmallDisk {
    /// Restarts `node` with `dir` on it.
    pub fn under(cluster: &Cluster, node: &str, dir: &Path) -> Self {
        assert_root();
        cluster.cctrl("set policy maintenance");
        cluster.sandbox(&format!("stop {node}"));
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
        Run::of(command("sh").args(["-c", MOVE_TO_TMPFS]).arg(dir)).succeeds();
        cluster.sandbox(&format!("start {node}"));
        cluster.cctrl(&format!(
            "wait {node} online; wait protected; set policy automatic"
        ));
        Self {
            filler: dir.join("filler"),
        }
    }

    /// Takes this many MiB more, or all that there is.
    pub fn take(&self, mib: usize) {
        let mut options = fs::OpenOptions::new();
        let mut filler = options
            .create(true)
            .append(true)
            .open(&self.filler)
            .unwrap();
        match filler.write_all(&vec![1; mib << 20]) {
            Err(error) if error.kind() == std::io::ErrorKind::StorageFull => {}
            written => written.unwrap(),
        }
    }

    pub fn fill(&self) {
        self.take(48);
    }

    pub fn free(&self) {
        fs::remove_file(&self.filler).unwrap();
    }
}

/// No sync of one process returns until this is dropped.
pub struct HungSyncs {
    _strace: Background,
}

impl HungSyncs {
    pub fn of(cluster: &Cluster, node: &str, process: &str) -> Self {
        assert_root();
        let pid = cluster.node(node).pids[process].expect("it does not run");
        let mut strace = Command::new("strace");
        strace.args(["-f", "-qq", "-e", "trace=fsync,fdatasync"]);
        strace.args(["-e", "inject=fsync,fdatasync:delay_enter=300s", "-p"]);
        let strace = strace.arg(pid.to_string()).stderr(Stdio::null()).spawn();
        let hung = Self {
            _strace: Background(strace.expect("strace is needed")),
        };
        wait_until("strace has every thread", || {
            let tasks = procfs::process::Process::new(pid).unwrap().tasks().unwrap();
            let mut statuses = tasks.flatten().filter_map(|task| task.status().ok());
            statuses.all(|status| status.tracerpid != 0)
        });
        hung
    }
}
