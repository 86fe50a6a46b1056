//! SQL on a cluster's servers, and the comparison of their data.

use super::{Cluster, PATIENCE, wait_until};
use mysql::prelude::{FromRow, Queryable};
use mysql::{Conn, OptsBuilder, Row};
use std::collections::BTreeMap;
use std::thread::{self, JoinHandle};

const SYSTEM_SCHEMAS: &str =
    "'mysql', 'sys', 'information_schema', 'performance_schema', 'tungsten_alpha'";

const READ_ONLY: &str = "SHOW GLOBAL VARIABLES LIKE 'read_only'";

/// It goes wrong wherever it is not quoted: in SQL, in a shell, in an option file or as an argument.
pub const AWKWARD: &str = r#"-a `b' "c\d; #$e"#;

/// An identifier that begins with [`AWKWARD`], in backticks.
pub fn awkward(suffix: &str) -> String {
    quote(format!("{AWKWARD}{suffix}"))
}

/// A connection whose statements must succeed, unless they are only tried.
pub struct Session(Conn);

impl Session {
    #[track_caller]
    pub fn open(login: OptsBuilder) -> Self {
        Self(Conn::new(login.read_timeout(Some(PATIENCE))).unwrap())
    }

    /// One or more statements.
    #[track_caller]
    pub fn run(&mut self, sql: &str) {
        self.try_run(sql).expect(sql);
    }

    pub fn try_run(&mut self, sql: &str) -> mysql::Result<()> {
        // Dropping the results unread would hide the errors of all statements but the first.
        let mut results = self.0.query_iter(sql)?;
        while let Some(mut rows) = results.iter() {
            rows.try_for_each(|row| row.map(drop))?;
        }
        Ok(())
    }

    #[track_caller]
    pub fn rows<T: FromRow>(&mut self, sql: &str) -> Vec<T> {
        self.0.query(sql).expect(sql)
    }

    /// The first row.
    #[track_caller]
    pub fn value<T: FromRow>(&mut self, sql: &str) -> T {
        self.0.query_first(sql).expect(sql).expect("no row")
    }

    /// The second column, which is where `SHOW CREATE` and `CHECKSUM` put their answer.
    fn answer(&mut self, sql: &str) -> String {
        let answer: Option<String> = self.value::<Row>(sql).get(1).unwrap();
        answer.unwrap_or_default()
    }
}

impl Cluster {
    /// As root, over the socket. `read_only` does not hold root back.
    #[track_caller]
    pub fn root(&self, node: &str) -> Session {
        Session::open(self.root_login(node))
    }

    fn root_login(&self, node: &str) -> OptsBuilder {
        let socket = self.node(node).socket.expect("a witness has no server");
        let login = OptsBuilder::new().socket(socket.to_str());
        login.user(Some("root"))
    }

    /// As the application, in its schema.
    #[track_caller]
    pub fn app(&self, node: &str) -> Session {
        Session::open(self.app_login(node))
    }

    pub fn app_login(&self, node: &str) -> OptsBuilder {
        let status = self.status();
        OptsBuilder::new()
            .ip_or_hostname(Some("127.0.0.1"))
            .tcp_port(self.node(node).port.expect("a witness has no server"))
            .prefer_socket(false)
            .user(Some(status.user))
            .pass(Some(status.password))
            .db_name(Some("app"))
    }

    #[track_caller]
    pub fn is_read_only(&self, node: &str) -> bool {
        self.root(node).answer(READ_ONLY) != "OFF"
    }

    /// An agent that closes its server ends the sessions there, also the one that asks.
    #[track_caller]
    pub fn wait_until_read_only(&self, node: &str) {
        let login = self.root_login(node).read_timeout(Some(PATIENCE));
        wait_until(&format!("{node} is read-only"), || {
            let row = Conn::new(login.clone()).and_then(|mut root| root.query_first(READ_ONLY));
            row.ok()
                .flatten()
                .is_some_and(|(_, value): (String, String)| value != "OFF")
        });
    }

    /// Waits until the server has a session that meets this condition on its process list.
    #[track_caller]
    pub fn wait_for_session(&self, node: &str, condition: &str) {
        let mut root = self.root(node);
        let count =
            format!("SELECT COUNT(*) FROM information_schema.processlist WHERE {condition}");
        wait_until(condition, || root.value::<u32>(&count) > 0);
    }

    /// Runs a statement as the application, and returns once its commit waits or queues behind one that does.
    #[track_caller]
    pub fn commit_that_waits(&self, node: &str, sql: &str) -> JoinHandle<mysql::Result<()>> {
        let (mut app, sql) = (self.app(node), sql.to_owned());
        let id: u64 = app.value("SELECT CONNECTION_ID()");
        let commit = thread::spawn(move || app.try_run(&sql));
        self.wait_for_session(node, "state LIKE 'Waiting for semi-sync ACK%'");
        self.wait_for_session(
            node,
            &format!("id = {id} AND state RLIKE 'semi-sync|^Commit|handler commit'"),
        );
        commit
    }

    /// Compares every database. Nothing may be writing.
    #[track_caller]
    pub fn assert_same_data(&self) {
        self.assert_same_data_on(&self.databases());
    }

    #[track_caller]
    pub fn assert_same_data_on(&self, nodes: &[impl AsRef<str>]) {
        let [first, others @ ..] = nodes else {
            panic!("no node to compare")
        };
        assert!(!others.is_empty(), "only one node to compare");
        let (first, expected) = (first.as_ref(), self.contents(first.as_ref()));
        for other in others.iter().map(AsRef::as_ref) {
            assert_eq!(
                self.contents(other),
                expected,
                "{other} differs from {first}"
            );
        }
    }

    /// Once `node` has caught up: the definition of each schema and table, and each checksum.
    #[track_caller]
    pub fn contents(&self, node: &str) -> BTreeMap<String, String> {
        self.wait_until_caught_up(node);
        let mut root = self.root(node);
        let schemas = root.rows(&format!(
            "SELECT schema_name FROM information_schema.schemata
             WHERE schema_name NOT IN ({SYSTEM_SCHEMAS})"
        ));
        let mut questions = Vec::new();
        for schema in schemas.into_iter().map(quote) {
            questions.push(format!("SHOW CREATE DATABASE {schema}"));
            for table in root
                .rows(&format!("SHOW TABLES FROM {schema}"))
                .into_iter()
                .map(quote)
            {
                questions.push(format!("SHOW CREATE TABLE {schema}.{table}"));
                questions.push(format!("CHECKSUM TABLE {schema}.{table}"));
            }
        }
        let answer = |sql: String| {
            let answer = without_next_id(&root.answer(&sql));
            (sql, answer)
        };
        questions.into_iter().map(answer).collect()
    }

    #[track_caller]
    pub fn wait_until_caught_up(&self, node: &str) {
        self.cctrl(&format!("wait {node} caught-up {}s", PATIENCE.as_secs()));
    }
}

fn quote(name: String) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A transaction that rolls back uses up ids on its own server only.
fn without_next_id(definition: &str) -> String {
    let words = definition
        .split(' ')
        .filter(|word| !word.starts_with("AUTO_INCREMENT="));
    words.collect::<Vec<_>>().join(" ")
}
