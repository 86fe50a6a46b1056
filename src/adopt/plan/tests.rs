use super::*;
use crate::adopt::my_cnf;
use scheelite_proto::grpc::pb::adopt::{EventName, Setting, TungstenRow};
use scheelite_proto::grpc::pb::adopt::{Place, Placement};

const CONFIG: &str = "[alpha]\nmaster = db1\nmembers = db1, db2, db3\nreplication-user = u\nreplication-password = p";

fn node(name: &str) -> NodeName {
    name.parse().unwrap()
}

/// db2 is the primary, which the configuration does not say.
fn native() -> Surveys {
    let channel = Channel {
        source_host: "db2.example.com".into(),
        source_port: 3306,
        source_id: 2,
        applying: true,
        connected: true,
        ..Channel::default()
    };
    let survey = |server_id| Survey {
        server_id,
        port: 3306,
        writable: server_id == 2,
        channels: Vec::from_iter((server_id != 2).then(|| channel.clone())),
        ..Survey::default()
    };
    (1..=3)
        .map(|id| (node(&format!("db{id}")), survey(id)))
        .collect()
}

fn tungsten() -> Surveys {
    let mut surveys = native();
    for survey in surveys.values_mut() {
        let row = TungstenRow {
            seqno: 40 + i64::from(survey.server_id),
            last_frag: true,
            source_id: "DB2.example.com".into(),
            event_id: format!("bin.000007:000000000000{}000;55", survey.server_id),
        };
        let (rows, sessions) = (vec![row; 2], 0);
        survey.tungsten = Some(Tungsten { rows, sessions });
        (survey.channels, survey.writable) = (Vec::new(), true);
    }
    surveys
}

fn plan_with(mut surveys: Surveys, name: &str, edit: impl FnOnce(&mut Survey)) -> Plan {
    edit(surveys.get_mut(&node(name)).unwrap());
    let config = Config::parse("test.ini".as_ref(), CONFIG, "db1").unwrap();
    plan(&config, &surveys, &primary(&config, &surveys))
}

type Edit = fn(&mut Survey);

#[track_caller]
fn assert_refusals(surveys: fn() -> Surveys, cases: &[(&str, Edit, &str)]) {
    for (name, edit, expected) in cases {
        let obstacles = plan_with(surveys(), name, edit).obstacles;
        let named = |it: &String| it.starts_with(name) && it.contains(expected);
        assert!(
            matches!(&obstacles[..], [only] if named(only)),
            "{expected}: {obstacles:?}"
        );
    }
}

fn rows(survey: &mut Survey) -> &mut [TungstenRow] {
    &mut survey.tungsten.as_mut().unwrap().rows
}

#[test]
fn the_primary_is_the_server_that_follows_no_other() {
    for (surveys, origin) in [(native(), Origin::Native), (tungsten(), Origin::Tungsten)] {
        let plan = plan_with(surveys, "db1", |_| {});
        assert_eq!(plan.primary, node("db2"));
        assert_eq!(Vec::from_iter(plan.replicas.into_values()), [origin; 2]);
        assert_eq!((plan.obstacles, plan.cautions), (vec![], vec![]));
    }
}

#[test]
fn native_topologies_that_are_no_plain_copy_of_one_primary_are_refused() {
    assert_refusals(
        native,
        &[
            (
                "db3",
                |it| it.channels[0].source_id = 1,
                "is not known to be the primary",
            ),
            ("db3", |it| it.channels.clear(), "its position is unknown"),
            (
                "db3",
                |it| it.channels.push(Channel::default()),
                "several sources",
            ),
            (
                "db3",
                |it| it.channels[0].delay_seconds = 60,
                "delayed by 60 s",
            ),
            (
                "db3",
                |it| it.channels[0].filters.push("replicate_do_db=a".into()),
                "replicate_do_db=a",
            ),
            ("db3", |it| it.server_id = 1, "server_id is that of db1"),
            ("db3", |it| it.mariadb = true, "another family"),
            (
                "db3",
                |it| it.obstacles.push("log_bin is OFF".into()),
                "restart it",
            ),
            ("db3", |it| it.unfinished = true, "--undo"),
            ("db2", |it| it.writable = false, "is read-only"),
            (
                "db2",
                |it| it.semi_sync_readers = 1,
                "1 semi-sync replica(s)",
            ),
            (
                "db2",
                |it| it.enabled_events.push(EventName::default()),
                "event-scheduler = false",
            ),
        ],
    );
}

#[test]
fn a_replica_that_has_not_connected_is_known_by_its_sources_address() {
    let obstacles = |host: &str| {
        let edit = |it: &mut Survey| {
            (it.channels[0].source_id, it.channels[0].source_host) = (0, host.into())
        };
        plan_with(native(), "db3", edit).obstacles.len()
    };
    assert_eq!(
        ["db2", "db2.example.com", "db20", "db1"].map(obstacles),
        [0, 0, 1, 1]
    );
}

#[test]
fn other_readers_of_the_binlog_are_pointed_out() {
    assert!(
        plan_with(native(), "db2", |it| it.readers = 2)
            .cautions
            .is_empty()
    );
    let cautions = plan_with(native(), "db2", |it| it.readers = 3).cautions;
    assert!(cautions[0].starts_with("db2: 1 other reader(s)"));
    assert!(cautions[0].ends_with("replicate_wild_ignore_table=tungsten_alpha.%"));
    let stopped = site(native(), "8.4.2", |[db1, db2, _]| {
        (db1.channels[0].connected, db2.readers) = (false, 2);
    });
    assert!(plan_with(stopped, "db2", |_| {}).cautions[0].starts_with("db2: up to 1 other"));
}

#[test]
fn a_tungsten_replica_stands_at_its_event_id_if_it_was_stopped_cleanly() {
    let marks = plan_with(tungsten(), "db1", |_| {}).marks(&tungsten());
    let executed = marks.unwrap().replicas["db3"].executed.clone();
    assert_eq!(executed.unwrap(), "bin.000007:0000000000003000");
    assert_refusals(
        tungsten,
        &[
            (
                "db3",
                |it| rows(it)[1].seqno = 50,
                "between seqnos 43 and 50",
            ),
            ("db3", |it| rows(it)[1].last_frag = false, "inside seqno 43"),
            (
                "db3",
                |it| rows(it)[0].source_id = "db1".into(),
                "binlog of \"db1\"",
            ),
            (
                "db3",
                |it| rows(it)[0].event_id = "7:4".into(),
                "is not an event id",
            ),
            ("db3", |it| rows(it)[0].seqno = -1, "has no position"),
            (
                "db3",
                |it| it.channels.push(Channel::default()),
                "both as a native replica",
            ),
            (
                "db2",
                |it| it.tungsten.as_mut().unwrap().sessions = 1,
                "stop Tungsten",
            ),
        ],
    );
}

fn setting(name: &str, found: &str, wanted: &str) -> Setting {
    Setting {
        name: name.into(),
        found: found.into(),
        wanted: wanted.into(),
        replica_only: name == "read_only",
    }
}

/// Gives each server a version and lax settings, and then what `edit` does to db1, db2 and db3.
fn site(mut surveys: Surveys, version: &str, edit: impl FnOnce([&mut Survey; 3])) -> Surveys {
    for survey in surveys.values_mut() {
        (survey.version, survey.mariadb) = (version.into(), version.contains("MariaDB"));
        survey.settings = vec![setting("sync_binlog", "0", "1")];
        (survey.settings).extend(survey.writable.then(|| setting("read_only", "OFF", "ON")));
    }
    edit(Vec::from_iter(surveys.values_mut()).try_into().unwrap());
    surveys
}

/// `places` are what db1 and db3 lack, and hold beyond a gap.
fn text_of(plan: &Plan, surveys: &Surveys, places: &[(u64, u64)]) -> String {
    let place = |&(lacking, beyond_gap): &_| Place {
        lacking,
        beyond_gap,
        ..Place::default()
    };
    let names = ["db1", "db3"].map(String::from).into_iter();
    let placement = Placement {
        replicas: names.zip(places.iter().map(place)).collect(),
        ..Placement::default()
    };
    let ending = match plan.obstacles.is_empty() {
        true => my_cnf::after_adoption(surveys),
        false => plan.obstacles.join("\n"),
    };
    format!("{}\n\n{ending}", plan.text(surveys, &placement))
}

#[test]
fn the_plan_for_mariadb_by_gtid_with_gaps_and_accepted_errant_writes() {
    let surveys = site(native(), "10.11.19-MariaDB", |[db1, db2, _]| {
        (db2.semi_sync, db2.semi_sync_readers, db2.readers) = (true, 1, 3);
        db1.acknowledges = true;
    });
    let mut plan = plan_with(surveys.clone(), "db1", |_| {});
    plan.note_errant(&node("db3"), "the primary lacks its GTIDs 0-3-51", true);
    insta::assert_snapshot!(text_of(&plan, &surveys, &[(0, 0), (12, 3)]));
}

#[test]
fn the_plan_for_mysql_by_position_with_gaps_and_lost_relay_logs() {
    let surveys = site(native(), "8.4.2", |[db1, db2, db3]| {
        db2.settings.push(setting("binlog_format", "MIXED", "ROW"));
        db1.channels[0].gaps = vec!["bin.000007:0000000000002400".into()];
        db3.channels[0].error = "Relay log read failure".into();
        for replica in [db1, db3] {
            replica.lacks_plugin = true;
            replica.channels[0].mark = Some(Mark {
                executed: Some("bin.000007:2000".into()),
                gtids: None,
            });
        }
    });
    let plan = plan_with(surveys.clone(), "db1", |_| {});
    insta::assert_snapshot!(text_of(&plan, &surveys, &[(2, 0), (7000, 0)]));
}

#[test]
fn the_plan_for_a_stopped_tungsten_service() {
    let surveys = site(tungsten(), "8.4.2", |_| {});
    let plan = plan_with(surveys.clone(), "db1", |_| {});
    insta::assert_snapshot!(text_of(&plan, &surveys, &[(40, 0), (1, 0)]));
}

#[test]
fn a_plan_names_every_obstacle_at_once() {
    let surveys = site(native(), "8.4.2", |[db1, db2, db3]| {
        db1.channels.clear();
        db2.semi_sync_readers = 1;
        db3.channels[0].delay_seconds = 3600;
        db3.obstacles.push("log_bin is OFF, and must be ON".into());
    });
    let mut plan = plan_with(surveys.clone(), "db1", |_| {});
    plan.note_errant(&node("db3"), "the primary lacks its GTIDs aa:1-2", false);
    insta::assert_snapshot!(text_of(&plan, &surveys, &[]));
}
