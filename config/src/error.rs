//! What is wrong with a configuration, and where.

use scheelite_proto::{NodeName, ServiceName, list_names};
use std::{
    fmt,
    path::{Path, PathBuf},
};

/// Reads `FILE:LINE: [section] key: the problem and what to do`. It never holds a password.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    path: PathBuf,
    fault: Fault,
}

impl ConfigError {
    pub fn problem(&self) -> &Problem {
        &self.fault.problem
    }
}

impl std::error::Error for ConfigError {}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.path.display())?;
        if let Some(line) = self.fault.line {
            write!(f, "{line}:")?;
        }
        if let Some(section) = &self.fault.section {
            write!(f, " [{section}]")?;
        }
        if let Some(key) = &self.fault.key {
            write!(f, " {key}:")?;
        }
        write!(f, " {}", self.fault.problem)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    #[error("cannot read the configuration: {0}; name the file with -conf or SCHEELITE_CONFIG")]
    Unreadable(String),
    #[error(
        "this user may not read the configuration; run this with sudo, or name an operator's copy with -conf or SCHEELITE_CONFIG"
    )]
    Forbidden,
    #[error("the file is larger than 1 MiB; check that it is the configuration file")]
    TooLarge,
    #[error("the file is not UTF-8 text; save it as UTF-8")]
    NotUtf8,
    /// The line is not quoted, because it may be a password or part of one.
    #[error("{0}")]
    Malformed(&'static str),
    #[error("unknown key; {}", advise(suggestion.as_deref()))]
    UnknownKey { suggestion: Option<String> },
    #[error(
        "unknown section; {} (a file has [defaults], one service section, here [{service}], \
         and a [{service}.NAME] for any name in `members` or `connectors`)",
        advise(suggestion.as_deref())
    )]
    UnknownSection {
        service: ServiceName,
        suggestion: Option<String>,
    },
    #[error("there is no service section; add one such as [alpha], with `master` and `members`")]
    NoService,
    #[error("this key is for the whole service; move it to [{0}]")]
    NotAHostKey(ServiceName),
    #[error("line {first_line} gives this key another value; remove one of the two")]
    Conflict { first_line: usize },
    #[error("this key is required; add it here or to [defaults]")]
    Missing,
    #[error("{value:?} is not {expected}")]
    Invalid { value: String, expected: String },
    #[error(
        "the password is ambiguous, as {0}; put the whole password in straight quotes, \
         and any comment on a line of its own"
    )]
    AmbiguousPassword(&'static str),
    #[error("{0} is listed twice; remove one")]
    ListedTwice(NodeName),
    #[error("a service has at most {most} members, witnesses included; remove some")]
    TooManyMembers { most: usize },
    #[error("a service has at most {most} connectors; remove some")]
    TooManyConnectors { most: usize },
    #[error(
        "a quorum needs at least 3 members, 2 of them with a database, and there are {members}, \
         {databases} with a database; add a name to `members` or `witnesses`, or set \
         durability = async, with which a failover can lose commits"
    )]
    NoQuorum { members: usize, databases: usize },
    #[error("{name} is not a member; name one of {}", list_names(members))]
    NotAMember {
        name: NodeName,
        members: Vec<NodeName>,
    },
    #[error("{0} is a witness, which has no database; name another member")]
    WitnessAsPrimary(NodeName),
    #[error(
        "{member} would listen on {address}, which is the {other_key} of {other}; \
         give one of them another port or address"
    )]
    AddressInUse {
        member: NodeName,
        address: String,
        other: NodeName,
        other_key: &'static str,
    },
    #[error(
        "a token has 16 to 256 letters, digits and `-._~+/=`; `openssl rand -hex 16` makes one"
    )]
    UnfitToken,
    #[error("no member has this host's name; set `node` to one of {}", list_names(.0))]
    NoLocalMember(Vec<NodeName>),
    #[error("this host is not listed; add its name, or the name that `node` gives it")]
    NoLocalConnector,
    #[error(
        "{member} is at {address}, which is not loopback, and the service has no TLS; make certificates \
         with `scheelite init --from` this file, or on a network that you trust, set allow-insecure-network = true"
    )]
    InsecureNetwork { member: NodeName, address: String },
    #[error(
        "{0} is not loopback, so the agent's password and the data would cross the network in the clear; \
         set `replication-tls-ca`, or on a network that you trust, allow-insecure-network = true"
    )]
    InsecureDatabase(String),
    #[error("HTTPS needs a certificate; set `tls-directory`")]
    NoCertificates,
    #[error("give only one of `{0}`, `{0}-file` and `{0}-env`")]
    SecretTwice(&'static str),
    #[error("{0}")]
    UnreadSecret(String),
}

impl Problem {
    pub(crate) fn invalid(value: &str, expected: impl Into<String>) -> Self {
        Self::Invalid {
            value: value.to_owned(),
            expected: expected.into(),
        }
    }
}

fn advise(suggestion: Option<&str>) -> String {
    match suggestion {
        Some(name) => format!("did you mean {name}?"),
        None => "correct or remove it".to_owned(),
    }
}

/// A problem and as much of its place in the file as is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Fault {
    line: Option<usize>,
    section: Option<Box<str>>,
    key: Option<Box<str>>,
    problem: Box<Problem>,
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self {
            line: None,
            section: None,
            key: None,
            problem: Box::new(problem),
        }
    }
}

impl Fault {
    pub fn line(mut self, line: usize) -> Self {
        self.line = Some(line);
        self
    }

    pub fn section(mut self, section: &str) -> Self {
        self.section = Some(section.into());
        self
    }

    pub fn key(mut self, key: impl fmt::Display) -> Self {
        self.key = Some(key.to_string().into());
        self
    }

    pub fn in_file(self, path: &Path) -> ConfigError {
        ConfigError {
            path: path.to_owned(),
            fault: self,
        }
    }
}
