//! A detached process, found again through its pid file.

use anyhow::{Context, Result, anyhow};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::net::TcpState;
use procfs::process::FDTarget;
use serde::{Deserialize, Serialize};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::Stdio;
use tokio::process::Command;

const TAIL_LINES: usize = 15;
const TAIL_BYTES: u64 = 16 * 1024;

pub struct Process {
    /// Such as "the agent of db1".
    pub title: String,
    pub pid_file: PathBuf,
    pub log_file: PathBuf,
    /// A file that an earlier run may have left, and that would stop the next one from starting.
    pub leftover: Option<PathBuf>,
}

/// Pids are used again. With the time of its start, one names a single process.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Identity {
    pid: i32,
    boot: String,
    start_ticks: u64,
}

impl Identity {
    /// None if no such process runs.
    fn of(pid: i32) -> Result<Option<Self>> {
        let boot = procfs::sys::kernel::random::boot_id()?;
        let stat = procfs::process::Process::new(pid).and_then(|process| process.stat());
        // The first thread turns zombie while the others may still hold the ports and locks.
        let running = stat.ok().filter(|s| s.state != 'Z' || s.num_threads > 1);
        Ok(running.map(|stat| Self {
            pid,
            boot,
            start_ticks: stat.starttime,
        }))
    }
}

impl Process {
    /// None unless the process that was started still runs.
    pub fn pid(&self) -> Result<Option<i32>> {
        let text = match fs_err::read(&self.pid_file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        // The file is replaced whole, so only a crash of the machine tears it, and that ends all.
        let Ok(started) = serde_json::from_slice::<Identity>(&text) else {
            return Ok(None);
        };
        let same = Identity::of(started.pid)?.filter(|now| *now == started);
        Ok(same.map(|identity| identity.pid))
    }

    /// Starts `command`, unless the process runs.
    pub fn spawn(&self, mut command: Command) -> Result<()> {
        let mut appending = fs_err::OpenOptions::new();
        appending.create(true).append(true);
        // Two commands that start it at once must not both find it absent.
        let turn = appending.open(&self.log_file)?;
        turn.file().lock()?;
        if self.pid()?.is_some() {
            return Ok(());
        }
        if let Some(file) = self.leftover.as_ref().filter(|file| file.exists()) {
            fs_err::remove_file(file)?;
        }
        let log = appending.open(&self.log_file)?.into_file();
        command.stdin(Stdio::null()).process_group(0);
        command.stdout(log.try_clone()?).stderr(log);
        let program = PathBuf::from(command.as_std().get_program());
        let mut child =
            (command.spawn()).with_context(|| format!("cannot run {}", program.display()))?;
        self.remember(child.id()).inspect_err(|_| {
            // Without its pid file, nothing could ever stop it.
            let _ = child.start_kill();
        })
    }

    fn remember(&self, pid: Option<u32>) -> Result<()> {
        let pid = pid.ok_or_else(|| self.trouble("exited"))?;
        let identity = Identity::of(pid.try_into()?)?.ok_or_else(|| self.trouble("exited"))?;
        let draft = self.pid_file.with_extension("new");
        fs_err::write(&draft, serde_json::to_vec(&identity)?)?;
        Ok(fs_err::rename(draft, &self.pid_file)?)
    }

    /// Does nothing if the process is gone.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        match self.pid()?.map(|pid| kill(Pid::from_raw(pid), signal)) {
            None | Some(Ok(()) | Err(Errno::ESRCH)) => Ok(()),
            Some(Err(error)) => Err(anyhow!("cannot send {signal} to {}: {error}", self.title)),
        }
    }

    /// Whether this process, rather than any other, listens on `port`.
    pub fn listens_on(&self, port: u16) -> Result<bool> {
        // It may end at any moment, and its network namespace may not be ours.
        let found = self.pid()?.and_then(|pid| {
            let process = procfs::process::Process::new(pid).ok()?;
            process.fd().ok().zip(process.tcp().ok())
        });
        let Some((files, mut listeners)) = found else {
            return Ok(false);
        };
        listeners.retain(|s| s.state == TcpState::Listen && s.local_address.port() == port);
        Ok(files.flatten().any(|file| {
            matches!(file.target, FDTarget::Socket(inode) if listeners.iter().any(|s| s.inode == inode))
        }))
    }

    /// An error that says what the process did, with the end of its log.
    pub fn trouble(&self, what: &str) -> anyhow::Error {
        let tail = self.log_tail().unwrap_or_else(|error| error.to_string());
        let (title, log) = (&self.title, self.log_file.display());
        anyhow!("{title} {what}. The end of {log}:\n{tail}")
    }

    fn log_tail(&self) -> std::io::Result<String> {
        let mut log = fs_err::File::open(&self.log_file)?;
        let start = log.metadata()?.len().saturating_sub(TAIL_BYTES);
        log.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        log.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let mut lines: Vec<_> = text.lines().rev().take(TAIL_LINES).collect();
        lines.reverse();
        Ok(lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use nix::sys::wait::{Id, WaitPidFlag, waitid};

    #[test]
    fn a_pid_that_another_process_has_taken_is_not_trusted() {
        let dir = tempfile::tempdir().unwrap();
        let process = Process {
            title: "this test".into(),
            pid_file: dir.path().join("pid"),
            log_file: dir.path().join("log"),
            leftover: None,
        };
        process.remember(Some(std::process::id())).unwrap();
        let pid = process.pid().unwrap().unwrap();

        let mut earlier = Identity::of(pid).unwrap().unwrap();
        earlier.start_ticks -= 1;
        std::fs::write(&process.pid_file, serde_json::to_vec(&earlier).unwrap()).unwrap();
        assert_eq!(process.pid().unwrap(), None);
    }

    #[test]
    fn a_zombie_counts_as_gone() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        let pid = child.id().try_into().unwrap();
        let unreaped = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT;
        waitid(Id::Pid(Pid::from_raw(pid)), unreaped).unwrap();
        assert_eq!(Identity::of(pid).unwrap(), None);
        child.wait().unwrap();
    }
}
