//! `scheelite certificate`: issuing, renewing and listing.

use super::bundle;
use crate::files::make_private_dirs;
use crate::{Conf, say};
use anyhow::{Context, Result, bail, ensure};
use scheelite_config::tls::{self, Authority, LONGEST_VALIDITY_DAYS, USUAL_VALIDITY_DAYS};
use scheelite_config::{Config, Database};
use scheelite_proto::{Holder, Identity, NodeName, Timestamp};
use std::net::IpAddr;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Certificate {
    #[command(flatten)]
    conf: Conf,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each certificate's holder, and when it expires
    List,
    /// Write a new key and certificate; with no role, renew all that are in the folder
    Issue {
        /// node, connector, operator, viewer, or server for a database server
        #[arg(value_parser = role)]
        role: Option<Holder>,
        /// The host, or the person [default for a person: the role]
        name: Option<NodeName>,
        /// For how long it is valid
        #[arg(long, default_value_t = USUAL_VALIDITY_DAYS)]
        #[arg(value_parser = clap::value_parser!(u16).range(1..=LONGEST_VALIDITY_DAYS.into()))]
        days: u16,
        /// Another name or IP address that clients know the host by; can be repeated
        #[arg(long = "host", value_name = "NAME", requires = "role", value_parser = host)]
        hosts: Vec<String>,
    },
    /// Make another authority for all later certificates; the earlier ones stay trusted
    NewAuthority,
    /// Stop trusting the earlier authorities, and all that they issued
    RetireAuthorities,
}

fn role(text: &str) -> Result<Holder, &'static str> {
    (text.parse()).map_err(|_| "the roles are node, connector, operator, viewer and server")
}

fn host(text: &str) -> Result<String, &'static str> {
    let valid = text.parse::<IpAddr>().is_ok() || text.parse::<NodeName>().is_ok();
    (valid.then(|| text.to_ascii_lowercase()))
        .ok_or("give a host name or an IP address, without a port")
}

/// A certificate to be issued.
struct Order {
    to: Identity,
    /// Besides those that the configuration gives it.
    hosts: Vec<String>,
    days: u16,
}

impl Order {
    fn issue(mut self, config: &Config, authority: &Authority) -> Result<PathBuf> {
        self.hosts.extend(hosts(config, &self.to));
        self.hosts.sort();
        self.hosts.dedup();
        Ok(authority.issue(&self.to, &self.hosts, self.days)?)
    }
}

impl Certificate {
    pub fn run(self) -> Result<()> {
        let config = self.conf.load()?;
        let dir = folder(&config)?;
        let changed = match self.action {
            Action::List => return list(dir),
            Action::Issue {
                role,
                name,
                days,
                hosts,
            } => {
                let orders = match role {
                    Some(holder) => vec![Order {
                        to: named(&config, holder, name.as_ref())?,
                        hosts,
                        days,
                    }],
                    None => renewals(&config, dir, days)?,
                };
                let authority = Authority::open(dir)?;
                let issue = |order: Order| order.issue(&config, &authority);
                orders.into_iter().map(issue).collect::<Result<_>>()?
            }
            Action::NewAuthority => {
                make_private_dirs(dir)?;
                Authority::create(dir, &config.service)?;
                vec![dir.join(tls::TRUST_FILE)]
            }
            Action::RetireAuthorities => vec![retire_authorities(dir)?],
        };
        for file in changed {
            bundle::refresh(&config, &file)?;
            say!("Wrote {}", file.display())?;
        }
        Ok(say!(
            "Copy each to the `tls-directory` of those who use it. Daemons take it up as they run."
        )?)
    }
}

/// Makes whatever the service lacks: an authority, and a certificate for each host and each kind of person.
pub fn certify_all(config: &Config) -> Result<()> {
    let dir = folder(config)?;
    make_private_dirs(dir)?;
    let authority = match dir.join(tls::TRUST_FILE).exists() {
        true => Authority::open(dir)?,
        false => Authority::create(dir, &config.service)?,
    };
    let members = config
        .members
        .iter()
        .map(|it| (Holder::Node, Some(&it.name)));
    let connectors = config
        .connectors
        .iter()
        .map(|it| (Holder::Connector, Some(it)));
    let people = [(Holder::Operator, None), (Holder::Viewer, None)];
    let trusts_us = |it: &Database| it.tls_ca == Some(dir.join(tls::TRUST_FILE));
    let servers = (config.members.iter())
        .filter(|it| it.database.as_ref().is_some_and(trusts_us))
        .map(|it| (Holder::Server, Some(&it.name)));
    for (holder, name) in members.chain(connectors).chain(servers).chain(people) {
        let to = named(config, holder, name)?;
        if !dir.join(tls::file_name(holder, &to.name)).exists() {
            let (hosts, days) = (Vec::new(), USUAL_VALIDITY_DAYS);
            Order { to, hosts, days }.issue(config, &authority)?;
        }
    }
    Ok(())
}

fn retire_authorities(dir: &Path) -> Result<PathBuf> {
    let (authority, mut older) = (Authority::open(dir)?, in_folder(dir)?);
    older.retain(|(_, it)| it.identity.is_some() && !authority.has_issued(it));
    let files: Vec<_> = older.into_iter().map(|(file, _)| file).collect();
    ensure!(
        files.is_empty(),
        "an earlier authority issued {}; run `scheelite certificate issue` and hand those out, or delete them",
        files.join(", ")
    );
    Ok(authority.trust_alone()?)
}

fn folder(config: &Config) -> Result<&Path> {
    let none = || format!("{} has no `tls-directory`; set it", config.path.display());
    Ok(&config.keyring.as_ref().with_context(none)?.dir)
}

fn named(config: &Config, holder: Holder, name: Option<&NodeName>) -> Result<Identity> {
    let name = match (holder, name) {
        (Holder::Operator | Holder::Viewer, None) => holder.to_string(),
        (_, None) => bail!("name the host, as in `scheelite certificate issue {holder} db1`"),
        (_, Some(name)) => {
            let listed = match holder {
                Holder::Node | Holder::Server => config.member(name).is_some(),
                Holder::Connector => config.connectors.contains(name),
                Holder::Operator | Holder::Viewer => true,
            };
            ensure!(
                listed,
                "{} does not list {name} as that; add it there first",
                config.path.display()
            );
            name.to_string()
        }
    };
    let service = config.service.clone();
    Ok(Identity {
        service,
        holder,
        name,
    })
}

/// The names by which HTTPS and SQL clients may know the holder.
fn hosts(config: &Config, to: &Identity) -> Vec<String> {
    if matches!(to.holder, Holder::Operator | Holder::Viewer) {
        return Vec::new();
    }
    let member = config.members.iter().find(|it| it.name.as_str() == to.name);
    let mut hosts = vec![to.name.clone(), "localhost".into(), "127.0.0.1".into()];
    hosts.extend(member.map(|it| it.host()));
    hosts.extend(member.and_then(|it| Some(it.database.as_ref()?.host.clone())));
    // A client of a connector checks the server's certificate against the connector's name.
    let connectors = config
        .connectors
        .iter()
        .filter(|_| to.holder == Holder::Server);
    hosts.extend(connectors.map(NodeName::to_string));
    hosts
}

fn in_folder(dir: &Path) -> Result<Vec<(String, tls::Certificate)>> {
    let mut found = Vec::new();
    for entry in fs_err::read_dir(dir)? {
        let entry = entry?;
        let file = entry.file_name().to_string_lossy().into_owned();
        if file.ends_with(".pem") {
            let certificates = tls::Certificate::all_in(&entry.path())?;
            found.extend(certificates.into_iter().map(|it| (file.clone(), it)));
        }
    }
    found.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(found)
}

/// Without the hosts that have left the service. A named person's gets no more time than it had left.
fn renewals(config: &Config, dir: &Path, days: u16) -> Result<Vec<Order>> {
    let again = |(_, earlier): (String, tls::Certificate)| {
        let left = earlier.days_left(Timestamp::now());
        let Identity { holder, name, .. } = earlier.identity?;
        let to = named(config, holder, Some(&name.parse().ok()?)).ok()?;
        let personal =
            matches!(holder, Holder::Operator | Holder::Viewer) && name != holder.to_string();
        let (hosts, days) = (earlier.hosts, if personal { days.min(left) } else { days });
        (days > 0).then_some(Order { to, hosts, days })
    };
    Ok(in_folder(dir)?.into_iter().filter_map(again).collect())
}

fn list(dir: &Path) -> Result<()> {
    for (
        file,
        tls::Certificate {
            identity, expiry, ..
        },
    ) in in_folder(dir)?
    {
        let holder = identity.map_or("authority".into(), |it| {
            format!("{} {}", it.holder, it.name)
        });
        let warning = tls::expiry_warning(expiry, Timestamp::now());
        let warning = warning.map(|it| format!("  ({it})")).unwrap_or_default();
        say!("{file:<24} {holder:<24} until {}{warning}", expiry.date())?;
    }
    Ok(())
}
