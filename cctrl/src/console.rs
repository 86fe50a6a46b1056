//! Where results go: text on stdout with errors on stderr, or one JSON object a command.

use crate::error::Error;
use crate::render::{BAD, DOUBTFUL, harmless, paint};
use serde::Serialize;
use serde_json::Value;
use std::io::{self, ErrorKind, Write};

/// What a command that succeeded has to show.
pub enum Reply {
    Silent,
    Message(String),
    Report { text: String, result: Value },
}

pub struct Console {
    out: Box<dyn Write>,
    err: Box<dyn Write>,
    json: bool,
    /// Under `-json`, the running command's steps, kept for its object.
    steps: Vec<String>,
    write_error: Option<io::Error>,
    closed: bool,
}

#[derive(Serialize)]
struct Record<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<&'a str>,
    ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a Value>,
}

impl Console {
    pub fn new(out: Box<dyn Write>, err: Box<dyn Write>, json: bool) -> Self {
        Self {
            out,
            err,
            json,
            steps: Vec::new(),
            write_error: None,
            closed: false,
        }
    }

    /// Text that belongs to no command, such as the banner.
    pub fn say(&mut self, text: &str) {
        if !self.json {
            self.print(&harmless(text));
        }
    }

    /// A remark beside the results, such as a change of manager.
    pub fn note(&mut self, text: &str) {
        if !self.json {
            self.remark(&paint(DOUBTFUL, "NOTE:"), text);
        }
    }

    /// What a person is about to be asked about, which they need under `-json` too.
    pub fn warn(&mut self, text: &str) {
        self.remark(&paint(DOUBTFUL, "WARNING:"), text);
    }

    pub fn step(&mut self, text: &str) {
        if self.json {
            self.steps.push(text.to_owned());
        } else {
            self.print(&harmless(text));
        }
    }

    pub fn succeed(&mut self, command: &str, reply: &Reply) {
        match reply {
            _ if self.json => self.record(Some(command), Ok(reply)),
            Reply::Silent => {}
            Reply::Message(message) => self.print(&harmless(message)),
            Reply::Report { text, .. } => self.print(text),
        }
    }

    pub fn fail(&mut self, command: Option<&str>, error: &Error) {
        if self.json {
            self.record(command, Err(error));
        } else {
            self.remark(&paint(BAD, "ERROR:"), &error.to_string());
        }
    }

    /// Whether the reader has gone.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Says so, and fails, if output was lost since the last call.
    pub fn check(&mut self) -> Result<(), Error> {
        let Some(cause) = self.write_error.take() else {
            return Ok(());
        };
        let error = Error::unwritable(&cause);
        self.remark(&paint(BAD, "ERROR:"), &error.to_string());
        Err(error)
    }

    fn record(&mut self, command: Option<&str>, outcome: Result<&Reply, &Error>) {
        let (message, result) = match outcome {
            Ok(Reply::Message(message)) => (Some(message.as_str()), None),
            Ok(Reply::Report { result, .. }) => (None, Some(result)),
            Ok(Reply::Silent) | Err(_) => (None, None),
        };
        let record = Record {
            command,
            ok: outcome.is_ok(),
            message,
            steps: std::mem::take(&mut self.steps),
            error: outcome.err().map(Error::json),
            result,
        };
        match serde_json::to_string(&record) {
            Ok(line) => self.print(&escape_controls(&line)),
            Err(error) => self.write_error = Some(error.into()),
        }
    }

    /// A reader that has seen enough, such as `head`, does not stop a script halfway.
    fn print(&mut self, text: &str) {
        match write_line(&mut self.out, text) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.closed = true,
            Err(error) => self.write_error = Some(error),
            Ok(()) => {}
        }
    }

    fn remark(&mut self, label: &str, text: &str) {
        // There is nowhere left to report that stderr fails.
        let _ = write_line(&mut self.err, &format!("{label} {}", harmless(text)));
    }
}

fn write_line(to: &mut dyn Write, text: &str) -> io::Result<()> {
    to.write_all(format!("{text}\n").as_bytes())?;
    to.flush()
}

/// JSON lets DEL and the C1 controls stand unescaped, and terminals obey them.
pub fn escape_controls(json: &str) -> String {
    let mut line = String::with_capacity(json.len());
    for c in json.chars() {
        if c.is_control() {
            line.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            line.push(c);
        }
    }
    line
}
