//! Making a new sandbox's files.

use super::connector::CONNECTOR;
use super::netns::Netns;
use super::ports::Block;
use super::record::{Options, Record};
use super::server;
use super::{Sandbox, my_cnf};
use crate::family::Family;
use crate::files::{random_secret, write_private};
use crate::programs::{program, shell_word};
use crate::setup;
use anyhow::{Context, Result, ensure};
use scheelite_config::Config;
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// What `sockaddr_un` has room for.
const LONGEST_SOCKET_PATH: usize = 107;

impl Sandbox {
    /// Checks everything before it makes anything, and takes back what it made if it fails.
    pub(super) fn create(dir: &Path, options: &Options, ports: &Block) -> Result<Self> {
        let sandbox = Self::new(Record::new(resolve(dir)?, options, random_secret())?)?;
        let agent_password = random_secret();
        sandbox.check(ports, &agent_password)?;

        fs_err::create_dir_all(&sandbox.record.dir)?;
        // Of two commands that found the folder empty, only one gets past this.
        sandbox
            .folders()
            .try_for_each(|dir| make_private_dir(&dir))?;
        if let Err(error) = sandbox.fill(ports, &agent_password) {
            for dir in sandbox.folders() {
                // The first error is the one worth reporting.
                let _ = fs_err::remove_dir_all(dir);
            }
            return Err(error);
        }
        Ok(sandbox)
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let nodes = self.nodes.iter().map(|node| node.dir.clone());
        nodes.chain([self.connector().dir, self.tls_dir()])
    }

    /// One for all of its hosts.
    pub(super) fn tls_dir(&self) -> PathBuf {
        self.record.dir.join("tls")
    }

    fn check(&self, ports: &Block, agent_password: &str) -> Result<()> {
        check_vacant(&self.record.dir)?;
        program("scheelite-agent")?;
        program("scheelite-manager")?;
        program("scheelite-connector")?;
        self.nodes.iter().try_for_each(|node| {
            check_path(&node.socket())?;
            if let Some(file) = node.netns.as_ref().map(Netns::file) {
                let shown = file.display();
                ensure!(
                    file.exists(),
                    "{shown} is missing; make it with `ip netns add`"
                );
            }
            let text = self.config_text(node.name.as_str(), ports, agent_password);
            Config::parse(&node.config_file(), &text, node.name.as_str())
                .context("these options give a configuration that is not valid")?;
            Ok(())
        })
    }

    fn fill(&self, ports: &Block, agent_password: &str) -> Result<()> {
        let mut installed = None;
        for node in &self.nodes {
            write_private(
                &node.config_file(),
                &self.config_text(node.name.as_str(), ports, agent_password),
            )?;
            if node.witness {
                continue;
            }
            let (family, port) = (self.record.server.family, ports.of(node.number).database);
            let server_config = my_cnf::text(family, node, port, &self.record.server_settings);
            write_private(&node.server_config_file(), &server_config)?;
            if family == Family::MariaDb {
                write_private(&node.server_boot_file(), setup::MARIADB_BOOT_SQL)?;
            }
            fs_err::create_dir(node.binlog_dir())?;
            fs_err::create_dir(node.server_tmp_dir())?;
            match installed.replace(node) {
                Some(earlier) => server::copy_data(earlier, node)?,
                None => (self.record.server).install(node, self.password(), agent_password)?,
            }
        }
        let text = self.config_text(CONNECTOR, ports, agent_password);
        write_private(&self.connector().config_file(), &text)?;
        if self.record.tls {
            setup::certify_all(&self.node("db1")?.config()?)?;
        }
        // Last, since it is what makes the folder a sandbox.
        self.record.write()
    }
}

/// The real, absolute path of a folder that may not exist yet.
fn resolve(dir: &Path) -> Result<PathBuf> {
    let dir = std::path::absolute(dir)?;
    let existing = dir.ancestors().find(|path| path.exists()).unwrap_or(&dir);
    let mut real = fs_err::canonicalize(existing)?;
    for step in dir.strip_prefix(existing)? {
        if step == ".." {
            real.pop();
        } else {
            real.push(step);
        }
    }
    Ok(real)
}

fn check_vacant(dir: &Path) -> Result<()> {
    let vacant = match fs_err::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => true,
        entries => entries?.next().is_none(),
    };
    ensure!(
        vacant,
        "{} is not empty and is not a sandbox; name a new or empty folder with --dir",
        shell_word(dir)
    );
    Ok(())
}

/// A node's socket is the path that asks the most of the folder's name.
fn check_path(socket: &Path) -> Result<()> {
    // Option files give quotes and backslashes a meaning, and the server splits tmpdir at colons.
    let awkward = |c: char| c.is_control() || "\"\\:".contains(c);
    let text = socket.to_str().filter(|text| !text.contains(awkward));
    let text = text.with_context(|| {
        format!(
            "the server cannot use the path {socket:?}; choose a --dir whose full path is UTF-8, \
             with no double quote, backslash, colon or control character"
        )
    })?;
    ensure!(
        text.len() <= LONGEST_SOCKET_PATH,
        "{text} is too long for a Unix socket ({} bytes, of at most {LONGEST_SOCKET_PATH}); \
         choose a --dir with a shorter full path",
        text.len()
    );
    Ok(())
}

fn make_private_dir(dir: &Path) -> Result<()> {
    let made = std::fs::DirBuilder::new().mode(0o700).create(dir);
    made.with_context(|| format!("cannot create {}", dir.display()))
}
