//! What the daemons share: the command line, logging, signals and exit statuses.

use crate::fail;
use crate::signals::{INTERRUPT, TERMINATE, cancel_on};
use anyhow::{Context, Result};
use clap::{Arg, Command, value_parser};
use scheelite_config::{Config, locate, long_flags};
use scheelite_manager::StartAgain;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch::Receiver;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

const FAILED: u8 = 1;
const MISCONFIGURED: u8 = 2;

const LOG_VARIABLE: &str = "SCHEELITE_LOG";
const DEFAULT_LOG_FILTER: &str = "info,openraft=off,sled=warn";

/// How long a blocking task, such as a sync on a stuck disk, may delay the exit.
const BLOCKING_TASK_GRACE: Duration = Duration::from_secs(1);

/// Runs `serve` until it returns. Its token is cancelled by SIGTERM or SIGINT.
pub fn daemon_main(
    name: &'static str,
    about: &'static str,
    serve: impl AsyncFn(Receiver<Arc<Config>>, CancellationToken) -> Result<()>,
) -> ExitCode {
    abort_on_panic();
    let config = match configure(name, about) {
        Ok(config) => config,
        Err(error) => return fail(name, &error, MISCONFIGURED),
    };
    match run(config, serve) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail(name, &error, FAILED),
    }
}

/// A daemon that has lost one task would look healthy and do half its job. Its peers know how to
/// deal with a dead one.
fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

fn configure(name: &'static str, about: &'static str) -> Result<Config> {
    let conf = Arg::new("conf")
        .long("conf")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("The configuration [default: $SCHEELITE_CONFIG, else /etc/scheelite/scheelite.ini]");
    let command = Command::new(name)
        .about(about)
        .version(env!("CARGO_PKG_VERSION"))
        .arg(conf);
    let arguments = long_flags(std::env::args_os(), &command);
    let matches = command.get_matches_from(arguments);
    start_logging()?;
    let named = matches.get_one::<PathBuf>("conf").map(PathBuf::as_path);
    let config = Config::load(&locate(named))?;
    config.daemon_member()?;
    Ok(config)
}

fn start_logging() -> Result<()> {
    let wanted = std::env::var(LOG_VARIABLE).ok().filter(|f| !f.is_empty());
    let filter = EnvFilter::try_new(wanted.as_deref().unwrap_or(DEFAULT_LOG_FILTER))
        .with_context(|| format!("{LOG_VARIABLE} is not a filter like {DEFAULT_LOG_FILTER}"))?;
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        // It would report a failed write with `eprintln!`, which panics when the log's disk is full.
        .log_internal_errors(false)
        .init();
    Ok(())
}

fn run(
    config: Config,
    serve: impl AsyncFn(Receiver<Arc<Config>>, CancellationToken) -> Result<()>,
) -> Result<()> {
    let config = crate::reload::follow(config);
    loop {
        // A runtime for each start, so that no connection outlives what served it.
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(async {
            let stop = cancel_on(&[TERMINATE, INTERRUPT])?;
            serve(config.clone(), stop).await
        });
        runtime.shutdown_timeout(BLOCKING_TASK_GRACE);
        match outcome {
            Err(reason) if reason.is::<StartAgain>() => tracing::warn!("{reason}"),
            outcome => return outcome,
        }
    }
}
