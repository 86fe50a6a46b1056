//! What a sandbox was made with, as `sandbox.json` keeps it.

use super::my_cnf::ServerSetting;
use super::netns::Netns;
use super::server::Server;
use super::settings::Setting;
use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub const MOST_MEMBERS: u16 = 9;
const DEFAULT_NODES: u16 = 3;

const FILE: &str = "sandbox.json";
/// Covers the whole folder: this file, the pid files and where everything lies.
const FORMAT: u32 = 1;

/// An option left out is the default for a new sandbox, and agrees with any existing one.
#[derive(Args, Default)]
pub struct Options {
    /// How many members have a database [default: 3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MOST_MEMBERS.into()))]
    nodes: Option<u16>,
    /// How many more members only vote and store the log [default: 0]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(0..MOST_MEMBERS.into()))]
    witnesses: Option<u16>,
    /// The folder that holds mariadbd or mysqld [default: from PATH, else /usr/sbin]
    #[arg(long, value_name = "DIR")]
    server_dir: Option<PathBuf>,
    /// Add a key to the service's configuration; can be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Setting>,
    /// Add an option to each server's my.cnf; can be repeated
    #[arg(long = "server-set", value_name = "NAME=VALUE")]
    server_settings: Vec<ServerSetting>,
    /// Run the next member in this network namespace, at this address; give one for each member
    #[arg(long = "netns", value_name = "NAME=ADDRESS")]
    namespaces: Vec<Netns>,
    /// Give a new sandbox the first free ports from this one up [default: at random, from 15000 up]
    #[arg(long, value_name = "PORT", value_parser = value_parser!(u16).range(1024..))]
    pub ports_from: Option<u16>,
    /// Let the daemons talk without TLS
    #[arg(long)]
    no_tls: bool,
}

impl Options {
    pub fn for_servers_in(server_dir: Option<PathBuf>) -> Self {
        Self {
            server_dir,
            ..Self::default()
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// Absolute. The nodes' configuration files repeat it.
    pub dir: PathBuf,
    pub server: Server,
    pub nodes: u16,
    pub witnesses: u16,
    pub settings: BTreeMap<String, String>,
    pub server_settings: BTreeMap<String, String>,
    /// One for each member, or none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<Netns>,
    pub password: String,
    /// `--set api-token` takes its place.
    pub api_token: String,
    pub tls: bool,
}

impl Record {
    pub fn new(dir: PathBuf, options: &Options, password: String) -> Result<Self> {
        let nodes = options.nodes.unwrap_or(DEFAULT_NODES);
        let witnesses = options.witnesses.unwrap_or(0);
        ensure!(
            nodes + witnesses <= MOST_MEMBERS,
            "a sandbox has at most {MOST_MEMBERS} members; lower --nodes or --witnesses"
        );
        let members = usize::from(nodes + witnesses);
        ensure!(
            [0, members].contains(&options.namespaces.len()),
            "give --netns once for each of the {members} members, or not at all"
        );
        Ok(Self {
            format: FORMAT,
            dir,
            server: Server::find(options.server_dir.as_deref())?,
            nodes,
            witnesses,
            settings: options.settings(),
            server_settings: options.server_settings(),
            namespaces: options.namespaces.clone(),
            password,
            api_token: crate::files::random_secret(),
            tls: !options.no_tls,
        })
    }

    /// None if `dir` holds no sandbox.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(FILE);
        let text = match fs_err::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let record =
            Self::parse(&text).with_context(|| format!("cannot use {}", path.display()))?;
        // A copy would start and stop the original's servers.
        ensure!(
            record.dir.canonicalize().ok() == Some(fs_err::canonicalize(dir)?),
            "this sandbox was made in {} and works only there; move it back or make a new one",
            record.dir.display()
        );
        Ok(Some(record))
    }

    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let Header { format } = serde_json::from_str(text)?;
        ensure!(
            format == FORMAT,
            "it has format {format} and this version reads format {FORMAT}; use a newer scheelite"
        );
        Ok(serde_json::from_str(text)?)
    }

    pub fn write(&self) -> Result<()> {
        crate::files::write_private(&self.dir.join(FILE), &serde_json::to_string_pretty(self)?)
    }

    /// Refuses options that this sandbox was not made with.
    pub fn confirm(&self, options: &Options) -> Result<()> {
        let same = |agrees: bool, made: String| {
            ensure!(
                agrees,
                "the sandbox in {} was made {made}; leave that option out, or use another folder",
                self.dir.display()
            );
            Ok(())
        };
        same(
            options.nodes.is_none_or(|n| n == self.nodes),
            format!("with --nodes {}", self.nodes),
        )?;
        same(
            options.witnesses.is_none_or(|n| n == self.witnesses),
            format!("with --witnesses {}", self.witnesses),
        )?;
        same(
            options.namespaces.is_empty() || options.namespaces == self.namespaces,
            "without these --netns".into(),
        )?;
        same(!(options.no_tls && self.tls), "without --no-tls".into())?;
        if let Some(dir) = &options.server_dir {
            same(
                Server::find(Some(dir))? == self.server,
                format!("with the server {}, not this --server-dir", self.server),
            )?;
        }
        for (name, value) in options.server_settings() {
            same(
                self.server_settings.get(&name) == Some(&value),
                format!("without this --server-set {name}"),
            )?;
        }
        options.settings().iter().try_for_each(|(key, value)| {
            same(
                self.settings.get(key) == Some(value),
                format!("without this --set {key}"),
            )
        })
    }
}

impl Options {
    /// Of two values for one key, the later counts.
    fn settings(&self) -> BTreeMap<String, String> {
        let settings = self.settings.iter().cloned();
        settings.map(|set| (set.key, set.value)).collect()
    }

    fn server_settings(&self) -> BTreeMap<String, String> {
        let settings = self.server_settings.iter().cloned();
        settings.map(|set| (set.name, set.value)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_is_refused_by_name() {
        let refusal = Record::parse(r#"{"format": 2, "nodes": []}"#).err();
        assert!(refusal.unwrap().to_string().contains("format 2"));
    }
}
