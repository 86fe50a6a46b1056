//! `scheelite diag`: what someone needs to understand a service's trouble, in one archive.

use crate::calls::{answer_within, channel};
use crate::files::create_private;
use crate::logging::without_row_data;
use crate::programs::program;
use crate::{Conf, say, setup};
use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use futures::future::join_all;
use scheelite_config::{Config, Member, redacted_text};
use scheelite_proto::Timestamp;
use scheelite_proto::grpc::VERSION;
use scheelite_proto::grpc::pb::{Empty, about_client::AboutClient};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use tokio::process::Command;

const LONGEST_CALL: Duration = Duration::from_secs(15);
const LONGEST_RUN: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Diag {
    #[command(flatten)]
    conf: Conf,
    /// The archive to write [default: scheelite-diag-SERVICE-TIME.tar.gz]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A file's name, and its text or why there is none. A service in trouble gives only some of them.
type Part = (String, Result<String>);

impl Diag {
    pub async fn run(self) -> Result<()> {
        let (config, seconds) = (self.conf.load()?, Timestamp::now().0 / 1000);
        let name = format!("scheelite-diag-{}-{seconds}", config.service);
        let path = self
            .output
            .unwrap_or_else(|| format!("{name}.tar.gz").into());
        let mut archive = tar::Builder::new(GzEncoder::new(
            create_private(&path)?,
            Compression::default(),
        ));
        let hosts = join_all(config.members.iter().map(|it| of_host(&config, it)));
        let (service, hosts) = tokio::join!(of_service(&config), hosts);
        for (file, text) in service.into_iter().chain(hosts.into_iter().flatten()) {
            let text = match text {
                Ok(text) => without_row_data(&text)?,
                Err(error) => {
                    say!("No {file}: {error:#}")?;
                    format!("Not gathered: {error:#}\n")
                }
            };
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o600);
            header.set_mtime(seconds);
            archive.append_data(&mut header, Path::new(&name).join(file), text.as_bytes())?;
        }
        archive.into_inner()?.finish()?;
        Ok(say!(
            "Wrote {}. It has no password, token or key; it names hosts, accounts and tables.",
            path.display()
        )?)
    }
}

async fn of_service(config: &Config) -> Vec<Part> {
    let mut journal = Command::new("journalctl");
    journal.args([
        "--no-pager",
        "--lines=5000",
        "--output=short-iso",
        "--unit=scheelite-*",
    ]);
    let (status, events, check, journal) = tokio::join!(
        tool(config, "cctrl", &["-json", "-c", "ls -l"]),
        tool(config, "cctrl", &["-c", "events 2000"]),
        setup::report(config, false),
        output(journal),
    );
    let parts = [
        ("version.txt", Ok(format!("scheelite {VERSION}\n"))),
        (
            "scheelite.ini",
            redacted_text(&config.path).map_err(Into::into),
        ),
        ("status.json", status.map(one_value_a_line)),
        ("events.txt", events),
        ("check.txt", check.map(|(text, _)| text + "\n")),
        ("journal-of-this-host.log", journal),
    ];
    parts.map(|(file, text)| (file.to_owned(), text)).into()
}

/// Row data is found line by line, so the text of `ls`, which wraps its messages, is not gathered.
fn one_value_a_line(output: String) -> String {
    let spread = |line: &str| match serde_json::from_str::<serde_json::Value>(line) {
        Ok(value) => format!("{value:#}\n"),
        Err(_) => format!("{line}\n"),
    };
    output.lines().map(spread).collect()
}

async fn of_host(config: &Config, member: &Member) -> [Part; 3] {
    let log = async |address| {
        let mut client = AboutClient::new(channel(config, member, address)?);
        let log = answer_within(LONGEST_CALL, client.recall_log(Empty {})).await?;
        anyhow::Ok(log.text)
    };
    let status = ["-host", member.name.as_str(), "status"];
    let (manager, agent, replicator) = tokio::join!(
        log(&member.manager_address),
        log(&member.agent_address),
        tool(config, "trepctl", &status),
    );
    [
        ("manager.log", manager),
        ("agent.log", agent),
        ("replicator.txt", replicator),
    ]
    .map(|(file, text)| (format!("{}/{file}", member.name), text))
}

async fn tool(config: &Config, name: &str, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(program(name)?);
    command.arg("-conf").arg(&config.path).args(arguments);
    output(command).await
}

/// Whatever it says, since a failure's message is evidence too.
async fn output(mut command: Command) -> Result<String> {
    let run = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(LONGEST_RUN, run).await??;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}
