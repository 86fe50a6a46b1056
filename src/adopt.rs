//! `scheelite adopt` and `scheelite release`. They reach the servers only through their agents, and
//! each has one entry in Raft as its commit point.

mod my_cnf;
mod plan;
mod release;
mod site;
mod take_over;

use crate::{Conf, say};
use anyhow::{Result, bail, ensure};
use clap::Args;
use std::path::PathBuf;

pub const ADOPT_EXAMPLES: &str = "Examples:
  scheelite adopt --dry-run    Show the plan, and whatever stands in its way
  scheelite adopt              Show it, ask, and carry it out";

pub const RELEASE_EXAMPLES: &str = "Examples:
  scheelite release --user repl --password-file repl.txt --dry-run
  scheelite release --user repl --password-file repl.txt --source-host 10.0.0.5 -y";

#[derive(Args)]
pub struct Adopt {
    #[command(flatten)]
    common: Common,
    /// Go on although a replica holds transactions that the primary lacks
    #[arg(long)]
    accept_errant: bool,
    /// Take back what an adoption that was cut off has changed
    #[arg(long, conflicts_with_all = ["dry_run", "accept_errant"])]
    undo: bool,
}

#[derive(Args)]
pub struct Release {
    #[command(flatten)]
    common: Common,
    /// The account with which the replicas are to read the primary's binlog
    #[arg(long, value_name = "NAME")]
    user: String,
    /// A file that holds only that account's password
    #[arg(long, value_name = "FILE")]
    password_file: PathBuf,
    /// Where the replicas reach the primary's server [default: its `address`]
    #[arg(long, value_name = "HOST")]
    source_host: Option<String>,
    /// [default: the port that the server listens on]
    #[arg(long, value_name = "PORT")]
    source_port: Option<u16>,
    /// Replicate by file position even where GTIDs would be exact
    #[arg(long)]
    by_position: bool,
}

#[derive(Args)]
struct Common {
    #[command(flatten)]
    conf: Conf,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Common {
    /// For when the plan has been shown. False if that was all that was asked for.
    fn may_proceed(&self, obstacles: &[String]) -> Result<bool> {
        if !obstacles.is_empty() {
            bail!(
                "nothing was changed, because:\n  {}",
                obstacles.join("\n  ")
            );
        }
        if self.dry_run {
            say!("This was a dry run, and nothing was changed.")?;
        } else if !self.yes {
            say!("Go on? (y/n)")?;
            let mut answer = String::new();
            std::io::stdin().read_line(&mut answer)?;
            let agreed = ["y", "yes"].contains(&answer.trim().to_lowercase().as_str());
            ensure!(agreed, "nothing was changed; answer y, or give -y");
        }
        Ok(!self.dry_run)
    }
}

/// Past a commit point, or in a roll-back, output that has gone away must not stop the work.
fn tell(text: impl std::fmt::Display) {
    let _ = say!("{text}");
}
