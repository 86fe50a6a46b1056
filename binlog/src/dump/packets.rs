//! The client protocol's packets over TCP or TLS, with a deadline on every wait.

use super::DEADLINE;
use crate::Error;
use crate::event::MAX_EVENT_LEN;
use bytes::{Buf, Bytes, BytesMut};
use futures::FutureExt;
use mysql_common::constants::{CapabilityFlags, MAX_PAYLOAD_LEN};
use mysql_common::io::ParseBuf;
use mysql_common::packets::ErrPacket;
use mysql_common::proto::MySerialize;
use mysql_common::proto::codec::packet_to_chunks;
use scheelite_proto::BinlogPosition;
use std::{io, mem, sync::Arc};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{ClientConfig, pki_types::ServerName};

/// A reply's first byte.
pub const OK: u8 = 0x00;
pub const EOF: u8 = 0xfe;
pub const ERR: u8 = 0xff;

/// A packet holds at most one event.
pub const MAX_PACKET: u32 = MAX_EVENT_LEN;
const READ_LEN: usize = 64 << 10;
/// A length of three bytes, and a sequence number.
const CHUNK_HEADER_LEN: usize = 4;

pub trait Io: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Io for T {}
pub type Socket = Box<dyn Io>;

pub async fn connect(host: &str, port: u16) -> Result<(Incoming, Outgoing), Error> {
    let connected = timeout(DEADLINE, TcpStream::connect((host, port))).await;
    let socket = (connected.unwrap_or_else(|elapsed| Err(elapsed.into()))).map_err(|cause| {
        let message = format!("cannot connect to {host}:{port}: {cause}");
        Error::connection(io::Error::new(cause.kind(), message))
    })?;
    socket.set_nodelay(true).map_err(Error::connection)?;
    Ok(split(Box::new(socket)))
}

/// Goes on with TLS, to a server whose certificate names `host`.
pub async fn secure(
    socket: Socket,
    host: &str,
    config: Arc<ClientConfig>,
) -> Result<(Incoming, Outgoing), Error> {
    let handshake = async {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        timeout(DEADLINE, TlsConnector::from(config).connect(name, socket)).await?
    };
    Ok(split(Box::new(handshake.await.map_err(Error::connection)?)))
}

/// The connection stays open, in both directions, until both sides have been dropped.
fn split(socket: Socket) -> (Incoming, Outgoing) {
    let (reading, socket) = tokio::io::split(socket);
    let incoming = Incoming {
        socket: reading,
        last_heard: Instant::now(),
        unread: BytesMut::new(),
        chunk: None,
        packet: Vec::new(),
        sequence: 0,
    };
    let unsent = BytesMut::new();
    (incoming, Outgoing { socket, unsent })
}

pub struct Incoming {
    socket: ReadHalf<Socket>,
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
            let read = timeout_at(self.last_heard + DEADLINE, self.read()).await;
            read.map_err(|_| stalled("sent"))??;
        }
    }

    /// The same, if all of it has arrived.
    pub fn try_receive_part(&mut self, len: usize) -> Result<Option<Bytes>, Error> {
        while !self.gather(len) {
            if self.read().now_or_never().transpose()?.is_none() {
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

    /// Cancel-safe.
    async fn read(&mut self) -> Result<(), Error> {
        self.unread.reserve(READ_LEN);
        let count = self.socket.read_buf(&mut self.unread).await;
        if count.map_err(Error::connection)? == 0 {
            return Err(closed());
        }
        self.last_heard = Instant::now();
        Ok(())
    }
}

pub struct Outgoing {
    socket: WriteHalf<Socket>,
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
        let send = async {
            self.socket.write_all_buf(&mut self.unsent).await?;
            self.socket.flush().await
        };
        let sent = timeout(DEADLINE, send).await.map_err(|_| stalled("read"))?;
        sent.map_err(Error::connection)
    }
}

/// The socket, for a caller that does its own framing once logged in.
pub fn reunite(incoming: Incoming, outgoing: Outgoing) -> Result<Socket, Error> {
    match incoming.unread.is_empty() {
        true => Ok(incoming.socket.unsplit(outgoing.socket)),
        false => Err(Error::Protocol("a packet that answers nothing")),
    }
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
