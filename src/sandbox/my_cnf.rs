//! The text of each server's option file.

use super::layout::Node;
use super::settings::SettingError;
use crate::family::Family;
use crate::setup;
use std::collections::BTreeMap;
use std::str::FromStr;

/// Options that must match the sandbox's processes and folders, or differ from node to node.
const LAYOUT_OPTIONS: [&str; 8] = [
    "bind_address",
    "datadir",
    "init_file",
    "log_bin",
    "port",
    "server_id",
    "socket",
    "tmpdir",
];

/// One `--server-set NAME=VALUE`, which makes exactly one line.
#[derive(Debug, Clone, PartialEq)]
pub struct ServerSetting {
    pub name: String,
    pub value: String,
}

impl FromStr for ServerSetting {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let (name, value) = text.split_once('=').ok_or(SettingError::NotAnOption)?;
        let name = name.trim().to_ascii_lowercase().replace('-', "_");
        let value = value.trim().to_owned();
        let plain = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
        if name.is_empty() || !name.chars().all(plain) {
            Err(SettingError::NotAnOption)
        } else if value.contains(char::is_control) {
            Err(SettingError::NotOneLine)
        } else if LAYOUT_OPTIONS.contains(&name.as_str()) {
            Err(SettingError::Layout(name))
        } else {
            Ok(Self { name, value })
        }
    }
}

/// Keep a server small and quick to start.
pub fn small(family: Family) -> &'static [(&'static str, &'static str)] {
    match family {
        Family::MariaDb => &[
            ("innodb_buffer_pool_size", "64M"),
            ("innodb_log_file_size", "16M"),
            ("innodb_use_native_aio", "OFF"),
            ("aria_pagecache_buffer_size", "8M"),
            ("key_buffer_size", "1M"),
            ("performance_schema", "OFF"),
        ],
        Family::MySql => &[
            ("innodb_buffer_pool_size", "64M"),
            ("innodb_redo_log_capacity", "32M"),
            ("innodb_use_native_aio", "OFF"),
            // These spin while they wait, and a sandbox has no core to spare.
            ("innodb_log_writer_threads", "OFF"),
            ("key_buffer_size", "1M"),
            ("performance_schema", "OFF"),
            ("loose_mysqlx", "OFF"),
        ],
    }
}

fn particulars(family: Family) -> &'static str {
    match family {
        Family::MariaDb => "log_slave_updates = OFF\nlog_warnings = 1\n",
        Family::MySql => {
            "log_replica_updates = ON\ngtid_mode = ON\nenforce_gtid_consistency = ON\n"
        }
    }
}

/// `added` comes last, because of two values for one option the server takes the later.
pub fn text(family: Family, node: &Node, port: u16, added: &BTreeMap<String, String>) -> String {
    let small: String = small(family)
        .iter()
        .map(|(name, value)| format!("{name} = {value}\n"))
        .collect();
    let added: String = added
        .iter()
        .map(|(name, value)| format!("{name} = {}\n", quote(value)))
        .collect();
    format!(
        r#"# The only option file that the server of {name} reads. Changes count from its next start.
[mysqld]
datadir = "{data}"
tmpdir = "{tmp}"
socket = "{socket}"
bind_address = {bind}
port = {port}
skip_name_resolve = ON
character_set_server = utf8mb4

{required}{particulars}
# Small, so that several fit on one machine.
{small}
# From --server-set.
{added}"#,
        name = node.name,
        required = setup::required_options(
            family,
            node.number.into(),
            &node.binlog_dir().join("mysql-bin"),
            &node.server_boot_file()
        ),
        // The connector comes from outside the namespace.
        bind = node.netns.as_ref().map_or("127.0.0.1", |_| "0.0.0.0"),
        particulars = particulars(family),
        data = node.server_data_dir().display(),
        tmp = node.server_tmp_dir().display(),
        socket = node.socket().display(),
    )
}

/// Keeps a `#` from starting a comment.
fn quote(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_setting_adds_one_option_and_nothing_else() {
        let setting: ServerSetting = " GTID-mode = OFF ".parse().unwrap();
        assert_eq!((&*setting.name, &*setting.value), ("gtid_mode", "OFF"));
        for (text, refusal) in [
            ("gtid_mode", SettingError::NotAnOption),
            ("!include /etc/my.cnf=", SettingError::NotAnOption),
            ("gtid_mode=OFF\nport=1", SettingError::NotOneLine),
            ("Server-Id=1", SettingError::Layout("server_id".into())),
        ] {
            assert_eq!(text.parse::<ServerSetting>(), Err(refusal), "{text:?}");
        }
    }
}
