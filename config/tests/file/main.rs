//! Whole files, read as an operator would write them.
#![cfg(test)]

mod hosts;
mod mistakes;
mod reading;
mod secrets;

use scheelite_config::{Config, ConfigError, Problem};
use std::{fs, path::Path, time::Duration};

const CLEAN: &str = "\
[defaults]
replication-user=tungsten
replication-password=s3cret
[alpha]
master=db1
members=db1,db2,db3
";

fn parse_on(hostname: &str, text: &str) -> Result<Config, ConfigError> {
    Config::parse(Path::new("/etc/s.ini"), text, hostname)
}

fn with(lines: &str) -> Config {
    parse_on("db1", &format!("{CLEAN}{lines}")).unwrap()
}

#[track_caller]
fn assert_refused(text: &str, start: &str) {
    let message = parse_on("db1", text).unwrap_err().to_string();
    assert!(
        message.starts_with(&format!("/etc/s.ini:{start}")),
        "{message}"
    );
}
