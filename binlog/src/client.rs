//! A connection for replaying the binlog. It sends a statement as it is produced, where SQL drivers
//! hold several copies of it. Rows in an answer are dropped, and no wait has a deadline.

use crate::Error;
use crate::dump::login::{self, Account};
use crate::dump::packets::{self, EOF, ERR, OK, Socket};
use mysql_common::constants::{CapabilityFlags, Command, StatusFlags};
use mysql_common::io::ParseBuf;
use std::io;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufStream};

const CAPABILITIES: CapabilityFlags = CapabilityFlags::CLIENT_MULTI_STATEMENTS
    .union(CapabilityFlags::CLIENT_MULTI_RESULTS)
    .union(CapabilityFlags::CLIENT_TRANSACTIONS)
    .union(CapabilityFlags::CLIENT_FOUND_ROWS)
    .union(CapabilityFlags::CLIENT_LOCAL_FILES);
/// A packet of this length is continued by the next.
const FULL_CHUNK: usize = 0xff_ffff;
const BUFFER: usize = 64 << 10;
/// Starts the server's request for the file of a `LOAD DATA LOCAL`.
const SEND_FILE: u8 = 0xfb;
/// A row can start like the end of rows, but is then longer.
const LONGEST_EOF: usize = 8;

/// After a cancelled call, or an error other than [`Error::Refused`], it can only be dropped.
pub struct Client {
    socket: BufStream<Socket>,
    sequence: u8,
    /// What remains to be written of the packet, and of its current chunk.
    unsent: usize,
    room: usize,
    /// The current chunk is full, so another must follow it.
    continued: bool,
}

impl Client {
    pub async fn connect(account: Account<'_>) -> Result<Self, Error> {
        let session = login::log_in(account, CAPABILITIES, None).await?;
        let socket = packets::reunite(session.incoming, session.outgoing)?;
        Ok(Self::over(socket))
    }

    fn over(socket: Socket) -> Self {
        Self {
            socket: BufStream::with_capacity(BUFFER, BUFFER, socket),
            sequence: 0,
            unsent: 0,
            room: 0,
            continued: false,
        }
    }

    /// Runs one or more statements, and gives the number of rows that the last one found.
    pub async fn run(&mut self, sql: &[u8]) -> Result<u64, Error> {
        self.send(sql).await?;
        self.finish().await
    }

    /// Runs single statements in one round trip, up to the first that fails. Their answers are
    /// counted, because that of a `BINLOG` statement does not say that more follow.
    pub async fn run_all(&mut self, statements: &[String]) -> Result<u64, Error> {
        self.send(statements.join(";").as_bytes()).await?;
        self.answers(statements.len(), None::<&[u8]>).await
    }

    /// Runs a `LOAD DATA LOCAL` on `file`, whatever name the server asks for.
    pub async fn load(&mut self, sql: &[u8], file: impl AsyncRead + Unpin) -> Result<u64, Error> {
        self.send(sql).await?;
        self.answers(1, Some(file)).await
    }

    /// Begins a statement of exactly `len` bytes, for [`Self::write`] and [`Self::finish`].
    pub async fn start(&mut self, len: usize) -> Result<(), Error> {
        self.sequence = 0;
        self.start_packet(len + 1).await?;
        self.write(&[Command::COM_QUERY as u8]).await
    }

    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        if bytes.len() > self.unsent {
            return Err(wrong_length());
        }
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(self.room));
            (self.socket.write_all(now).await).map_err(Error::connection)?;
            self.unsent -= now.len();
            self.room -= now.len();
            if self.room == 0 && self.continued {
                self.start_packet(self.unsent).await?;
            }
            bytes = later;
        }
        Ok(())
    }

    pub async fn finish(&mut self) -> Result<u64, Error> {
        self.answers(1, None::<&[u8]>).await
    }

    async fn send(&mut self, sql: &[u8]) -> Result<(), Error> {
        self.start(sql.len()).await?;
        self.write(sql).await
    }

    async fn start_packet(&mut self, len: usize) -> Result<(), Error> {
        (self.unsent, self.room) = (len, len.min(FULL_CHUNK));
        self.continued = self.room == FULL_CHUNK;
        let header = self.room as u32 | u32::from(self.sequence) << 24;
        self.sequence = self.sequence.wrapping_add(1);
        (self.socket.write_u32_le(header).await).map_err(Error::connection)
    }

    async fn answers(
        &mut self,
        mut at_least: usize,
        mut file: Option<impl AsyncRead + Unpin>,
    ) -> Result<u64, Error> {
        if self.unsent > 0 {
            return Err(wrong_length());
        }
        let malformed = || Error::Protocol("a malformed answer to a statement");
        loop {
            self.socket.flush().await.map_err(Error::connection)?;
            let (found, status) = match &self.receive().await?[..] {
                [OK, rest @ ..] => outcome(rest).ok_or_else(malformed)?,
                [SEND_FILE, ..] => {
                    let unasked = Error::Protocol("a request for a file");
                    self.send_file(file.take().ok_or(unasked)?).await?;
                    continue;
                }
                _ => {
                    let _columns = self.skip_list().await?;
                    (0, self.skip_list().await?)
                }
            };
            at_least = at_least.saturating_sub(1);
            if at_least == 0 && status & StatusFlags::SERVER_MORE_RESULTS_EXISTS.bits() == 0 {
                return Ok(found);
            }
        }
    }

    /// An empty packet ends it.
    async fn send_file(&mut self, mut file: impl AsyncRead + Unpin) -> Result<(), Error> {
        let mut block = vec![0; BUFFER];
        loop {
            let len = file.read(&mut block).await.map_err(Error::file)?;
            self.start_packet(len).await?;
            self.write(&block[..len]).await?;
            if len == 0 {
                return Ok(());
            }
        }
    }

    /// Passes over columns or rows, and gives the status at their end.
    async fn skip_list(&mut self) -> Result<u16, Error> {
        loop {
            let packet = self.receive().await?;
            if let ([EOF, _, _, low, high, ..], ..=LONGEST_EOF) = (&packet[..], packet.len()) {
                return Ok(u16::from_le_bytes([*low, *high]));
            }
        }
    }

    async fn receive(&mut self) -> Result<Vec<u8>, Error> {
        let mut packet = Vec::new();
        loop {
            let header = self.socket.read_u32_le().await.map_err(Error::connection)?;
            let (len, start) = (header as usize & FULL_CHUNK, packet.len());
            self.sequence = ((header >> 24) as u8).wrapping_add(1);
            packet.resize(start + len, 0);
            (self.socket.read_exact(&mut packet[start..]).await).map_err(Error::connection)?;
            match packet.first() {
                _ if len == FULL_CHUNK => {}
                Some(&ERR) => return Err(packets::refusal(&packet)),
                _ => return Ok(packet),
            }
        }
    }
}

/// The rows found and the status, from the rest of an OK packet.
fn outcome(packet: &[u8]) -> Option<(u64, u16)> {
    let mut packet = ParseBuf(packet);
    let found = packet.checked_eat_lenenc_int()?;
    let _insert_id = packet.checked_eat_lenenc_int()?;
    Some((found, packet.checked_eat_u16_le()?))
}

fn wrong_length() -> Error {
    let cause = "a statement was not of the length announced";
    Error::connection(io::Error::new(io::ErrorKind::InvalidInput, cause))
}

#[cfg(test)]
mod tests {
    use super::*;
    use bytes::BytesMut;
    use mysql_common::proto::codec::PacketCodec;
    use tokio::net::{TcpListener, TcpStream};

    /// Takes one packet, and says that it found as many rows as that has bytes.
    async fn count_bytes(listener: TcpListener) {
        let (mut socket, _) = listener.accept().await.unwrap();
        let (mut codec, mut unread, mut packet) = (PacketCodec::default(), BytesMut::new(), vec![]);
        codec.max_allowed_packet = usize::MAX;
        while !codec.decode(&mut unread, &mut packet).unwrap() {
            unread.reserve(BUFFER);
            assert!(socket.read_buf(&mut unread).await.unwrap() > 0);
        }
        assert!(unread.is_empty());
        let found = (packet.len() as u64).to_le_bytes();
        let answer = [&[OK, 0xfe][..], &found, &[0; 5]].concat();
        codec.encode(&mut &answer[..], &mut unread).unwrap();
        socket.write_all(&unread).await.unwrap();
    }

    #[tokio::test]
    async fn a_statement_arrives_whole_on_each_side_of_a_chunk_boundary() {
        for packet in [1, FULL_CHUNK - 1, FULL_CHUNK, FULL_CHUNK + 1] {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let socket = TcpStream::connect(listener.local_addr().unwrap()).await;
            let server = tokio::spawn(count_bytes(listener));
            let mut client = Client::over(Box::new(socket.unwrap()));
            client.start(packet - 1).await.unwrap();
            for piece in vec![b' '; packet - 1].chunks(1_000_003) {
                client.write(piece).await.unwrap();
            }
            assert_eq!(client.finish().await.unwrap(), packet as u64);
            server.await.unwrap();
        }
    }
}
