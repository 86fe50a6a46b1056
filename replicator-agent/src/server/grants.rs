//! What the agent's account needs.
//!
//! It replays DDL and grants, so it must hold whatever those use or give. It never reads or writes the
//! server's files through SQL, so it has no `FILE`, and it stops the server only through a command.

use super::dialect::{CANNOT_GRANT, Dialect};
use super::quoting::quoted;
use super::words::Words;
use crate::trouble::{Result, Trouble};
use mysql_async::{Conn, prelude::Queryable};

const COMMON: &str = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, REFERENCES, INDEX, ALTER, \
    CREATE TEMPORARY TABLES, LOCK TABLES, EXECUTE, CREATE VIEW, SHOW VIEW, CREATE ROUTINE, ALTER ROUTINE, EVENT, \
    TRIGGER, CREATE USER, SHOW DATABASES, PROCESS, RELOAD, REPLICATION SLAVE, SUPER";
const MARIADB: &str = "DELETE HISTORY, SET USER, CONNECTION ADMIN, READ_ONLY ADMIN, BINLOG MONITOR, BINLOG ADMIN, \
    BINLOG REPLAY, SLAVE MONITOR, REPLICATION MASTER ADMIN, REPLICATION SLAVE ADMIN";
const MYSQL: &str = "CREATE ROLE, DROP ROLE, CREATE TABLESPACE, REPLICATION CLIENT, ROLE_ADMIN, SYSTEM_USER, \
    CONNECTION_ADMIN, SYSTEM_VARIABLES_ADMIN, SESSION_VARIABLES_ADMIN, BINLOG_ADMIN, REPLICATION_SLAVE_ADMIN, \
    XA_RECOVER_ADMIN, BACKUP_ADMIN, CLONE_ADMIN";

impl Dialect {
    /// For a `GRANT`. The comment holds those that only later versions know.
    pub fn privileges(self) -> String {
        let later = match self {
            Self::MariaDb => "/*M!110301 , SHOW CREATE ROUTINE */",
            Self::MySql => "/*!80200 , SET_ANY_DEFINER, ALLOW_NONEXISTENT_DEFINER */",
        };
        format!("{COMMON}, {} {later}", self.own_privileges())
    }

    fn own_privileges(self) -> &'static str {
        match self {
            Self::MariaDb => MARIADB,
            Self::MySql => MYSQL,
        }
    }

    /// Given the rows of `SHOW GRANTS`.
    pub(super) fn lacking_privileges(self, grants: &[String]) -> Vec<&'static str> {
        let global = grants
            .iter()
            .filter_map(|it| it.strip_prefix("GRANT ")?.split_once(" ON *.* "));
        let (lists, endings): (Vec<_>, Vec<_>) = global.unzip();
        let held: Vec<_> = lists
            .iter()
            .flat_map(|it| it.split(','))
            .map(str::trim)
            .collect();
        let needed = COMMON.split(", ").chain(self.own_privileges().split(", "));
        let lacking = needed.filter(|it| !held.contains(it) && !held.contains(&"ALL PRIVILEGES"));
        let grants_on = endings.iter().any(|it| it.contains("WITH GRANT OPTION"));
        lacking
            .chain((!grants_on).then_some("GRANT OPTION"))
            .collect()
    }
}

/// Whether this error says that a replayed statement hands on more than the agent holds.
pub fn is_beyond_the_agent(statement: &[u8], code: u16) -> bool {
    CANNOT_GRANT.contains(&code) && Words::of(statement).is(0, &["GRANT", "REVOKE"])
}

/// In place of the server's own words, which read as if the password were wrong.
pub async fn lack(conn: &mut Conn, statement: &[u8], code: u16) -> Result<Trouble> {
    let account: Option<String> = conn.query_first("SELECT CURRENT_USER()").await?;
    let account = account.unwrap_or_default();
    let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
    let rights = match Words::of(statement).is(1, &["PROXY"]) {
        true => "PROXY ON ''@''",
        false => "ALL ON *.*",
    };
    Ok(Trouble::Lasting(format!(
        "ERROR {code}: it grants or revokes a privilege that the agent's account lacks. To mend that, \
         run this as root on each server: SET sql_log_bin = 0; GRANT {rights} TO {}@{} WITH GRANT OPTION",
        quoted(user),
        quoted(host)
    )))
}

#[test]
fn a_privilege_counts_only_if_it_is_global() {
    let lacking = |grants: &[&str]| {
        Dialect::MariaDb.lacking_privileges(&Vec::from_iter(grants.iter().map(|it| it.to_string())))
    };
    assert!(lacking(&["GRANT ALL PRIVILEGES ON *.* TO `a`@`b` WITH GRANT OPTION"]).is_empty());
    assert_eq!(
        lacking(&["GRANT ALL PRIVILEGES ON *.* TO `a`@`b`"]),
        ["GRANT OPTION"]
    );
    let narrow = [
        "GRANT SELECT,INSERT ON *.* TO a",
        "GRANT ALL PRIVILEGES ON app.* TO a",
    ];
    assert_eq!(lacking(&narrow)[..2], ["UPDATE", "DELETE"]);
}
