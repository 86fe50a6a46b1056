//! Which service and member a program works on, and how to reach their daemons.

use crate::error::Error;
use crate::managers::{Contact, Managers, Purpose, Roster};
use scheelite_config::{Config, Member};
use scheelite_proto::grpc::{Addressee, Channel};
use scheelite_proto::{NodeName, ServiceName, ServiceView, list_names};
use std::path::{Path, PathBuf};

/// The flags that every program takes, before or after its command.
#[derive(Debug, clap::Args)]
pub struct Common {
    /// The configuration [default: $SCHEELITE_CONFIG, else /etc/scheelite/scheelite.ini]
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    pub conf: Option<PathBuf>,
    /// The service that is meant; any other is refused
    #[arg(long, global = true, display_order = 100)]
    pub service: Option<ServiceName>,
    /// Print JSON
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

impl Common {
    pub fn config(&self) -> Result<Config, Error> {
        let config = load_config(self.conf.as_deref())?;
        check_service(&config, self.service.as_ref()).map_err(Error::Configuration)?;
        Ok(config)
    }

    pub fn site(&self) -> Result<Site, Error> {
        Site::local(self.config()?)
    }
}

pub fn load_config(given: Option<&Path>) -> Result<Config, Error> {
    let config = Config::load(&scheelite_config::locate(given));
    config.map_err(|error| Error::Configuration(error.to_string()))
}

/// Of `-service`.
pub fn check_service(config: &Config, asked: Option<&ServiceName>) -> Result<(), String> {
    match asked.filter(|asked| **asked != config.service) {
        Some(asked) => Err(format!(
            "{} describes the service '{}', not '{asked}'. \
             Name that service's configuration with -conf",
            config.path.display(),
            config.service
        )),
        None => Ok(()),
    }
}

/// One member of a service.
#[derive(Debug, Clone)]
pub struct Site {
    pub config: Config,
    pub member: Member,
}

impl Site {
    /// The member that this host is.
    pub fn local(config: Config) -> Result<Self, Error> {
        match config.local.clone() {
            Some(local) => Self::of(config, &local),
            None => Err(Error::Configuration(format!(
                "this host is not a member of '{}'. Run this on one of {}, or set `node` in {}",
                config.service,
                members(&config),
                config.path.display()
            ))),
        }
    }

    pub fn of(config: Config, node: &NodeName) -> Result<Self, Error> {
        match config.member(node).cloned() {
            Some(member) => Ok(Self { config, member }),
            None => Err(Error::Usage(format!(
                "'{node}' is not a member of '{}'. The members are {}",
                config.service,
                members(&config)
            ))),
        }
    }

    /// For a generated client. It connects at the first call.
    pub fn agent(&self) -> Result<Channel, Error> {
        let Member {
            name,
            agent_address,
            ..
        } = &self.member;
        let tls = crate::managers::tls(self.config.keyring.as_ref())?;
        let channel = Addressee::node(&self.config.service, name).channel(agent_address, &tls);
        channel.map_err(|_| {
            Error::Configuration(format!(
                "the address of {name}, {agent_address:?}, is not host:port"
            ))
        })
    }

    /// All of them, this member's first.
    pub fn managers(&self) -> Managers {
        let others = self.config.members.iter().filter(|it| **it != self.member);
        let in_order = std::iter::once(&self.member).chain(others);
        Managers::new(Roster {
            service: self.config.service.clone(),
            contacts: in_order.map(Contact::of).collect(),
            pinned: false,
            keyring: self.config.keyring.clone(),
        })
    }

    /// The service, as the first manager that answers sees it.
    pub async fn view(&self) -> Result<ServiceView, Error> {
        Ok(self.managers().reach(Purpose::Command).await?.view)
    }
}

fn members(config: &Config) -> String {
    list_names(config.members.iter().map(|member| &member.name))
}
