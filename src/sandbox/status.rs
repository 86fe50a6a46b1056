//! What `status` prints. The field names are the JSON that scripts read.

use super::connector::ConnectorHost;
use super::layout::{Node, Part};
use super::{APP, Sandbox};
use crate::programs::shell_word;
use anyhow::Result;
use scheelite_config::port_of;
use scheelite_proto::NodeName;
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;

#[derive(Serialize)]
pub struct Status {
    user: &'static str,
    password: String,
    api_token: Option<String>,
    connector: ConnectorStatus,
    nodes: Vec<NodeStatus>,
    #[serde(skip)]
    dashboard: Option<String>,
    #[serde(skip)]
    cctrl: PathBuf,
    #[serde(skip)]
    client: &'static str,
}

#[derive(Serialize)]
struct NodeStatus {
    name: NodeName,
    config: PathBuf,
    port: Option<u16>,
    socket: Option<PathBuf>,
    http_port: Option<u16>,
    thl_dir: PathBuf,
    binlog_dir: Option<PathBuf>,
    pids: Pids,
}

#[derive(Serialize)]
struct ConnectorStatus {
    config: PathBuf,
    port: u16,
    readonly_port: Option<u16>,
    metrics_port: Option<u16>,
    pid: Option<i32>,
}

#[derive(Serialize)]
struct Pids {
    database: Option<i32>,
    agent: Option<i32>,
    manager: Option<i32>,
}

impl Sandbox {
    pub(super) fn status(&self) -> Result<Status> {
        let token = self.node("db1")?.config()?.api_token;
        Ok(Status {
            user: APP,
            password: self.password().to_owned(),
            api_token: token.map(|token| token.expose().to_owned()),
            connector: connector_status(self.connector())?,
            nodes: self.nodes.iter().map(node_status).collect::<Result<_>>()?,
            dashboard: self.dashboard()?,
            cctrl: std::env::current_exe()?.with_file_name("cctrl"),
            client: self.record.server.family.client(),
        })
    }

    /// The address of db1's page, with the token that signs in there.
    pub fn dashboard(&self) -> Result<Option<String>> {
        let node = self.node("db1")?;
        let config = node.config()?;
        let page = node.member()?.http_address.zip(config.api_token.as_ref());
        Ok(page.map(|(address, token)| {
            let scheme = config.https_at(&address).map_or("http", |_| "https");
            format!("{scheme}://{address}/ (token {})", token.expose())
        }))
    }
}

fn connector_status(connector: ConnectorHost) -> Result<ConnectorStatus> {
    let settings = connector.settings()?;
    Ok(ConnectorStatus {
        config: connector.config_file(),
        port: settings.port,
        readonly_port: settings.readonly_port,
        metrics_port: settings.metrics_port,
        pid: connector.process().pid()?,
    })
}

fn node_status(node: &Node) -> Result<NodeStatus> {
    let member = node.member()?;
    Ok(NodeStatus {
        name: member.name,
        config: node.config_file(),
        port: member.database.map(|database| database.port),
        socket: (!node.witness).then(|| node.socket()),
        http_port: member.http_address.as_deref().and_then(port_of),
        thl_dir: member.thl_dir,
        binlog_dir: (!node.witness).then(|| node.binlog_dir()),
        pids: Pids {
            database: node.process(Part::Database).pid()?,
            agent: node.process(Part::Agent).pid()?,
            manager: node.process(Part::Manager).pid()?,
        },
    })
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "NODE  PORT   DATABASE     AGENT        MANAGER")?;
        for node in &self.nodes {
            writeln!(f, "{node}")?;
        }
        writeln!(f, "\n{}", self.connector)?;
        let Some(first) = self.nodes.first() else {
            return Ok(());
        };
        let (cctrl, config) = (shell_word(&self.cctrl), shell_word(&first.config));
        write!(f, "\nOpen cctrl:      {cctrl} -conf {config}")?;
        if let Some(dashboard) = &self.dashboard {
            write!(f, "\nDashboard:       {dashboard}")?;
        }
        if let (Some(port), Some(socket)) = (first.port, &first.socket) {
            let (name, user, password) = (&first.name, self.user, &self.password);
            let client = format!("{} --no-defaults", self.client);
            let login =
                |port| format!("{client} -h 127.0.0.1 -P {port} -u {user} -p{password} {APP}");
            write!(f, "\nThe primary:     {}", login(self.connector.port))?;
            write!(f, "\n{name} as app:      {}", login(port))?;
            write!(
                f,
                "\n{name} as root:     {client} -S {} -u root",
                shell_word(socket)
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for NodeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (port, database) = match self.port {
            Some(port) => (port.to_string(), state(self.pids.database)),
            None => ("-".into(), "(witness)".into()),
        };
        let (name, agent, manager) = (&self.name, state(self.pids.agent), state(self.pids.manager));
        write!(f, "{name:6}{port:7}{database:13}{agent:13}{manager}")
    }
}

impl fmt::Display for ConnectorStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Connector: {}, port {}", state(self.pid), self.port)?;
        (self.readonly_port).map_or(Ok(()), |port| write!(f, ", read-only port {port}"))
    }
}

fn state(pid: Option<i32>) -> String {
    pid.map_or("stopped".into(), |pid| format!("pid {pid}"))
}
