//! The rules, tested as stories. In each file under `scenarios/`, a line at the margin is something
//! that happens, and the indented lines after it are what the managers then do and say.

mod cctrl;
mod events;
mod questions;
mod world;

use super::decide;
use crate::raft::Machine;
use crate::state::{Action, tests::change};
use world::{World, node};

/// A line that begins with `#` names a story, which starts from a healthy service.
fn replay(script: &str) -> String {
    let (mut world, mut transcript) = (World::new(), String::new());
    for line in script.lines().filter(|line| !line.starts_with(' ')) {
        transcript += &format!("{line}\n");
        if line.starts_with('#') {
            world = World::new();
        } else if !line.is_empty() {
            world.happen(line);
            transcript.extend(world.said.drain(..).map(|said| format!("    {said}\n")));
        }
    }
    transcript
}

#[test]
fn every_story_goes_as_written() {
    let dir = concat!(env!("CARGO_MANIFEST_DIR"), "/src/decide/scenarios");
    let files: Vec<_> = std::fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|file| file.extension().is_some_and(|it| it == "txt"))
        .collect();
    assert!(!files.is_empty());
    for file in files {
        let script = std::fs::read_to_string(&file).unwrap();
        let transcript = replay(&script);
        if std::env::var_os("REWRITE_SCENARIOS").is_some() {
            std::fs::write(&file, transcript).unwrap();
        } else {
            assert!(
                transcript == script,
                "{} now goes (REWRITE_SCENARIOS=1 keeps this):\n{transcript}",
                file.display()
            );
        }
    }
}

#[test]
fn a_decision_does_not_commit_once_the_state_has_moved_on() {
    let mut world = World::new();
    world.observe(&node("db1"), "stopped");
    let proposal = decide(&world.situation(), &node("db2")).changes.remove(0);
    assert!(matches!(proposal.action, Action::Begin(_)));

    let late = change(&world.state, proposal);
    world.command(&["set", "policy", "maintenance"]);
    let before = world.state.clone();
    assert!(world.state.apply(late).is_err());
    assert_eq!(world.state, before);
}
