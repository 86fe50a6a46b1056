//! Whether a server's settings let it keep the promise.

pub mod tables;

use super::dialect::{self, Dialect};
use std::collections::BTreeMap;

/// Global variables by name.
#[derive(Debug, Default)]
pub struct Settings(pub BTreeMap<String, String>);

impl Settings {
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn is(&self, name: &str, wanted: &str) -> bool {
        let found = self.get(name);
        found == wanted || matches!((wanted, found), ("ON", "1") | ("OFF", "0"))
    }

    /// One sentence for each variable that differs.
    pub fn findings(&self, wanted: &[(&str, &str)]) -> Vec<String> {
        let differs = |(name, value): &&(&str, &str)| !self.is(name, value);
        let describe = |(name, value): &(&str, &str)| {
            format!("{name} is {}, and must be {value}", self.get(name))
        };
        wanted.iter().filter(differs).map(describe).collect()
    }
}

/// Why this version cannot be used, if it cannot.
pub fn unsupported(version: &str, number: (u16, u16, u16)) -> Option<String> {
    let family = if version.contains("MariaDB") {
        Dialect::MariaDb
    } else {
        Dialect::MySql
    };
    let (name, oldest) = (family.words().name, family.words().oldest_version);
    let (major, minor, patch) = oldest;
    if number < oldest {
        Some(format!(
            "version is {version}, and must be {name} {major}.{minor}.{patch} or later"
        ))
    } else if family != Dialect::of_version(number) {
        Some(format!(
            "version is {version}, and must be no later than {name} 9"
        ))
    } else {
        None
    }
}

pub fn binlog_number(file: &str) -> Option<String> {
    let number: u64 = file.rsplit_once('.')?.1.parse().ok()?;
    let limit = dialect::LAST_SAFE_BINLOG;
    (number > limit).then(|| format!("the binlog's file number is past {limit}, where semi-sync soon fails; reset the binlog while it is a replica"))
}

/// A filtered binlog would leave changes out of the log without a trace.
pub fn binlog_filters(do_db: &str, ignore_db: &str) -> Vec<String> {
    [("binlog_do_db", do_db), ("binlog_ignore_db", ignore_db)]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("{name} is {value}, and must be empty"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_names_the_variable_and_the_value_needed() {
        let pairs = [("sync_binlog", "0"), ("log_bin", "1"), ("read_only", "OFF")];
        let settings = Settings(
            pairs
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
        );
        assert_eq!(
            settings.findings(&[("sync_binlog", "1"), ("log_bin", "ON"), ("read_only", "ON")]),
            [
                "sync_binlog is 0, and must be 1",
                "read_only is OFF, and must be ON"
            ]
        );
        assert_eq!(
            binlog_filters("", "tmp"),
            ["binlog_ignore_db is tmp, and must be empty"]
        );
    }

    #[test]
    fn a_binlog_near_its_seventh_digit_is_a_finding() {
        assert_eq!(binlog_number("mysql-bin.999900"), None);
        assert!(binlog_number("mysql-bin.999901").is_some());
        assert!(binlog_number("mysql-bin.1000000").is_some());
    }

    #[test]
    fn other_servers_are_refused() {
        assert_eq!(unsupported("10.11.6-MariaDB-log", (10, 11, 6)), None);
        assert!(unsupported("10.6.2-MariaDB", (10, 6, 2)).is_some());
        assert_eq!(unsupported("8.0.33", (8, 0, 33)), None);
        assert_eq!(unsupported("9.6.0", (9, 6, 0)), None);
        assert!(unsupported("8.0.25", (8, 0, 25)).is_some());
        assert!(unsupported("26.7.0", (26, 7, 0)).is_some());
    }
}
