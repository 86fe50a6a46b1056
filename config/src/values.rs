//! One parser for each kind of value.

use crate::{Durability, Problem, Secret, ini::unquote};
use scheelite_proto::{NodeName, ParseError};
use std::{
    fmt::Display, net::IpAddr, ops::RangeInclusive, path::PathBuf, str::FromStr, time::Duration,
};

pub(crate) const MOST_MEMBERS: usize = 15;
pub const MOST_CHANNELS: usize = 64;
const MOST_CONNECTORS: usize = 1000;
const MOST_CONNECTIONS: usize = 1_000_000;
const SMALLEST_THL_FILE: u64 = 4096;
const FEWEST_SNAPSHOT_ENTRIES: u64 = 10;
const TOKEN_LENGTHS: RangeInclusive<usize> = 16..=256;
/// Deadlines are sums of these and the clock, and must not overflow.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

impl From<ParseError> for Problem {
    fn from(error: ParseError) -> Self {
        Self::invalid(&error.text, error.expected)
    }
}

pub(crate) fn name(text: &str) -> Result<NodeName, Problem> {
    Ok(text.parse()?)
}

pub(crate) fn names(text: &str) -> Result<Vec<NodeName>, Problem> {
    let most = MOST_MEMBERS;
    list(text, most, Problem::TooManyMembers { most })
}

pub(crate) fn connectors(text: &str) -> Result<Vec<NodeName>, Problem> {
    let most = MOST_CONNECTORS;
    list(text, most, Problem::TooManyConnectors { most })
}

fn list(text: &str, most: usize, too_many: Problem) -> Result<Vec<NodeName>, Problem> {
    let mut names = Vec::new();
    for item in text.split(',').map(unquote).filter(|item| !item.is_empty()) {
        if item.contains(char::is_whitespace) {
            return Err(Problem::invalid(
                item,
                "one name; separate names with commas",
            ));
        }
        let name = name(item)?;
        if names.contains(&name) {
            return Err(Problem::ListedTwice(name));
        }
        if names.len() == most {
            return Err(too_many);
        }
        names.push(name);
    }
    Ok(names)
}

pub(crate) fn topology(text: &str) -> Result<(), Problem> {
    match text.to_ascii_lowercase().as_str() {
        "clustered" => Ok(()),
        _ => Err(Problem::invalid(
            text,
            "a supported topology; use clustered",
        )),
    }
}

pub(crate) fn durability(text: &str) -> Result<Durability, Problem> {
    match text.to_ascii_lowercase().as_str() {
        "quorum" => Ok(Durability::Quorum),
        "strict" => Ok(Durability::Strict),
        "async" => Ok(Durability::Async),
        _ => Err(Problem::invalid(
            text,
            "a durability; use quorum, strict or async",
        )),
    }
}

pub(crate) fn boolean(text: &str) -> Result<bool, Problem> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(Problem::invalid(text, "true or false")),
    }
}

pub(crate) fn timeout(least_millis: u64) -> impl Fn(&str) -> Result<Duration, Problem> {
    let allowed = Duration::from_millis(least_millis)..=LONGEST_TIMEOUT;
    move |text| {
        let duration = humantime::parse_duration(&text.to_ascii_lowercase()).ok();
        duration
            .filter(|duration| allowed.contains(duration))
            .ok_or_else(|| {
                let expected =
                    format!("a time from {least_millis}ms to 24h, with its unit, such as 2s");
                Problem::invalid(text, expected)
            })
    }
}

/// A bare K, M or G counts in 1024s, as it does in `my.cnf`.
pub(crate) fn file_size(text: &str) -> Result<u64, Problem> {
    let bytes = || {
        let digits = text.trim_end_matches(char::is_alphabetic);
        let unit: u64 = match text.strip_prefix(digits)?.to_ascii_lowercase().as_str() {
            "" | "b" => 1,
            "kb" => 1_000,
            "mb" => 1_000_000,
            "gb" => 1_000_000_000,
            "k" | "kib" => 1 << 10,
            "m" | "mib" => 1 << 20,
            "g" | "gib" => 1 << 30,
            _ => return None,
        };
        unit.checked_mul(digits.trim_end().parse().ok()?)
    };
    bytes()
        .filter(|bytes| *bytes >= SMALLEST_THL_FILE)
        .ok_or_else(|| {
            let expected =
                format!("a size of at least {SMALLEST_THL_FILE} bytes, such as 65536 or 100MB");
            Problem::invalid(text, expected)
        })
}

pub(crate) fn retention(text: &str) -> Result<Duration, Problem> {
    let duration = humantime::parse_duration(&text.to_ascii_lowercase()).ok();
    duration
        .filter(|duration| *duration >= Duration::from_secs(1))
        .ok_or_else(|| Problem::invalid(text, "a time of at least 1s, with its unit, such as 7d"))
}

/// A log always keeps its last two files, and warns when a fifth of its budget is left.
pub(crate) fn budget(thl_file_size: u64) -> impl Fn(&str) -> Result<u64, Problem> {
    let least = thl_file_size.saturating_mul(5);
    move |text| {
        let bytes = file_size(text).ok().filter(|bytes| *bytes >= least);
        bytes.ok_or_else(|| {
            let expected = format!(
                "a size of at least five times `thl-file-size` ({least} bytes), such as 50GB"
            );
            Problem::invalid(text, expected)
        })
    }
}

pub(crate) fn snapshot_entries(text: &str) -> Result<u64, Problem> {
    let entries = text.parse().ok();
    entries
        .filter(|entries| *entries >= FEWEST_SNAPSHOT_ENTRIES)
        .ok_or_else(|| {
            let expected = format!("a whole number of at least {FEWEST_SNAPSHOT_ENTRIES}");
            Problem::invalid(text, expected)
        })
}

fn whole_number<T>(text: &str, allowed: RangeInclusive<T>) -> Result<T, Problem>
where
    T: FromStr + PartialOrd + Display,
{
    let (least, most) = (allowed.start(), allowed.end());
    let number = text.parse().ok().filter(|it| allowed.contains(it));
    number.ok_or_else(|| Problem::invalid(text, format!("a whole number from {least} to {most}")))
}

pub(crate) fn channels(text: &str) -> Result<usize, Problem> {
    whole_number(text, 1..=MOST_CHANNELS)
}

pub(crate) fn port(text: &str) -> Result<u16, Problem> {
    let port = text.parse().ok().filter(|port| *port != 0);
    port.ok_or_else(|| Problem::invalid(text, "a port from 1 to 65535"))
}

pub(crate) fn port_or_off(text: &str) -> Result<Option<u16>, Problem> {
    if text.eq_ignore_ascii_case("off") {
        return Ok(None);
    }
    let refusal = |_| Problem::invalid(text, "a port from 1 to 65535, or off");
    port(text).map(Some).map_err(refusal)
}

pub(crate) fn listen_address(text: &str) -> Result<IpAddr, Problem> {
    let expected = "an IP address of this host, or 0.0.0.0 or :: for all of them";
    text.parse().map_err(|_| Problem::invalid(text, expected))
}

pub(crate) fn connections(text: &str) -> Result<usize, Problem> {
    whole_number(text, 1..=MOST_CONNECTIONS)
}

/// Tungsten writes it in bare seconds, and -1 for no limit.
pub(crate) fn latency(text: &str) -> Result<Option<Duration>, Problem> {
    if text == "-1" || text.eq_ignore_ascii_case("off") {
        return Ok(None);
    }
    let limit = timeout(1)(text).or_else(|_| timeout(1)(&format!("{text}s")));
    let refusal = |_| Problem::invalid(text, "a time from 1ms to 24h, such as 5s, or off");
    limit.map(Some).map_err(refusal)
}

pub(crate) fn precedence(text: &str) -> Result<u8, Problem> {
    whole_number(text, 0..=99)
}

pub(crate) fn directory(text: &str) -> Result<PathBuf, Problem> {
    path(text, "a directory")
}

pub(crate) fn program(text: &str) -> Result<PathBuf, Problem> {
    path(text, "a program")
}

pub(crate) fn file(text: &str) -> Result<PathBuf, Problem> {
    path(text, "a file")
}

pub(crate) fn variable(text: &str) -> Result<String, Problem> {
    let name = text.strip_prefix('$').unwrap_or(text);
    let valid = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let problem = "this is not the name of an environment variable, such as DB_PASSWORD";
    valid
        .then(|| name.to_owned())
        .ok_or(Problem::Malformed(problem))
}

/// Split as a shell would, but never run by one.
pub(crate) fn command(text: &str) -> Result<Vec<String>, Problem> {
    let for_a_shell = |word: &String| ["&&", "||", "|", "&", ";", ">"].contains(&word.as_str());
    let words = shell_words::split(text).ok();
    let words = words.filter(|words| !words.is_empty() && !words.iter().any(for_a_shell));
    words.ok_or_else(|| Problem::invalid(text, "one program and its arguments; no shell runs it"))
}

fn path(text: &str, kind: &str) -> Result<PathBuf, Problem> {
    if text.is_empty() || text.starts_with(['~', '$']) || text.contains(char::is_control) {
        let expected = format!("{kind}; write its path out, as ~ and variables are not expanded");
        return Err(Problem::invalid(text, expected));
    }
    Ok(text.into())
}

pub(crate) fn user(text: &str) -> Result<String, Problem> {
    if text.is_empty() || text.contains(char::is_control) {
        return Err(Problem::invalid(text, "the name of a database account"));
    }
    Ok(text.to_owned())
}

pub(crate) fn password(text: &str) -> Result<Secret, Problem> {
    Ok(Secret(text.to_owned()))
}

/// The characters are those of RFC 6750, so that it can stand in a header.
pub(crate) fn token(text: &str) -> Result<Secret, Problem> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
    (TOKEN_LENGTHS.contains(&text.len()) && text.chars().all(allowed))
        .then(|| Secret(text.to_owned()))
        .ok_or(Problem::UnfitToken)
}
