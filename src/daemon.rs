//! What the daemons share: the command line, signals and exit statuses.

use crate::signals::{INTERRUPT, TERMINATE, cancel_on};
use crate::{Conf, fail, logging};
use anyhow::Result;
use clap::{ArgMatches, Args, Command, FromArgMatches};
use scheelite_config::{Config, long_flags};
use scheelite_manager::StartAgain;
use scheelite_proto::{Holder, NodeName, grpc::VERSION};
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

#[derive(Clone, Copy, PartialEq)]
pub enum Daemon {
    Manager,
    Agent,
    Connector,
}

impl Daemon {
    pub(crate) const ALL: [Self; 3] = [Self::Manager, Self::Agent, Self::Connector];

    pub(crate) fn command(self) -> Command {
        let (name, about) = match self {
            Self::Manager => (
                "scheelite-manager",
                "Keeps a service's policy and roles in Raft, and decides on switches and failovers",
            ),
            Self::Agent => (
                "scheelite-agent",
                "Extracts, ships and applies a service's transactions, and operates this host's database",
            ),
            Self::Connector => (
                "scheelite-connector",
                "Relays MySQL clients to a service's primary and replicas, and follows switches and failovers",
            ),
        };
        let command = Conf::augment_args(Command::new(name));
        (command.about(about).version(VERSION)).arg(logging::format_flag())
    }

    /// What the configuration lists this host as, provided that the daemon may run with it.
    pub(crate) fn identity(self, config: &Config) -> Result<(Holder, &NodeName)> {
        Ok(match self {
            Self::Manager | Self::Agent => (Holder::Node, &config.daemon_member()?.name),
            Self::Connector => (Holder::Connector, &config.daemon_connector()?.name),
        })
    }
}

/// Runs `serve` until it returns. Its token is cancelled by SIGTERM or SIGINT.
pub fn daemon_main(
    daemon: Daemon,
    serve: impl AsyncFn(Receiver<Arc<Config>>, CancellationToken) -> Result<()>,
) -> ExitCode {
    let command = daemon.command();
    abort_on_panic();
    let matches = command
        .clone()
        .get_matches_from(long_flags(std::env::args_os(), &command));
    // The log's guard goes before the last word is printed.
    let outcome = logging::start(&matches)
        .map_err(|it| (it, MISCONFIGURED))
        .and_then(|_log| {
            let config = configure(&matches, daemon).map_err(|it| (it, MISCONFIGURED))?;
            run(config, daemon, serve).map_err(|it| (it, FAILED))
        });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err((error, status)) => fail(command.get_name(), &error, status),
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

fn configure(matches: &ArgMatches, daemon: Daemon) -> Result<Config> {
    let config = Conf::from_arg_matches(matches)?.load()?;
    let (holder, name) = daemon.identity(&config)?;
    if let Some(keyring) = &config.keyring {
        keyring.take_up(holder, name.as_str())?;
    }
    tracing::info!(
        version = VERSION,
        tls = config.keyring.is_some(),
        "starting"
    );
    for key in &config.idle_keys {
        tracing::warn!("{}, {key}", config.path.display());
    }
    Ok(config)
}

fn run(
    config: Config,
    daemon: Daemon,
    serve: impl AsyncFn(Receiver<Arc<Config>>, CancellationToken) -> Result<()>,
) -> Result<()> {
    if daemon != Daemon::Connector {
        crate::files::make_private_dirs(&config.daemon_member()?.data_dir)?;
    }
    let config = crate::reload::follow(config, daemon);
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

/// A daemon shares its host, and spends more on waking spare threads than they give back. With
/// a single worker, any call that can block must go through `spawn_blocking` or `block_in_place`.
fn runtime() -> std::io::Result<Runtime> {
    let workers = (available_parallelism()?.get() / 2).clamp(1, MOST_WORKERS);
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(workers).enable_all().build()
}
