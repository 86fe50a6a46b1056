//! Scheelite's configuration file and its validation, and the command-line habits that every
//! program shares.
//!
//! A file passes through `ini` (lines), `settings` (which section speaks for whom) and `resolve`
//! (the rules between keys). `secrets` fetches what the file only points to, and `tls` handles certificates.

mod connector;
mod error;
mod flags;
mod host;
mod ini;
mod keys;
mod model;
mod network;
mod resolve;
mod rewrite;
mod secrets;
mod settings;
mod suggest;
pub mod tls;
mod tungsten;
mod values;

pub use connector::Connector;
pub use error::{ConfigError, Problem};
pub use flags::long_flags;
pub use host::{host_of, port_of, with_port};
pub use model::*;
pub use rewrite::{redacted_text, shared_text};
pub use suggest::suggest;
pub use tungsten::IdleKey;
pub use values::MOST_CHANNELS;

use error::Fault;
use keys::Key;
use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{self, Read},
    path::{self, Path, PathBuf},
};

const LARGEST_FILE: usize = 1 << 20;

/// The file to read: `-conf`, else `$SCHEELITE_CONFIG`, else `/etc/scheelite/scheelite.ini`.
pub fn locate(flag: Option<&Path>) -> PathBuf {
    choose(flag, env::var_os("SCHEELITE_CONFIG"))
}

fn choose(flag: Option<&Path>, variable: Option<OsString>) -> PathBuf {
    let variable = variable.filter(|path| !path.is_empty());
    flag.map(Path::to_owned)
        .or(variable.map(PathBuf::from))
        .unwrap_or_else(|| "/etc/scheelite/scheelite.ini".into())
}

fn read(path: &Path) -> Result<String, ConfigError> {
    let refuse = |problem| Fault::from(problem).in_file(path);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, &error))?;
    if bytes.len() > LARGEST_FILE {
        return Err(refuse(Problem::TooLarge));
    }
    String::from_utf8(bytes).map_err(|_| refuse(Problem::NotUtf8))
}

fn unreadable(path: &Path, error: &io::Error) -> ConfigError {
    let problem = match error.kind() {
        io::ErrorKind::PermissionDenied => Problem::Forbidden,
        _ => Problem::Unreadable(error.to_string()),
    };
    Fault::from(problem).in_file(path)
}

impl Config {
    /// Reads and validates a file. Every path in the result is absolute.
    pub fn load(path: &Path) -> Result<Config, ConfigError> {
        let text = read(path)?;
        let path = path::absolute(path).map_err(|error| unreadable(path, &error))?;
        Self::parse(&path, &text, &gethostname::gethostname().to_string_lossy())
    }

    /// Validates `text` as the content of `path`, seen from the host called `hostname`.
    pub fn parse(path: &Path, text: &str, hostname: &str) -> Result<Config, ConfigError> {
        if text.len() > LARGEST_FILE {
            return Err(Fault::from(Problem::TooLarge).in_file(path));
        }
        ini::read(text)
            .and_then(|(sections, idle_keys)| {
                resolve::config(
                    &settings::Settings::new(sections)?,
                    idle_keys,
                    path,
                    hostname,
                )
            })
            .map_err(|fault| fault.in_file(path))
    }

    /// What to say when the port that `key` sets cannot be opened.
    pub fn cannot_listen(&self, address: &str, key: &str) -> String {
        let path = self.path.display();
        format!("cannot listen on {address}; check `address` and `{key}` in {path}")
    }

    /// The local member, provided that a daemon may start with this configuration.
    pub fn daemon_member(&self) -> Result<&Member, ConfigError> {
        let Some(local) = self.local.as_ref().and_then(|name| self.member(name)) else {
            let members = self.members.iter().map(|member| member.name.clone());
            return Err(self.refuse(Key::Node, Problem::NoLocalMember(members.collect())));
        };
        self.check_network()?;
        self.check_member_host(local)?;
        self.require_secrets().map(|()| local)
    }

    /// For a program that needs this host's password or token, which may lie outside the file.
    pub fn require_secrets(&self) -> Result<(), ConfigError> {
        self.unread_secret.clone().map_or(Ok(()), Err)
    }

    /// The local connector, provided that it may start.
    pub fn daemon_connector(&self) -> Result<&Connector, ConfigError> {
        let local = self.connector.as_ref();
        let local = local.ok_or_else(|| self.refuse(Key::Connectors, Problem::NoLocalConnector))?;
        self.check_network()?;
        self.check_connector_host(local).map(|()| local)
    }

    fn refuse(&self, key: Key, problem: Problem) -> ConfigError {
        let fault = Fault::from(problem).section(self.service.as_str());
        fault.key(key).in_file(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flag_beats_the_variable_which_beats_the_default() {
        let variable = |text: &str| Some(OsString::from(text));
        let default = Path::new("/etc/scheelite/scheelite.ini");
        assert_eq!(choose(Some(Path::new("a")), variable("b")), Path::new("a"));
        assert_eq!(choose(None, variable("b")), Path::new("b"));
        assert_eq!(choose(None, variable("")), default);
        assert_eq!(choose(None, None), default);
    }
}
