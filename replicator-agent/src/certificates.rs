//! Alarms for the certificates that near their end: the agent's own, and its server's.

use crate::agent::Agent;
use crate::server::Server;
use crate::trouble::Result;
use mysql_async::{Conn, prelude::Queryable};
use scheelite_config::tls::{Keyring, expiry_warning};
use scheelite_proto::Timestamp;
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::sleep;

const LOOK_AGAIN: Duration = Duration::from_secs(2);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub const RENEW_SERVERS: &str = "replace it, and with sql_log_bin = 0 run FLUSH SSL (MariaDB) or ALTER INSTANCE RELOAD TLS (MySQL)";
const AS_SECONDS: &str =
    "SELECT TIMESTAMPDIFF(SECOND, '1970-01-01', STR_TO_DATE(?, '%b %e %T %Y GMT'))";

pub async fn watch_own(agent: &Agent) -> Result<Infallible> {
    loop {
        if let Some(warning) = agent.config.keyring.as_ref().and_then(Keyring::reminder) {
            agent.raise(warning);
        }
        sleep(LOOK_AGAIN).await;
    }
}

pub async fn watch_servers(agent: &Agent, server: &Server) -> Result<Infallible> {
    if server.database.tls_ca.is_none() {
        return std::future::pending().await;
    }
    loop {
        server.wait_for(|facts| facts.online()).await?;
        let look = async { server_warning(server, &mut server.connect().await?).await };
        let Ok(warning) = look.await else {
            sleep(LOOK_AGAIN).await;
            continue;
        };
        if let Some(warning) = warning {
            agent.raise(format!("on {}, {warning}; {RENEW_SERVERS}", agent.name));
        }
        sleep(DAY).await;
    }
}

/// Of the one that it has loaded, if the agent relies on that.
pub async fn server_warning(server: &Server, conn: &mut Conn) -> Result<Option<String>> {
    if server.database.tls_ca.is_none() {
        return Ok(None);
    }
    let end: Option<(String, String)> =
        (conn.query_first("SHOW STATUS LIKE 'Ssl_server_not_after'")).await?;
    let seconds: Option<Option<u64>> = conn.exec_first(AS_SECONDS, (end.map(|it| it.1),)).await?;
    let expiry = seconds
        .flatten()
        .map(|it| Timestamp(it.saturating_mul(1000)));
    let warning = expiry.and_then(|it| expiry_warning(it, Timestamp::now()));
    Ok(warning.map(|it| format!("the server's certificate {it}")))
}
