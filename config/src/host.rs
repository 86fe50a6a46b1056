//! Host names and IP addresses. Nothing here asks a resolver.

use crate::Problem;
use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, SocketAddr},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Host {
    Ip(IpAddr),
    /// In lower case.
    Name(String),
}

impl Host {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let bracketed = text
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        match bracketed.unwrap_or(text).parse::<IpAddr>() {
            Ok(ip) if ip.is_unspecified() => Err(Problem::invalid(
                text,
                "an address that can be connected to; name the host itself",
            )),
            Ok(ip) => Ok(Self::Ip(ip.to_canonical())),
            Err(_) if is_host_name(text) => Ok(Self::Name(text.to_ascii_lowercase())),
            Err(_) => Err(Problem::invalid(
                text,
                "a host name or an IP address, without a port",
            )),
        }
    }

    /// The inverse of [`Host::endpoint`].
    pub fn of_endpoint(endpoint: &str) -> Option<Self> {
        Self::parse(host_of(endpoint)).ok()
    }

    pub fn endpoint(&self, port: u16) -> String {
        match self {
            Self::Ip(ip) => SocketAddr::new(*ip, port).to_string(),
            Self::Name(name) => format!("{name}:{port}"),
        }
    }

    /// The same for `localhost` and 127.0.0.1.
    pub fn canonical(&self) -> Self {
        match self {
            Self::Name(name) if name == "localhost" => Self::Ip(Ipv4Addr::LOCALHOST.into()),
            other => other.clone(),
        }
    }

    pub fn is_loopback(&self) -> bool {
        matches!(self.canonical(), Self::Ip(ip) if ip.is_loopback())
    }
}

/// Of `host:port`, without the brackets of an IPv6 address.
pub fn host_of(endpoint: &str) -> &str {
    let host = endpoint.rsplit_once(':').map_or(endpoint, |(host, _)| host);
    host.trim_matches(['[', ']'])
}

pub fn port_of(endpoint: &str) -> Option<u16> {
    endpoint.rsplit_once(':')?.1.parse().ok()
}

/// The same host with another port.
pub fn with_port(endpoint: &str, port: u16) -> String {
    let host = endpoint.rsplit_once(':').map_or(endpoint, |(host, _)| host);
    format!("{host}:{port}")
}

/// Digits and dots alone are a mistyped IP address, which a resolver might read in its own way.
fn is_host_name(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    text.len() <= 253
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(allowed)
        && !text.chars().all(|c| c.is_ascii_digit() || c == '.')
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(ip) => ip.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

#[test]
fn an_endpoint_comes_apart_as_it_was_put_together() {
    for host in ["db1.example", "10.0.0.1", "fd00::1"] {
        let endpoint = Host::parse(host).unwrap().endpoint(2112);
        assert_eq!((host_of(&endpoint), port_of(&endpoint)), (host, Some(2112)));
        assert_eq!(
            with_port(&endpoint, 7),
            Host::parse(host).unwrap().endpoint(7)
        );
    }
}
