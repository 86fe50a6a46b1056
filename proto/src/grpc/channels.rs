//! One kept channel to each node, which follows the node to a new address.

use super::{Addressee, Channel, Tls};
use crate::{NodeName, ServiceName};
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use tonic::Status;

pub struct Channels {
    service: ServiceName,
    tls: Tls,
    kept: Mutex<BTreeMap<NodeName, (String, Channel)>>,
}

impl Channels {
    pub fn new(service: &ServiceName, tls: Tls) -> Self {
        Self {
            service: service.clone(),
            tls,
            kept: Mutex::default(),
        }
    }

    /// With no address the last one serves, so that a slip in the configuration cuts nobody off.
    pub fn to(&self, node: &NodeName, address: Option<&str>) -> Result<Channel, Status> {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let moved = |address: &&str| kept.get(node).is_none_or(|(known, _)| known != address);
        if let Some(address) = address.filter(moved) {
            let channel = Addressee::node(&self.service, node).channel(address, &self.tls);
            let channel = channel.map_err(|_| {
                Status::invalid_argument(format!(
                    "the address of {node}, {address:?}, is not host:port"
                ))
            })?;
            kept.insert(node.clone(), (address.to_owned(), channel));
        }
        let unlisted = || {
            Status::unavailable(format!(
                "{node} is not in `members` in this host's configuration; add it there"
            ))
        };
        Ok(kept.get(node).ok_or_else(unlisted)?.1.clone())
    }
}
