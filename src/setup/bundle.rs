//! Each host's folder, which becomes its `/etc/scheelite`. It has no key but the host's own.

use super::init::{FILE, PASSWORD_FILE, TLS_DIR, TOKEN_FILE};
use super::server_files::{self, MARIADB_BOOT_SQL};
use crate::family::Family;
use crate::files::{make_private_dirs, write_private};
use anyhow::{Context, Result, ensure};
use scheelite_config::tls::{TRUST_FILE, file_name};
use scheelite_config::{Config, Database};
use scheelite_proto::{Holder, NodeName, list_names};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const HOSTS: &str = "hosts";
const INSTALLED: &str = "/etc/scheelite";

fn hosts(config: &Config) -> BTreeSet<&NodeName> {
    let members = config.members.iter().map(|it| &it.name);
    members.chain(&config.connectors).collect()
}

/// They take the place of any earlier ones, once all have been made.
pub fn write_all(config: &Config, family: Family, all_privileges: bool) -> Result<()> {
    let text = fs_err::read_to_string(&config.path)?;
    let mut bundles = Vec::new();
    for host in hosts(config) {
        let seen = Config::parse(&config.path, &text, host.as_str())?;
        ensure!(
            seen.local.as_ref() == config.member(host).map(|it| &it.name),
            "{} has a `node`, so it is not the same on every host; take that out, and run this with --server alone",
            config.path.display()
        );
        bundles.push((host, files(&seen, host, family, all_privileges)?));
    }
    let folder = config.path.with_file_name(HOSTS);
    for (host, files) in bundles {
        let dir = folder.join(host.as_str());
        if dir.exists() {
            fs_err::remove_dir_all(&dir)?;
        }
        make_private_dirs(&dir.join(TLS_DIR))?;
        for (name, text) in files {
            write_private(&dir.join(name), &text)?;
        }
    }
    Ok(())
}

/// Brings up to date the hosts' copies of this file from the certificates' folder.
pub fn refresh(config: &Config, file: &Path) -> Result<()> {
    for host in hosts(config) {
        let dir = config.path.with_file_name(HOSTS).join(host.as_str());
        let copy = dir.join(TLS_DIR).join(file.file_name().unwrap_or_default());
        if copy.is_file() {
            fs_err::write(copy, fs_err::read(file)?)?;
        }
    }
    Ok(())
}

/// `config` is as `host` sees it.
fn files(
    config: &Config,
    host: &NodeName,
    family: Family,
    all_privileges: bool,
) -> Result<Vec<(PathBuf, String)>> {
    let (member, base) = (config.member(host), config.path.with_file_name(""));
    let database = member.and_then(|it| it.database.as_ref());
    let certificate = |holder| Path::new(TLS_DIR).join(file_name(holder, host.as_str()));
    let present = |file: PathBuf| base.join(&file).exists().then_some(file);
    let server_certificate = database.and_then(|_| present(certificate(Holder::Server)));
    let copied = [
        Some(FILE.into()),
        Some(Path::new(TLS_DIR).join(TRUST_FILE)),
        member.map(|_| certificate(Holder::Node)),
        config
            .connectors
            .contains(host)
            .then(|| certificate(Holder::Connector)),
        server_certificate.clone(),
        member.and_then(|_| present(TOKEN_FILE.into())),
        database.and_then(|_| present(PASSWORD_FILE.into())),
    ];
    let read = |file: PathBuf| Ok((file.clone(), fs_err::read_to_string(base.join(file))?));
    let mut files = copied
        .into_iter()
        .flatten()
        .map(read)
        .collect::<Result<Vec<_>>>()?;
    if let Some(database) = database {
        (config.require_secrets()).context("the hosts' folders need the service's secrets")?;
        let options = options(
            config,
            host,
            database,
            family,
            server_certificate.as_deref(),
        );
        files.push(("scheelite.cnf".into(), options));
        files.push((
            "grants.sql".into(),
            server_files::grants(family, database, all_privileges),
        ));
        files.extend(
            (family == Family::MariaDb).then(|| ("boot.sql".into(), MARIADB_BOOT_SQL.into())),
        );
    }
    Ok(files)
}

fn options(
    config: &Config,
    host: &NodeName,
    database: &Database,
    family: Family,
    certificate: Option<&Path>,
) -> String {
    let installed = Path::new(INSTALLED);
    // By name, so that it outlasts changes to the members. The agents' dumps take ids from 2^31 up.
    let server_id = (crc32c::crc32c(format!("{host}@{}", config.service).as_bytes()) >> 1).max(1);
    let required = server_files::required_options(
        family,
        server_id,
        Path::new("mysql-bin"),
        &installed.join("boot.sql"),
    );
    let tls = certificate.map(|file| {
        let file = installed.join(file).display().to_string();
        // MySQL checks its own certificate against this.
        format!(
            "ssl_ca = {INSTALLED}/{TLS_DIR}/{TRUST_FILE}\nssl_cert = {file}\nssl_key = {file}\n"
        )
    });
    format!(
        "# For the server of {host}. It must be read after the server's other option files.\n[mysqld]\n{required}\
         # Connectors come from other hosts.\nbind_address = *\nport = {}\n{}",
        database.port,
        tls.unwrap_or_default()
    )
}

pub fn instructions(config: &Config, family: Family, dir: &str) -> String {
    let (options_dir, restart) = match family {
        Family::MariaDb => (
            "mariadb.conf.d",
            "systemctl disable --now mariadb.socket\n     systemctl restart mariadb",
        ),
        Family::MySql => ("mysql.conf.d", "systemctl restart mysql"),
    };
    format!(
        "Wrote {dir}, with a folder under {HOSTS}/ for each of {}.
Keep it somewhere safe: it holds the certificate authority, and an operator's certificate.

1. Copy the contents of each host's folder to {INSTALLED} on that host. Then there, as root:
     chown -R mysql: {INSTALLED}
2. On each database host (servers that are in use are for `scheelite adopt` instead):
     install -m 644 {INSTALLED}/scheelite.cnf /etc/mysql/{options_dir}/zz-scheelite.cnf
     {restart}
     {} < {INSTALLED}/grants.sql
     scheelite check --local
3. On each member, and then on each connector's host:
     systemctl enable --now scheelite-agent scheelite-manager
     systemctl enable --now scheelite-connector
4. On any member:
     cctrl -c 'wait {} online 2m; ls'
     scheelite check",
        list_names(hosts(config)),
        family.client(),
        config.first_primary
    )
}
