//! `scheelite monitor`: checks for Nagios and its kin. Each prints one line, `LEVEL: detail`.

mod checks;
#[cfg(test)]
mod tests;

use crate::error::Error;
use crate::managers::{Line, PATIENCE, Purpose, within};
use crate::render::one_line;
use crate::tool::{self, Common, Site, Terminal, Tool};
use checks::{Finding, Level, Limits};
use scheelite_config::Durability;
use scheelite_proto::grpc::explain;
use scheelite_proto::{Command, Condition, Progress};
use serde_json::json;
use std::ffi::OsString;
use std::time::{Duration, Instant};

/// Check the service for Nagios; the exit code is 0 for OK, 1 WARNING, 2 CRITICAL and 3 UNKNOWN
#[derive(Debug, clap::Parser)]
#[command(name = "scheelite monitor", bin_name = "scheelite monitor")]
pub(crate) struct Monitor {
    #[command(flatten)]
    common: Common,
    /// Leave out the datasources that are shunned
    #[arg(long, global = true)]
    skip_shunned: bool,
    #[command(subcommand)]
    check: Check,
}

#[derive(Debug, clap::Subcommand)]
enum Check {
    /// How far the replicas are behind
    Latency(Limits),
    /// Whether every member is online, and the service protected
    Online,
    /// Whether the policy is AUTOMATIC
    Policy,
    /// Whether a heartbeat reaches every replica's database
    Progress {
        /// How long it may take: seconds, or a time with its unit
        #[arg(short, long, default_value = "5", value_parser = checks::time)]
        timeout: Duration,
    },
}

/// `arguments` are those after the word `monitor`.
pub fn monitor_main(arguments: Vec<OsString>) -> std::process::ExitCode {
    let arguments = [vec!["monitor".into()], arguments].concat();
    tool::run::<Monitor>(arguments, Terminal::of_this_process()).into()
}

impl Tool for Monitor {
    /// Nagios reads nothing else.
    const ERRORS_ON_STDOUT: bool = true;
    const ERROR_LABEL: &str = "UNKNOWN";

    fn common(&self) -> &Common {
        &self.common
    }

    fn exit_code(_: &Error) -> u8 {
        Level::Unknown as u8
    }

    async fn run(self, terminal: &mut Terminal) -> Result<u8, Error> {
        let Finding { level, text } = self.look().await.unwrap_or_else(|error| match error {
            Error::Unreachable(why) if matches!(self.check, Check::Online) => {
                Level::Critical.because(why)
            }
            error => Level::Unknown.because(error.to_string()),
        });
        let text = one_line(&text);
        let object = json!({"level": level.to_string(), "message": text});
        terminal.report(&format!("{level}: {text}"), &object)?;
        Ok(level as u8)
    }
}

impl Monitor {
    async fn look(&self) -> Result<Finding, Error> {
        if let Check::Latency(limits) = &self.check {
            limits.check().map_err(Error::Usage)?;
        }
        let config = self.common.config()?;
        let promised = config.durability != Durability::Async;
        let nearest = config.local.clone().unwrap_or(config.first_primary.clone());
        let mut managers = Site::of(config, &nearest)?.managers();
        let mut line = managers.reach(Purpose::Command).await?;
        if let Some(why) = &line.view.stale {
            return Ok(Level::Critical.because(why));
        }
        if self.skip_shunned {
            checks::forget_shunned(&mut line.view);
        }
        Ok(match &self.check {
            Check::Latency(limits) => checks::latency(&line.view, limits),
            Check::Online => checks::online(&line.view, promised),
            Check::Policy => checks::policy(&line.view),
            Check::Progress { timeout } => progress(line, *timeout).await?,
        })
    }
}

/// A primary has caught up once its heartbeat is in its log, so a lone one is checked too.
async fn progress(mut line: Line, limit: Duration) -> Result<Finding, Error> {
    let began = Instant::now();
    for node in checks::databases(&line.view) {
        let left = limit.saturating_sub(began.elapsed());
        let request = tool::request(Command::Wait(Condition::CaughtUp(node), left));
        let failure = within(left.saturating_add(PATIENCE), async {
            let mut replies = line.execute(request).await?;
            loop {
                match replies.next().await? {
                    Progress::Done(_) => return Ok(None),
                    Progress::Failed(failure) => return Ok(Some(failure)),
                    _ => {}
                }
            }
        });
        let lost =
            |status| Error::Unreachable(format!("the manager was lost: {}", explain(&status)));
        if let Some(failure) = failure.await.map_err(lost)? {
            return Ok(Level::Critical.because(failure.message));
        }
    }
    Ok(Level::Ok.because("A heartbeat reached every database"))
}
