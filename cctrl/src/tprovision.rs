//! tprovision: has the managers replace this host's database with a copy of another's.

mod bar;
#[cfg(test)]
mod tests;

use crate::console::Console;
use crate::managers::{PATIENCE, Purpose, within};
use crate::session::{Modes, Session};
use crate::tool::{Common, Error, Site, Terminal, Tool, actor, refuse_given, request};
use anstream::adapter::strip_str;
use bar::Bar;
use scheelite_proto::grpc::explain;
use scheelite_proto::{Command, Method, NodeName, Progress, Provision};
use std::convert::Infallible;
use std::io::{self, Write};
use std::time::Duration;
use tokio::sync::mpsc;

const REDRAW_INTERVAL: Duration = Duration::from_millis(500);

const AFTER_HELP: &str = "\
Run it on the host that is to get the data. Flags take one dash or two.

Examples:
  tprovision -s db2                  Copy db2, by the fastest method that is set up
  tprovision -s db1 -m mysqldump     Copy the primary, and restart no server
  tprovision -y -json                In a script, from the member that the managers choose

The managers do the work, so it goes on after Ctrl-C. In cctrl, `wait operation` watches it and
`cancel provision` ends it.

Exit codes: 0 success, 1 it failed or was refused, 2 a mistake in the flags or the configuration,
3 no manager answers, 130 Ctrl-C.";

/// Erase this host's database, replace it with a copy of a live member's, and rejoin
#[derive(Debug, clap::Parser)]
#[command(name = "tprovision", version, after_help = AFTER_HELP)]
pub struct Tprovision {
    /// The member to copy [default: a healthy replica, else the primary]
    #[arg(short, long, value_name = "HOST")]
    source: Option<NodeName>,
    /// mysqldump, mariadb-backup (or xtrabackup) or mysqlclone [default: a physical one, if the agent
    /// can restart the server]
    #[arg(short, long, value_parser = method)]
    method: Option<Method>,
    /// Threads for a physical method
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=128))]
    threads: Option<u64>,
    /// Ask no question
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    common: Common,
    #[arg(long, hide = true, conflicts_with = "method")]
    mysqldump: bool,
    #[arg(long, hide = true, conflicts_with_all = ["method", "mysqldump"])]
    xtrabackup: bool,
    #[arg(short, long, hide = true, num_args = 0..=1, default_missing_value = "")]
    port: Option<String>,
    #[arg(short, long, hide = true)]
    create_master: bool,
    #[arg(short = 'r', long, hide = true, num_args = 0..=1, default_missing_value = "")]
    check_repl_channel: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "")]
    seed: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "")]
    flush_after_sleep: Option<String>,
}

fn method(text: &str) -> Result<Method, String> {
    match text {
        "rsync" => Err(
            "rsync means nothing in Scheelite, where the agents carry the data; \
             mariadb-backup and mysqlclone copy files"
                .into(),
        ),
        _ => text.parse::<Method>().map_err(|error| error.to_string()),
    }
}

impl Tool for Tprovision {
    fn common(&self) -> &Common {
        &self.common
    }

    async fn run(self, terminal: &mut Terminal) -> Result<u8, Error> {
        self.refuse_meaningless()?;
        let site = self.common.site()?;
        let method = (self.method)
            .or(self.mysqldump.then_some(Method::Dump))
            .or(self.xtrabackup.then_some(Method::Backup));
        if self.threads.is_some() && method == Some(Method::Dump) {
            return Err(Error::Usage(
                "mysqldump has one thread; leave out -threads".into(),
            ));
        }
        let command = Command::Provision(Provision {
            node: site.member.name.clone(),
            source: self.source,
            method,
            threads: self.threads.unwrap_or(0),
        });
        terminal.confirm(&warning(&site, &command).await?, self.yes)?;
        let mut steps = Vec::new();
        let message = see_through(&site, &command, terminal, &mut steps).await?;
        let result = serde_json::json!({"ok": true, "message": message, "steps": steps});
        terminal.report(&message, &result).map(|()| 0)
    }
}

impl Tprovision {
    fn refuse_meaningless(&self) -> Result<(), Error> {
        refuse_given(&[
            (
                self.port.is_some(),
                "-port",
                "the agents carry the data, with no ssh",
            ),
            (
                self.create_master,
                "-create-master",
                "a copy joins as a replica, and `switch` makes it the primary",
            ),
            (
                self.check_repl_channel.is_some(),
                "-check-repl-channel",
                "the servers' own replication is not used",
            ),
            (self.seed.is_some(), "-seed", "a copy is made in one pass"),
            (
                self.flush_after_sleep.is_some(),
                "-flush-after-sleep",
                "a copy finds its position with no flush",
            ),
        ])
    }
}

/// The managers answer an unconfirmed request with their warning, and change nothing.
async fn warning(site: &Site, command: &Command) -> Result<String, Error> {
    let mut line = site.managers().reach(Purpose::Command).await?;
    let request = request(command.clone());
    let answer = within(PATIENCE * 2, async {
        line.execute(request).await?.next().await
    });
    match answer.await {
        Ok(Progress::Question(warning)) => Ok(warning),
        Ok(Progress::Failed(failure)) => Err(failure.into()),
        Ok(_) => Err(Error::OutcomeUnknown(
            "the manager asked no question".into(),
        )),
        Err(status) => Err(Error::Unreachable(format!(
            "the manager was lost ({}), and nothing was changed; try again",
            explain(&status)
        ))),
    }
}

/// cctrl's session follows the operation from one manager to the next, and its lines come here.
async fn see_through(
    site: &Site,
    command: &Command,
    terminal: &mut Terminal,
    steps: &mut Vec<String>,
) -> Result<String, Error> {
    let (sender, mut lines) = mpsc::unbounded_channel();
    let console = Console::new(
        Box::new(Lines(sender.clone())),
        Box::new(Lines(sender)),
        false,
    );
    let modes = Modes {
        expert: false,
        yes: true,
        force: false,
        at_root: false,
    };
    let mut session = Session::new(site.managers(), console, modes, None, actor());
    let bar = Bar::new(!terminal.wants_json());
    let progress_line = format!("{} is ", site.member.name);
    let mut show = |line: String| {
        let is_progress = line.starts_with(&progress_line) && line.contains(" MiB copied");
        match (terminal.wants_json(), is_progress) {
            (true, false) => steps.push(line),
            (json, true) if json || bar.is_shown() => {}
            _ => return bar.around(|| terminal.say(&line)),
        }
        Ok(())
    };
    let mut work = std::pin::pin!(session.execute(command));
    let mut drawing = std::pin::pin!(keep_drawing(site, &bar));
    let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
    let outcome = loop {
        tokio::select! {
            Some(line) = lines.recv() => show(line)?,
            outcome = &mut work => break outcome,
            Ok(()) = &mut interrupt => break Err(Error::LeftRunning),
            never = &mut drawing => match never {},
        }
    };
    while let Ok(line) = lines.try_recv() {
        show(line)?;
    }
    outcome
}

async fn keep_drawing(site: &Site, bar: &Bar) -> Infallible {
    if !bar.is_shown() {
        return std::future::pending().await;
    }
    let mut managers = site.managers();
    loop {
        if let Ok(line) = managers.reach(Purpose::Follow).await {
            let mut nodes = line.view.nodes.into_iter();
            let node = nodes.find(|node| node.name == site.member.name);
            bar.show(node.and_then(|node| node.agent?.copy));
        }
        managers.take_notes();
        tokio::time::sleep(REDRAW_INTERVAL).await;
    }
}

/// The console writes one whole line at a time, and in colour.
struct Lines(mpsc::UnboundedSender<String>);

impl Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        let _ = self.0.send(strip_str(text.trim_end()).to_string());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
