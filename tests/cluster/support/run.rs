//! Running the shipped programs.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use std::ffi::OsStr;
use std::fmt;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Child, Command};

pub const SCHEELITE: &str = env!("CARGO_BIN_EXE_scheelite");
pub const CCTRL: &str = env!("CARGO_BIN_EXE_cctrl");
pub const AGENT: &str = env!("CARGO_BIN_EXE_scheelite-agent");
pub const MANAGER: &str = env!("CARGO_BIN_EXE_scheelite-manager");
pub const CONNECTOR: &str = env!("CARGO_BIN_EXE_scheelite-connector");

/// A command that cannot hang the tests, and takes no configuration from whoever runs them.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command
        .args(["--foreground", "--kill-after=10", "300"])
        .arg(program);
    command.env_remove("SCHEELITE_CONFIG");
    command.env_remove("SCHEELITE_CERTIFICATE");
    command
}

/// A command that has ended.
pub struct Run {
    command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            command: format!("{command:?}"),
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// With `input` arriving through a pipe, which must be able to hold all of it.
    pub fn piped(command: &mut Command, input: &str) -> Self {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(input.as_bytes()).unwrap();
        drop(writer);
        Self::of(command.stdin(reader))
    }

    /// With `input` redirected from a file.
    pub fn redirected(command: &mut Command, input: &str) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).unwrap();
        file.rewind().unwrap();
        Self::of(command.stdin(file))
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(
            self.code == Some(code),
            "expected exit status {code}\n{self}"
        );
        self
    }

    /// On either output.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "expected it to say {text:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let objects: Result<_, _> = self.stdout.lines().map(serde_json::from_str).collect();
        objects.unwrap_or_else(|error| panic!("not one JSON object a line: {error}\n{self}"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            command,
            code,
            stdout,
            stderr,
        } = self;
        write!(f, "$ {command}\n{stdout}{stderr}exit status: {code:?}")
    }
}

/// A program that runs until this is dropped.
pub struct Background(pub Child);

impl Background {
    pub fn haproxy(config: &Path) -> Self {
        let mut haproxy = Command::new("haproxy");
        haproxy.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
        haproxy.args(["-q", "-db", "-f"]).arg(config);
        Self(haproxy.spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn signal_child(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
}

/// A number from the environment, for another run of a test or a longer one.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}
