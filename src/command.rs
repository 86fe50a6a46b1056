//! The `scheelite` command.

use crate::{adopt, demo, diag, fail, manuals, sandbox, setup};
use clap::{CommandFactory, Parser};
use scheelite_config::long_flags;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

/// High availability for MySQL and MariaDB
#[derive(Parser)]
#[command(name = "scheelite", version)]
enum Command {
    /// Write a service's configuration, certificates, server options and grants
    #[command(after_help = setup::INIT_EXAMPLES)]
    Init(setup::Init),
    /// Test every host and server, and print the fix for each problem
    Check(setup::Check),
    /// Issue, renew and list certificates
    Certificate(setup::Certificate),
    /// Gather the status, events, configuration and logs into one archive, without secrets
    Diag(diag::Diag),
    /// Take over servers that replicate natively, or a stopped Tungsten service, under load
    #[command(after_help = adopt::ADOPT_EXAMPLES)]
    Adopt(adopt::Adopt),
    /// Hand the service back to native replication, under load
    #[command(after_help = adopt::RELEASE_EXAMPLES)]
    Release(adopt::Release),
    /// Check the service for Nagios: latency, online, policy or progress
    #[command(disable_help_flag = true)]
    Monitor {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Run a whole service on this machine, on real servers
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// Open cctrl on a temporary sandbox under load; with no terminal, play a short tour
    Demo {
        /// The folder that holds mariadbd or mysqld [default: from PATH, else /usr/sbin]
        #[arg(long, value_name = "DIR")]
        server_dir: Option<PathBuf>,
    },
    /// Write every program's man pages and shell completions
    Manuals {
        /// The folder to write them in
        #[arg(long)]
        dir: PathBuf,
    },
}

pub fn scheelite_main() -> ExitCode {
    let arguments = long_flags(std::env::args_os(), &Command::command());
    let outcome = match Command::parse_from(arguments) {
        // It has its own exit codes, for mistakes in its flags too.
        Command::Monitor { arguments } => return scheelite_cctrl::monitor_main(arguments),
        Command::Init(command) => command.run(),
        Command::Check(command) => block_on(command.run()),
        Command::Certificate(command) => command.run(),
        Command::Diag(command) => block_on(command.run()),
        Command::Manuals { dir } => manuals::write(Command::command(), &dir),
        Command::Adopt(command) => block_on(command.run()),
        Command::Release(command) => block_on(command.run()),
        Command::Sandbox(command) => block_on(command.run()),
        Command::Demo { server_dir } => block_on(demo::run(server_dir)),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail("scheelite", &error, 1),
    }
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    tokio::runtime::Runtime::new()?.block_on(work)
}
