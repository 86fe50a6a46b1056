//! Nodes that run in network namespaces which the caller has made.

use serde::{Deserialize, Serialize};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;

/// Where `ip netns add` puts a namespace.
const FOLDER: &str = "/run/netns";

/// One `--netns NAME=ADDRESS`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Netns {
    name: String,
    pub address: Ipv4Addr,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("write it as NAME=ADDRESS, such as host1=10.0.0.1, with a name from `ip netns list`")]
pub struct Malformed;

impl FromStr for Netns {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let (name, address) = text.split_once('=').ok_or(Malformed)?;
        if Path::new(name).file_name() != Some(name.as_ref()) {
            return Err(Malformed);
        }
        Ok(Self {
            name: name.to_owned(),
            address: address.parse().map_err(|_| Malformed)?,
        })
    }
}

impl Netns {
    pub fn file(&self) -> PathBuf {
        Path::new(FOLDER).join(&self.name)
    }

    /// nsenter replaces itself with the program, so the pid is the program's.
    pub fn wrap(&self, inner: &Command) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net={}", self.file().display()));
        command.arg(inner.get_program()).args(inner.get_args());
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_is_a_name_and_an_address() {
        let netns: Netns = "host1=10.0.0.1".parse().unwrap();
        assert_eq!(netns.file(), Path::new("/run/netns/host1"));
        for text in ["host1", "host1=db1", "=10.0.0.1", "../x=10.0.0.1"] {
            assert_eq!(text.parse::<Netns>(), Err(Malformed), "{text:?}");
        }
    }
}
