//! The text of each node's `scheelite.ini`.

use super::Sandbox;
use super::connector::CONNECTOR;
use super::layout::Node;
use super::ports::Block;
use crate::family::AGENT_USER;
use crate::programs::program;
use scheelite_proto::list_names;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::str::FromStr;

const SERVICE: &str = "alpha";

/// Keys that must match the sandbox's processes and folders, or differ from node to node.
const LAYOUT_KEYS: [&str; 21] = [
    "listen-address",
    "tls-directory",
    "connectors",
    "application-port",
    "application-readonly-port",
    "connector-listen-address",
    "connector-metrics-port",
    "members",
    "witnesses",
    "node",
    "address",
    "manager-port",
    "agent-port",
    "http-port",
    "agent-metrics-port",
    "replication-host",
    "replication-port",
    "data-directory",
    "thl-directory",
    "database-start-command",
    "database-stop-command",
];

/// One `--set KEY=VALUE`, which makes exactly one line.
#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    pub key: String,
    pub value: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SettingError {
    #[error("write it as KEY=VALUE, such as silence-timeout=5s")]
    Malformed,
    #[error("write it as NAME=VALUE, such as max_connections=500")]
    NotAnOption,
    #[error("a value must be one line, with no control characters")]
    NotOneLine,
    #[error("the sandbox chooses {0} itself; --nodes, --witnesses and --dir decide its layout")]
    Layout(String),
}

impl FromStr for Setting {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let (key, value) = text.split_once('=').ok_or(SettingError::Malformed)?;
        let key = key.trim().to_ascii_lowercase().replace('_', "-");
        let key = if key == "primary" {
            "master".into()
        } else {
            key
        };
        let value = value.trim().to_owned();
        if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            Err(SettingError::Malformed)
        } else if value.contains(char::is_control) {
            Err(SettingError::NotOneLine)
        } else if LAYOUT_KEYS.contains(&key.as_str()) {
            Err(SettingError::Layout(key))
        } else {
            Ok(Self { key, value })
        }
    }
}

impl Sandbox {
    pub(super) fn config_text(&self, local: &str, ports: &Block, agent_password: &str) -> String {
        let names = |wanted: fn(&&Node) -> bool| {
            list_names(self.nodes.iter().filter(wanted).map(|node| &node.name))
        };
        let mut keys = BTreeMap::from([
            ("master", "db1".to_owned()),
            ("members", names(|_| true)),
            ("connectors", CONNECTOR.to_owned()),
            ("node", local.to_owned()),
            ("replication-user", AGENT_USER.to_owned()),
            ("replication-password", agent_password.to_owned()),
            ("api-token", self.record.api_token.clone()),
        ]);
        if self.record.tls {
            keys.insert("tls-directory", format!("\"{}\"", self.tls_dir().display()));
        }
        if self.record.witnesses > 0 {
            keys.insert("witnesses", names(|node| node.witness));
        }
        if self.nodes.len() < 3 {
            keys.insert("durability", "async".to_owned());
        }
        let added = self.record.settings.iter();
        keys.extend(added.map(|(key, value)| (key.as_str(), value.clone())));

        let mut sections = vec![section(SERVICE, &keys), connector_section(ports)];
        sections.extend(self.nodes.iter().map(|node| member_section(node, ports)));
        sections.join("\n")
    }
}

fn connector_section(ports: &Block) -> String {
    let [read_write, read_only, metrics] = ports.of_connector().map(|port| port.to_string());
    let keys = BTreeMap::from([
        ("connector-listen-address", Ipv4Addr::LOCALHOST.to_string()),
        ("application-port", read_write),
        ("application-readonly-port", read_only),
        ("connector-metrics-port", metrics),
    ]);
    section(&format!("{SERVICE}.{CONNECTOR}"), &keys)
}

fn member_section(node: &Node, ports: &Block) -> String {
    let ports = ports.of(node.number);
    let address = (node.netns.as_ref()).map_or(Ipv4Addr::LOCALHOST, |netns| netns.address);
    let mut keys = BTreeMap::from([
        ("address", address.to_string()),
        ("manager-port", ports.manager.to_string()),
        ("agent-port", ports.agent.to_string()),
        ("http-port", ports.http.to_string()),
        ("agent-metrics-port", ports.agent_metrics.to_string()),
        (
            "data-directory",
            format!("\"{}\"", node.state_dir().display()),
        ),
    ]);
    if !node.witness {
        keys.insert("replication-port", ports.database.to_string());
        keys.extend(server_command(node, "start").map(|it| ("database-start-command", it)));
        keys.extend(server_command(node, "stop").map(|it| ("database-stop-command", it)));
    }
    section(&format!("{SERVICE}.{}", node.name), &keys)
}

/// None if the programs lie where no configuration can name them. Provisioning then uses dumps.
fn server_command(node: &Node, verb: &str) -> Option<String> {
    let (scheelite, dir) = (program("scheelite").ok()?, node.dir.parent()?.to_str()?);
    let words = [
        scheelite.to_str()?,
        "sandbox",
        verb,
        node.name.as_str(),
        "database",
        "--dir",
        dir,
    ];
    let command = shell_words::join(words);
    (!command.contains(|c: char| c == '"' || c.is_control())).then(|| format!("\"{command}\""))
}

fn section(name: &str, keys: &BTreeMap<&str, String>) -> String {
    let lines = keys.iter().map(|(key, value)| format!("{key} = {value}\n"));
    format!("[{name}]\n{}", lines.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_read_as_people_type_it() {
        let setting: Setting = " Silence_Timeout = a=b c ".parse().unwrap();
        assert_eq!(
            (&*setting.key, &*setting.value),
            ("silence-timeout", "a=b c")
        );
        assert_eq!("primary=db2".parse::<Setting>(), "master=db2".parse());
    }

    #[test]
    fn a_setting_adds_one_key_and_nothing_else() {
        for (text, refusal) in [
            ("master", SettingError::Malformed),
            ("=db2", SettingError::Malformed),
            ("[beta]\nmaster=db2", SettingError::Malformed),
            ("#master=db2", SettingError::Malformed),
            ("master=db2\nnode=db3", SettingError::NotOneLine),
            ("master=db2\rnode=db3", SettingError::NotOneLine),
            ("Agent_Port=1", SettingError::Layout("agent-port".into())),
        ] {
            assert_eq!(text.parse::<Setting>(), Err(refusal), "{text:?}");
        }
    }
}
