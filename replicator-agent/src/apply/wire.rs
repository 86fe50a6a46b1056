//! A channel's connection. It sends row events as `BINLOG` statements without holding them whole.

use crate::server::{Server, dialect, replay::Target};
use crate::trouble::{Result, Trouble};
use base64::{Engine, engine::general_purpose::STANDARD};
use scheelite_binlog::{Account, Client, Error};
use tokio::fs::File;

const OPENING: &str = "BINLOG '";
const CLOSING: &str = "'";

pub struct Wire {
    client: Client,
    max_packet: usize,
    /// What the open `BINLOG` statement has yet to be given.
    expected: usize,
    /// Given, and not yet sent because base64 takes three bytes at a time.
    unsent: Vec<u8>,
}

/// What the server said to a statement: the rows that it found, or its error.
pub struct Answer(Result<u64, (u16, String)>);

impl Answer {
    fn of(outcome: Result<u64, Error>) -> Result<Self> {
        match outcome {
            Ok(found) => Ok(Self(Ok(found))),
            Err(Error::Refused { code, message }) => Ok(Self(Err((code, message)))),
            Err(error) => Err(trouble(error)),
        }
    }

    pub fn error_code(&self) -> Option<u16> {
        self.0.as_ref().err().map(|(code, _)| *code)
    }

    pub fn mentions(&self, words: &str) -> bool {
        (self.0.as_ref()).is_err_and(|(_, message)| message.contains(words))
    }

    pub fn found(self) -> Result<u64> {
        self.0
            .map_err(|(code, message)| trouble(Error::Refused { code, message }))
    }

    /// Treats the given errors as success.
    pub fn tolerating(self, codes: &[u16]) -> Result<()> {
        match self.error_code() {
            Some(code) if codes.contains(&code) => Ok(()),
            _ => self.found().map(drop),
        }
    }
}

impl Wire {
    /// Only while the position session is held.
    pub async fn for_channel(server: &Server, target: Target, channel: usize) -> Result<Self> {
        let tls = server.tls()?;
        let account = Account {
            host: &server.database.host,
            port: server.database.port,
            user: &server.database.user,
            password: server.database.password.expose(),
            tls: tls.as_ref(),
        };
        let mut wire = Self {
            client: Client::connect(account).await.map_err(trouble)?,
            max_packet: target.max_packet,
            expected: 0,
            unsent: Vec::new(),
        };
        wire.run(target.dialect.own_session()).await?;
        wire.run(target.prepare_session()).await?;
        wire.run(server.take_channel(channel)).await?;
        Ok(wire)
    }

    pub async fn run(&mut self, sql: impl AsRef<[u8]>) -> Result<()> {
        self.ask(sql.as_ref(), None).await?.found().map(drop)
    }

    /// `file` is for a `LOAD DATA LOCAL`.
    pub async fn ask(&mut self, sql: &[u8], file: Option<File>) -> Result<Answer> {
        self.admit("a statement", sql.len(), sql.len())?;
        Answer::of(match file {
            Some(file) => self.client.load(sql, file).await,
            None => self.client.run(sql).await,
        })
    }

    /// Single statements, in one round trip. None runs after one that fails.
    pub async fn ask_all(&mut self, statements: &[String]) -> Result<Answer> {
        let len = statements.iter().map(|it| it.len() + 1).sum();
        self.admit("a transaction", len, len)?;
        Answer::of(self.client.run_all(statements).await)
    }

    pub async fn send_events(&mut self, events: &[u8]) -> Result<()> {
        self.start_events(events.len()).await?;
        self.more_events(events).await
    }

    /// Opens a statement for `total` bytes of events. It runs once they have all been given.
    pub async fn start_events(&mut self, total: usize) -> Result<()> {
        let len = OPENING.len() + total.div_ceil(3) * 4 + CLOSING.len();
        self.admit("a row change", total, len)?;
        self.expected = total;
        self.client.start(len).await.map_err(trouble)?;
        self.client.write(OPENING.as_bytes()).await.map_err(trouble)
    }

    pub async fn more_events(&mut self, bytes: &[u8]) -> Result<()> {
        self.expected = self.expected.saturating_sub(bytes.len());
        self.unsent.extend_from_slice(bytes);
        let ready = match self.expected {
            0 => self.unsent.len(),
            _ => self.unsent.len() / 3 * 3,
        };
        let text = STANDARD.encode(self.unsent.drain(..ready));
        self.client.write(text.as_bytes()).await.map_err(trouble)?;
        if self.expected == 0 {
            self.client
                .write(CLOSING.as_bytes())
                .await
                .map_err(trouble)?;
            self.client.finish().await.map_err(trouble)?;
        }
        Ok(())
    }

    /// The server answers a longer statement by hanging up, which would look like passing trouble.
    fn admit(&self, what: &str, size: usize, statement_len: usize) -> Result<()> {
        let needed = (statement_len + 2).next_multiple_of(1024);
        if needed > self.max_packet {
            return Err(Trouble::Lasting(format!(
                "{what} of {size} bytes needs max_allowed_packet to be at least {needed} on this server"
            )));
        }
        Ok(())
    }
}

/// For events that are few enough to be held whole.
pub fn binlog_statement(events: &[u8]) -> String {
    format!("{OPENING}{}{CLOSING}", STANDARD.encode(events))
}

fn trouble(error: Error) -> Trouble {
    match error {
        Error::Refused { code, .. } if dialect::is_passing(code) => Trouble::passing(error),
        Error::Connection(cause) => {
            Trouble::Passing(format!("the connection to the server failed: {cause}"))
        }
        other => other.into(),
    }
}
