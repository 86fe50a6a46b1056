//! What the daemons share: the command line, signals and exit statuses.

use crate::signals::{INTERRUPT, TERMINATE, cancel_on};
use crate::{fail, logging};
use anyhow::Result;
use clap::{Arg, Command, value_parser};
use scheelite_config::{Config, locate, long_flags};
use scheelite_manager::StartAgain;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch::Receiver;
use tokio_util::sync::CancellationToken;

const FAILED: u8 = 1;
const MISCONFIGURED: u8 = 2;

/// How long a blocking task, such as a sync on a stuck disk, may delay the exit.
const BLOCKING_TASK_GRACE: Duration = Duration::from_secs(1);

const MOST_WORKERS: usize = 8;

/// What the configuration must list a daemon's host as.
#[derive(Clone, Copy)]
pub enum Place {
    Member,
    Connector,
}

impl Place {
    pub(crate) fn check(self, config: &Config) -> Result<()> {
        Ok(match self {
            Self::Member => config.daemon_member().map(drop),
            Self::Connector => config.daemon_connector().map(drop),
        }?)
    }
}

/// Runs `serve` until it returns. Its token is cancelled by SIGTERM or SIGINT.
pub fn daemon_main(
    name: &'static str,
    about: &'static str,
    place: Place,
    serve: impl AsyncFn(Receiver<Arc<Config>>, CancellationToken) -> Result<()>,
) -> ExitCode {
    abort_on_panic();
    let config = match configure(name, about, place) {
        Ok(config) => config,
        Err(error) => return fail(name, &error, MISCONFIGURED),
    };
    match run(config, place, serve) {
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

fn configure(name: &'static str, about: &'static str, place: Place) -> Result<Config> {
    let conf = Arg::new("conf")
        .long("conf")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("The configuration [default: $SCHEELITE_CONFIG, else /etc/scheelite/scheelite.ini]");
    let command = Command::new(name)
        .about(about)
        .version(env!("CARGO_PKG_VERSION"))
        .arg(conf)
        .arg(logging::format_flag());
    let arguments = long_flags(std::env::args_os(), &command);
    let matches = command.get_matches_from(arguments);
    logging::start(&matches)?;
    let named = matches.get_one::<PathBuf>("conf").map(PathBuf::as_path);
    let config = Config::load(&locate(named))?;
    place.check(&config)?;
    Ok(config)
}

fn run(
    config: Config,
    place: Place,
    serve: impl AsyncFn(Receiver<Arc<Config>>, CancellationToken) -> Result<()>,
) -> Result<()> {
    let config = crate::reload::follow(config, place);
    loop {
        // A runtime for each start, so that no connection outlives what served it.
        let runtime = runtime()?;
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

/// A daemon shares its host, and spends more on waking spare threads than they give back.
fn runtime() -> std::io::Result<Runtime> {
    let workers = (available_parallelism()?.get() / 2).clamp(1, MOST_WORKERS);
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(workers).enable_all().build()
}
