//! The gRPC contracts, their conversion to the vocabulary, and how programs connect.

mod about;
pub mod actor;
mod channels;
mod check;
mod commands;
mod discovery;
mod gate;
mod link;
mod messages;
mod orders;
mod transport;
mod wire;

pub use about::remember_log_entry;
pub use channels::Channels;
pub use discovery::standard_services;
pub use gate::{identity, serve};
pub use link::{Credentials, Tls, service_host_name};
pub use transport::*;
pub use wire::{FromWire, IntoWire, WireError};

/// The generated messages, clients and servers.
#[allow(clippy::large_enum_variant)]
pub mod pb {
    tonic::include_proto!("scheelite.v1");

    pub mod adopt {
        tonic::include_proto!("scheelite.v1.adopt");
    }
}
