//! What makes a server unfit for the service, each with its fix. Nothing is changed.

use super::activation::Supervision;
use super::dialect::{self, Dialect, mariadb, mysql};
use super::monitor::{files, read_settings};
use super::{Server, binlog_status, preflight};
use crate::certificates;
use crate::store::ServerFiles;
use crate::trouble::{Result, within};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::grpc::pb::{Examination, Flaw, ServerIdentity};
use std::time::Duration;
use tokio::task::block_in_place;

const LIMIT: Duration = Duration::from_secs(10);
const USE_FRAGMENT: &str =
    "install the scheelite.cnf that `scheelite init` wrote, and restart the server";

/// Those of other hosts. A local one is taken for an administrator's.
const UNFENCED_ACCOUNTS: &str = "SELECT DISTINCT grantee FROM information_schema.user_privileges \
    WHERE privilege_type IN ('SUPER', 'READ_ONLY ADMIN', 'CONNECTION ADMIN', 'CONNECTION_ADMIN') \
    AND grantee NOT RLIKE '@.(localhost|127.0.0.1|::1|).$' AND grantee LIKE '%@%' \
    AND REPLACE(grantee, '''', '') <> CURRENT_USER() ORDER BY 1";

fn flaw(problem: impl ToString, fix: impl ToString) -> Flaw {
    Flaw {
        problem: problem.to_string(),
        fix: fix.to_string(),
    }
}

pub async fn examine(server: &Server) -> Examination {
    let mut found = Examination::default();
    if let Err(trouble) = within(LIMIT, "examining the server", look(server, &mut found)).await {
        (found.flaws).push(flaw(trouble, "mend that, and check again"));
    }
    found
}

async fn look(server: &Server, found: &mut Examination) -> Result<()> {
    let mut conn = match server.connect_as_it_is().await {
        Ok(conn) => conn,
        Err(error) => {
            found.flaws.push(no_login(server, &error));
            return Ok(());
        }
    };
    let family = Dialect::of(&conn);
    let version: String = conn
        .query_first("SELECT @@version")
        .await?
        .unwrap_or_default();
    if let Some(why) = preflight::unsupported(&version, conn.server_version()) {
        found
            .flaws
            .push(flaw(why, "install a version that is supported"));
        return Ok(());
    }
    let target = super::replay::Target::of(&mut conn, false).await?;
    found.server = Some(ServerIdentity {
        family: family.words().name.into(),
        version: version.split('-').next().unwrap_or_default().into(),
        server_id: target.server_id,
        uses_gtids: target.uses_gtids,
    });
    let lacking = family.lacking_privileges(&conn.query("SHOW GRANTS").await?);
    if !lacking.is_empty() {
        let problem = format!("the agent's account lacks {}", lacking.join(", "));
        (found.flaws).push(flaw(
            problem,
            "run the grants.sql that `scheelite init` wrote",
        ));
    }
    settings(server, &mut conn, &mut found.flaws).await?;
    let expiring = certificates::server_warning(server, &mut conn).await?;
    (found.flaws).extend(expiring.map(|it| flaw(it, certificates::RENEW_SERVERS)));
    for account in conn.query::<String, _>(UNFENCED_ACCOUNTS).await? {
        found.flaws.push(flaw(
            format!("{account} can write to a replica, and to a deposed primary, from another host"),
            "revoke SUPER and its admin rights over connections and read_only, or keep applications off it",
        ));
    }
    Ok(conn.disconnect().await?)
}

fn no_login(server: &Server, error: &mysql_async::Error) -> Flaw {
    let (host, port) = (&server.database.host, server.database.port);
    let fix = match dialect::server_code(error) {
        Some(code) if dialect::ACCESS_DENIED.contains(&code) => {
            "run the grants.sql that `scheelite init` wrote, or correct `replication-user` and its password"
        }
        _ => "start it, or correct `replication-host`, `replication-port` and `replication-tls-ca`",
    };
    flaw(
        format!("cannot log in to the server at {host}:{port}: {error}"),
        fix,
    )
}

async fn settings(server: &Server, conn: &mut Conn, flaws: &mut Vec<Flaw>) -> Result<()> {
    let family = Dialect::of(conn);
    let question = match family {
        Dialect::MariaDb => mariadb::SEMI_SYNC_TOO_EARLY,
        Dialect::MySql => mysql::SEMI_SYNC_PLUGIN,
    };
    match (family, conn.query_first::<u8, _>(question).await?) {
        (Dialect::MariaDb, Some(_)) => flaws.push(flaw(
            "semi-sync is on from my.cnf, so the server would hang at boot after a crash during DDL",
            format!("set {} in its init_file instead", family.words().semi_sync),
        )),
        (Dialect::MySql, None) => {
            flaws.push(flaw(mysql::NO_SEMI_SYNC_PLUGIN, USE_FRAGMENT));
            return Ok(());
        }
        _ => {}
    }
    let (settings, in_service) = (
        read_settings(conn).await?,
        server.tracking.exists(conn).await?,
    );
    for wanted @ (name, value) in family.required() {
        let fix = format!("set {name} = {value} in my.cnf, and restart the server");
        flaws.extend(settings.findings(&[wanted]).iter().map(|it| flaw(it, &fix)));
    }
    // Once it is in the service the agent changes these, and the binlog's status can wait on a commit.
    if !in_service {
        let fix = format!("{USE_FRAGMENT}; for one that is in use, see `scheelite adopt`");
        flaws.extend(
            settings
                .findings(&family.at_boot())
                .iter()
                .map(|it| flaw(it, &fix)),
        );
        if let Some((_, _, do_db, ignore_db)) = binlog_status(conn).await? {
            let filters = preflight::binlog_filters(&do_db, &ignore_db);
            let fix = "take it out of my.cnf, and restart the server";
            flaws.extend(filters.iter().map(|it| flaw(it, fix)));
        }
    }
    if let Some(files) = files(conn).await? {
        on_this_host(&files, flaws).await;
    }
    Ok(())
}

async fn on_this_host(files: &ServerFiles, flaws: &mut Vec<Flaw>) {
    if let Err(error) = block_in_place(|| fs_err::read_dir(&files.binlog_dir)) {
        let fix = "run the agent, and this check, as the server's user and on its host";
        flaws.push(flaw(format!("the binlog cannot be read: {error}"), fix));
    }
    if let Some(supervision) = files.pid_file.as_deref().and_then(Supervision::of)
        && let Some(socket) = supervision.socket().await
    {
        flaws.push(flaw(socket.problem(), socket.fix()));
    }
}
