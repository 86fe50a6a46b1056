//! From settings to a [`Config`]: the rules that hold between keys.

use crate::{
    Config, Connector, Database, Durability, Hooks, IdleKey, Member, Problem, Secret,
    error::Fault,
    host::Host,
    keys::Key,
    secrets::{self, Secrets},
    settings::{Scope, Settings},
    tls::Keyring,
    values::{self, MOST_MEMBERS},
};
use scheelite_proto::NodeName;
use std::path::{Path, PathBuf};

pub(crate) fn config(
    settings: &Settings,
    idle_keys: Vec<IdleKey>,
    path: &Path,
    hostname: &str,
) -> Result<Config, Fault> {
    let scope = settings.scope(None);
    scope.get(Key::Topology, values::topology)?;
    let durability = scope.get(Key::Durability, values::durability)?;
    let base = path.parent().unwrap_or(path);
    let roster = Roster::read(&scope, durability)?;
    let hosts = [&roster.members[..], &roster.connectors].concat();
    settings.check_hosts(&hosts)?;
    let local = roster.local(&scope, hostname, &roster.members)?;
    let local_connector = roster.local(&scope, hostname, &roster.connectors)?;
    let connectors = (roster.connectors.iter())
        .map(|name| Connector::read(&settings.scope(Some(name)), name))
        .collect::<Result<Vec<_>, _>>()?;
    // The file on an application's host need not hold the agents' password.
    let needs_account = local.is_some() || local_connector.is_none();
    let thl_file_size = scope.get(Key::ThlFileSize, values::file_size)?;
    let first_primary = roster.first_primary(&scope)?;
    let mut secrets = Secrets { base, unread: None };
    let members = members(
        settings,
        &roster,
        &mut secrets,
        local.as_ref(),
        needs_account,
    )?;
    let api_token = secrets.get(&scope, secrets::TOKEN, values::token, local.is_some())?;
    let here = local.as_ref().or(local_connector.as_ref());
    let own = settings.scope(here);
    let keyring = (own.optional(Key::TlsDirectory, values::directory)?)
        .map(|dir| Keyring::new(base.join(dir), &settings.service, here));
    let http_tls = scope.optional(Key::HttpTls, values::boolean)?;
    if http_tls == Some(true) && keyring.is_none() {
        return Err(scope.blame(Key::HttpTls, Problem::NoCertificates));
    }
    Ok(Config {
        path: path.to_owned(),
        service: settings.service.clone(),
        local,
        first_primary,
        members,
        durability,
        auto_rejoin: scope.get(Key::AutoRejoin, values::boolean)?,
        auto_provision: scope.get(Key::AutoProvision, values::boolean)?,
        hang_timeout: scope.get(Key::HangTimeout, values::timeout(2000))?,
        disk_timeout: scope.get(Key::DiskTimeout, values::timeout(2000))?,
        disk_warning: scope.get(Key::DiskWarning, values::file_size)?,
        failover_backoff: scope.get(Key::FailoverBackoff, values::timeout(0))?,
        alarm_hook: hook(&scope, Key::OnAlarm, base)?,
        hook_timeout: scope.get(Key::HookTimeout, values::timeout(1))?,
        channels: scope.get(Key::Channels, values::channels)?,
        preserve_gtid: scope.get(Key::PreserveGtid, values::boolean)?,
        event_scheduler: scope.get(Key::EventScheduler, values::boolean)?,
        silence_timeout: scope.get(Key::SilenceTimeout, values::timeout(500))?,
        switch_timeout: scope.get(Key::SwitchTimeout, values::timeout(1))?,
        thl_file_size,
        thl_retention: scope.get(Key::ThlLogRetention, values::retention)?,
        thl_budget: scope.optional(Key::ThlDiskBudget, values::budget(thl_file_size))?,
        raft_snapshot_entries: scope.get(Key::RaftSnapshotEntries, values::snapshot_entries)?,
        allow_insecure_network: scope.get(Key::AllowInsecureNetwork, values::boolean)?,
        assume_same_data: scope.get(Key::AssumeSameData, values::boolean)?,
        keyring,
        http_tls,
        listen_address: own.optional(Key::ListenAddress, values::listen_address)?,
        api_token: api_token.filter(|token| !token.expose().is_empty()),
        unread_secret: secrets.unread.map(|fault| fault.in_file(path)),
        idle_keys,
        connector: (connectors.into_iter()).find(|it| Some(&it.name) == local_connector.as_ref()),
        connectors: roster.connectors,
        max_applied_latency: scope.get(Key::MaxAppliedLatency, values::latency)?,
        switch_grace: scope.get(Key::ConnectorSwitchGrace, values::timeout(0))?,
    })
}

struct Roster {
    /// Witnesses included.
    members: Vec<NodeName>,
    witnesses: Vec<NodeName>,
    connectors: Vec<NodeName>,
}

impl Roster {
    fn read(scope: &Scope, durability: Durability) -> Result<Self, Fault> {
        let mut members = scope.get(Key::Members, values::names)?;
        let witnesses = scope
            .optional(Key::Witnesses, values::names)?
            .unwrap_or_default();
        for witness in &witnesses {
            if !members.contains(witness) {
                members.push(witness.clone());
            }
        }
        if members.len() > MOST_MEMBERS {
            let problem = Problem::TooManyMembers { most: MOST_MEMBERS };
            return Err(scope.blame(Key::Witnesses, problem));
        }
        let databases = members.len() - witnesses.len();
        if (members.len() < 3 || databases < 2) && durability != Durability::Async {
            let members = members.len();
            return Err(scope.blame(Key::Members, Problem::NoQuorum { members, databases }));
        }
        let connectors = scope.optional(Key::Connectors, values::connectors)?;
        Ok(Self {
            members,
            witnesses,
            connectors: connectors.unwrap_or_default(),
        })
    }

    fn require(&self, scope: &Scope, key: Key, name: NodeName) -> Result<NodeName, Fault> {
        if self.members.contains(&name) {
            return Ok(name);
        }
        let members = self.members.clone();
        Err(scope.blame(key, Problem::NotAMember { name, members }))
    }

    fn first_primary(&self, scope: &Scope) -> Result<NodeName, Fault> {
        let name = scope.get(Key::Master, values::name)?;
        if self.witnesses.contains(&name) {
            return Err(scope.blame(Key::Master, Problem::WitnessAsPrimary(name)));
        }
        self.require(scope, Key::Master, name)
    }

    /// Which of `among` this host is.
    fn local(
        &self,
        scope: &Scope,
        hostname: &str,
        among: &[NodeName],
    ) -> Result<Option<NodeName>, Fault> {
        if let Some(name) = scope.optional(Key::Node, values::name)? {
            if !self.connectors.contains(&name) {
                self.require(scope, Key::Node, name.clone())?;
            }
            return Ok(among.contains(&name).then_some(name));
        }
        let named = |text: &str| text.parse().ok().filter(|name| among.contains(name));
        Ok(named(hostname).or_else(|| named(hostname.split_once('.')?.0)))
    }
}

fn members(
    settings: &Settings,
    roster: &Roster,
    secrets: &mut Secrets,
    local: Option<&NodeName>,
    needs_account: bool,
) -> Result<Vec<Member>, Fault> {
    let (service, base) = (settings.service.as_str(), secrets.base);
    let mut listeners = Listeners::default();
    let member = |name: &NodeName| {
        let scope = settings.scope(Some(name));
        let host = address(&scope, name)?;
        let data = scope.get(Key::DataDirectory, values::directory)?;
        let data_dir = base.join(data).join(service);
        let thl_dir = match scope.optional(Key::ThlDirectory, values::directory)? {
            Some(thl) => base.join(thl).join(service),
            None => data_dir.join("thl"),
        };
        let witness = roster.witnesses.contains(name);
        let own = local == Some(name) && !witness;
        let password = secrets.get(&scope, secrets::PASSWORD, values::password, own)?;
        Ok(Member {
            name: name.clone(),
            manager_address: listeners.claim(&scope, name, &host, Key::ManagerPort)?,
            agent_address: listeners.claim(&scope, name, &host, Key::AgentPort)?,
            http_address: listeners.unless_off(&scope, name, &host, Key::HttpPort)?,
            agent_metrics_address: listeners.unless_off(
                &scope,
                name,
                &host,
                Key::AgentMetricsPort,
            )?,
            data_dir,
            thl_dir,
            database: database(&scope, &host, base, password, witness, needs_account)?,
            precedence: scope.get(Key::Precedence, values::precedence)?,
            hooks: Hooks {
                promote: hook(&scope, Key::OnPromote, base)?,
                demote: hook(&scope, Key::OnDemote, base)?,
                start_database: scope.optional(Key::DatabaseStartCommand, values::command)?,
                stop_database: scope.optional(Key::DatabaseStopCommand, values::command)?,
            },
        })
    };
    roster.members.iter().map(member).collect()
}

/// With a directory always, so that it is never looked for in `PATH`.
fn hook(scope: &Scope, key: Key, base: &Path) -> Result<Option<PathBuf>, Fault> {
    let program = scope.optional(key, values::program)?;
    Ok(program.map(|program| Path::new(".").join(base).join(program)))
}

fn address(scope: &Scope, member: &NodeName) -> Result<Host, Fault> {
    match scope.optional(Key::Address, Host::parse)? {
        Some(host) => Ok(host),
        None => Host::parse(member.as_str()).map_err(|problem| scope.blame(Key::Address, problem)),
    }
}

/// A witness needs none of these keys, but those that it is given must be valid.
fn database(
    scope: &Scope,
    address: &Host,
    base: &Path,
    password: Option<Secret>,
    witness: bool,
    needs_account: bool,
) -> Result<Option<Database>, Fault> {
    let host = scope.get(Key::ReplicationHost, Host::parse)?.to_string();
    let port = scope.get(Key::ReplicationPort, values::port)?;
    let user = scope.optional(Key::ReplicationUser, values::user)?;
    let tls_ca = scope.optional(Key::ReplicationTlsCa, values::file)?;
    if witness {
        return Ok(None);
    }
    let missing = |key| scope.blame(key, Problem::Missing);
    let (user, password) = match needs_account {
        true => (user, password),
        false => (
            user.or(Some(String::new())),
            password.or(Some(Secret(String::new()))),
        ),
    };
    Ok(Some(Database {
        address: address.endpoint(port),
        host,
        port,
        user: user.ok_or_else(|| missing(Key::ReplicationUser))?,
        password: password.ok_or_else(|| missing(Key::ReplicationPassword))?,
        tls_ca: tls_ca.map(|file| base.join(file)),
    }))
}

/// The places taken so far, each with the member and the key that took it.
#[derive(Default)]
struct Listeners(Vec<((Host, u16), NodeName, Key)>);

impl Listeners {
    /// Takes the port that `key` gives, and returns `host:port`.
    fn claim(
        &mut self,
        scope: &Scope,
        member: &NodeName,
        host: &Host,
        key: Key,
    ) -> Result<String, Fault> {
        let port = scope.get(key, values::port)?;
        self.take(scope, member, (host, port), key)
    }

    /// As [`Self::claim`], for a listener that can be turned off.
    fn unless_off(
        &mut self,
        scope: &Scope,
        member: &NodeName,
        host: &Host,
        key: Key,
    ) -> Result<Option<String>, Fault> {
        let port = scope.get(key, values::port_or_off)?;
        port.map(|port| self.take(scope, member, (host, port), key))
            .transpose()
    }

    fn take(
        &mut self,
        scope: &Scope,
        member: &NodeName,
        (host, port): (&Host, u16),
        key: Key,
    ) -> Result<String, Fault> {
        let place = (host.canonical(), port);
        if let Some((_, other, other_key)) = self.0.iter().find(|(taken, ..)| *taken == place) {
            let problem = Problem::AddressInUse {
                member: member.clone(),
                address: host.endpoint(port),
                other: other.clone(),
                other_key: other_key.into(),
            };
            return Err(scope.blame(key, problem));
        }
        self.0.push((place, member.clone(), key));
        Ok(host.endpoint(port))
    }
}
