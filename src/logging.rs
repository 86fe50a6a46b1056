//! The daemons' logs, which go to standard error.

use anyhow::{Context, Result};
use clap::{Arg, ArgMatches, value_parser};
use regex_lite::Regex;
use std::io::{self, IsTerminal, Write};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

const FILTER_VARIABLE: &str = "SCHEELITE_LOG";
const DEFAULT_FILTER: &str = "info,openraft=off,sled=warn";
const QUEUED_ENTRIES: usize = 4096;
const FORMAT: &str = "log-format";

/// Where the servers' errors quote a row's value or a piece of a statement, between what must stay.
/// A value can hold anything, so it reaches to the last ending.
const QUOTED: &str = concat!(
    r"(?s)((?:Duplicate entry|[vV]alue:?|record|near|string|Illegal \w+) )'.*'",
    r"( for key| for column| for function| would lead| at line| from | value found)",
    r#"|(partition for value |character string: |value: |out of range in )(?:\\.|[^"\\\n])+"#,
);
const HIDDEN: &str = "$1$3<hidden>$2";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn format_flag() -> Arg {
    Arg::new(FORMAT)
        .long(FORMAT)
        .env("SCHEELITE_LOG_FORMAT")
        .hide_env_values(true)
        .value_name("FORMAT")
        .value_parser(value_parser!(Format))
        .ignore_case(true)
        .default_value("text")
        .help("Log readable lines, or one JSON object on each")
}

/// Dropping the guard writes out what is queued.
pub fn start(flags: &ArgMatches) -> Result<WorkerGuard> {
    let wanted = std::env::var(FILTER_VARIABLE)
        .ok()
        .filter(|f| !f.is_empty());
    let filter = EnvFilter::try_new(wanted.as_deref().unwrap_or(DEFAULT_FILTER))
        .with_context(|| format!("{FILTER_VARIABLE} is not a filter like {DEFAULT_FILTER}"))?;
    let quoted = Regex::new(QUOTED)?;
    let (queue, guard) = queue_for(io::stderr());
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(move || Discreet(quoted.clone(), queue.clone()))
        .log_internal_errors(false);
    match flags.get_one(FORMAT) {
        Some(Format::Json) => log.json().flatten_event(true).init(),
        _ => log.with_ansi(io::stderr().is_terminal()).init(),
    }
    Ok(guard)
}

/// A log that hangs must not hold up a commit or a vote, so entries past the queue are dropped.
fn queue_for(log: impl Write + Send + 'static) -> (NonBlocking, WorkerGuard) {
    let queue = NonBlockingBuilder::default().buffered_lines_limit(QUEUED_ENTRIES);
    queue.lossy(true).finish(log)
}

/// As the logs have it.
pub fn without_row_data(text: &str) -> Result<String> {
    let quoted = Regex::new(QUOTED)?;
    Ok(text
        .split_inclusive('\n')
        .map(|line| quoted.replace_all(line, HIDDEN))
        .collect())
}

/// Takes row data out of each entry, which tracing writes in one piece. Operators still see it in
/// a replicator's status, but logs get copied to places that the data must not reach.
struct Discreet<W>(Regex, W);

impl<W: Write> Write for Discreet<W> {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(entry);
        let text = self.0.replace_all(&text, HIDDEN);
        scheelite_proto::grpc::remember_log_entry(text.as_bytes());
        self.1.write_all(text.as_bytes()).map(|()| entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(entry: &str) -> String {
        let mut log = Discreet(Regex::new(QUOTED).unwrap(), Vec::new());
        log.write_all(entry.as_bytes()).unwrap();
        String::from_utf8(log.1).unwrap()
    }

    #[test]
    fn what_a_server_quotes_of_a_row_is_hidden_and_json_stays_json() {
        for message in [
            "Duplicate entry @ for key 'PRIMARY'",
            "Incorrect integer value: @ for column `app`.`t`.`n` at row 1",
            "Incorrect datetime value: @ for function str_to_date",
            "Foreign key constraint for table 't', record @ would lead to a duplicate entry",
            "check the manual for the right syntax to use near @ at line 1",
            "Cannot convert string @ from utf8mb4 to latin1",
            "Truncated incorrect DOUBLE value: @",
            "Invalid utf8mb4 character string: @",
            "Table has no partition for value @",
            "BIGINT value is out of range in @",
            "Illegal double @ value found during parsing",
        ] {
            for value in ["'ann'", "'it's \"ann\"' for key 'ann\\'", "'a\nann'"] {
                let entry = serde_json::json!({"cause": message.replace('@', value), "n": 1});
                let entry: serde_json::Value =
                    serde_json::from_str(&logged(&entry.to_string())).unwrap();
                let cause = entry["cause"].as_str().unwrap();
                let (before, _) = message.split_once('@').unwrap();
                assert!(cause.starts_with(&format!("{before}<hidden>")), "{cause}");
                assert!(!cause.contains("ann'") && entry["n"] == 1, "{entry}");
            }
        }
    }

    #[test]
    fn a_log_that_nobody_reads_holds_up_no_writer() {
        let (unread, log) = io::pipe().unwrap();
        let (mut queue, _guard) = queue_for(log);
        for _ in 0..2 * QUEUED_ENTRIES {
            queue.write_all(&[b'x'; 1024]).unwrap();
        }
        assert!(queue.error_counter().dropped_lines() > 0);
        drop(unread);
    }

    #[test]
    fn names_stay() {
        let entry = "Table 'app.t' doesn't exist; Can't find record in 't'";
        assert_eq!(logged(entry), entry);
        let entry = logged("Duplicate entry '7' for key 'PRIMARY'");
        assert_eq!(entry, "Duplicate entry <hidden> for key 'PRIMARY'");
    }
}
