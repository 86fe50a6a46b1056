//! `scheelite demo` at a terminal, and cut short. scripts/check-demo.sh plays its whole tour.

use crate::support::*;
use std::fs;
use std::process::Command;

#[test]
fn ctrl_c_inside_cctrl_leaves_the_demo_running_and_quit_cleans_up() {
    let place = Cluster::planned("tmp");
    let mut terminal = Terminal::open(demo(&place), &place.scratch);
    terminal.sees("Dashboard: http://127.0.0.1:");
    terminal.sees("Things to try").sees(PROMPT);

    terminal.types("set policy maintenance; replicator db3 offline; wait db3 online 10m\r");
    terminal
        .sees("policy mode is now")
        .types("\x03")
        .sees(PROMPT);
    terminal.types("ls\r").sees("DATASOURCES").sees(PROMPT);

    terminal.types("quit\r").sees("are gone").ends_well();
    assert_nothing_is_left(&place);
}

#[test]
fn a_signal_ends_the_tour_and_it_cleans_up() {
    let place = Cluster::planned("tmp");
    let output = place.scratch.join("output");
    let mut demo = demo(&place);
    let mut tour = demo
        .stdout(fs::File::create(&output).unwrap())
        .spawn()
        .unwrap();
    wait_until("the tour has begun", || {
        fs::read_to_string(&output)
            .unwrap()
            .contains("A planned switch")
    });

    signal_child(&tour, Signal::SIGTERM);
    assert_eq!(tour.wait().unwrap().code(), Some(1));
    assert_nothing_is_left(&place);
}

fn demo(place: &Cluster) -> Command {
    fs::create_dir(&place.dir).unwrap();
    let mut demo = Command::new(SCHEELITE);
    demo.arg("demo").env("TMPDIR", &place.dir);
    demo
}

#[track_caller]
fn assert_nothing_is_left(place: &Cluster) {
    place.assert_nothing_runs();
    assert_eq!(fs::read_dir(&place.dir).unwrap().count(), 0);
}
