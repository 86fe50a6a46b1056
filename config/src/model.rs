//! The configuration, once read and found valid.

use scheelite_proto::{NodeName, ServiceName};
use std::{fmt, path::PathBuf, time::Duration};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Config {
    /// The file that it was read from.
    pub path: PathBuf,
    pub service: ServiceName,
    /// `node`, else the member that has this host's name. An operator's workstation has none.
    pub local: Option<NodeName>,
    /// `master`: the primary of generation 1. After that the roles are in Raft.
    pub first_primary: NodeName,
    /// `members` in their order, witnesses included.
    pub members: Vec<Member>,
    pub durability: Durability,
    /// `auto-rejoin`: whether AUTOMATIC brings a former primary back unasked.
    pub auto_rejoin: bool,
    /// `auto-provision`: whether AUTOMATIC replaces a database that nothing else can mend.
    pub auto_provision: bool,
    /// `event-scheduler`: whether the primary runs scheduled events.
    pub event_scheduler: bool,
    /// `channels`: on how many connections a replica applies.
    pub channels: usize,
    /// `preserve-gtid`: whether a replica that logs what it applies keeps each transaction's GTID.
    pub preserve_gtid: bool,
    /// `silence-timeout`: how long an agent may go unheard before it counts as gone.
    pub silence_timeout: Duration,
    /// `hang-timeout`: how long a server may leave its agent without any answer.
    pub hang_timeout: Duration,
    /// `disk-timeout`: how long a write may take before its disk counts as stuck.
    pub disk_timeout: Duration,
    /// `disk-warning`: the free bytes below which a disk is low.
    pub disk_warning: u64,
    /// `failover-backoff`: the first pause between failovers that come in a row.
    pub failover_backoff: Duration,
    /// `on-alarm`: what the leading manager runs for each alarm.
    pub alarm_hook: Option<PathBuf>,
    /// `hook-timeout`: how long any hook may run.
    pub hook_timeout: Duration,
    /// `switch-timeout`: how long a switch may keep writes frozen before it goes back.
    pub switch_timeout: Duration,
    /// `thl-file-size`, in bytes.
    pub thl_file_size: u64,
    /// `thl-log-retention`: for how long a log keeps what no member needs.
    pub thl_retention: Duration,
    /// `thl-disk-budget`: the bytes that a log may take.
    pub thl_budget: Option<u64>,
    /// `raft-snapshot-entries`: how many Raft entries lie between two snapshots.
    pub raft_snapshot_entries: u64,
    /// `allow-insecure-network`: whether daemons may talk beyond loopback without TLS.
    pub allow_insecure_network: bool,
    /// `assume-same-data`: whether a first start takes the servers' data to match, unseen.
    pub assume_same_data: bool,
    /// `tls-directory`, of this host.
    pub keyring: Option<crate::tls::Keyring>,
    /// `http-tls`. Without it, HTTP has TLS unless it is on loopback.
    pub http_tls: Option<bool>,
    /// `listen-address`, of this host.
    pub listen_address: Option<std::net::IpAddr>,
    /// Why a secret of this host is empty here. See [`Config::require_secrets`].
    pub unread_secret: Option<crate::ConfigError>,
    pub idle_keys: Vec<crate::IdleKey>,
    /// `api-token`: what a request must show to change anything over HTTP.
    pub api_token: Option<Secret>,
    /// `connectors`: the hosts that run one.
    pub connectors: Vec<NodeName>,
    /// This host's, if it is one of them.
    pub connector: Option<crate::Connector>,
    /// `max-applied-latency`: how far a replica may be behind and still get new readers.
    pub max_applied_latency: Option<Duration>,
    /// `connector-switch-grace`: how long open transactions may go on when their datasource is left.
    pub switch_grace: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub name: NodeName,
    /// `host:port`, from `address` and `manager-port`.
    pub manager_address: String,
    /// `host:port`, from `address` and `agent-port`.
    pub agent_address: String,
    /// `host:port`, from `address` and `http-port`, unless that is `off`.
    pub http_address: Option<String>,
    /// The same for `agent-metrics-port`.
    pub agent_metrics_address: Option<String>,
    /// `data-directory` with the service's name appended.
    pub data_dir: PathBuf,
    /// `thl-directory` with the service's name appended, else `thl` inside `data_dir`.
    pub thl_dir: PathBuf,
    /// None on a witness.
    pub database: Option<Database>,
    /// `precedence`: of the candidates that are not far behind, the lowest is promoted.
    pub precedence: u8,
    pub hooks: Hooks,
}

impl Member {
    /// The file outside the log by which its loss shows.
    pub fn thl_marker(&self) -> PathBuf {
        self.data_dir.join("agent/thl-marker.json")
    }

    /// Where `thl purge` leaves word for a stopped agent to put in the audit log.
    pub fn purge_notes(&self) -> PathBuf {
        self.data_dir.join("agent/purges.txt")
    }
}

/// What happens when commits cannot be put on a majority of logs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// They go on, once the managers have recorded UNPROTECTED.
    Quorum,
    /// They wait.
    Strict,
    /// They never wait for the logs in the first place.
    Async,
}

/// `on-promote` and `on-demote`: what a member's agent runs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hooks {
    pub promote: Option<PathBuf>,
    pub demote: Option<PathBuf>,
    /// `database-start-command` and `database-stop-command`: a program and its arguments.
    pub start_database: Option<Vec<String>>,
    pub stop_database: Option<Vec<String>>,
}

/// How a member's server is reached: by connectors, and by its own agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Database {
    /// `host:port` as connectors reach it, from `address` and `replication-port`.
    pub address: String,
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Secret,
    /// `replication-tls-ca`: with it, the agent's connections have TLS.
    pub tls_ca: Option<PathBuf>,
}

/// Text that stays out of logs and messages.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub(crate) String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

impl Config {
    /// How long an `async` primary may take writes after a majority of managers last confirmed it.
    /// It outlasts an election.
    pub fn lease(&self) -> Duration {
        (self.silence_timeout * 2).max(Duration::from_secs(3))
    }

    pub fn member(&self, name: &NodeName) -> Option<&Member> {
        self.members.iter().find(|member| member.name == *name)
    }
}
