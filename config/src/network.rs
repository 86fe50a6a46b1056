//! Where a daemon listens, what has TLS, and what may not go without.

use crate::host::{Host, host_of, port_of};
use crate::tls::Keyring;
use crate::{Config, ConfigError, Connector, Member, Problem, keys::Key};
use scheelite_proto::NodeName;
use scheelite_proto::grpc::Tls;
use std::net::SocketAddr;
use std::sync::Arc;

fn is_loopback(endpoint: &str) -> bool {
    Host::of_endpoint(endpoint).is_some_and(|host| host.is_loopback())
}

impl Member {
    /// The host name or IP address at which the others reach it.
    pub fn host(&self) -> String {
        host_of(&self.manager_address).to_owned()
    }
}

impl Config {
    /// For every gRPC link.
    pub fn tls(&self) -> Tls {
        Some(Arc::new(self.keyring.clone()?))
    }

    /// What to bind for one of the local member's addresses.
    pub fn binding(&self, address: &str) -> String {
        match self.listen_address.zip(port_of(address)) {
            Some(place) => SocketAddr::from(place).to_string(),
            None => address.to_owned(),
        }
    }

    /// For an HTTP listener that is bound there, if it has TLS.
    pub fn https_at(&self, binding: &str) -> Option<Keyring> {
        let wanted = self.http_tls.unwrap_or(!is_loopback(binding));
        self.keyring.clone().filter(|_| wanted)
    }

    pub(crate) fn check_network(&self) -> Result<(), ConfigError> {
        (self.members.iter()).try_for_each(|it| self.check_place(&it.name, &it.manager_address))
    }

    pub(crate) fn check_member_host(&self, local: &Member) -> Result<(), ConfigError> {
        self.check_place(&local.name, &self.binding(&local.manager_address))?;
        let plain = local.database.as_ref().filter(|it| it.tls_ca.is_none());
        let exposed = plain.filter(|it| !Host::parse(&it.host).is_ok_and(|it| it.is_loopback()));
        match exposed.filter(|_| !self.allow_insecure_network) {
            Some(it) => Err(self.refuse(
                Key::ReplicationHost,
                Problem::InsecureDatabase(it.host.clone()),
            )),
            None => Ok(()),
        }
    }

    /// Its clients bring their own TLS, so only the metrics are at stake.
    pub(crate) fn check_connector_host(&self, local: &Connector) -> Result<(), ConfigError> {
        match local.metrics_port.filter(|_| self.http_tls.is_none()) {
            Some(port) => self.check_place(
                &local.name,
                &SocketAddr::new(local.listen_address, port).to_string(),
            ),
            None => Ok(()),
        }
    }

    fn check_place(&self, host: &NodeName, endpoint: &str) -> Result<(), ConfigError> {
        if self.keyring.is_some() || self.allow_insecure_network || is_loopback(endpoint) {
            return Ok(());
        }
        let problem = Problem::InsecureNetwork {
            member: host.clone(),
            address: endpoint.to_owned(),
        };
        Err(self.refuse(Key::TlsDirectory, problem))
    }
}
