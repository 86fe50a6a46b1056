//! `-c`, files and pipes.

use super::harness::*;
use crate::language::{LONGEST_LINE, LONGEST_SCRIPT};
use scheelite_proto::{Command, FailureKind};
use std::io::{self, Write};

#[test]
fn a_script_stops_at_its_first_failure_however_it_arrives() {
    let script = "cluster heartbeat\nswitch\nrecover\n";
    for way in ["-c", "file", "-f", "pipe"] {
        let cluster = Cluster::new();
        cluster.db1.will_say([done("sent")]);
        cluster
            .db1
            .will_say([failed(FailureKind::Busy, "a failover runs")]);
        let file = cluster.write("script", script);
        let ran = match way {
            "-c" => cluster.run(&["-c", script]),
            "file" => cluster.run(&[&file]),
            "-f" => cluster.run(&["-f", &file]),
            _ => cluster.pipe(&[], script),
        };
        let complaint = "ERROR: a failover runs\nNOTE: stopped at `switch`, on line 2\n";
        assert_eq!(ran.failed(1, complaint), "sent\n");
        let sent = [Command::Heartbeat, Command::Switch(None)];
        assert_eq!(commands(&cluster.db1), sent);
    }
}

#[test]
fn a_mistake_anywhere_in_a_file_or_string_runs_none_of_it() {
    let cluster = Cluster::new();
    let script = "recover\r\n\r\nswich\r\n";
    let file = cluster.write("plan.txt", script);
    let complaint = "line 3: `swich` is not a command. Did you mean `switch`?";
    cluster
        .run(&[&file])
        .failed(2, &format!("plan.txt, {complaint}"));
    cluster
        .run(&["-c", script])
        .failed(2, &format!("-c, {complaint}"));
    assert_eq!(commands(&cluster.db1), []);
}

#[test]
fn a_pipe_runs_each_whole_line_as_it_arrives() {
    let cluster = Cluster::new();
    cluster.db1.will_say([done("recovered")]);
    let (reader, mut writer) = io::pipe().unwrap();
    let setup = Setup {
        pipe: Some(Box::new(reader)),
        ..Setup::default()
    };
    let running = cluster.start(&[], setup);
    writer.write_all(b"recover\n").unwrap();
    running.await_output("recovered\n");
    writer.write_all(b"\nswitch; nonsense\n").unwrap();
    running.finish().failed(2, "standard input, line 3: ");
    assert_eq!(commands(&cluster.db1), [Command::Recover]);
}

#[test]
fn ctrl_c_ends_the_wait_for_a_pipe() {
    let cluster = Cluster::new();
    let (reader, _writer) = io::pipe().unwrap();
    let setup = Setup {
        pipe: Some(Box::new(reader)),
        ..Setup::default()
    };
    let running = cluster.start(&[], setup);
    running.press_ctrl_c();
    running.finish().failed(130, "interrupted");
}

#[test]
fn quit_ends_a_script_and_no_banner_surrounds_it() {
    let cluster = Cluster::new();
    let ran = cluster.pipe(&[], "set force true\nquit; recover\nrecover");
    assert_eq!(ran.succeeded(), "FORCE: true\n");
    assert_eq!(commands(&cluster.db1), []);
}

#[test]
fn files_as_people_save_them_do_the_same() {
    let cluster = Cluster::new();
    let saved: [&[u8]; 4] = [
        b"\xef\xbb\xbfSET FORCE\tTRUE\r\n\r\n",
        b"# caf\xe9\nset force true",
        b"# old\rset force true\r",
        b"-- why\n  set force true; // because; quit\n",
    ];
    for bytes in saved {
        let file = cluster.write("script", bytes);
        assert_eq!(cluster.run(&[&file]).succeeded(), "FORCE: true\n");
        assert_eq!(cluster.pipe(&[], bytes).succeeded(), "FORCE: true\n");
    }
    let ran = cluster.run(&["-c", "-- why\nset force true"]);
    assert_eq!(ran.succeeded(), "FORCE: true\n");
    let utf16 = cluster.write("script", b"\xff\xfel\0s\0\n\0");
    cluster.run(&[&utf16]).failed(2, "Save the script as UTF-8");
}

#[test]
fn input_past_a_limit_is_refused_and_never_run_in_part() {
    let cluster = Cluster::new();
    let long = format!("switch{}to db2\n", " ".repeat(LONGEST_LINE));
    let file = cluster.write("long", &long);
    cluster
        .run(&[&file])
        .failed(2, "line 1: a line may have at most 65536 bytes");
    cluster.pipe(&[], long).failed(2, "at most 65536 bytes");
    let endless = Setup {
        pipe: Some(Box::new(io::repeat(b' '))),
        ..Setup::default()
    };
    cluster
        .start(&[], endless)
        .finish()
        .failed(2, "at most 65536 bytes");
    let file = cluster.write("large", "recover\n".repeat(LONGEST_SCRIPT / 8 + 1));
    cluster.run(&[&file]).failed(2, "at most 1048576 bytes");
    assert_eq!(commands(&cluster.db1), []);
    let longest = format!("set force{}true\r\n", " ".repeat(LONGEST_LINE - 13));
    assert_eq!(cluster.pipe(&[], longest).succeeded(), "FORCE: true\n");
}

#[test]
fn an_empty_script_succeeds_with_a_note() {
    let ran = Cluster::new().run(&["-c", "# nothing"]);
    assert_eq!(ran.err, "NOTE: -c has no commands\n");
    assert_eq!(ran.succeeded(), "");
}

#[test]
fn a_missing_script_is_named() {
    let cluster = Cluster::new();
    let missing = cluster.path("absent.txt");
    cluster.run(&[&missing]).failed(2, &missing);
}
