//! cctrl, Scheelite's operator shell. It parses commands, calls a manager and prints the answer.
//! Every decision about the service is the managers'.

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
pub mod tool;
mod tprovision;

pub use thl::Thl;
mod trepctl;

pub use dsctl::Dsctl;
pub use monitor::monitor_main;
pub use trepctl::Trepctl;

/// Runs cctrl with this process's arguments, streams and terminal.
pub fn cctrl_main() -> std::process::ExitCode {
    let arguments = std::env::args_os().collect();
    program::run(arguments, program::Surroundings::of_this_process()).into()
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
