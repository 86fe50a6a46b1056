//! The client protocol's packets over TCP, with a deadline on every wait.

use super::DEADLINE;
use crate::Error;
use bytes::{Buf, Bytes, BytesMut};
use mysql_common::constants::CapabilityFlags;
use mysql_common::io::ParseBuf;
use mysql_common::packets::ErrPacket;
use mysql_common::proto::MySerialize;
use mysql_common::proto::codec::{ChunkDecoder, ChunkInfo, packet_to_chunks};
use scheelite_proto::BinlogPosition;
use std::{io, mem, sync::Arc};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};

/// A reply's first byte.
pub const OK: u8 = 0x00;
pub const EOF: u8 = 0xfe;
pub const ERR: u8 = 0xff;

/// The server's limit of 1 GiB, and room for the headers that it allows on top.
pub const MAX_PACKET: u32 = (1 << 30) + (1 << 20);
const READ_LEN: usize = 64 << 10;

/// The two sides share the socket, because tokio's own write half shuts it down when dropped.
pub async fn connect(host: &str, port: u16) -> Result<(Incoming, Outgoing), Error> {
    let connected = timeout(DEADLINE, TcpStream::connect((host, port))).await;
    let socket = (connected.unwrap_or_else(|elapsed| Err(elapsed.into()))).map_err(|cause| {
        let message = format!("cannot connect to {host}:{port}: {cause}");
        Error::connection(io::Error::new(cause.kind(), message))
    })?;
    socket.set_nodelay(true).map_err(Error::connection)?;
    let socket = Arc::new(socket);
    let incoming = Incoming {
        socket: socket.clone(),
        last_heard: Instant::now(),
        unread: BytesMut::new(),
        decoder: ChunkDecoder::default(),
        packet: Vec::new(),
        sequence: 0,
    };
    let unsent = BytesMut::new();
    Ok((incoming, Outgoing { socket, unsent }))
}

pub struct Incoming {
    socket: Arc<TcpStream>,
    /// Kept across calls, so that a caller who keeps cancelling still meets the deadline.
    last_heard: Instant,
    unread: BytesMut,
    decoder: ChunkDecoder,
    /// The chunks so far of a packet of 16 MiB or more.
    packet: Vec<u8>,
    /// Not checked: under semi-sync the server restarts it whenever it asks for an answer.
    sequence: u8,
}

impl Incoming {
    /// Cancel-safe.
    pub async fn receive(&mut self) -> Result<Bytes, Error> {
        loop {
            // A backlog never makes us wait, and must not starve the thread's other tasks.
            tokio::task::coop::consume_budget().await;
            if let Some(packet) = self.try_receive()? {
                return Ok(packet);
            }
            let readable = timeout_at(self.last_heard + DEADLINE, self.socket.readable()).await;
            let readable = readable.map_err(|_| stalled("sent"))?;
            readable.map_err(Error::connection)?;
        }
    }

    /// The next packet, if all of it has arrived.
    pub fn try_receive(&mut self) -> Result<Option<Bytes>, Error> {
        loop {
            let limit = MAX_PACKET as usize;
            let chunk = (self.decoder).decode(&mut self.unread, &mut self.packet, limit);
            match chunk.map_err(|_| Error::Protocol("a packet of more than 1 GiB"))? {
                Some(ChunkInfo::Last(sequence)) => {
                    self.sequence = sequence;
                    return Ok(Some(mem::take(&mut self.packet).into()));
                }
                Some(ChunkInfo::Middle(_)) => {}
                None if self.try_read()? => {}
                None => return Ok(None),
            }
        }
    }

    /// The sequence number of an answer to the last packet.
    pub fn next_sequence(&self) -> u8 {
        self.sequence.wrapping_add(1)
    }

    fn try_read(&mut self) -> Result<bool, Error> {
        self.unread.reserve(READ_LEN);
        match self.socket.try_read_buf(&mut self.unread) {
            Ok(0) => Err(closed()),
            Ok(_) => {
                self.last_heard = Instant::now();
                Ok(true)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(Error::connection(error)),
        }
    }
}

pub struct Outgoing {
    socket: Arc<TcpStream>,
    /// Kept across calls, so that a cancelled send never leaves half a packet.
    unsent: BytesMut,
}

impl Outgoing {
    pub async fn send(&mut self, sequence: u8, packet: &impl MySerialize) -> Result<(), Error> {
        let mut payload = Vec::new();
        packet.serialize(&mut payload);
        self.send_bytes(sequence, &payload).await
    }

    pub async fn send_bytes(&mut self, sequence: u8, mut payload: &[u8]) -> Result<(), Error> {
        packet_to_chunks(sequence, &mut payload, &mut self.unsent);
        while !self.unsent.is_empty() {
            let writable = timeout(DEADLINE, self.socket.writable()).await;
            let writable = writable.map_err(|_| stalled("read"))?;
            match writable.and_then(|()| self.socket.try_write(&self.unsent)) {
                Ok(written) => self.unsent.advance(written),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(Error::connection(error)),
            }
        }
        Ok(())
    }
}

/// The error in a packet that starts with [`ERR`].
pub fn server_error(packet: &[u8], at: &BinlogPosition) -> Error {
    // An error sent in place of the greeting has no SQL state.
    let mut capabilities = CapabilityFlags::empty();
    let has_state = packet.get(3) == Some(&b'#');
    capabilities.set(CapabilityFlags::CLIENT_PROTOCOL_41, has_state);
    match ParseBuf(packet).parse(capabilities) {
        Ok(ErrPacket::Error(error)) => Error::Server {
            at: at.clone(),
            code: error.error_code(),
            message: error.message_str().into_owned(),
        },
        _ => Error::Protocol("a malformed error packet"),
    }
}

pub fn closed() -> Error {
    let kind = io::ErrorKind::UnexpectedEof;
    Error::connection(io::Error::new(kind, "the server ended it"))
}

fn stalled(verb: &str) -> Error {
    let message = format!("the server has {verb} nothing for {DEADLINE:?}");
    Error::connection(io::Error::new(io::ErrorKind::TimedOut, message))
}
