//! `scheelite init`: one folder with everything that a service's hosts need.

use super::{bundle, certify_all};
use crate::family::{AGENT_USER, Family};
use crate::files::{make_private_dirs, random_secret, write_private};
use crate::programs::shell_word;
use crate::say;
use anyhow::{Context, Result, bail, ensure};
use scheelite_config::{Config, shared_text};
use scheelite_proto::{NodeName, ServiceName, list_names};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub const FILE: &str = "scheelite.ini";
pub const PASSWORD_FILE: &str = "replication-password";
pub const TOKEN_FILE: &str = "api-token";
pub const TLS_DIR: &str = "tls";
const SERVERS_FILE: &str = "servers.json";

pub const EXAMPLES: &str = "Examples:
  scheelite init --server mariadb --members db1,db2,db3 --connectors app1
  scheelite init --server mysql --members db1=10.0.0.11,db2=10.0.0.12 --witnesses db3=10.0.0.13
  scheelite init --server mysql --from /etc/tungsten/tungsten.ini
  scheelite init --server mysql     after editing scheelite-setup/scheelite.ini, to write the hosts' folders again";

#[derive(clap::Args)]
pub struct Init {
    /// The family of the database servers
    #[arg(long, ignore_case = true)]
    server: Family,
    /// The database hosts, as `hostname` names them; the first becomes the primary
    #[arg(
        long,
        value_name = "NAME[=ADDRESS]",
        value_delimiter = ',',
        conflicts_with = "from"
    )]
    members: Vec<Host>,
    /// Hosts that vote and store the log, and have no database
    #[arg(
        long,
        value_name = "NAME[=ADDRESS]",
        value_delimiter = ',',
        requires = "members"
    )]
    witnesses: Vec<Host>,
    /// Hosts that run a connector
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "members")]
    connectors: Vec<NodeName>,
    /// The service's name [default: alpha]
    #[arg(long, requires = "members")]
    service: Option<ServiceName>,
    /// Take the service from a tungsten.ini, or from a scheelite.ini of your own
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Give the agent every privilege, so that replicas can replay `GRANT ALL ON *.*`
    #[arg(long)]
    all_privileges: bool,
    /// The folder to write; keep it safe, as it holds the certificate authority
    #[arg(long, default_value = "scheelite-setup")]
    dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Servers {
    family: Family,
    all_privileges: bool,
}

#[derive(Clone)]
struct Host {
    name: NodeName,
    address: Option<String>,
}

impl FromStr for Host {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.splitn(2, '=').map(str::trim);
        let (name, address) = (parts.next().unwrap_or_default().parse()?, parts.next());
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.:[]".contains(c);
        ensure!(
            address.is_none_or(|it| it.chars().all(plain)),
            "an address is a host name or an IP address"
        );
        let address = address.map(String::from);
        Ok(Self { name, address })
    }
}

impl Init {
    pub fn run(self) -> Result<()> {
        let (file, dir) = (self.dir.join(FILE), shell_word(&self.dir));
        match (self.draft()?, file.exists()) {
            (Some(draft), false) => draft.write(&self.dir)?,
            (None, true) => {}
            (Some(_), true) => bail!(
                "{dir} already holds a service. Edit its {FILE} and run this with --server alone, or name another --dir"
            ),
            (None, false) => {
                bail!("{dir} holds no service yet; describe one with --members or --from")
            }
        }
        let config = Config::load(&file)?;
        ensure!(
            config
                .keyring
                .as_ref()
                .is_some_and(|it| it.dir == config.path.with_file_name(TLS_DIR)),
            "make {} say `tls-directory = {TLS_DIR}`, where the certificates go, and run this with --server alone",
            file.display()
        );
        let servers = self.servers()?;
        certify_all(&config)?;
        bundle::write_all(&config, servers.family, servers.all_privileges)?;
        Ok(say!(
            "{}",
            bundle::instructions(&config, self.server, &dir)
        )?)
    }

    /// What was asked for in this run or an earlier one, so that a host added later is like the rest.
    fn servers(&self) -> Result<Servers> {
        let (file, mut servers) = (
            self.dir.join(SERVERS_FILE),
            Servers {
                family: self.server,
                all_privileges: self.all_privileges,
            },
        );
        if file.exists() {
            let way_out = || format!("delete {} to choose afresh", file.display());
            let earlier: Servers =
                serde_json::from_slice(&fs_err::read(&file)?).with_context(way_out)?;
            let family = earlier.family;
            ensure!(
                family == self.server,
                "this service is for {family}; correct --server, or {}",
                way_out()
            );
            servers.all_privileges |= earlier.all_privileges;
            fs_err::remove_file(&file)?;
        }
        write_private(&file, &(serde_json::to_string(&servers)? + "\n"))?;
        Ok(servers)
    }

    fn draft(&self) -> Result<Option<Draft>> {
        let described = |primary: &Host| Draft::new(self.described(&primary.name));
        match &self.from {
            Some(source) => Draft::taken_from(source).map(Some),
            None => Ok(self.members.first().map(described)),
        }
    }

    fn described(&self, primary: &NodeName) -> String {
        let service = self.service.as_ref().map_or("alpha", ServiceName::as_str);
        let names = |hosts: &[Host]| list_names(hosts.iter().map(|it| &it.name));
        let lists = [
            ("members", names(&self.members)),
            ("witnesses", names(&self.witnesses)),
            ("connectors", list_names(&self.connectors)),
        ];
        let lists = lists.iter().filter(|(_, names)| !names.is_empty());
        let lists: String = lists
            .map(|(key, names)| format!("{key} = {names}\n"))
            .collect();
        let hosts = self.members.iter().chain(&self.witnesses);
        let addresses = hosts.filter_map(|it| Some((&it.name, it.address.as_ref()?)));
        let everywhere = match addresses.clone().any(|(_, address)| address.contains(':')) {
            true => "::",
            false => "0.0.0.0",
        };
        let section = |(name, address)| format!("\n[{service}.{name}]\naddress = {address}\n");
        let sections: String = addresses.map(section).collect();
        format!(
            "listen-address = {everywhere}
replication-user = {AGENT_USER}

[{service}]
master = {primary}
{lists}{sections}"
        )
    }
}

/// A service that has no folder yet.
struct Draft {
    /// It goes on from within `[defaults]`.
    text: String,
    password: String,
    token: String,
}

impl Draft {
    fn new(text: String) -> Self {
        let (password, token) = (random_secret(), random_secret());
        Self {
            text,
            password,
            token,
        }
    }

    /// The secrets move to files of their own, which only the hosts that need them are given.
    fn taken_from(source: &Path) -> Result<Self> {
        let config = Config::load(source)?;
        for key in &config.idle_keys {
            say!("Left out: {key}")?;
        }
        let listening = config
            .listen_address
            .map_or("listen-address = 0.0.0.0\n", |_| "");
        let mut draft = Self::new(format!("{listening}\n{}", shared_text(source)?));
        // A secret outside the file is read only for the host that the file is seen from.
        let text = fs_err::read_to_string(source)?;
        let mut passwords = BTreeSet::new();
        for member in &config.members {
            let seen = Config::parse(&config.path, &text, member.name.as_str())?;
            seen.require_secrets()?;
            let own = seen
                .local
                .as_ref()
                .and_then(|it| seen.member(it)?.database.as_ref());
            passwords.extend(own.map(|it| it.password.expose().to_owned()));
            draft.token = seen
                .api_token
                .map_or(draft.token, |it| it.expose().to_owned());
        }
        let password = passwords
            .pop_first()
            .filter(|it| passwords.is_empty() && !it.is_empty());
        draft.password = password.with_context(|| {
            format!("{} must give every database host the same replication-password, and not an empty one", source.display())
        })?;
        Ok(draft)
    }

    /// Nothing is written unless the text is valid.
    fn write(self, dir: &Path) -> Result<()> {
        let text = format!(
            "# The same on every host. Paths are relative to this file.
[defaults]
tls-directory = {TLS_DIR}
replication-password-file = {PASSWORD_FILE}
api-token-file = {TOKEN_FILE}
{}",
            self.text
        );
        Config::parse(Path::new(FILE), &text, "")
            .context("that gives a configuration which is not valid")?;
        make_private_dirs(dir)?;
        write_private(&dir.join(PASSWORD_FILE), &(self.password + "\n"))?;
        write_private(&dir.join(TOKEN_FILE), &(self.token + "\n"))?;
        write_private(&dir.join(FILE), &text)
    }
}
