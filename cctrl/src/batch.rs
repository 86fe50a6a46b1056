//! Commands from `-c`, a file or a pipe, run until the first that fails.

use crate::error::Error;
use crate::language::{LONGEST_LINE, LONGEST_SCRIPT, Mistake, Script, Statement};
use crate::session::{Interrupts, Session, Stop};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use tokio::sync::mpsc;

const STDIN: &str = "standard input";

/// The commands of a whole script, none of which has run yet.
pub fn check(session: &mut Session, origin: &str, text: &str) -> Result<Vec<Statement>, Stop> {
    let statements = Script::new(session.managers.service()).read(text);
    let statements = statements.map_err(|mistake| refuse(session, origin, &mistake))?;
    if statements.is_empty() {
        session.console.note(&format!("{origin} has no commands"));
    }
    Ok(statements)
}

pub fn load(session: &mut Session, path: &Path) -> Result<Vec<Statement>, Stop> {
    let text = read_script(path).map_err(|error| session.fail(None, error))?;
    check(session, &path.display().to_string(), &text)
}

fn read_script(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)
        .and_then(|file| file.take(LONGEST_SCRIPT as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            Error::Usage(format!("{error}. Name a script, or give commands with -c"))
        })?;
    if bytes.len() > LONGEST_SCRIPT {
        return Err(Error::Usage(format!(
            "{}: a script may have at most {LONGEST_SCRIPT} bytes. Split it, or pipe it to cctrl",
            path.display()
        )));
    }
    // Commands are ASCII, so only a comment can be in another encoding without being refused.
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn refuse(session: &mut Session, origin: &str, mistake: &Mistake) -> Stop {
    let Mistake { line, problem, .. } = mistake;
    let error = Error::Syntax(format!("{origin}, line {line}: {problem}"));
    session.fail(mistake.command.as_deref(), error)
}

pub async fn run(
    session: &mut Session,
    statements: &[Statement],
    ctrl_c: &mut Interrupts,
) -> Result<(), Stop> {
    for statement @ Statement { line, text, .. } in statements {
        let outcome = session.run(statement, ctrl_c).await;
        if matches!(outcome, Err(Stop::Failed(_))) && (statements.len() > 1 || *line > 1) {
            let place = format!("stopped at `{text}`, on line {line}");
            session.console.note(&place);
        }
        outcome?;
    }
    Ok(())
}

/// Runs each line as it arrives, so that another program can hold a conversation.
pub async fn run_pipe(
    session: &mut Session,
    pipe: Box<dyn Read + Send>,
    ctrl_c: &mut Interrupts,
) -> Result<(), Stop> {
    let mut script = Script::new(session.managers.service());
    let mut lines = lines_of(pipe);
    loop {
        let line = tokio::select! {
            biased;
            Some(()) = ctrl_c.recv() => return Err(session.fail(None, Error::Interrupted)),
            line = lines.recv() => line,
        };
        let unreadable = |error| Error::Usage(format!("cannot read {STDIN}: {error}"));
        let Some(line) = line else { return Ok(()) };
        let line = line.map_err(|error| session.fail(None, unreadable(error)))?;
        let statements = script.read(&line);
        let statements = statements.map_err(|mistake| refuse(session, STDIN, &mistake))?;
        run(session, &statements, ctrl_c).await?;
    }
}

/// Reads on a thread of its own, because a read cannot be interrupted.
fn lines_of(pipe: Box<dyn Read + Send>) -> mpsc::Receiver<io::Result<String>> {
    let (sender, lines) = mpsc::channel(1);
    let mut pipe = BufReader::new(pipe);
    std::thread::spawn(move || {
        while let Some(line) = next_line(&mut pipe).transpose()
            && sender.blocking_send(line).is_ok()
        {}
    });
    lines
}

fn next_line(pipe: &mut impl BufRead) -> io::Result<Option<String>> {
    let limit = LONGEST_LINE + "\r\n".len();
    let mut line = Vec::new();
    pipe.take(limit as u64).read_until(b'\n', &mut line)?;
    // The start of a command can be another command: `switch to db2` begins with `switch`.
    if line.len() == limit && !line.ends_with(b"\n") {
        let message = format!("a line may have at most {LONGEST_LINE} bytes");
        return Err(io::Error::other(message));
    }
    Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned()))
}
