//! The MariaDB servers of a sandbox: finding, configuring, installing and reaching them.

use super::layout::Node;
use anyhow::{Context, Result, bail, ensure};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, OptsBuilder};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The ordinary account, and the schema that it owns.
pub const APP: &str = "app";
/// The agents' account.
pub const AGENT_USER: &str = "scheelite";

const NAMES: [&str; 2] = ["mariadbd", "mysqld"];
/// Where packages put the server. An ordinary user's PATH often has none of them.
const USUAL_DIRS: [&str; 3] = ["/usr/sbin", "/usr/libexec", "/usr/local/mysql/bin"];
/// The agent refuses anything older, but only once everything has been made and started.
const OLDEST_RELEASE: (u16, u16) = (10, 11);
const INSTALL_HINT: &str = "install MariaDB 10.11 or later (mariadb-server-core and mariadb-client, \
    which Debian 12, Ubuntu 24.04 and the repositories at https://mariadb.org/download have), or \
    name the folder of mariadbd with --server-dir";

/// Keep a server small and quick to start.
const SMALL: [(&str, &str); 6] = [
    ("innodb_buffer_pool_size", "64M"),
    ("innodb_log_file_size", "16M"),
    ("innodb_use_native_aio", "OFF"),
    ("aria_pagecache_buffer_size", "8M"),
    ("key_buffer_size", "1M"),
    ("performance_schema", "OFF"),
];

/// The path of `mariadbd`.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Server(PathBuf);

impl Server {
    pub fn find(dir: Option<&Path>) -> Result<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let dirs: Vec<_> = match dir {
            Some(dir) => vec![dir.to_owned()],
            None => (std::env::split_paths(&path).chain(USUAL_DIRS.map(PathBuf::from))).collect(),
        };
        let Some(found) = first_file(&dirs, &NAMES) else {
            let place = dir.map_or("PATH or /usr/sbin".into(), Path::to_string_lossy);
            bail!("there is no mariadbd or mysqld in {place}; {INSTALL_HINT}");
        };
        let server = Self(fs_err::canonicalize(found)?);
        let banner = run(Command::new(&server.0).args(["--no-defaults", "--version"]))?;
        if let Some(objection) = objection(&banner) {
            bail!("{server} {objection}; {INSTALL_HINT}");
        }
        Ok(server)
    }

    /// The command that runs `node`'s server, reading no option file but its own.
    pub fn command(&self, node: &Node) -> Command {
        let mut command = Command::new(&self.0);
        command.arg(format!(
            "--defaults-file={}",
            node.server_config_file().display()
        ));
        command.args(root_consent());
        command
    }

    /// Creates `node`'s data directory, with the accounts. No binlog is written.
    pub fn install(&self, node: &Node, app_password: &str, agent_password: &str) -> Result<()> {
        let base = self.0.ancestors().nth(2).unwrap_or(Path::new("/"));
        let dirs = [base.join("bin"), base.join("scripts")];
        let script = first_file(&dirs, &["mariadb-install-db", "mysql_install_db"]);
        let script = script.with_context(|| {
            let base = base.display();
            format!("there is no mariadb-install-db under {base}; {INSTALL_HINT}")
        })?;
        let offline = |program: &Path| {
            let mut command = Command::new(program);
            // The script splits some of its arguments at spaces, so the folder is not among them.
            command
                .current_dir(&node.dir)
                .env("TMPDIR", node.server_tmp_dir());
            command.args(["--no-defaults", "--datadir=./data"]);
            command.arg(format!("--basedir={}", base.display()));
            command.args(SMALL.map(|(name, value)| format!("--{name}={value}")));
            command
        };
        run(offline(&script)
            .args(["--force", "--skip-test-db"])
            .arg("--auth-root-authentication-method=normal"))?;

        let mut sql = tempfile::tempfile_in(&node.dir)?;
        sql.write_all(accounts(app_password, agent_password).as_bytes())?;
        sql.rewind()?;
        run(offline(&self.0)
            .arg("--bootstrap")
            .args(root_consent())
            .stdin(sql))?;
        Ok(())
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

/// What is wrong with a server that answers `--version` with this.
fn objection(banner: &str) -> Option<String> {
    if !banner.contains("MariaDB") {
        return Some("is not MariaDB, and MySQL is not supported by this version".into());
    }
    // The banner starts with the program's path.
    let mut numbers = banner.rsplit_once(" Ver ")?.1.split('.');
    let (major, minor) = (numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?);
    ((major, minor) < OLDEST_RELEASE)
        .then(|| format!("is MariaDB {major}.{minor}, which is too old"))
}

/// Gives `to` the data directory of `from`, whose server has never been started.
pub fn copy_data(from: &Node, to: &Node) -> Result<()> {
    let (from, to) = (from.server_data_dir(), to.server_data_dir());
    run(Command::new("cp").arg("-Rp").args([from, to])).map(drop)
}

/// Asks `node`'s server, as root over its socket.
pub async fn is_read_only(node: &Node) -> mysql_async::Result<bool> {
    let socket = node.socket();
    let options = OptsBuilder::default().socket(socket.to_str());
    let mut connection = Conn::new(options.user(Some("root"))).await?;
    let writable = "SHOW GLOBAL VARIABLES WHERE Variable_name = 'read_only' AND Value = 'OFF'";
    let found: Option<(String, String)> = connection.query_first(writable).await?;
    connection.disconnect().await?;
    Ok(found.is_none())
}

/// A refusal is an answer too: the person may have given root a password.
pub async fn answers(node: &Node) -> bool {
    matches!(is_read_only(node).await, Ok(_) | Err(Error::Server(_)))
}

/// With semi-sync on from the very start, recovery from a crash during DDL would wait for ever for an
/// acknowledgement. This runs after recovery, and before any client gets in.
pub const BOOT_SQL: &str = "SET GLOBAL rpl_semi_sync_master_enabled = ON;\n";

/// The text of `node`'s my.cnf.
pub fn config_text(node: &Node, port: u16) -> String {
    let small: String = SMALL
        .map(|(name, value)| format!("{name} = {value}\n"))
        .concat();
    format!(
        r#"# The only option file that the server of {name} reads. Changes count from its next start.
[mysqld]
datadir = "{data}"
tmpdir = "{tmp}"
socket = "{socket}"
bind_address = 127.0.0.1
port = {port}
skip_name_resolve = ON
character_set_server = utf8mb4
log_warnings = 1

# The binlog that the agent reads.
server_id = {id}
log_bin = "{binlog}/mysql-bin"
binlog_format = ROW
log_slave_updates = OFF
sync_binlog = 1
innodb_flush_log_at_trx_commit = 1

# A server starts closed, and with its commits waiting for the agent. The managers open it.
read_only = ON
event_scheduler = OFF
init_file = "{boot}"
rpl_semi_sync_master_timeout = 18446744073709551615
rpl_semi_sync_master_wait_point = AFTER_SYNC
rpl_semi_sync_master_wait_no_slave = ON

# Small, so that several fit on one machine.
{small}"#,
        name = node.name,
        id = node.number,
        boot = node.server_boot_file().display(),
        data = node.server_data_dir().display(),
        tmp = node.server_tmp_dir().display(),
        socket = node.socket().display(),
        binlog = node.binlog_dir().display(),
    )
}

/// `root@localhost` has no password. With `skip_name_resolve` it matches only the socket, which
/// lies in a folder that only the sandbox's owner can enter. The passwords are alphanumeric.
fn accounts(app_password: &str, agent_password: &str) -> String {
    format!(
        "DELETE FROM mysql.global_priv WHERE User = '' OR Host <> 'localhost';
         DELETE FROM mysql.proxies_priv WHERE Host <> 'localhost';
         FLUSH PRIVILEGES;
         CREATE DATABASE {APP} CHARACTER SET utf8mb4;
         CREATE USER {APP}@'127.0.0.1' IDENTIFIED BY '{app_password}';
         GRANT ALL PRIVILEGES ON {APP}.* TO {APP}@'127.0.0.1';
         CREATE USER {AGENT_USER}@'127.0.0.1' IDENTIFIED BY '{agent_password}';
         GRANT ALL PRIVILEGES ON *.* TO {AGENT_USER}@'127.0.0.1' WITH GRANT OPTION;\n"
    )
}

/// The server runs as root only when told to.
fn root_consent() -> Option<&'static str> {
    nix::unistd::geteuid().is_root().then_some("--user=root")
}

fn first_file(dirs: &[PathBuf], names: &[&str]) -> Option<PathBuf> {
    let in_each_dir = |name| dirs.iter().map(move |dir| dir.join(name));
    names
        .iter()
        .flat_map(in_each_dir)
        .find(|path| path.is_file())
}

/// Gives the command's output, or an error with its complaints.
fn run(command: &mut Command) -> Result<String> {
    let program = PathBuf::from(command.get_program());
    let program = program.display();
    let output = command.output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let said = String::from_utf8_lossy(&output.stdout);
    let complaints = String::from_utf8_lossy(&output.stderr);
    let status = output.status;
    ensure!(
        status.success(),
        "{program} failed ({status}):\n{complaints}{said}"
    );
    Ok(said.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_older_than_the_agent_takes_is_refused() {
        let judge = |version| objection(&format!("/opt/9.1/mariadbd  Ver {version} for Linux"));
        let old = judge("10.6.22-MariaDB-0ubuntu0.22.04.1");
        assert_eq!(old.unwrap(), "is MariaDB 10.6, which is too old");
        for version in ["10.11.6-MariaDB", "11.4.2-MariaDB-log", "11.8.3-MariaDB-1"] {
            assert_eq!(judge(version), None);
        }
    }
}
