//! A server that systemd has started through a socket unit, as Debian's package of MariaDB does.
//!
//! The unit keeps the port open while the server is down. So a connection to a dead server is not
//! refused but hangs, and one to a server that was stopped on purpose starts it again.

use super::process;
use std::path::Path;
use std::time::Duration;
use tokio::process::Command;
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

const ANSWER_LIMIT: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Activation {
    unit: String,
    process: u32,
}

impl Activation {
    /// Of the server that runs now.
    pub fn of(pid_file: &Path) -> Option<Self> {
        let process = process::id(pid_file)?;
        let file = format!("/proc/{process}/environ");
        let environment = block_in_place(|| std::fs::read(file)).ok()?;
        let unit = unit_named_in(&String::from_utf8_lossy(&environment), process)?;
        Some(Self { unit, process })
    }

    /// The unit can be stopped under a server that goes on running. It counts as there until
    /// systemd says that it is not.
    pub async fn may_hold_the_port(&self) -> bool {
        let state = property(&self.unit, "ActiveState").await;
        !matches!(state.as_deref(), Some("inactive" | "failed"))
    }

    /// The process that was seen has ended, and systemd says that it has started no other.
    pub async fn server_is_gone(&self) -> bool {
        let main_process = async {
            let service = property(&self.unit, "Triggers").await?;
            property(&service, "MainPID").await
        };
        process::has_ended(self.process)
            && main_process.await.as_deref() == Some("0")
            && self.may_hold_the_port().await
    }

    pub async fn until_server_is_gone(&self) {
        while !self.server_is_gone().await {
            sleep(LOOK_AGAIN).await;
        }
    }

    pub fn problem(&self) -> String {
        let unit = &self.unit;
        format!("{unit} would start the server again whenever it is stopped")
    }

    pub fn fix(&self) -> String {
        format!("run `systemctl disable --now {}`", self.unit)
    }
}

async fn property(unit: &str, name: &str) -> Option<String> {
    let mut question = Command::new("systemctl");
    question.args(["show", "--value", "--property", name, "--", unit]);
    let answer = timeout(ANSWER_LIMIT, question.kill_on_drop(true).output());
    let answer = answer.await.ok()?.ok()?;
    let value = String::from_utf8_lossy(&answer.stdout).trim().to_owned();
    (answer.status.success() && !value.is_empty()).then_some(value)
}

/// The variables count only for the process that they name, and not for its children.
fn unit_named_in(environment: &str, id: u32) -> Option<String> {
    let value = |name| environment.split('\0').find_map(|it| it.strip_prefix(name));
    let names = value("LISTEN_FDNAMES=").filter(|_| value("LISTEN_PID=") == Some(&id.to_string()));
    names?.split(':').next().map(String::from)
}

#[test]
fn a_unit_counts_only_for_the_process_that_it_started() {
    let environment = "A=b\0LISTEN_PID=12\0LISTEN_FDNAMES=mariadb.socket:mariadb.socket\0";
    assert_eq!(unit_named_in(environment, 12).unwrap(), "mariadb.socket");
    assert_eq!(unit_named_in(environment, 1), None);
    assert_eq!(unit_named_in("A=b\0", 12), None);
}
