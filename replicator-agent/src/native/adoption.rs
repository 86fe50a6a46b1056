//! This agent's part in an adoption. Until the managers have committed it, every change is one that
//! the journal can take back. So native replication is only stopped, and is removed afterwards.

use super::journal::{Inverse, Journal, close_journal};
use super::survey::survey;
use super::{channels, events, release, settings, tables_in, tungsten};
use crate::agent::{Agent, Applied};
use crate::server::Admin;
use crate::server::dialect::Dialect;
use crate::server::tracking::{Ahead, Origin, POSITION_TABLE, Position};
use crate::trouble::{Result, Trouble};
use crate::{check, errant};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::grpc::pb::adopt::{Attempt, Channel, Conversion, EventName, Place, Survey};
use scheelite_proto::{Seqno, Timestamp};

/// Takes the sole right to change the server, unless a service or a later attempt has it.
async fn take_turn(agent: &Agent, attempt: Option<Attempt>) -> Result<(Admin<'_>, Journal)> {
    let ensure_current = || {
        let directive = &agent.fence().directive;
        match directive.members.is_empty()
            && directive.revision.0 <= attempt.unwrap_or_default().revision
        {
            true => Ok(()),
            false => Err(Trouble::lasting(
                "another command has reached the managers since this one began",
            )),
        }
    };
    ensure_current()?;
    let admin = agent.server()?.admin().await?;
    let journal = Journal::open(agent).await?;
    ensure_current().map(|()| (admin, journal))
}

pub async fn halt(agent: &Agent, attempt: Attempt) -> Result<Survey> {
    let (mut admin, mut journal) = take_turn(agent, Some(attempt)).await?;
    let conn = &mut admin.conn;
    let dialect = Dialect::of(conn);
    // With the replicas stopped nobody would acknowledge a commit.
    if (settings::read(conn).await?).is(dialect.words().semi_sync, "ON") {
        let change = [false, true].map(|on| dialect.set_semi_sync(on));
        journal.change(agent, conn, change).await?;
    }
    for channel in channels::read(conn).await? {
        let threads = [
            ("SQL_THREAD", channel.applying),
            ("IO_THREAD", channel.receiving),
        ];
        let running: Vec<_> = threads.iter().filter(|it| it.1).map(|it| it.0).collect();
        if !running.is_empty() {
            let statement =
                |verb| channels::statement(dialect, verb, &channel.name, &running.join(", "));
            (journal.change(agent, conn, ["STOP", "START"].map(statement))).await?;
        }
    }
    for channel in channels::read(conn).await? {
        if !channel.gaps.is_empty() {
            let stop = channels::statement(dialect, "STOP", &channel.name, "SQL_THREAD");
            journal.note(agent, Inverse::Sql(stop)).await?;
            channels::close_gaps(conn, &channel).await?;
        }
    }
    survey(agent, conn).await
}

pub async fn convert(agent: &Agent, conversion: Conversion) -> Result<()> {
    let (mut admin, mut journal) = take_turn(agent, conversion.attempt).await?;
    let (conn, replica) = (&mut admin.conn, conversion.place.as_ref());
    if let Some(halted) = &conversion.halted {
        let now = survey(agent, conn).await?;
        let rows = |survey: &Survey| survey.tungsten.clone().map(|it| it.rows);
        let running = now.channels.iter().any(|it| it.applying);
        journal.marks = marks(&now.channels);
        if running || journal.marks != marks(&halted.channels) || rows(&now) != rows(halted) {
            return Err(Trouble::lasting(
                "its position has moved since it was stopped, so something else is replicating to it",
            ));
        }
    }
    adjust_settings(agent, conn, &mut journal, replica.is_some()).await?;
    if replica.is_some() {
        enable_events(agent, conn, &mut journal, &conversion.enabled_events).await?;
    }
    make_room_for_tracking(agent, conn, &mut journal).await?;
    record_position(agent, &conversion.primary, replica).await?;
    let searched_to = conversion.searched_to.parse().map_err(Trouble::lasting)?;
    errant::watch_from(agent, searched_to).await?;
    agent.applied.send_replace(Applied::default());
    Ok(())
}

pub async fn undo(agent: &Agent, attempt: Attempt) -> Result<()> {
    let (mut admin, journal) = take_turn(agent, Some(attempt)).await?;
    journal.undo(agent, &mut admin.conn).await
}

/// Before a replica applies anything. Left in place, its own replication would start again with
/// the server, and apply everything a second time.
pub async fn complete_adoption(agent: &Agent) -> Result<()> {
    let Some(journal) = Journal::committed(agent).await? else {
        return Ok(());
    };
    let server = agent.server()?;
    let mut admin = server.admin().await?;
    let conn = &mut admin.conn;
    for channel in channels::read(conn).await? {
        channels::control(conn, "STOP", &channel.name, "").await?;
    }
    let stopped = channels::read(conn).await?;
    if !stopped.is_empty() && marks(&stopped) != journal.marks {
        let forget = format!("DELETE FROM {}.{POSITION_TABLE}", server.tracking.schema);
        conn.query_drop(forget).await?;
        agent.raise(format!(
            "the native replication of {} ran again during its adoption, so its position is unknown",
            agent.name
        ));
    }
    for channel in stopped {
        channels::control(conn, "RESET", &channel.name, "ALL").await?;
    }
    close_journal(agent).await
}

fn marks(channels: &[Channel]) -> Vec<[Option<String>; 2]> {
    let marks = channels.iter().filter_map(|channel| channel.mark.clone());
    marks.map(|mark| [mark.executed, mark.gtids]).collect()
}

async fn adjust_settings(
    agent: &Agent,
    conn: &mut Conn,
    journal: &mut Journal,
    replica: bool,
) -> Result<()> {
    let dialect = Dialect::of(conn);
    // A plugin can be installed only with super_read_only off, and brings more to set.
    loop {
        let found = settings::read(conn).await?;
        let changes = settings::changes(dialect, &found).into_iter();
        for it in changes.filter(|setting| replica || !setting.replica_only) {
            let change = [&it.wanted, &it.found].map(|value| settings::set(&it.name, value));
            journal.change(agent, conn, change).await?;
        }
        if !settings::lacks_plugin(dialect, &found) {
            return Ok(());
        }
        let install = [settings::INSTALL_PLUGIN, settings::UNINSTALL_PLUGIN];
        (journal.change(agent, conn, install.map(String::from))).await?;
        // my.cnf may have been given its boot settings already.
        conn.query_drop(dialect.set_semi_sync(false)).await?;
    }
}

/// Its scheduler is off by now.
async fn enable_events(
    agent: &Agent,
    conn: &mut Conn,
    journal: &mut Journal,
    on_primary: &[EventName],
) -> Result<()> {
    for event in events::disabled_by_replication(conn).await? {
        if on_primary.contains(&event.name) {
            let change = [event.enable()?, event.disable(conn)?];
            journal.change(agent, conn, change).await?;
        }
    }
    Ok(())
}

async fn make_room_for_tracking(
    agent: &Agent,
    conn: &mut Conn,
    journal: &mut Journal,
) -> Result<()> {
    let tracking = &agent.server()?.tracking;
    let schema = tracking.schema.clone();
    let found = tables_in(conn, &schema).await?;
    if let Some(renames) = tungsten::renames(&schema, &found) {
        journal.change(agent, conn, renames).await?;
    }
    let inverse = if !tracking.exists(conn).await? {
        Inverse::Sql(release::drop_statement(&schema))
    } else if tungsten::is_ours(&found) {
        // What a release left behind. Its position was void already.
        Inverse::Sql(format!(
            "UPDATE {schema}.{POSITION_TABLE} SET trails_data = TRUE"
        ))
    } else {
        let tables = tables_in(conn, &schema).await?;
        Inverse::KeepOnly { schema, tables }
    };
    journal.note(agent, inverse).await
}

/// With no place, the server is the primary.
async fn record_position(agent: &Agent, primary: &str, place: Option<&Place>) -> Result<()> {
    let server = agent.server()?;
    let (tracking, mut conn) = (&server.tracking, server.position_session().await?);
    let position = match place.and_then(|place| place.last.as_ref()) {
        None => None,
        Some(last) => Some(Position {
            seqno: Seqno(last.seqno),
            fragno: 0,
            epoch: Seqno(0),
            source: primary.parse().map_err(Trouble::lasting)?,
            event_id: last.event_id.parse().map_err(Trouble::lasting)?,
            commit_time: Timestamp(last.commit_millis),
        }),
    };
    let ahead = place.iter().flat_map(|place| &place.ahead);
    let ahead: Ahead = ahead.copied().map(Seqno).collect();
    tracking.create(&mut conn).await?;
    (tracking.fit_rows(&mut conn, agent.config.channels, None, &Ahead::new())).await?;
    // The tables may be those of an earlier service, or a copy of another member's.
    check::forget_marker(&mut conn, tracking).await?;
    let origin = Origin::of(&mut conn, &agent.name).await?;
    tracking.set_origin(&mut conn, &origin).await?;
    for statement in [
        format!("DELETE FROM {}.trep_ddl_intent", tracking.schema),
        format!("DELETE FROM {}.trep_undone", tracking.schema),
        tracking.move_to(position.as_ref(), &ahead),
    ] {
        conn.query_drop(statement).await?;
    }
    tracking.set_trailing(&mut conn, place.is_none()).await?;
    Ok(conn.disconnect().await?)
}
