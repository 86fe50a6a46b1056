//! Every key, where it may stand, and its default.

use crate::{Problem, suggest};
use strum::VariantNames;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Key {
    Topology,
    #[strum(
        to_string = "master",
        serialize = "primary",
        serialize = "masters",
        serialize = "dataservice-master-host"
    )]
    Master,
    #[strum(to_string = "members", serialize = "dataservice-hosts")]
    Members,
    #[strum(to_string = "witnesses", serialize = "dataservice-witnesses")]
    Witnesses,
    Node,
    Durability,
    AutoRejoin,
    AutoProvision,
    EventScheduler,
    Channels,
    PreserveGtid,
    SilenceTimeout,
    HangTimeout,
    DiskTimeout,
    DiskWarning,
    FailoverBackoff,
    SwitchTimeout,
    OnAlarm,
    HookTimeout,
    ThlFileSize,
    ThlLogRetention,
    ThlDiskBudget,
    RaftSnapshotEntries,
    AssumeSameData,
    AllowInsecureNetwork,
    HttpTls,
    ApiToken,
    ApiTokenFile,
    ApiTokenEnv,
    #[strum(to_string = "connectors", serialize = "dataservice-connectors")]
    Connectors,
    MaxAppliedLatency,
    ConnectorSwitchGrace,
    Address,
    ListenAddress,
    TlsDirectory,
    ManagerPort,
    AgentPort,
    HttpPort,
    AgentMetricsPort,
    DataDirectory,
    ThlDirectory,
    ReplicationHost,
    #[strum(
        to_string = "replication-port",
        serialize = "datasource-port",
        serialize = "repl-datasource-port"
    )]
    ReplicationPort,
    #[strum(
        to_string = "replication-user",
        serialize = "datasource-user",
        serialize = "repl-datasource-user"
    )]
    ReplicationUser,
    #[strum(
        to_string = "replication-password",
        serialize = "datasource-password",
        serialize = "repl-datasource-password"
    )]
    ReplicationPassword,
    ReplicationPasswordFile,
    ReplicationPasswordEnv,
    ReplicationTlsCa,
    Precedence,
    OnPromote,
    OnDemote,
    DatabaseStartCommand,
    DatabaseStopCommand,
    #[strum(to_string = "application-port", serialize = "connector-listen-port")]
    ApplicationPort,
    #[strum(
        to_string = "application-readonly-port",
        serialize = "connector-readonly-listen-port"
    )]
    ApplicationReadonlyPort,
    ConnectorListenAddress,
    ConnectorMetricsPort,
    ConnectorMaxConnections,
    ConnectorWaitTimeout,
    ConnectorStopTimeout,
    ConnectorProxyProtocol,
}

impl Key {
    pub fn spell(typed: &str) -> String {
        typed.to_ascii_lowercase().replace('_', "-")
    }

    pub fn find(typed: &str) -> Result<Self, Problem> {
        let name = Self::spell(typed);
        name.parse().map_err(|_| {
            let known = Self::VARIANTS.iter().copied().chain(["primary"]);
            let suggestion = suggest(&name, known).map(|key| format!("`{key}`"));
            Problem::UnknownKey { suggestion }
        })
    }

    /// Whether members may differ in it.
    pub fn is_per_host(self) -> bool {
        (self.is_free_text()
            && !matches!(self, Self::OnAlarm | Self::ApiToken | Self::ApiTokenFile))
            || matches!(
                self,
                Self::Address
                    | Self::ListenAddress
                    | Self::ReplicationPasswordEnv
                    | Self::ManagerPort
                    | Self::AgentPort
                    | Self::HttpPort
                    | Self::AgentMetricsPort
                    | Self::ReplicationHost
                    | Self::ReplicationPort
                    | Self::Precedence
                    | Self::ApplicationPort
                    | Self::ApplicationReadonlyPort
                    | Self::ConnectorListenAddress
                    | Self::ConnectorMetricsPort
                    | Self::ConnectorMaxConnections
                    | Self::ConnectorWaitTimeout
                    | Self::ConnectorStopTimeout
                    | Self::ConnectorProxyProtocol
            )
    }

    /// Whether `#`, `;` and `,` can be part of its value.
    pub fn is_free_text(self) -> bool {
        matches!(
            self,
            Self::DataDirectory
                | Self::ApiToken
                | Self::ApiTokenFile
                | Self::TlsDirectory
                | Self::ReplicationPasswordFile
                | Self::ReplicationTlsCa
                | Self::ThlDirectory
                | Self::ReplicationUser
                | Self::ReplicationPassword
                | Self::OnAlarm
                | Self::OnPromote
                | Self::OnDemote
                | Self::DatabaseStartCommand
                | Self::DatabaseStopCommand
        )
    }

    pub fn default_text(self) -> Option<&'static str> {
        Some(match self {
            Self::Topology => "clustered",
            Self::Durability => "quorum",
            Self::AutoRejoin | Self::EventScheduler | Self::PreserveGtid => "true",
            Self::AutoProvision => "false",
            Self::Channels => "1",
            Self::SilenceTimeout => "1500ms",
            Self::HangTimeout => "5s",
            Self::DiskTimeout => "20s",
            Self::DiskWarning => "256MiB",
            Self::SwitchTimeout | Self::HookTimeout | Self::FailoverBackoff => "10s",
            Self::Precedence => "99",
            Self::ThlFileSize => "100000000",
            Self::ThlLogRetention => "7d",
            Self::RaftSnapshotEntries => "1000",
            Self::AllowInsecureNetwork | Self::AssumeSameData => "false",
            Self::ManagerPort => "9997",
            Self::AgentPort => "2112",
            Self::HttpPort => "8090",
            Self::AgentMetricsPort => "8091",
            Self::DataDirectory => "/var/lib/scheelite",
            Self::ReplicationHost => "127.0.0.1",
            Self::ReplicationPort => "3306",
            Self::MaxAppliedLatency | Self::ApplicationReadonlyPort => "off",
            Self::ConnectorSwitchGrace => "2s",
            Self::ApplicationPort => "9999",
            Self::ConnectorListenAddress => "0.0.0.0",
            Self::ConnectorMetricsPort => "8093",
            Self::ConnectorMaxConnections => "10000",
            Self::ConnectorWaitTimeout | Self::ConnectorStopTimeout => "20s",
            Self::ConnectorProxyProtocol => "false",
            Self::Master
            | Self::Members
            | Self::Witnesses
            | Self::Connectors
            | Self::Node
            | Self::ThlDiskBudget
            | Self::HttpTls
            | Self::ApiToken
            | Self::ApiTokenFile
            | Self::ApiTokenEnv
            | Self::ListenAddress
            | Self::TlsDirectory
            | Self::ReplicationPasswordFile
            | Self::ReplicationPasswordEnv
            | Self::ReplicationTlsCa
            | Self::Address
            | Self::ThlDirectory
            | Self::ReplicationUser
            | Self::ReplicationPassword
            | Self::OnAlarm
            | Self::OnPromote
            | Self::DatabaseStartCommand
            | Self::DatabaseStopCommand
            | Self::OnDemote => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;
    use std::path::Path;

    const MANUAL: &str = include_str!("../../docs/configuration.md");

    /// The key and the literal default, if any, of each row of the table under `heading`.
    fn documented(heading: &str) -> Vec<(&'static str, Option<&'static str>)> {
        let literal = |cell: &'static str| cell.trim().strip_prefix('`')?.strip_suffix('`');
        let (_, section) = MANUAL.split_once(heading).unwrap();
        let rows = section.split("\n## ").next().unwrap().lines();
        rows.filter_map(|row| {
            let mut cells = row.strip_prefix('|')?.split('|');
            Some((literal(cells.next()?)?, literal(cells.next()?)))
        })
        .collect()
    }

    #[test]
    fn the_manual_lists_the_same_keys_and_defaults() {
        for (heading, per_host) in [("## Service keys", false), ("## Host keys", true)] {
            let keys = Key::VARIANTS.iter().map(|name| Key::find(name).unwrap());
            let coded: Vec<_> = keys
                .filter(|key| key.is_per_host() == per_host)
                .map(|key| (key.into(), key.default_text()))
                .collect();
            assert_eq!(documented(heading), coded);
        }
    }

    #[test]
    fn a_daemon_can_start_on_the_example_in_the_manual() {
        let (_, rest) = MANUAL.split_once("```ini\n").unwrap();
        let (example, _) = rest.split_once("```").unwrap();
        let config = Config::parse(Path::new("scheelite.ini"), example, "db2").unwrap();
        let member = config.daemon_member().unwrap();
        assert_eq!(member.agent_address, "10.0.0.12:2112");
    }
}
