//! The `scheelite` command.

use crate::{demo, fail, sandbox};
use clap::Parser;
use std::path::PathBuf;
use std::process::ExitCode;

/// High availability for MySQL and MariaDB
#[derive(Parser)]
#[command(name = "scheelite", version)]
enum Command {
    /// Run a whole service on this machine, on real servers
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// Open cctrl on a temporary sandbox under load; with no terminal, play a short tour
    Demo {
        /// The folder that holds mariadbd or mysqld [default: from PATH, else /usr/sbin]
        #[arg(long, value_name = "DIR")]
        server_dir: Option<PathBuf>,
    },
}

pub fn scheelite_main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail("scheelite", &error, 1),
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        match command {
            Command::Sandbox(command) => command.run().await,
            Command::Demo { server_dir } => demo::run(server_dir).await,
        }
    })
}
