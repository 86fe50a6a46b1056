//! cctrl, Scheelite's operator shell, and its siblings: trepctl, thl, dsctl, tprovision and
//! `scheelite monitor`. They parse a command, call a manager or an agent, and print the answer.
//!
//! `thl` and `dsctl` must work with no agent running, so they also open this host's log and database.

mod batch;
mod console;
mod dsctl;
mod error;
mod flags;
mod language;
mod managers;
mod monitor;
mod program;
mod render;
mod session;
mod shell;
#[cfg(test)]
mod tests;
mod thl;
mod tool;
mod tprovision;
mod trepctl;

pub use monitor::monitor_main;
pub use program::actor;
pub use render::one_line;

use dsctl::Dsctl;
use thl::Thl;
use trepctl::Trepctl;

/// Runs cctrl with this process's arguments, streams and terminal.
pub fn cctrl_main() -> std::process::ExitCode {
    let arguments = std::env::args_os().collect();
    program::run(arguments, program::Surroundings::of_this_process()).into()
}

pub fn trepctl_main() -> std::process::ExitCode {
    tool::main::<Trepctl>()
}

pub fn thl_main() -> std::process::ExitCode {
    tool::main::<Thl>()
}

pub fn dsctl_main() -> std::process::ExitCode {
    tool::main::<Dsctl>()
}

pub fn tprovision_main() -> std::process::ExitCode {
    tool::main::<tprovision::Tprovision>()
}

/// The command lines of this crate's programs, and that of `scheelite monitor`.
pub fn commands() -> ([clap::Command; 5], clap::Command) {
    use clap::CommandFactory;
    let programs = [
        flags::Flags::command(),
        Trepctl::command(),
        Thl::command(),
        Dsctl::command(),
        tprovision::Tprovision::command(),
    ];
    (programs, monitor::Monitor::command())
}
