//! Keeps the server as the directive wants it. Nothing here makes a server writable: that takes a
//! fresh command from the leader.

use super::{Facts, Server, depose, dialect};
use crate::agent::Agent;
use crate::escapes::{self, note_and_depose};
use crate::native;
use crate::protocol::stance::ServerDuty;
use crate::trouble::{Result, Trouble, within};
use mysql_async::prelude::Queryable;
use std::convert::Infallible;
use std::time::Duration;

const CHORE_LIMIT: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Chore {
    Depose,
    Freeze,
    SemiSync(bool),
    StopScheduler,
    AllowLogins,
}

/// A primary that is being closed for want of a lease must keep what holds its commits back.
fn undoes_closing(chore: Chore, facts: &Facts) -> bool {
    facts.report.writable && matches!(chore, Chore::AllowLogins | Chore::SemiSync(false))
}

fn next_chore(duty: ServerDuty, facts: &Facts) -> Option<Chore> {
    let (writable, semi_sync) = (facts.report.writable, facts.report.semi_sync);
    let unsettled = facts.commits_waiting || facts.logins_blocked;
    let chores: &[(bool, Chore)] = match duty {
        ServerDuty::Untouched => &[],
        ServerDuty::Primary {
            commits_wait,
            writes_allowed,
        } => &[
            (facts.logins_blocked, Chore::AllowLogins),
            (semi_sync != commits_wait, Chore::SemiSync(commits_wait)),
            (!writes_allowed && writable, Chore::Freeze),
            (!writes_allowed && facts.scheduler, Chore::StopScheduler),
        ],
        ServerDuty::Deposed => &[
            (writable || unsettled, Chore::Depose),
            (!semi_sync, Chore::SemiSync(true)),
            (facts.scheduler, Chore::StopScheduler),
        ],
        ServerDuty::Replica { keep_read_only } => &[
            (unsettled || (writable && semi_sync), Chore::Depose),
            (semi_sync, Chore::SemiSync(false)),
            (keep_read_only && writable, Chore::Freeze),
            (keep_read_only && facts.scheduler, Chore::StopScheduler),
        ],
    };
    chores
        .iter()
        .find(|(due, _)| *due && facts.online())
        .map(|(_, chore)| *chore)
}

pub async fn run(agent: &Agent, server: &Server) -> Result<Infallible> {
    loop {
        let duty = agent.stance().server;
        if !matches!(
            duty,
            ServerDuty::Primary {
                writes_allowed: true,
                ..
            }
        ) {
            server.opened.send_replace(None);
        }
        // A replica's applier closes its own, having acted on it.
        if duty.is_primary()
            && let Err(error) = native::close_journal(agent).await
        {
            tracing::warn!(%error, "cannot remove the journal of the adoption");
        }
        // A chore that waits for a lock must not outlive the duty that called for it.
        tokio::select! {
            changed = agent.until(|stance| stance.server != duty) => drop(changed?),
            outcome = serve(agent, server, duty) => outcome?,
        }
    }
}

async fn serve(agent: &Agent, server: &Server, duty: ServerDuty) -> Result<()> {
    server
        .wait_for(|facts| next_chore(duty, facts).is_some())
        .await?;
    if let Err(error) = within(
        CHORE_LIMIT,
        "changing the server",
        do_next_chore(agent, server),
    )
    .await
    {
        tracing::warn!(%error, ?duty, "cannot set the server as its role needs; trying again");
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    server.refresh().await.map(drop)
}

async fn do_next_chore(agent: &Agent, server: &Server) -> Result<()> {
    let mut admin = server.admin().await?;
    // Whoever had the turn before may have changed the server, or given up a grant.
    let facts = server.refresh().await?;
    let Some(chore) = next_chore(agent.stance().server, &facts) else {
        return Ok(());
    };
    if undoes_closing(chore, &facts) && agent.lease.is_lacking(agent) {
        return Err(Trouble::passing("it has no lease"));
    }
    tracing::info!(?chore, "changing the server");
    if chore == Chore::SemiSync(true) {
        escapes::note_switch_off(agent, &facts).await;
    }
    let statement = match chore {
        Chore::Depose => return note_and_depose(agent, server, &mut admin).await,
        Chore::AllowLogins => return depose::block_logins(&mut admin.conn, false).await,
        Chore::Freeze => dialect::set_read_only(true),
        Chore::SemiSync(on) => return admin.set_semi_sync(on).await,
        Chore::StopScheduler => dialect::set_scheduler(false),
    };
    Ok(admin.conn.query_drop(statement).await?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use scheelite_proto::{ServerReport, ServerState};

    fn facts(writable: bool, semi_sync: bool, commits_waiting: bool) -> Facts {
        let report = ServerReport {
            state: ServerState::Online,
            writable,
            semi_sync,
            ..Default::default()
        };
        Facts {
            report,
            commits_waiting,
            ..Facts::default()
        }
    }

    const REPLICA: ServerDuty = ServerDuty::Replica {
        keep_read_only: true,
    };

    #[test]
    fn semi_sync_goes_off_only_under_a_grant_or_when_nobody_can_be_waiting() {
        let primary = |commits_wait| ServerDuty::Primary {
            commits_wait,
            writes_allowed: true,
        };
        assert_eq!(next_chore(primary(true), &facts(true, true, true)), None);
        assert_eq!(
            next_chore(primary(false), &facts(true, true, true)),
            Some(Chore::SemiSync(false))
        );
        assert_eq!(
            next_chore(primary(true), &facts(true, false, false)),
            Some(Chore::SemiSync(true))
        );
        assert_eq!(
            next_chore(REPLICA, &facts(true, true, false)),
            Some(Chore::Depose)
        );
        assert_eq!(
            next_chore(REPLICA, &facts(false, true, true)),
            Some(Chore::Depose)
        );
        assert_eq!(
            next_chore(REPLICA, &facts(false, true, false)),
            Some(Chore::SemiSync(false))
        );
        assert_eq!(
            next_chore(ServerDuty::Deposed, &facts(false, true, false)),
            None
        );
    }

    #[test]
    fn a_half_closed_primary_is_not_let_go() {
        let duty = ServerDuty::Primary {
            commits_wait: false,
            writes_allowed: true,
        };
        for (writable, logins_blocked) in [(true, true), (true, false), (false, false)] {
            let facts = Facts {
                logins_blocked,
                ..facts(writable, true, writable)
            };
            let chore = next_chore(duty, &facts).unwrap();
            assert_eq!(undoes_closing(chore, &facts), writable, "{chore:?}");
        }
    }

    #[test]
    fn a_writable_replica_is_left_alone_only_under_maintenance() {
        assert_eq!(
            next_chore(REPLICA, &facts(true, false, false)),
            Some(Chore::Freeze)
        );
        let maintenance = ServerDuty::Replica {
            keep_read_only: false,
        };
        assert_eq!(next_chore(maintenance, &facts(true, false, false)), None);
    }
}
