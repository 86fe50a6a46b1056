//! What real servers and managers would take too long to show. None of these needs a sandbox.

use super::mocks::{Client, Rig};
use crate::support::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use scheelite_proto::{Offer, Writes};
use std::io::{Read, Write};
use std::net::TcpListener;

fn echoes(client: &mut Client) -> bool {
    let mut echo = [0; 5];
    (client.0.write_all(b"hello"))
        .and_then(|()| client.0.read_exact(&mut echo))
        .is_ok()
        && echo == *b"hello"
}

#[test]
fn five_thousand_connections_fit_in_little_memory_and_the_next_is_refused() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    assert!(
        maximum.is_none_or(|files| files >= 11_000),
        "this test needs `ulimit -Hn 11000`"
    );
    let current = maximum;
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).unwrap();
    let rig = Rig::start("connector-max-connections = 5000", "-Sn 256");
    rig.announce(rig.offer(1, "db1", Writes::Open));
    let connector = procfs::process::Process::new(rig.process.id().try_into().unwrap()).unwrap();
    let kibibytes = || connector.status().unwrap().rssanon.unwrap();
    let before = kibibytes();

    let connect = |_| {
        let mut client = rig.writer();
        assert_eq!(client.greeting(), "db1");
        client
    };
    let mut clients: Vec<_> = (0..5000).map(connect).collect();
    assert!(
        rig.reader()
            .greeting()
            .starts_with("1040: Too many connections")
    );
    assert!(clients.iter_mut().all(echoes));
    let each = (kibibytes() - before) * 1024 / 5000;
    assert!(each < 4096, "a connection takes {each} bytes");

    clients.pop();
    wait_until("its place is free", || rig.writer().greeting() == "db1");
    rig.announce(rig.offer(2, "db2", Writes::Open));
    assert!(!clients.iter_mut().any(echoes));
}

#[test]
fn a_hard_limit_on_files_lowers_the_limit_on_connections_and_says_so() {
    let rig = Rig::start("", "-n 1024");
    rig.wait_for_sample("max_connections 312.0");
    assert!(rig.log().contains("raise its hard limit to 20400"));
}

#[test]
fn a_manager_that_is_cut_off_never_sends_a_client_to_a_former_primary() {
    let rig = Rig::start("connector-wait-timeout = 10m", "-Sn 256");
    let stale = rig.offer(7, "db1", Writes::Open);
    let confirmed = false;
    rig.managers[2].send_replace(Some(Offer {
        confirmed,
        ..stale.clone()
    }));
    rig.wait_for_sample("managers 1.0");
    let mut early = rig.writer();
    rig.wait_for_sample("waiting_clients 1.0");
    rig.announce(rig.offer(9, "db2", Writes::Open));
    assert_eq!(early.greeting(), "db2");

    // Even with a majority of its own, as the members that a forced restart left out can have.
    rig.managers[0].send_replace(None);
    rig.wait_for_sample("managers 1.0");
    rig.managers[1].send_replace(Some(stale));
    rig.wait_for_sample("managers 2.0");
    assert_eq!(rig.writer().greeting(), "db2");
    assert!(echoes(&mut early));
    wait_until("it says whom it ignores", || {
        rig.log().contains("is behind the routes in force")
    });
}

#[test]
fn a_server_that_cannot_be_reached_is_passed_over_and_a_wait_has_an_end() {
    let rig = Rig::start("connector-wait-timeout = 2s", "-Sn 256");
    let without = |revision, lost: &[usize]| {
        let mut offer = rig.offer(revision, "db1", Writes::Open);
        for &index in lost {
            offer.routes.datasources[index].address = Some(rig.vacant_address());
        }
        rig.announce(offer);
    };
    without(1, &[1]);
    assert_eq!([(); 2].map(|()| rig.reader().greeting()), ["db3", "db3"]);
    without(2, &[1, 2]);
    assert_eq!(rig.reader().greeting(), "db1");
    without(3, &[0]);
    let refusal = rig.writer().greeting();
    assert!(
        refusal.starts_with("1053: The connector on app1 has no primary"),
        "{refusal}"
    );
    assert!(
        refusal.contains("out of reach") && refusal.contains("waited 2s"),
        "{refusal}"
    );
}

#[test]
fn a_replica_that_is_full_or_hangs_is_passed_over_and_a_full_primary_says_so() {
    let rig = Rig::start("connector-wait-timeout = 10m", "-Sn 256");
    let hung = TcpListener::bind("127.0.0.1:0").unwrap();
    let full = rig.start_full_server();
    let mut offer = rig.offer(1, "db1", Writes::Open);
    offer.routes.datasources[1].address = Some(hung.local_addr().unwrap().to_string());
    offer.routes.datasources[2].address = Some(full.clone());
    rig.announce(offer.clone());
    assert_eq!(rig.reader().greeting(), "db1");

    offer.routes.revision.0 += 1;
    offer.routes.datasources[0].address = Some(full);
    rig.announce(offer);
    assert_eq!(rig.writer().greeting(), "1040: full");
}

#[test]
fn a_switch_that_stalls_before_its_freeze_holds_nobody_for_good() {
    let rig = Rig::start(
        "connector-switch-grace = 0s\nconnector-wait-timeout = 10m",
        "-Sn 256",
    );
    rig.announce(rig.offer(1, "db1", Writes::Leaving));
    rig.managers[0].send_replace(None);
    assert_eq!(rig.writer().greeting(), "db1");
}

#[test]
fn a_reader_that_falls_behind_gets_every_byte_and_a_stop_has_an_end() {
    let mut rig = Rig::start("connector-stop-timeout = 200ms", "-Sn 256");
    rig.announce(rig.offer(1, "db1", Writes::Open));
    let mut client = rig.writer();
    client.greeting();
    // It is one unfinished packet after another, so the connection never looks idle.
    let pattern: Vec<u8> = (0..251).map(|byte| byte | 0x41).collect();
    let sent = pattern.repeat(100_000);
    let (mut sender, mut received) = (client.0.try_clone().unwrap(), vec![0; sent.len()]);
    std::thread::scope(|scope| {
        scope.spawn(|| sender.write_all(&sent).unwrap());
        (received.chunks_mut(509)).for_each(|piece| client.0.read_exact(piece).unwrap());
    });
    assert!(received == sent);

    signal_child(&rig.process, Signal::SIGTERM);
    let status = wait_for("the connector ends", || rig.process.try_wait().unwrap());
    assert!(status.success() && rig.log().contains("connector-stop-timeout is over"));
}
