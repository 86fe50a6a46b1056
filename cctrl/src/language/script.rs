//! Text as people write it, cut into commands.

use super::{Action, parse::parse, quotes};
use scheelite_proto::ServiceName;

/// In bytes, without the line ending.
pub const LONGEST_LINE: usize = 64 * 1024;
/// In bytes. It bounds what is read whole; a pipe may go on for ever.
pub const LONGEST_SCRIPT: usize = 1024 * 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    /// From 1.
    pub line: usize,
    /// The words as typed, one space apart.
    pub text: String,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mistake {
    pub line: usize,
    /// None if the line as a whole is at fault.
    pub command: Option<String>,
    pub problem: String,
}

/// Reads a script, whole or in pieces that end with their lines.
pub struct Script {
    service: ServiceName,
    lines_read: usize,
}

impl Script {
    pub fn new(service: &ServiceName) -> Self {
        Self {
            service: service.clone(),
            lines_read: 0,
        }
    }

    /// Every command in `text`, or else its first mistake.
    pub fn read(&mut self, text: &str) -> Result<Vec<Statement>, Mistake> {
        let mut statements = Vec::new();
        // A lone CR ends a line too, or a comment would swallow the commands after it.
        for line in text.lines().flat_map(|line| line.split('\r')) {
            self.lines_read += 1;
            self.check(line)?;
            let code = without_comment(line.trim_start_matches('\u{feff}'));
            for command in quotes::split(code, |c| c == ';') {
                statements.push(self.statement(command)?);
            }
        }
        Ok(statements)
    }

    fn check(&self, line: &str) -> Result<(), Mistake> {
        let problem = if line.contains('\0') {
            "this is not UTF-8 text. Save the script as UTF-8".to_owned()
        } else if line.len() > LONGEST_LINE {
            format!("a line may have at most {LONGEST_LINE} bytes. Put each command on its own")
        } else {
            return Ok(());
        };
        Err(Mistake {
            line: self.lines_read,
            command: None,
            problem,
        })
    }

    fn statement(&self, command: &str) -> Result<Statement, Mistake> {
        let words = quotes::split(command, char::is_whitespace);
        let (line, text) = (self.lines_read, words.join(" "));
        match parse(&words, &self.service) {
            Ok(action) => Ok(Statement { line, text, action }),
            Err(problem) => Err(Mistake {
                line,
                command: Some(text),
                problem,
            }),
        }
    }
}

/// The line up to `#`, `//` or a word of two or more dashes. `--force` is no comment: dropping
/// it silently would run a command other than the one that was meant.
pub fn without_comment(line: &str) -> &str {
    let mut offset = 0;
    for piece in quotes::masked(line).split_inclusive(quotes::separates) {
        let word = piece.trim_end_matches(char::is_whitespace);
        let dashes = word.starts_with("--") && word.chars().all(|c| c == '-');
        let marks = [dashes.then_some(0), word.find('#'), word.find("//")];
        if let Some(mark) = marks.into_iter().flatten().min() {
            return line.split_at(offset + mark).0;
        }
        offset += piece.len();
    }
    line
}

#[test]
fn nothing_in_backticks_ends_a_name() {
    let mut script = Script::new(&"alpha".parse().unwrap());
    let read = script.read("cluster check `a; b`.`c`` #d`; ls # `why");
    let texts: Vec<_> = read.unwrap().into_iter().map(|it| it.text).collect();
    assert_eq!(texts, ["cluster check `a; b`.`c`` #d`", "ls"]);
}
