//! The client protocol's packets over TCP, with a deadline on every wait.

use super::DEADLINE;
use crate::Error;
use bytes::{Buf, Bytes, BytesMut};
use mysql_common::constants::{CapabilityFlags, MAX_PAYLOAD_LEN};
use mysql_common::io::ParseBuf;
use mysql_common::packets::ErrPacket;
use mysql_common::proto::MySerialize;
use mysql_common::proto::codec::packet_to_chunks;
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
/// A length of three bytes, and a sequence number.
const CHUNK_HEADER_LEN: usize = 4;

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
        chunk: None,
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
    /// A packet comes in chunks of up to 16 MiB, which mysql_common's decoder would hold whole.
    chunk: Option<Chunk>,
    /// What has arrived of the packet, or of its next part.
    packet: Vec<u8>,
    /// Not checked: under semi-sync the server restarts it whenever it asks for an answer.
    sequence: u8,
}

struct Chunk {
    left: usize,
    ends_packet: bool,
}

impl Incoming {
    /// Cancel-safe.
    pub async fn receive(&mut self) -> Result<Bytes, Error> {
        let packet = self.receive_part(MAX_PACKET as usize).await?;
        match self.chunk {
            Some(_) => Err(Error::Protocol("a packet of more than 1 GiB")),
            None => Ok(packet),
        }
    }

    /// The next `len` bytes of a packet, or the rest of it if that is less. Cancel-safe.
    pub async fn receive_part(&mut self, len: usize) -> Result<Bytes, Error> {
        loop {
            // A backlog never makes us wait, and must not starve the thread's other tasks.
            tokio::task::coop::consume_budget().await;
            if let Some(packet) = self.try_receive_part(len)? {
                return Ok(packet);
            }
            let readable = timeout_at(self.last_heard + DEADLINE, self.socket.readable()).await;
            let readable = readable.map_err(|_| stalled("sent"))?;
            readable.map_err(Error::connection)?;
        }
    }

    /// The same, if all of it has arrived.
    pub fn try_receive_part(&mut self, len: usize) -> Result<Option<Bytes>, Error> {
        while !self.gather(len) {
            if !self.try_read()? {
                return Ok(None);
            }
        }
        Ok(Some(mem::take(&mut self.packet).into()))
    }

    /// Whether the part is complete. The empty chunk that may end a packet goes with its last part.
    fn gather(&mut self, len: usize) -> bool {
        loop {
            let chunk = match &mut self.chunk {
                Some(chunk) => chunk,
                None if self.unread.len() < CHUNK_HEADER_LEN => return false,
                none => {
                    let left = self.unread.get_uint_le(CHUNK_HEADER_LEN - 1) as usize;
                    self.sequence = self.unread.get_u8();
                    let ends_packet = left < MAX_PAYLOAD_LEN;
                    none.insert(Chunk { left, ends_packet })
                }
            };
            let wanted = chunk.left.min(len.saturating_sub(self.packet.len()));
            let count = wanted.min(self.unread.len());
            self.packet.reserve(wanted);
            self.packet.extend_from_slice(&self.unread[..count]);
            self.unread.advance(count);
            chunk.left -= count;
            match self.chunk.take_if(|chunk| chunk.left == 0) {
                Some(chunk) if chunk.ends_packet => return true,
                Some(_) => {}
                None => return count == wanted,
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

/// The socket, for a caller that does its own framing once logged in.
pub fn reunite(incoming: Incoming, outgoing: Outgoing) -> Result<TcpStream, Error> {
    drop(outgoing);
    let socket = Arc::into_inner(incoming.socket).filter(|_| incoming.unread.is_empty());
    socket.ok_or(Error::Protocol("a packet that answers nothing"))
}

/// A [`refusal`] to dump from `at`.
pub fn server_error(packet: &[u8], at: &BinlogPosition) -> Error {
    match refusal(packet) {
        Error::Refused { code, message } => Error::Server {
            at: at.clone(),
            code,
            message,
        },
        other => other,
    }
}

/// The error in a packet that starts with [`ERR`].
pub fn refusal(packet: &[u8]) -> Error {
    // An error sent in place of the greeting has no SQL state.
    let mut capabilities = CapabilityFlags::empty();
    let has_state = packet.get(3) == Some(&b'#');
    capabilities.set(CapabilityFlags::CLIENT_PROTOCOL_41, has_state);
    match ParseBuf(packet).parse(capabilities) {
        Ok(ErrPacket::Error(error)) => Error::Refused {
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
