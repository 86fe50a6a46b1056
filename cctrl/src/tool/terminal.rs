//! A program's three streams: results, remarks, and answers to questions.

use crate::console::escape_controls;
use crate::error::Error;
use crate::render::harmless;
use serde::Serialize;
use std::io::{self, BufRead, ErrorKind, IsTerminal, Read, Write};

const QUESTION: &str = "Do you want to continue? (y/n)> ";
const LONGEST_ANSWER: u64 = 256;

pub struct Terminal {
    out: Box<dyn Write>,
    err: Box<dyn Write>,
    input: Box<dyn BufRead>,
    /// A person types the input.
    keyboard: bool,
    closed: bool,
    pub(super) json: bool,
    pub(super) errors_on_stdout: bool,
}

impl Terminal {
    pub fn of_this_process() -> Self {
        Self {
            keyboard: io::stdin().is_terminal(),
            ..Self::new(io::stdout(), io::stderr(), io::stdin().lock())
        }
    }

    pub fn new(
        out: impl Write + 'static,
        err: impl Write + 'static,
        input: impl BufRead + 'static,
    ) -> Self {
        Self {
            out: Box::new(out),
            err: Box::new(err),
            input: Box::new(input),
            keyboard: false,
            closed: false,
            json: false,
            errors_on_stdout: false,
        }
    }

    pub fn has_keyboard(&self) -> bool {
        self.keyboard
    }

    pub fn wants_json(&self) -> bool {
        self.json
    }

    /// Whether the reader of the results, such as `head`, has gone. A loop should then end.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Lines of a result, made harmless to a terminal.
    pub fn say(&mut self, text: &str) -> Result<(), Error> {
        self.line(&harmless(text))
    }

    /// A result as one line of JSON.
    pub fn say_json(&mut self, value: &impl Serialize) -> Result<(), Error> {
        let line =
            serde_json::to_string(value).map_err(|error| Error::unwritable(&error.into()))?;
        self.line(&escape_controls(&line))
    }

    /// A result in the form that was asked for.
    pub fn report(&mut self, text: &str, value: &impl Serialize) -> Result<(), Error> {
        match self.json {
            true => self.say_json(value),
            false => self.say(text),
        }
    }

    /// Buffered and unfiltered, for results of any size. None if their reader went away meanwhile.
    pub fn stream<T>(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> Result<Option<T>, Error> {
        let mut out = io::BufWriter::with_capacity(64 << 10, &mut self.out);
        match write(&mut out).and_then(|value| out.flush().map(|()| value)) {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.closed = true;
                Ok(None)
            }
            Err(error) => Err(Error::unwritable(&error)),
        }
    }

    pub fn note(&mut self, text: &str) {
        self.remark(&format!("NOTE: {}\n", harmless(text)));
    }

    pub fn warn(&mut self, text: &str) {
        self.remark(&format!("WARNING: {}\n", harmless(text)));
    }

    /// Under `-json` an error is an object on stdout, as in cctrl.
    pub fn fail(&mut self, label: &str, error: &Error) {
        let text = format!("{label}: {}", harmless(&error.to_string()));
        let printed = if self.json {
            self.say_json(&serde_json::json!({"ok": false, "error": error.json()}))
                .is_ok()
        } else {
            self.errors_on_stdout && self.line(&text).is_ok()
        };
        if !printed || self.closed {
            self.remark(&format!("{text}\n"));
        }
    }

    /// Prints the warning, and unless `yes` was given, fails without a "y" from the terminal or a pipe.
    pub fn confirm(&mut self, warning: &str, yes: bool) -> Result<(), Error> {
        self.warn(warning);
        if yes || self.ask()? {
            return Ok(());
        }
        Err(Error::refused(
            "not confirmed, so nothing was changed. To go ahead with no question, add -y",
        ))
    }

    /// Only a person is asked again, so that a "y" further down a script confirms nothing.
    fn ask(&mut self) -> Result<bool, Error> {
        loop {
            self.remark(QUESTION);
            let mut answer = Vec::new();
            let read = (self.input.by_ref().take(LONGEST_ANSWER)).read_until(b'\n', &mut answer);
            read.map_err(|error| Error::System(format!("cannot read the answer: {error}")))?;
            if !self.keyboard || answer.is_empty() {
                self.remark("\n");
            }
            match answer.trim_ascii().to_ascii_lowercase().as_slice() {
                b"y" | b"yes" => return Ok(true),
                b"n" | b"no" => return Ok(false),
                _ if !self.keyboard || answer.is_empty() => return Ok(false),
                _ => {}
            }
        }
    }

    /// A reader that has seen enough does not stop a command halfway.
    fn line(&mut self, text: &str) -> Result<(), Error> {
        self.stream(|out| writeln!(out, "{text}")).map(drop)
    }

    fn remark(&mut self, text: &str) {
        // There is nowhere left to report that stderr fails.
        let _ = (self.err.write_all(text.as_bytes())).and_then(|()| self.err.flush());
    }
}
