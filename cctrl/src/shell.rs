//! The prompt: line editing, history, completion and questions.

use crate::error::Error;
use crate::language::{Script, complete};
use crate::session::{Interrupts, Session, Stop};
use rustyline::completion::{Completer, Pair};
use rustyline::config::{Behavior, CompletionType, Config};
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{Context, DefaultEditor, Editor, Helper, Highlighter, Hinter, Validator};
use scheelite_proto::{NodeName, ServiceName, ServiceView};
use std::io::ErrorKind;
use std::path::PathBuf;

const HISTORY_FILE: &str = ".cctrl_history";
const HISTORY_LINES: usize = 1000;

/// Runs what is typed until `quit` or Ctrl-D. A failed command only ends its own line.
pub async fn converse(
    session: &mut Session,
    keep_history: bool,
    ctrl_c: &mut Interrupts,
) -> Result<(), Stop> {
    let view = tokio::select! {
        Some(()) = ctrl_c.recv() => Err(Error::Interrupted),
        view = session.view() => view,
    };
    let view = view.map_err(|error| session.fail(None, error))?;
    session.console.say(&banner(&view));
    let mut prompt = Prompt::new(keep_history).map_err(|e| session.fail(None, unusable(&e)))?;
    prompt.load_history(session);
    loop {
        let line = match prompt.read(session) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                session
                    .console
                    .note("that line was dropped, because it is not UTF-8");
                continue;
            }
            Err(error) => return Err(session.fail(None, unusable(&error))),
        };
        // A second Ctrl-C for the last command is not meant for this one.
        let _ = ctrl_c.try_recv();
        if let Err(Stop::Quit) = run_line(session, &line, ctrl_c).await {
            break;
        }
    }
    session.console.say("Exiting...");
    Ok(())
}

async fn run_line(session: &mut Session, line: &str, ctrl_c: &mut Interrupts) -> Result<(), Stop> {
    let statements = Script::new(session.managers.service()).read(line);
    let statements = statements.map_err(|mistake| {
        session.fail(mistake.command.as_deref(), Error::Syntax(mistake.problem))
    })?;
    crate::batch::run(session, &statements, ctrl_c).await
}

fn banner(view: &ServiceView) -> String {
    let ServiceView {
        service, manager, ..
    } = view;
    let version = env!("CARGO_PKG_VERSION");
    format!("Scheelite {version}\nconnect to '{service}@{manager}'\n{service}: session established")
}

/// Asks until the answer is yes or no. Ctrl-D means no.
pub fn ask() -> Result<bool, Error> {
    let editor = settings().and_then(DefaultEditor::with_config);
    let mut editor = editor.map_err(|error| unusable(&error))?;
    loop {
        match editor.readline("Do you want to continue? (y/n)> ") {
            Ok(answer) => match answer.trim().to_ascii_lowercase().as_str() {
                "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => {}
            },
            Err(ReadlineError::Eof) => return Ok(false),
            Err(ReadlineError::Interrupted) => return Err(Error::Interrupted),
            Err(error) => return Err(unusable(&error)),
        }
    }
}

fn settings() -> rustyline::Result<Config> {
    let settings = Config::builder()
        // Prompts go to the terminal even when the results are redirected.
        .behavior(Behavior::PreferTerm)
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true)
        .max_history_size(HISTORY_LINES)?;
    Ok(settings.build())
}

fn unusable(error: &ReadlineError) -> Error {
    Error::System(format!("cannot use the terminal: {error}"))
}

struct Prompt {
    editor: Editor<Names, DefaultHistory>,
    history_file: Option<PathBuf>,
}

impl Prompt {
    fn new(keep_history: bool) -> rustyline::Result<Self> {
        let home = std::env::home_dir().filter(|_| keep_history);
        Ok(Self {
            editor: Editor::with_config(settings()?)?,
            history_file: home.map(|home| home.join(HISTORY_FILE)),
        })
    }

    fn load_history(&mut self, session: &mut Session) {
        let Some(path) = &self.history_file else {
            return;
        };
        match self.editor.load_history(path) {
            Ok(()) => {}
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => self.give_up_history(session, &error),
        }
    }

    /// The line is in the history file before it runs, so a session that is killed loses none.
    fn read(&mut self, session: &mut Session) -> rustyline::Result<String> {
        self.editor.set_helper(Some(Names {
            service: session.managers.service().clone(),
            hosts: session.managers.members.clone(),
        }));
        let line = self.editor.readline(&session.prompt())?;
        if self.editor.add_history_entry(line.trim())?
            && let Some(path) = &self.history_file
            && let Err(error) = self.editor.append_history(path)
        {
            self.give_up_history(session, &error);
        }
        Ok(line)
    }

    fn give_up_history(&mut self, session: &mut Session, error: &ReadlineError) {
        if let Some(path) = self.history_file.take() {
            let note = format!("history is not kept in {}: {error}", path.display());
            session.console.note(&note);
        }
    }
}

#[derive(Helper, Highlighter, Hinter, Validator)]
struct Names {
    service: ServiceName,
    hosts: Vec<NodeName>,
}

impl Completer for Names {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = line.get(..cursor).unwrap_or(line);
        let (start, words) = complete(typed, &self.service, &self.hosts);
        let pair = |word| Pair {
            replacement: format!("{word} "),
            display: word,
        };
        Ok((start, words.into_iter().map(pair).collect()))
    }
}
