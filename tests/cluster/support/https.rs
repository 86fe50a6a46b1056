//! TLS for the tests' HTTP client, which is built without any of its own.

use super::PATIENCE;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
};

const BUFFER_BYTES: usize = 64 << 10;

/// Connects only to a daemon whose certificate is trusted, and names its address.
#[derive(Debug, Clone)]
pub struct Https(pub Arc<ClientConfig>);

impl Connector for Https {
    type Out = Link;

    fn connect(&self, to: &ConnectionDetails, _: Option<()>) -> Result<Option<Link>, Error> {
        let address = to.addrs[0];
        let socket = TcpStream::connect(address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let session = ClientConnection::new(self.0.clone(), address.ip().into()).unwrap();
        Ok(Some(Link {
            stream: StreamOwned::new(session, socket),
            buffers: LazyBuffers::new(BUFFER_BYTES, BUFFER_BYTES),
        }))
    }
}

#[derive(Debug)]
pub struct Link {
    stream: StreamOwned<ClientConnection, TcpStream>,
    buffers: LazyBuffers,
}

impl Transport for Link {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), Error> {
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, Error> {
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// Keeps it from being used again.
    fn is_open(&mut self) -> bool {
        false
    }

    fn is_tls(&self) -> bool {
        true
    }
}
