//! What cctrl's sibling programs share: from the command line to an exit code.

mod site;
mod terminal;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

pub use crate::error::Error;
pub use crate::program::actor;
pub use site::{Common, Site};
pub(crate) use site::{check_service, load_config};
pub use terminal::Terminal;

use crate::program::block_on;
use scheelite_proto::{Command, CommandRequest};
use std::ffi::OsString;
use std::process::ExitCode;

/// A program, as its parsed command line.
pub trait Tool: clap::Parser {
    /// Tungsten's trepctl prints its errors on stdout, and scripts look for them there.
    const ERRORS_ON_STDOUT: bool = false;

    /// What an error's line begins with.
    const ERROR_LABEL: &str = "ERROR";

    fn common(&self) -> &Common;

    fn exit_code(error: &Error) -> u8 {
        error.exit_code()
    }

    /// Gives the exit code. An error is printed for it, and gives the code of `exit_code`.
    fn run(self, terminal: &mut Terminal) -> impl Future<Output = Result<u8, Error>>;
}

/// Runs a program with this process's arguments and streams.
pub fn main<T: Tool>() -> ExitCode {
    run::<T>(std::env::args_os().collect(), Terminal::of_this_process()).into()
}

pub fn run<T: Tool>(arguments: Vec<OsString>, mut terminal: Terminal) -> u8 {
    let arguments = scheelite_config::long_flags(arguments, &T::command());
    terminal.errors_on_stdout = T::ERRORS_ON_STDOUT;
    let outcome = match T::try_parse_from(&arguments) {
        Ok(tool) => {
            terminal.json = tool.common().json;
            block_on(tool.run(&mut terminal)).flatten()
        }
        Err(mistake) if mistake.use_stderr() => {
            terminal.json = arguments.iter().any(|argument| argument == "--json");
            Err(Error::usage(&mistake))
        }
        Err(help) => terminal.say(help.to_string().trim_end()).map(|()| 0),
    };
    outcome.unwrap_or_else(|error| {
        terminal.fail(T::ERROR_LABEL, &error);
        T::exit_code(&error)
    })
}

/// Refuses a flag or command of Tungsten's. `why` completes "in Scheelite, where ...".
pub fn meaningless(what: &str, why: &str) -> Error {
    Error::Usage(format!("{what} means nothing in Scheelite, where {why}"))
}

/// Refuses the first that was given, of flags listed with their names and a `why` for `meaningless`.
pub(crate) fn refuse_given(flags: &[(bool, &str, &str)]) -> Result<(), Error> {
    match flags.iter().find(|(given, ..)| *given) {
        Some((_, flag, why)) => Err(meaningless(flag, &format!("{why}. Leave it out"))),
        None => Ok(()),
    }
}

/// From this user, neither forced nor confirmed.
pub(crate) fn request(command: Command) -> CommandRequest {
    CommandRequest {
        command,
        actor: actor(),
        force: false,
        confirmed: false,
    }
}

/// Any text as one word of a line that is pasted into a shell.
pub(crate) fn shell_word(text: &str) -> String {
    let mut word = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '$' | '`' => word.extend(['\\', c]),
            '!' => word.push_str("\"'!'\""),
            c if c.is_control() => word.extend(c.escape_unicode()),
            c => word.push(c),
        }
    }
    word + "\""
}
