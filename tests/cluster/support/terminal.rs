//! A program on a pseudo-terminal, with the test as the person at it.

use super::{PATIENCE, wait_for};
use rexpect::process::WaitStatus;
use rexpect::session::{PtySession, spawn_command};
use std::path::Path;
use std::process::Command;

pub const PROMPT: &str = "[LOGICAL] /alpha > ";

pub struct Terminal(PtySession);

impl Terminal {
    /// cctrl keeps its history in `home`.
    pub fn open(mut command: Command, home: &Path) -> Self {
        command.env("TERM", "xterm").env("HOME", home);
        let patience = PATIENCE.as_millis().try_into().ok();
        Self(spawn_command(command, patience).unwrap())
    }

    /// Reads up to the next appearance of `text`.
    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.0.exp_string(text).unwrap();
        self
    }

    pub fn types(&mut self, keys: &str) -> &mut Self {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
        self
    }

    #[track_caller]
    pub fn ends_well(&mut self) {
        let status = wait_for("the program ends", || {
            self.0
                .process()
                .status()
                .filter(|status| *status != WaitStatus::StillAlive)
        });
        assert!(matches!(status, WaitStatus::Exited(_, 0)), "{status:?}");
    }
}
