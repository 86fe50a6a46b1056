//! One run of a server's tool. It is killed when it is dropped.

use crate::agent::Agent;
use crate::trouble::{Result, Trouble};
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use tempfile::NamedTempFile;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;

const TAIL_BYTES: usize = 8 << 10;
const LONGEST_COMPLAINT: usize = 400;

pub struct Program {
    name: String,
    child: Child,
    complaint: JoinHandle<String>,
    _login: Option<NamedTempFile>,
}

impl Program {
    /// It reads no option file but one with the agent's account, which only this user can read.
    pub fn logged_in(agent: &Agent, path: &Path, arguments: &[OsString]) -> Result<Self> {
        let database = &agent.server()?.database;
        let mut login = NamedTempFile::with_prefix_in("login-", &agent.data_dir)?;
        write!(
            login,
            "[client]\nprotocol = tcp\nhost = {}\nport = {}\nuser = {}\npassword = {}\n",
            quote(&database.host),
            database.port,
            quote(&database.user),
            quote(database.password.expose())
        )?;
        if let Some(file) = &database.tls_ca {
            // Each family's tools pass over the other's option.
            let checks = "loose-ssl-verify-server-cert\nloose-ssl-mode = VERIFY_IDENTITY";
            writeln!(
                login,
                "ssl-ca = {}\n{checks}",
                quote(&file.to_string_lossy())
            )?;
        }
        let first = option("--defaults-file", login.path());
        let program = Self::start(path, &[&[first], arguments].concat())?;
        Ok(Self {
            _login: Some(login),
            ..program
        })
    }

    pub fn start(path: &Path, arguments: &[OsString]) -> Result<Self> {
        let name = path.display().to_string();
        let mut command = Command::new(path);
        // MySQL's tools would take another account from ~/.mylogin.cnf, whatever their options.
        command.env("MYSQL_TEST_LOGIN_FILE", "/dev/null/none");
        command.args(arguments).kill_on_drop(true);
        (command.stdin(Stdio::piped()).stdout(Stdio::piped())).stderr(Stdio::piped());
        let unrunnable = |error| Trouble::Lasting(format!("cannot run {name}: {error}"));
        let mut child = command.spawn().map_err(unrunnable)?;
        Ok(Self {
            complaint: tokio::spawn(complaint(child.stderr.take())),
            name,
            child,
            _login: None,
        })
    }

    /// For a program whose output is of no interest.
    pub fn input(&mut self) -> Result<ChildStdin> {
        let mut output = self.output()?;
        tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
        (self.child.stdin.take()).ok_or_else(|| Trouble::lasting("the program has no input"))
    }

    pub fn output(&mut self) -> Result<ChildStdout> {
        (self.child.stdout.take()).ok_or_else(|| Trouble::lasting("the program has no output"))
    }

    pub async fn finish(mut self) -> Result<()> {
        let status = self.child.wait().await?;
        if status.success() {
            return Ok(());
        }
        let (name, complaint) = (self.name, self.complaint.await?);
        Err(Trouble::Lasting(format!(
            "{name} ended with {status}: {complaint}"
        )))
    }
}

pub fn option(name: &str, path: &Path) -> OsString {
    let mut option = OsString::from(format!("{name}="));
    option.push(path);
    option
}

/// For an option file, where a line's end ends the value even inside quotes.
fn quote(value: &str) -> String {
    let value = value.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", value.replace('\n', "\\n").replace('\r', "\\r"))
}

async fn complaint(stderr: Option<ChildStderr>) -> String {
    let mut tail = Vec::new();
    if let Some(mut stderr) = stderr {
        while stderr.read_buf(&mut tail).await.is_ok_and(|read| read > 0) {
            tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
            tail.reserve(TAIL_BYTES);
        }
    }
    telling_line(&String::from_utf8_lossy(&tail)).to_owned()
}

/// One line only, since a client also repeats the statement that failed, with its data.
fn telling_line(text: &str) -> &str {
    let lines = || text.lines().rev().filter(|line| !line.trim().is_empty());
    let error = lines().find(|line| line.to_ascii_lowercase().contains("error"));
    let line = error.or(lines().next()).unwrap_or("it gave no reason");
    line.split_at(line.floor_char_boundary(LONGEST_COMPLAINT)).0
}

#[test]
fn a_complaint_leaves_out_the_statement() {
    let said =
        "-----\nINSERT INTO t VALUES ('error')\n-----\n\nERROR 1062 at line 9: Duplicate\nBye\n";
    assert_eq!(telling_line(said), "ERROR 1062 at line 9: Duplicate");
    assert_eq!(telling_line("one\ntwo\n\n"), "two");
}

#[test]
fn a_value_stays_on_its_line_of_the_option_file() {
    assert_eq!(quote("a\nb#\"\\ c\r"), r#""a\nb#\"\\ c\r""#);
}
