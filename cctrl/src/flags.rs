//! The command line, and which managers it selects.

use crate::error::Error;
use crate::managers::{Contact, Roster};
use crate::tool::{check_service, load_config, refuse_given};
use clap::Parser;
use scheelite_config::tls::Keyring;
use scheelite_config::{Config, Member};
use scheelite_proto::{ServiceName, list_names};
use std::net::Ipv6Addr;
use std::path::PathBuf;

const AFTER_HELP: &str = "\
Flags take one dash or two. With no -c and no script, commands are read from the terminal or a pipe.
`cctrl -c help` lists the commands.

Exit codes: 0 success, 1 a command failed or was refused, 2 a mistake in the flags, the
configuration or the script, 3 no manager answers, 130 Ctrl-C.";

/// Scheelite's operator shell
#[derive(Debug, Parser)]
#[command(name = "cctrl", version, after_help = AFTER_HELP)]
pub struct Flags {
    /// Run the commands in this file
    #[arg(group = "source")]
    pub script: Option<PathBuf>,
    /// Run these commands, separated by ';'
    #[arg(short, group = "source", allow_hyphen_values = true)]
    pub commands: Option<String>,
    /// Run the commands in this file
    #[arg(short, group = "source")]
    pub file: Option<PathBuf>,
    /// The configuration [default: $SCHEELITE_CONFIG, else /etc/scheelite/scheelite.ini]
    #[arg(long, value_name = "FILE")]
    conf: Option<PathBuf>,
    /// Print one JSON object for each command
    #[arg(long)]
    pub json: bool,
    /// Start in expert mode, which asks no questions
    #[arg(long)]
    pub expert: bool,
    /// Answer every question with yes
    #[arg(short)]
    pub yes: bool,
    /// Use only this member's manager, or with -port any host's
    #[arg(long)]
    host: Option<String>,
    /// The manager's port
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// The service that is meant; any other is refused
    #[arg(long)]
    service: Option<ServiceName>,
    /// Neither read nor write ~/.cctrl_history
    #[arg(long)]
    pub no_history: bool,
    /// Start at /, outside the service
    #[arg(long)]
    pub multi: bool,
    /// Show the logical view, which is the only one
    #[arg(long = "logical")]
    _logical: bool,
    #[arg(long, hide = true)]
    admin: bool,
    #[arg(long, hide = true)]
    physical: bool,
    #[arg(long, hide = true)]
    proxy: bool,
}

impl Flags {
    pub fn refuse_meaningless(&self) -> Result<(), Error> {
        refuse_given(&[
            (self.admin, "-admin", "every command is always available"),
            (
                self.physical,
                "-physical",
                "the logical view is the only one",
            ),
            (self.proxy, "-proxy", "any manager takes any command"),
        ])
    }

    pub fn roster(&self) -> Result<Roster, Error> {
        if let (None, Some(host), Some(port), Some(service)) =
            (&self.conf, &self.host, self.port, &self.service)
        {
            let keyring = Keyring::from_environment(service);
            return Ok(only(service, outsider(host, port)?, keyring));
        }
        self.roster_from(&load_config(self.conf.as_deref())?)
    }

    fn roster_from(&self, config: &Config) -> Result<Roster, Error> {
        let (service, keyring) = (&config.service, config.keyring.clone());
        check_service(config, self.service.as_ref()).map_err(Error::Usage)?;
        let first = match &self.host {
            Some(host) => member_named(config, host),
            None => config.local.as_ref().and_then(|name| config.member(name)),
        };
        match (first, &self.host, self.port) {
            (Some(member), _, Some(port)) => Ok(only(service, on_port(member, port), keyring)),
            (None, Some(host), Some(port)) => Ok(only(service, outsider(host, port)?, keyring)),
            (None, Some(host), None) => Err(Error::Usage(format!(
                "'{host}' is not a member of '{service}'. The members are {}; \
                 to reach any other host, give -port too",
                list_names(config.members.iter().map(|member| &member.name))
            ))),
            (None, None, Some(_)) => Err(Error::Usage(format!(
                "-port needs -host, because this host is not a member of '{service}'"
            ))),
            (first, host, None) => {
                let others = config.members.iter().filter(|other| Some(*other) != first);
                Ok(Roster {
                    service: service.clone(),
                    contacts: first.into_iter().chain(others).map(Contact::of).collect(),
                    pinned: host.is_some(),
                    keyring,
                })
            }
        }
    }
}

fn member_named<'a>(config: &'a Config, host: &str) -> Option<&'a Member> {
    let host = host.to_ascii_lowercase();
    let name = host.strip_suffix(&format!("@{}", config.service));
    config.member(&name.unwrap_or(&host).parse().ok()?)
}

/// An address that the configuration does not give may belong to another cluster, so the
/// configured members are no substitute for it.
fn only(service: &ServiceName, contact: Contact, keyring: Option<Keyring>) -> Roster {
    Roster {
        service: service.clone(),
        contacts: vec![contact],
        pinned: true,
        keyring,
    }
}

fn on_port(member: &Member, port: u16) -> Contact {
    Contact {
        address: scheelite_config::with_port(&member.manager_address, port),
        ..Contact::of(member)
    }
}

fn outsider(host: &str, port: u16) -> Result<Contact, Error> {
    let address = match host.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        Ok(ip) => format!("[{ip}]:{port}"),
        Err(_) => {
            let name = host.parse::<scheelite_proto::NodeName>();
            let name = name.map_err(|error| Error::Usage(format!("-host: {error}")))?;
            format!("{name}:{port}")
        }
    };
    Ok(Contact {
        node: None,
        address,
    })
}
