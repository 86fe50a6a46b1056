//! The database servers of a sandbox: finding, installing and reaching them.

use super::layout::Node;
use super::my_cnf;
use crate::family::{AGENT_USER, Family};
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

const NAMES: [&str; 2] = ["mariadbd", "mysqld"];
/// Where packages put the server. An ordinary user's PATH often has none of them.
const USUAL_DIRS: [&str; 3] = ["/usr/sbin", "/usr/libexec", "/usr/local/mysql/bin"];
const INSTALL_HINT: &str = "install MariaDB 10.11 or later (mariadb-server-core and mariadb-client, \
    which Debian 12, Ubuntu 24.04 and the repositories at https://mariadb.org/download have), or \
    name the folder of its mariadbd, or of the mysqld of MySQL 8.0.33 or later, with --server-dir";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Server {
    /// Of `mariadbd` or `mysqld`.
    path: PathBuf,
    pub family: Family,
}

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
        let path = fs_err::canonicalize(found)?;
        let banner = run(Command::new(&path).args(["--no-defaults", "--version"]))?;
        let family = family_of(&banner);
        let server = Self { path, family };
        if let Some(objection) = objection(&banner) {
            bail!("{server} {objection}; {INSTALL_HINT}");
        }
        Ok(server)
    }

    /// The command that runs `node`'s server, reading no option file but its own.
    pub fn command(&self, node: &Node) -> Command {
        let mut command = Command::new(&self.path);
        command.arg(format!(
            "--defaults-file={}",
            node.server_config_file().display()
        ));
        command.args(root_consent());
        command
    }

    /// Creates `node`'s data directory, with the accounts. No binlog is written.
    pub fn install(&self, node: &Node, app_password: &str, agent_password: &str) -> Result<()> {
        let app_host = node.netns.as_ref().map_or("127.0.0.1", |_| "%");
        let accounts = accounts(app_host, app_password, agent_password);
        match self.family {
            Family::MariaDb => self.install_mariadb(node, &accounts),
            Family::MySql => self.install_mysql(node, &accounts),
        }
    }

    fn install_mariadb(&self, node: &Node, accounts: &str) -> Result<()> {
        let base = self.base();
        let dirs = [base.join("bin"), base.join("scripts")];
        let script = first_file(&dirs, &["mariadb-install-db", "mysql_install_db"]);
        let script = script.with_context(|| {
            let base = base.display();
            format!("there is no mariadb-install-db under {base}; {INSTALL_HINT}")
        })?;
        run(self
            .offline(&script, node)
            .args(["--force", "--skip-test-db"])
            .arg("--auth-root-authentication-method=normal"))?;

        let mut sql = tempfile::tempfile_in(&node.dir)?;
        write!(sql, "{NO_REMOTE_ROOT}{accounts}")?;
        sql.rewind()?;
        run(self
            .offline(&self.path, node)
            .arg("--bootstrap")
            .args(root_consent())
            .stdin(sql))?;
        Ok(())
    }

    fn install_mysql(&self, node: &Node, accounts: &str) -> Result<()> {
        let mut sql = tempfile::NamedTempFile::new_in(&node.dir)?;
        sql.write_all(accounts.as_bytes())?;
        run(self
            .offline(&self.path, node)
            .args(["--initialize-insecure", "--skip-log-bin"])
            .args([
                "--innodb-doublewrite=OFF",
                "--innodb-flush-log-at-trx-commit=0",
            ])
            .arg(format!("--init-file={}", sql.path().display()))
            .args(root_consent()))?;
        // It holds the server's UUID. Without it, each copy makes its own.
        Ok(fs_err::remove_file(
            node.server_data_dir().join("auto.cnf"),
        )?)
    }

    fn base(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(Path::new("/"))
    }

    /// A command that works on `node`'s data directory while its server is not running.
    fn offline(&self, program: &Path, node: &Node) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&node.dir)
            .env("TMPDIR", node.server_tmp_dir());
        command.arg("--no-defaults");
        match self.family {
            // The script splits some of its arguments at spaces, so the folder is not among them.
            Family::MariaDb => command.arg("--datadir=./data"),
            Family::MySql => command.arg(format!("--datadir={}", node.server_data_dir().display())),
        };
        command.arg(format!("--basedir={}", self.base().display()));
        let small = my_cnf::small(self.family).iter();
        command.args(small.map(|(name, value)| format!("--{name}={value}")));
        command
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

/// The banner starts with the program's path.
fn version(banner: &str) -> &str {
    banner.rsplit_once(" Ver ").map_or("", |(_, rest)| rest)
}

fn family_of(banner: &str) -> Family {
    match version(banner).contains("MariaDB") {
        true => Family::MariaDb,
        false => Family::MySql,
    }
}

/// The agent refuses anything older, but only once everything has been made and started.
fn oldest(family: Family) -> [u16; 3] {
    match family {
        Family::MariaDb => [10, 11, 0],
        Family::MySql => [8, 0, 33],
    }
}

/// What is wrong with a server that answers `--version` with this.
fn objection(banner: &str) -> Option<String> {
    let family = family_of(banner);
    let mut numbers = version(banner).split(|c: char| !c.is_ascii_digit());
    let mut next = || numbers.next()?.parse::<u16>().ok();
    let [major, minor, patch] = [next()?, next()?, next()?];
    ([major, minor, patch] < oldest(family))
        .then(|| format!("is {family} {major}.{minor}.{patch}, which is too old"))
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

const NO_REMOTE_ROOT: &str = "DELETE FROM mysql.global_priv WHERE User = '' OR Host <> 'localhost';
    DELETE FROM mysql.proxies_priv WHERE Host <> 'localhost';
    FLUSH PRIVILEGES;\n";

/// `root@localhost` has no password. With `skip_name_resolve` it matches only the socket, which
/// lies in a folder that only the sandbox's owner can enter. The passwords are alphanumeric.
fn accounts(app_host: &str, app_password: &str, agent_password: &str) -> String {
    format!(
        "CREATE DATABASE {APP} CHARACTER SET utf8mb4;
         CREATE USER {APP}@'{app_host}' IDENTIFIED BY '{app_password}';
         GRANT ALL PRIVILEGES ON {APP}.* TO {APP}@'{app_host}';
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
        assert_eq!(old.unwrap(), "is MariaDB 10.6.22, which is too old");
        assert_eq!(
            judge("5.7.44-log").unwrap(),
            "is MySQL 5.7.44, which is too old"
        );
        for version in [
            "8.0.33",
            "9.6.0",
            "10.11.6-MariaDB",
            "11.4.2-MariaDB-log",
            "11.8.3-MariaDB-1",
        ] {
            assert_eq!(judge(version), None);
        }
    }
}
