//! From the command line to an exit code.

use crate::console::Console;
use crate::error::Error;
use crate::flags::Flags;
use crate::managers::Managers;
use crate::session::{Interrupts, Modes, Person, Session, Stop};
use crate::{batch, shell};
use anstream::{AutoStream, ColorChoice, stream::RawStream};
use clap::{CommandFactory, Parser};
use nix::unistd::{Uid, User};
use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

/// All that cctrl takes from its process, so that tests can stand in for it.
pub struct Surroundings {
    pub out: Box<dyn Write>,
    pub err: Box<dyn Write>,
    /// Standard input, unless it is a terminal.
    pub pipe: Option<Box<dyn Read + Send>>,
    pub person: Option<Person>,
    /// Called on the runtime. Until then Ctrl-C ends the process.
    pub catch_interrupts: Box<dyn FnOnce() -> io::Result<Interrupts>>,
}

impl Surroundings {
    pub fn of_this_process() -> Self {
        let keyboard = io::stdin().is_terminal();
        let watched = io::stderr().is_terminal();
        Self {
            out: Box::new(AutoStream::new(io::stdout(), colour(&io::stdout()))),
            err: Box::new(AutoStream::new(io::stderr(), colour(&io::stderr()))),
            pipe: (!keyboard).then(|| Box::new(io::stdin()) as _),
            person: (keyboard && watched).then(|| Box::new(shell::ask) as _),
            catch_interrupts: Box::new(catch_interrupts),
        }
    }
}

/// Not even CLICOLOR_FORCE puts colour into output that a script parses.
fn colour(stream: &impl RawStream) -> ColorChoice {
    if stream.is_terminal() {
        AutoStream::choice(stream)
    } else {
        ColorChoice::Never
    }
}

fn catch_interrupts() -> io::Result<Interrupts> {
    let mut signals = signal(SignalKind::interrupt())?;
    let (sender, interrupts) = mpsc::channel(1);
    tokio::spawn(async move {
        while signals.recv().await.is_some() {
            // One that waits to be noticed stands for them all.
            let _ = sender.try_send(());
        }
    });
    Ok(interrupts)
}

pub fn run(arguments: Vec<OsString>, around: Surroundings) -> u8 {
    let arguments = scheelite_config::long_flags(arguments, &Flags::command());
    let flags = match Flags::try_parse_from(&arguments) {
        Ok(flags) => flags,
        Err(error) => return explain_usage(&error, &arguments, around),
    };
    let mut console = Console::new(around.out, around.err, flags.json);
    let roster = match flags.refuse_meaningless().and_then(|()| flags.roster()) {
        Ok(roster) => roster,
        Err(error) => {
            console.fail(None, &error);
            return error.exit_code();
        }
    };
    let modes = Modes {
        expert: flags.expert,
        yes: flags.yes,
        force: false,
        at_root: flags.multi,
    };
    let managers = Managers::new(roster);
    let mut session = Session::new(managers, console, modes, around.person, actor());
    match work(&mut session, &flags, around.pipe, around.catch_interrupts) {
        Ok(()) | Err(Stop::Quit) => 0,
        Err(Stop::Failed(error)) => error.exit_code(),
    }
}

fn work(
    session: &mut Session,
    flags: &Flags,
    pipe: Option<Box<dyn Read + Send>>,
    catch_interrupts: impl FnOnce() -> io::Result<Interrupts>,
) -> Result<(), Stop> {
    let script = match (
        &flags.commands,
        flags.script.as_ref().or(flags.file.as_ref()),
    ) {
        (Some(commands), _) => Some(batch::check(session, "-c", commands)?),
        (None, Some(path)) => Some(batch::load(session, path)?),
        (None, None) => None,
    };
    let outcome = block_on(async {
        let ctrl_c = catch_interrupts();
        let ctrl_c =
            &mut ctrl_c.map_err(|error| session.fail(None, Error::cannot_start(&error)))?;
        match (script, pipe) {
            (Some(script), _) => batch::run(session, &script, ctrl_c).await,
            (None, Some(pipe)) => batch::run_pipe(session, pipe, ctrl_c).await,
            (None, None) => shell::converse(session, !flags.no_history, ctrl_c).await,
        }
    });
    outcome.map_err(|error| session.fail(None, error))?
}

/// A worker looks after connections and signals while this thread reads files or waits for a person.
pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T, Error> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| Error::cannot_start(&error))?;
    let outcome = runtime.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    Ok(outcome)
}

/// `-help`, `-version`, or flags that cannot be read.
fn explain_usage(error: &clap::Error, arguments: &[OsString], around: Surroundings) -> u8 {
    let json = error.use_stderr() && arguments.iter().any(|argument| argument == "--json");
    let mut console = Console::new(around.out, around.err, json);
    let outcome = if error.use_stderr() {
        let error = Error::usage(error);
        console.fail(None, &error);
        Err(error)
    } else {
        console.say(&error.to_string());
        console.check()
    };
    outcome.map_or_else(|error| error.exit_code(), |()| 0)
}

/// `user@host`, for the audit log. A container may run as a number that has no name.
pub fn actor() -> String {
    let uid = Uid::current();
    let user = User::from_uid(uid).ok().flatten();
    let user = user.map_or_else(|| uid.to_string(), |user| user.name);
    format!("{user}@{}", gethostname::gethostname().to_string_lossy())
}
