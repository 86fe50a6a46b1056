//! A server that systemd starts through a socket unit, as Debian's package of MariaDB does.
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
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// One run of a server under systemd.
#[derive(Clone)]
pub struct Supervision {
    service: String,
    process: u32,
}

/// The name of an active socket unit.
pub struct Socket(String);

impl Supervision {
    /// Of the server that runs now. Its control group tells, since the server may hold a
    /// capability, and the agent may then read little else about it.
    pub fn of(pid_file: &Path) -> Option<Self> {
        let process = process::id(pid_file)?;
        let groups = block_in_place(|| std::fs::read_to_string(format!("/proc/{process}/cgroup")));
        let service = service_in(&groups.ok()?)?.to_owned();
        Some(Self { service, process })
    }

    /// It can be stopped under a server that goes on running.
    pub async fn socket(&self) -> Option<Socket> {
        let triggers = property(&self.service, "TriggeredBy").await?;
        for unit in triggers.split(' ').filter(|it| it.ends_with(".socket")) {
            let state = property(unit, "ActiveState").await;
            if !matches!(state.as_deref(), Some("inactive" | "failed")) {
                return Some(Socket(unit.into()));
            }
        }
        None
    }

    /// Ends once the process has ended, systemd has started no other, and a socket unit has the port.
    /// It waits first, so that systemd is not asked where a connection is simply refused.
    pub async fn until_only_a_socket_is_left(&self) {
        loop {
            sleep(LOOK_AGAIN).await;
            if process::has_ended(self.process)
                && property(&self.service, "MainPID").await.as_deref() == Some("0")
                && self.socket().await.is_some()
            {
                return;
            }
        }
    }
}

impl Socket {
    pub fn problem(&self) -> String {
        format!(
            "{} would start the server again whenever it is stopped",
            self.0
        )
    }

    pub fn fix(&self) -> String {
        format!(
            "run `systemctl disable --now {}`, and give my.cnf a bind_address that connectors reach",
            self.0
        )
    }
}

async fn property(unit: &str, name: &str) -> Option<String> {
    let mut question = Command::new("systemctl");
    question.args(["show", "--value", "--property", name, "--", unit]);
    let answer = timeout(ANSWER_LIMIT, question.kill_on_drop(true).output());
    let answer = answer.await.ok()?.ok()?;
    let value = String::from_utf8_lossy(&answer.stdout).trim().to_owned();
    answer.status.success().then_some(value)
}

/// Any other service has merely started the server among other things.
fn service_in(control_groups: &str) -> Option<&str> {
    let mut names = control_groups
        .lines()
        .filter_map(|it| it.rsplit('/').next());
    names.find(|it| {
        it.ends_with(".service") && (it.starts_with("mariadb") || it.starts_with("mysql"))
    })
}

#[test]
fn only_a_servers_own_service_counts() {
    let groups = "3:cpu:/\n0::/system.slice/system-mariadb.slice/mariadb@a.service\n";
    assert_eq!(service_in(groups), Some("mariadb@a.service"));
    assert_eq!(service_in("0::/system.slice/ssh.service\n"), None);
}
