//! What each certificate may do, and replacing certificates under load.

use crate::support::*;
use scheelite_config::Config;
use scheelite_config::tls::{Authority, Keyring};
use scheelite_proto::grpc::{Addressee, Tls, pb};
use scheelite_proto::{Holder, Identity};
use std::fs;
use std::io::Read;
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tonic::{Code, Request, Status};

const LOOKING: [&str; 7] = [
    "About/Introduce",
    "Manager/Status",
    "Manager/Events",
    "Manager/Execute",
    "Replicator/Inspect",
    "Replicator/Examine",
    "Replicator/Locate",
];
const OPERATING: [&str; 6] = [
    "About/",
    "Manager/",
    "Replicator/",
    "Purging/",
    "adopt.Native/",
    "adopt.Custody/",
];

/// Such as `Raft/Append`, from the contracts.
fn every_call() -> Vec<String> {
    let mut calls = Vec::new();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/proto/contracts")).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let package = if text.contains("package scheelite.v1.adopt;") {
            "adopt."
        } else {
            ""
        };
        let mut service = "";
        for line in text.lines() {
            match line.trim().split([' ', '(']).collect::<Vec<_>>()[..] {
                ["service", name, ..] => service = name,
                ["rpc", name, ..] => calls.push(format!("{package}{service}/{name}")),
                _ => {}
            }
        }
    }
    assert!(calls.iter().any(|it| it == "Log/Follow") && calls.len() > 60);
    calls
}

/// Of db1's manager and of its agent, to a request with this much text in its first field.
#[tokio::main(flavor = "current_thread")]
async fn answers(config: &Config, tls: &Tls, call: &str, bytes: usize) -> Vec<Result<(), Status>> {
    let (db1, mut answers) = (&config.members[0], Vec::new());
    for address in [&db1.manager_address, &db1.agent_address] {
        let channel = Addressee::node(&config.service, &db1.name).channel(address, tls);
        let mut client = tonic::client::Grpc::new(channel.unwrap());
        client.ready().await.unwrap();
        let request = Request::new(pb::BeatRequest {
            name: "x".repeat(bytes),
        });
        let path = format!("/scheelite.v1.{call}").parse().unwrap();
        let codec = tonic_prost::ProstCodec::<_, pb::Empty>::default();
        answers.push(client.unary(request, path, codec).await.map(drop));
    }
    answers
}

fn holding(dir: &Path, service: &str, holder: Holder, name: &str) -> Tls {
    let keyring = Keyring::new(dir.into(), &service.parse().unwrap(), None);
    keyring.take_up(holder, name).unwrap();
    Some(Arc::new(keyring))
}

fn forge(authority: &Authority, service: &str) {
    let (service, name) = (service.parse().unwrap(), "eve".into());
    let identity = Identity {
        service,
        holder: Holder::Node,
        name,
    };
    authority.issue(&identity, &[], 1).unwrap();
}

#[test]
fn each_certificate_gets_only_as_far_as_its_role_and_service() {
    let cluster = Cluster::start();
    let (config, dir) = (cluster.config(), cluster.dir.join("tls"));
    let codes = |tls: &Tls, call: &str| {
        let answers = answers(&config, tls, call, 0).into_iter();
        Vec::from_iter(answers.map(|it| it.map_or_else(|status| status.code(), |()| Code::Ok)))
    };
    // It never begins its handshake, and holds up none of the calls that follow.
    let mut stalled = TcpStream::connect(&config.members[0].manager_address).unwrap();
    forge(&Authority::open(&dir).unwrap(), "beta");
    for (tls, allowed) in [
        (
            holding(&dir, "alpha", Holder::Viewer, "viewer"),
            &LOOKING[..],
        ),
        (
            holding(&dir, "alpha", Holder::Connector, "connector"),
            &[&LOOKING[..], &["Routing/"]].concat(),
        ),
        (
            holding(&dir, "alpha", Holder::Operator, "operator"),
            &OPERATING,
        ),
        (holding(&dir, "beta", Holder::Node, "eve"), &[]),
    ] {
        for call in every_call()
            .iter()
            .filter(|call| !allowed.iter().any(|it| call.starts_with(it)))
        {
            assert_eq!(codes(&tls, call), [Code::PermissionDenied; 2], "{call}");
        }
        assert_eq!(
            codes(&tls, LOOKING[0]) == [Code::Ok; 2],
            !allowed.is_empty()
        );
    }

    // The stranger trusts this service, so that it is the daemons that refuse.
    let elsewhere = cluster.scratch.join("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    fs::copy(dir.join("ca.pem"), elsewhere.join("ca.pem")).unwrap();
    forge(
        &Authority::create(&elsewhere, &config.service).unwrap(),
        "alpha",
    );
    for tls in [holding(&elsewhere, "alpha", Holder::Node, "eve"), None] {
        assert!(!codes(&tls, LOOKING[0]).contains(&Code::Ok));
    }

    for answer in answers(&config, &config.tls(), LOOKING[0], 5 << 20) {
        assert!(
            answer
                .unwrap_err()
                .message()
                .contains("the limit is: 4194304 bytes")
        );
    }

    let with = |file: &str, line: &str| {
        Run::of(
            cluster
                .shell("db1", line)
                .env("SCHEELITE_CERTIFICATE", dir.join(file)),
        )
    };
    let known = cluster.events().len();
    with(
        "viewer.pem",
        "cctrl -c 'ls; explain; wait protected' && trepctl status",
    )
    .succeeds();
    for line in [
        "cctrl -y -c 'switch to db2'",
        "cctrl -c 'set policy maintenance'",
        "cctrl -c 'wait db2 caught-up'",
        "trepctl offline",
        "trepctl heartbeat",
    ] {
        with("viewer.pem", line)
            .exits(1)
            .says("the role viewer, which may not");
    }
    assert_eq!(cluster.events().len(), known);

    let escaping = cluster.try_on("db1", "scheelite certificate issue operator x/../../ann");
    escaping.exits(2).says("is not a host name");
    cluster.on("db1", "scheelite certificate issue operator ann");
    let port = scheelite_config::port_of(&config.members[0].manager_address).unwrap();
    let bare = format!(
        "cctrl -host 127.0.0.1 -port {port} -service alpha -c 'set policy maintenance; events 1'"
    );
    with("operator-ann.pem", &bare).succeeds().says("ann (");
    cluster.on(
        "db1",
        "faketime '3 days ago' scheelite certificate issue operator old --days 1",
    );
    with("operator-old.pem", "cctrl -c ls")
        .exits(2)
        .says("expired");
    stalled
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    assert_eq!(stalled.read(&mut [0]).unwrap(), 0);
}

#[test]
fn certificates_and_their_authority_are_replaced_under_load_and_an_early_end_is_an_alarm() {
    let cluster = Cluster::start();
    let (ledger, dir) = (Ledger::start(&cluster), cluster.dir.join("tls"));
    let mut logs = vec![cluster.dir.join("connector/connector.log")];
    for node in NODES {
        logs.extend(["agent.log", "manager.log"].map(|log| cluster.dir.join(node).join(log)));
    }
    let counts = |text: &str| {
        Vec::from_iter(
            logs.iter()
                .map(|log| fs::read_to_string(log).unwrap().matches(text).count()),
        )
    };
    let everywhere = |line: &str, text: &str| {
        let before = counts(text);
        cluster.on("db1", line);
        wait_until(&format!("every daemon logs: {text}"), || {
            (counts(text).iter().zip(&before)).all(|(now, before)| now > before)
        });
    };
    let change = |words: &str| {
        everywhere(
            &format!("scheelite certificate {words}"),
            "the certificates have changed",
        )
    };
    let retired = cluster.scratch.join("retired.pem");
    fs::copy(dir.join("operator.pem"), &retired).unwrap();

    change("new-authority");
    change("issue --days 5");
    cluster.wait_for_alarm("the certificate of db2 expires within 5 days");
    (cluster.try_on("db1", "scheelite check").exits(1))
        .says("on db3: its certificate expires within 5 days");
    wait_until("the connector's certificate is a problem too", || {
        let check = cluster.try_on("db1", "scheelite check");
        check
            .stdout
            .contains("on connector: its certificate expires")
    });
    change("issue");
    change("retire-authorities");
    let mut old = cluster.cctrl_command();
    Run::of(old.args(["-c", "ls"]).env("SCHEELITE_CERTIFICATE", retired))
        .exits(2)
        .says("does not vouch");

    // Daemons that run keep what they have, and make new connections with it.
    let damage = format!(
        "cd {} && cp ca.pem ca.good && echo cut > ca.pem",
        dir.display()
    );
    everywhere(&damage, "keeping the certificates as they were");
    fs::rename(dir.join("ca.good"), dir.join("ca.pem")).unwrap();
    cluster.sandbox("stop db2 agent manager");
    cluster.sandbox("start db2 agent manager");
    cluster.wait_for_replica("db2");
    cluster.cctrl("switch to db2");
    cluster
        .on("db1", "scheelite check")
        .says("No problem found");
    ledger.wait_for_more(20);
    ledger.verify(&["db1", "db2"]);
}
