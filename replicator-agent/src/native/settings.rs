//! Which of a running server's settings an adoption changes, and which need a restart.

use crate::server::dialect::{Dialect, mariadb};
use crate::server::preflight::Settings;
use crate::server::quoting::literal;
use crate::trouble::Result;
use mysql_async::{Conn, prelude::Queryable};
use scheelite_proto::grpc::pb::adopt::Setting;

pub const INSTALL_PLUGIN: &str = "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'";
pub const UNINSTALL_PLUGIN: &str = "UNINSTALL PLUGIN rpl_semi_sync_source";

/// MySQL could turn its encryption off while it runs, but the files so far would stay unreadable.
const FIXED: [&str; 3] = ["log_bin", "encrypt_binlog", "binlog_encryption"];
const ON_REPLICAS: [(&str, &str); 2] = [("read_only", "ON"), ("event_scheduler", "OFF")];

fn wanted(dialect: Dialect) -> Vec<(&'static str, &'static str)> {
    // The applier can log two transactions under one GTID.
    let gtids = (dialect == Dialect::MariaDb).then_some(("gtid_strict_mode", "OFF"));
    dialect.required().into_iter().chain(gtids).collect()
}

/// Those of a plugin that is not loaded are absent.
pub async fn read(conn: &mut Conn) -> Result<Settings> {
    let dialect = Dialect::of(conn);
    let names = (wanted(dialect).into_iter().chain(ON_REPLICAS)).map(|(name, _)| name);
    let names = names.chain([dialect.words().semi_sync, mariadb::VOCABULARY.semi_sync]);
    let names = names.map(literal).collect::<Vec<_>>().join(", ");
    let query = format!("SHOW GLOBAL VARIABLES WHERE Variable_name IN ({names})");
    Ok(Settings(conn.query(query).await?.into_iter().collect()))
}

pub fn lacks_plugin(dialect: Dialect, found: &Settings) -> bool {
    !found.0.contains_key(dialect.words().semi_sync)
}

pub fn changes(dialect: Dialect, found: &Settings) -> Vec<Setting> {
    let everywhere = wanted(dialect).into_iter().map(|it| (it, false));
    let all = everywhere.chain(ON_REPLICAS.map(|it| (it, true)));
    all.filter(|((name, _), _)| found.0.contains_key(*name) && !FIXED.contains(name))
        .filter(|((name, wanted), _)| !found.is(name, wanted))
        .map(|((name, wanted), replica_only)| Setting {
            name: name.into(),
            found: found.get(name).into(),
            wanted: wanted.into(),
            replica_only,
        })
        .collect()
}

pub fn obstacles(dialect: Dialect, found: &Settings) -> Vec<String> {
    let mut fixed = wanted(dialect);
    fixed.retain(|(name, _)| FIXED.contains(name));
    if found.is("event_scheduler", "DISABLED") {
        fixed.push(("event_scheduler", "OFF"));
    }
    let mut obstacles = found.findings(&fixed);
    if dialect == Dialect::MySql && !lacks_plugin(Dialect::MariaDb, found) {
        obstacles.push(
            "semisync_master.so is loaded, and semisync_source.so must take its place".into(),
        );
    }
    obstacles
}

pub fn set(name: &str, value: &str) -> String {
    match value.parse::<u64>() {
        Ok(number) => format!("SET GLOBAL {name} = {number}"),
        Err(_) => format!("SET GLOBAL {name} = {}", literal(value)),
    }
}

#[test]
fn what_a_statement_can_set_is_a_change_and_the_rest_an_obstacle() {
    let found = [
        ("log_bin", "OFF"),
        ("binlog_encryption", "OFF"),
        ("binlog_format", "ROW"),
        ("sync_binlog", "0"),
        ("event_scheduler", "ON"),
        ("rpl_semi_sync_master_enabled", "ON"),
    ];
    let found = Settings(found.map(|(name, it)| (name.into(), it.into())).into());
    let change = |it: &Setting| (set(&it.name, &it.wanted), it.replica_only);
    assert_eq!(
        Vec::from_iter(changes(Dialect::MySql, &found).iter().map(change)),
        [
            ("SET GLOBAL sync_binlog = 1".into(), false),
            ("SET GLOBAL event_scheduler = 'OFF'".into(), true)
        ]
    );
    let obstacles = obstacles(Dialect::MySql, &found);
    assert_eq!(obstacles[0], "log_bin is OFF, and must be ON");
    assert!(obstacles[1].starts_with("semisync_master.so") && obstacles.len() == 2);
    assert!(lacks_plugin(Dialect::MySql, &found));
}
