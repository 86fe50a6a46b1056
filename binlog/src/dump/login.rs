//! The handshake and authentication that begin a connection.

use super::packets::{self, EOF, ERR, Incoming, MAX_PACKET, OK, Outgoing};
use crate::Error;
use bytes::Bytes;
use mysql_common::auth::plugins::{self, AuthProc, ChallengeResponsePlugin};
use mysql_common::constants::{CapabilityFlags, Command};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{
    AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest,
};
use scheelite_proto::BinlogPosition;
use std::sync::Arc;
use tokio_rustls::rustls::ClientConfig;

const CAPABILITIES: CapabilityFlags = CapabilityFlags::CLIENT_PROTOCOL_41
    .union(CapabilityFlags::CLIENT_SECURE_CONNECTION)
    .union(CapabilityFlags::CLIENT_LONG_PASSWORD)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH);
/// Tells mysql_common only that the server knows utf8mb4.
const OLDEST_SERVER: (u16, u16, u16) = (5, 5, 3);
/// Starts a further challenge from the same plugin.
const MORE_DATA: u8 = 0x01;
const UTF8MB4: u8 = 45;

#[derive(Clone, Copy)]
pub struct Account<'a> {
    pub host: &'a str,
    pub port: u16,
    pub user: &'a str,
    pub password: &'a str,
    /// With it, nothing is sent in the clear.
    pub tls: Option<&'a Arc<ClientConfig>>,
}

pub struct Session {
    pub incoming: Incoming,
    pub outgoing: Outgoing,
    /// Where a dump is to start, which errors name.
    from: Option<BinlogPosition>,
}

pub async fn log_in(
    account: Account<'_>,
    extras: CapabilityFlags,
    from: Option<BinlogPosition>,
) -> Result<Session, Error> {
    let (incoming, outgoing) = packets::connect(account.host, account.port).await?;
    let mut session = Session {
        incoming,
        outgoing,
        from,
    };
    let packet = session.reply().await?;
    let greeting: HandshakePacket =
        (ParseBuf(&packet).parse(())).map_err(|_| Error::Protocol("a malformed greeting"))?;
    let (mut capabilities, mut sequence) =
        (CAPABILITIES | extras, session.incoming.next_sequence());
    if let Some(config) = account.tls {
        if !greeting
            .capabilities()
            .contains(CapabilityFlags::CLIENT_SSL)
        {
            return Err(Error::Protocol("a greeting that offers no TLS"));
        }
        capabilities |= CapabilityFlags::CLIENT_SSL;
        let request = SslRequest::new(capabilities, MAX_PACKET, UTF8MB4);
        session.outgoing.send(sequence, &request).await?;
        let socket = packets::reunite(session.incoming, session.outgoing)?;
        (session.incoming, session.outgoing) =
            packets::secure(socket, account.host, config.clone()).await?;
        sequence = sequence.wrapping_add(1);
    }
    // The server asks for another plugin if the account needs one.
    let (plugin, nonce) = (AuthPlugin::MysqlNativePassword, greeting.nonce());
    let mut exchange = Exchange::new(&plugin, account, &nonce)?;
    let response = HandshakeResponse::new(
        exchange.answer(&nonce)?,
        OLDEST_SERVER,
        Some(account.user.as_bytes()),
        None::<&[u8]>,
        Some(plugin),
        capabilities,
        None,
        MAX_PACKET,
    );
    session.outgoing.send(sequence, &response).await?;
    session.authenticate(exchange).await?;
    Ok(session)
}

impl Session {
    /// Runs a statement that returns no rows.
    pub async fn execute(&mut self, sql: &str) -> Result<(), Error> {
        let command = [&[Command::COM_QUERY as u8], sql.as_bytes()].concat();
        self.outgoing.send_bytes(0, &command).await?;
        match self.reply().await?.first() {
            Some(&OK) => Ok(()),
            _ => Err(Error::Protocol("an unexpected answer to a statement")),
        }
    }

    async fn reply(&mut self) -> Result<Bytes, Error> {
        let packet = self.incoming.receive().await?;
        match (packet.first(), &self.from) {
            (Some(&ERR), Some(from)) => Err(packets::server_error(&packet, from)),
            (Some(&ERR), None) => Err(packets::refusal(&packet)),
            _ => Ok(packet),
        }
    }

    async fn authenticate(&mut self, mut exchange: Exchange<'_>) -> Result<(), Error> {
        let malformed = || Error::Protocol("a malformed authentication packet");
        loop {
            let packet = self.reply().await?;
            let answer = match &packet[..] {
                [OK, ..] => return Ok(()),
                [MORE_DATA, challenge @ ..] => exchange.answer(challenge)?,
                [EOF, ..] => {
                    let switch: AuthSwitchRequest =
                        ParseBuf(&packet).parse(()).map_err(|_| malformed())?;
                    let (plugin, nonce) = (switch.auth_plugin(), switch.plugin_data());
                    exchange = Exchange::new(&plugin, exchange.secrets.account, nonce)?;
                    exchange.answer(nonce)?
                }
                _ => return Err(malformed()),
            };
            if let Some(answer) = answer {
                let sequence = self.incoming.next_sequence();
                self.outgoing.send_bytes(sequence, &answer).await?;
            }
        }
    }
}

/// The challenges and answers of one authentication plugin.
struct Exchange<'a> {
    plugin: String,
    procedure: AuthProc,
    secrets: Secrets<'a>,
}

impl<'a> Exchange<'a> {
    fn new(plugin: &AuthPlugin, account: Account<'a>, nonce: &[u8]) -> Result<Self, Error> {
        let name = String::from_utf8_lossy(plugin.as_bytes()).into_owned();
        let procedure = match AuthProc::init(plugin) {
            Ok(AuthProc::MysqlClearPassword(_) | AuthProc::MysqlOldPassword(_)) => {
                return Err(refusal(&name, "it would expose the password"));
            }
            Ok(procedure) => procedure,
            Err(_) => return Err(refusal(&name, UNSUPPORTED)),
        };
        let nonce = nonce.to_vec();
        Ok(Self {
            plugin: name,
            procedure,
            secrets: Secrets { account, nonce },
        })
    }

    fn answer(&mut self, challenge: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        match self.procedure.run(&self.secrets, challenge) {
            Ok(response) => Ok(response.data().map(<[u8]>::to_vec)),
            Err(plugins::Error::FeatureRequired(_)) => Err(refusal(&self.plugin, UNSUPPORTED)),
            Err(cause) => Err(refusal(&self.plugin, &cause.to_string())),
        }
    }
}

const UNSUPPORTED: &str = "it is not supported";

fn refusal(plugin: &str, cause: &str) -> Error {
    Error::Authentication {
        plugin: plugin.to_owned(),
        cause: cause.to_owned(),
    }
}

struct Secrets<'a> {
    account: Account<'a>,
    nonce: Vec<u8>,
}

impl plugins::Context for &Secrets<'_> {
    fn pass(&self) -> &[u8] {
        self.account.password.as_bytes()
    }

    fn scramble(&self) -> &[u8] {
        &self.nonce
    }

    fn is_ipc_transport(&self) -> bool {
        false
    }

    fn is_tls_transport(&self) -> bool {
        self.account.tls.is_some()
    }

    fn server_key_pem(&self) -> Option<&[u8]> {
        None
    }
}
