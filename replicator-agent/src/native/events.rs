//! Scheduled events. Native replication disables each on its replicas. In a service they stay
//! enabled, so that any member can take over, and only the primary runs its scheduler.

use crate::server::dialect::{Dialect, mysql};
use crate::server::quoting::{literal, quoted};
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::grpc::pb::adopt::EventName;

pub struct Event {
    pub name: EventName,
    definer: String,
    /// ALTER EVENT records the session's again.
    context: String,
    /// The one that `context` makes the server read statements in.
    charset: String,
}

pub async fn enabled(conn: &mut Conn) -> Result<Vec<Event>> {
    list(conn, "status = 'ENABLED'").await
}

pub async fn disabled_by_replication(conn: &mut Conn) -> Result<Vec<Event>> {
    list(conn, "status LIKE '%SIDE_DISABLED'").await
}

async fn list(conn: &mut Conn, condition: &str) -> Result<Vec<Event>> {
    let query = format!(
        "SELECT event_schema, event_name, definer, sql_mode, time_zone, character_set_client, \
         collation_connection FROM information_schema.events WHERE {condition} ORDER BY 1, 2"
    );
    type Columns = (String, String, String, String, String, String, String);
    let event = |(schema, name, definer, mode, zone, charset, collation): Columns| {
        let [mode, zone, client, collation] =
            [&mode, &zone, &charset, &collation].map(|it| literal(it));
        Event {
            name: EventName { schema, name },
            definer: match definer.rsplit_once('@').unwrap_or((&definer, "")) {
                (role, "") => quoted(role),
                (user, host) => format!("{}@{}", quoted(user), quoted(host)),
            },
            context: format!(
                "SET SESSION sql_mode = {mode}, time_zone = {zone}, \
                 character_set_client = {client}, collation_connection = {collation}"
            ),
            charset,
        }
    };
    Ok(conn.query_map(query, event).await?)
}

impl Event {
    /// This and [`Self::disable`] leave the session in the event's context.
    pub fn enable(&self) -> Result<String> {
        self.alter("ENABLE")
    }

    pub fn disable(&self, conn: &Conn) -> Result<String> {
        match Dialect::of(conn) {
            Dialect::MySql if conn.server_version() >= mysql::NEW_BINLOG_STATUS => {
                self.alter("DISABLE ON REPLICA")
            }
            _ => self.alter("DISABLE ON SLAVE"),
        }
    }

    fn alter(&self, status: &str) -> Result<String> {
        let (schema, name) = (quoted(&self.name.schema), quoted(&self.name.name));
        let (context, definer, charset) = (&self.context, &self.definer, &self.charset);
        let statement = format!("ALTER DEFINER = {definer} EVENT {schema}.{name} {status}");
        // The names would be misread, and in some character sets so would the quotes around them.
        if !statement.is_ascii() && !charset.starts_with("utf8") && charset != "binary" {
            return Err(Trouble::Lasting(format!(
                "the event {schema}.{name} of {definer} has a name outside ASCII and was created in {charset}, \
                 so it cannot be altered safely; create it again in utf8mb4"
            )));
        }
        Ok(format!("{context}; {statement}"))
    }
}

#[test]
fn a_name_is_quoted_or_refused() {
    let enable = |name: &str, charset: &str| {
        let (schema, name) = ("app".into(), name.into());
        let event = Event {
            name: EventName { schema, name },
            definer: "`a`@`%`".into(),
            context: "SET".into(),
            charset: charset.into(),
        };
        event.enable()
    };
    assert_eq!(
        enable("e`", "gbk").unwrap(),
        "SET; ALTER DEFINER = `a`@`%` EVENT `app`.`e``` ENABLE"
    );
    assert!(enable("中", "utf8mb3").is_ok());
    assert!(enable("中", "gbk").is_err() && enable("é", "latin1").is_err());
}
