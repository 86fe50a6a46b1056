//! The entry points of Scheelite's programs, and the `scheelite` command itself.
//!
//! This library exists for the files in `src/bin`. It is not an API.

mod adopt;
mod calls;
mod command;
mod daemon;
mod demo;
mod diag;
mod family;
mod files;
mod logging;
mod manuals;
mod programs;
mod reload;
mod sandbox;
mod setup;
mod signals;

#[doc(hidden)]
pub use {
    command::scheelite_main,
    daemon::{Daemon, daemon_main},
};

/// `println!` that returns an error, where that would panic, if the output has gone away.
macro_rules! say {
    ($($text:tt)*) => {
        std::io::Write::write_all(&mut std::io::stdout(), (format!($($text)*) + "\n").as_bytes())
    };
}
use say;

#[derive(clap::Args)]
struct Conf {
    /// The configuration [default: $SCHEELITE_CONFIG, else /etc/scheelite/scheelite.ini]
    #[arg(long, value_name = "FILE", global = true)]
    conf: Option<std::path::PathBuf>,
}

impl Conf {
    fn load(&self) -> Result<scheelite_config::Config, scheelite_config::ConfigError> {
        scheelite_config::Config::load(&scheelite_config::locate(self.conf.as_deref()))
    }
}

/// Prints `error` with its causes, and gives `status` back as the program's.
fn fail(program: &str, error: &anyhow::Error, status: u8) -> std::process::ExitCode {
    use std::io::Write;
    // With stderr gone too, the exit status is all that is left to say it with.
    let _ = writeln!(std::io::stderr(), "{program}: {error:#}");
    status.into()
}
