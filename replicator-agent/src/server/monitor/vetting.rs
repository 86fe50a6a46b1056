//! Refuses, at the first start, a server that is unfit for the service.

use super::Setback;
use crate::server::dialect::{self, Dialect};
use crate::server::preflight::{self, Settings};
use crate::server::{Facts, Server, binlog_status};
use crate::trouble::{Result, Trouble};
use mysql_async::Error;

/// False if the server could not be examined yet.
pub(super) async fn vet(
    server: &Server,
    outcome: &Result<(Facts, Settings), Setback>,
) -> Result<bool> {
    let place = format!(
        "the server at {}:{}",
        server.database.host, server.database.port
    );
    let findings = match outcome {
        Ok((facts, settings)) => match first_start_findings(server, settings).await {
            Ok(None) => Vec::new(),
            Ok(Some(more)) => [facts.report.findings.clone(), more].concat(),
            Err(Trouble::Passing(_)) => return Ok(false),
            Err(trouble) => return Err(trouble.during(format_args!("cannot examine {place}"))),
        },
        Err(Setback::Unsupported(why)) => vec![why.clone()],
        Err(Setback::Sql(Error::Server(error))) if dialect::ACCESS_DENIED.contains(&error.code) => {
            return Err(Trouble::Lasting(format!(
                "{place} refuses the agent ({error}); check `replication-user` and `replication-password`"
            )));
        }
        Err(_) => return Ok(false),
    };
    if findings.is_empty() {
        return Ok(true);
    }
    Err(Trouble::Lasting(format!(
        "{place} is not suitable: {}. Nothing was changed. Correct its my.cnf, restart it, and start the agent again",
        findings.join("; ")
    )))
}

/// None for a server that has been in the service, whose boot settings the agent has since changed.
async fn first_start_findings(server: &Server, settings: &Settings) -> Result<Option<Vec<String>>> {
    let mut conn = server.connect().await?;
    if server.tracking.exists(&mut conn).await? {
        return Ok(None);
    }
    let mut findings = settings.findings(&Dialect::of(&conn).at_boot());
    if let Some((_, _, do_db, ignore_db)) = binlog_status(&mut conn).await? {
        findings.extend(preflight::binlog_filters(&do_db, &ignore_db));
    }
    Ok(Some(findings))
}
