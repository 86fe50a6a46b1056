//! A bad configuration or an unsuitable server is named, and nothing is changed.

use crate::support::*;
use std::fs;
use std::process::Command;

#[test]
fn every_program_names_the_file_and_the_key_of_a_bad_configuration() {
    let dir = tempfile::tempdir().unwrap();
    let (file, state) = (dir.path().join("bad.ini"), dir.path().join("state"));
    let valid = format!(
        "[alpha]\nmaster = db1\nmembers = db1, db2, db3\nnode = db1\nreplication-user = u\n\
         replication-password = p\ndata-directory = {}\n",
        state.display()
    );
    for (text, key) in [
        (
            valid.clone() + "silence-timeout = soon\n",
            "silence-timeout",
        ),
        (valid.clone() + "silense-timeout = 5s\n", "silense-timeout"),
        (valid.replace("master = db1", "master = db9"), "master"),
    ] {
        fs::write(&file, text).unwrap();
        for mut program in programs() {
            Run::of(program.arg("-conf").arg(&file))
                .exits(2)
                .says("bad.ini")
                .says(key);
        }
    }
    assert!(!state.exists());
}

#[test]
fn every_program_takes_its_file_from_the_flag_before_the_environment() {
    let dir = tempfile::tempdir().unwrap();
    for mut program in programs() {
        program.env("SCHEELITE_CONFIG", dir.path().join("environment.ini"));
        Run::of(&mut program).exits(2).says("environment.ini");
        Run::of(program.arg("-conf").arg(dir.path().join("flag.ini")))
            .exits(2)
            .says("flag.ini");
    }
}

#[test]
fn an_agent_refuses_an_unsuitable_server_and_leaves_it_untouched() {
    let cluster = Cluster::start();
    cluster.sandbox("down");
    // Turn db1 into a host that has never been part of a service.
    fs::remove_dir_all(cluster.dir.join("db1/state")).unwrap();
    cluster.sandbox("start db1 database");
    let mut root = cluster.root("db1");
    root.run("SET sql_log_bin = 0; DROP DATABASE tungsten_alpha");

    let refusal = || Run::of(command(AGENT).arg("-conf").arg(cluster.config_file("db1"))).exits(1);
    for (variable, unsuitable, needed) in [
        ("sync_binlog", "0", "1"),
        ("binlog_format", "MIXED", "ROW"),
        cluster.either(
            ("slave_exec_mode", "IDEMPOTENT", "STRICT"),
            ("super_read_only", "1", "OFF"),
        ),
    ] {
        root.run(&format!("SET GLOBAL {variable} = {unsuitable}"));
        let run = refusal();
        let (_, complaint) = run.stderr.split_once("scheelite-agent: ").unwrap();
        assert!(
            complaint.contains(variable) && complaint.contains(needed),
            "{run}"
        );

        assert_eq!(
            root.value::<String>(&format!("SELECT @@global.{variable}")),
            unsuitable
        );
        assert_eq!(
            root.rows::<String>("SHOW DATABASES LIKE 'tungsten%'"),
            [""; 0]
        );
        root.run(&format!("SET GLOBAL {variable} = {needed}"));
    }
    if cluster.is_mysql() {
        root.run("UNINSTALL PLUGIN rpl_semi_sync_source");
        refusal().says("plugin_load_add = semisync_source.so");
    }
}

fn programs() -> [Command; 3] {
    [AGENT, MANAGER, CCTRL].map(command)
}
