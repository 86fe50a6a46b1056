//! The JSON API, and gRPC's health and reflection.

use crate::support::{Cluster, Http, wait_until};
use scheelite_proto::grpc::Addressee;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use tonic_health::pb::{HealthCheckRequest, health_check_response, health_client::HealthClient};
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::{ServerReflectionRequest, server_reflection_response};

const JSON: (&str, &str) = ("content-type", "application/json");

#[test]
fn a_program_with_the_token_operates_the_service_and_follows_it() {
    let cluster = Cluster::start_with("--set durability=strict");
    let (http, token) = (cluster.http("db3"), cluster.status().api_token);
    let bearer = format!("Bearer {token}");
    let operator = [JSON, ("authorization", &bearer)];
    let run = |order: Value| http.post(&operator, &order.to_string());

    strangers_change_nothing(&http, &bearer);
    assert_eq!(http.json("/api/v1/status")["policy"], "AUTOMATIC");
    for (order, code, kind) in [
        (
            json!({"command": "switch", "to": "db9"}),
            404,
            "unknown-host",
        ),
        (json!({"command": "failover"}), 409, "refused"),
        (json!({"command": "switch", "dryrun": true}), 400, "syntax"),
        (
            json!({"command": "maintain", "reason": "x".repeat(201)}),
            400,
            "syntax",
        ),
        (
            json!({"command": "maintain", "reason": "x".repeat(17_000)}),
            413,
            "too-large",
        ),
    ] {
        let (status, answer) = run(order);
        assert_eq!(
            (status, &answer["error"]["kind"]),
            (code, &json!(kind)),
            "{answer}"
        );
    }

    let mut news = stream(&http, "", &[]);
    let (_, answer) = run(json!({"command": "switch", "to": "db2", "actor": "deploy"}));
    assert_eq!(answer["ok"], true, "{answer}");
    assert!(!answer["steps"].as_array().unwrap().is_empty());
    assert!(cluster.ls().is_primary("db2"));
    let (_, first) = news.find(|(name, _)| name == "event").unwrap();
    assert_eq!(first["actor"], "deploy@127.0.0.1");
    news.find(|(name, status)| name == "status" && status["primary"] == "db2")
        .unwrap();
    news.find(|(name, sample)| name == "sample" && sample["lag"]["db1"].is_number())
        .unwrap();
    let mut resumed = stream(
        &http,
        "?after=0",
        &[("last-event-id", &first["number"].to_string())],
    );
    let next = resumed.next().unwrap().1;
    assert_eq!(next["number"], first["number"].as_u64().unwrap() + 1);
    let logged = http.json("/api/v1/events?limit=999");
    assert!(logged["events"].as_array().unwrap().contains(&next));

    // Under `strict` this stops the commits, so it asks first.
    run(json!({"command": "maintain", "seconds": 600}));
    let mut offline = json!({"command": "replicator", "node": "db2", "action": "offline"});
    assert_eq!(run(offline.clone()).1["error"]["kind"], "question");
    assert_eq!(cluster.ls().node("db2").replicator, "ONLINE");
    offline["confirmed"] = true.into();
    assert_eq!(run(offline).0, 200);
    assert_eq!(cluster.ls().node("db2").replicator, "OFFLINE");

    streams_leave_room_for_probes(&cluster.http("db1"));
    the_contract_describes_what_is_served(&http);
    grpc_describes_itself(&cluster);
    let log = cluster.log("db3", "manager");
    assert!(log.contains("deploy@127.0.0.1") && !log.contains(&token));
}

fn strangers_change_nothing(http: &Http, bearer: &str) {
    let order = r#"{"command": "set-policy", "policy": "MANUAL"}"#;
    let token = ("authorization", bearer);
    for (headers, code) in [
        (&[JSON][..], 401),
        (&[JSON, ("authorization", "Bearer 0123456789abcdef")], 401),
        (&[JSON, token, ("sec-fetch-site", "cross-site")], 403),
        (&[("content-type", "text/plain"), token], 400),
    ] {
        assert_eq!(http.post(headers, order).0, code, "{headers:?}");
    }
    let preflight = [("origin", "http://localhost:1")];
    let preflight = http.send("OPTIONS /api/v1/commands", &preflight, "");
    assert_eq!(preflight.status(), 405);
    assert!(
        !preflight
            .headers()
            .contains_key("access-control-allow-origin")
    );
}

fn streams_leave_room_for_probes(http: &Http) {
    let follow = || http.send("GET /api/v1/stream", &[], "");
    let open: Vec<_> = std::iter::repeat_with(follow).take(64).collect();
    assert!(open.iter().all(|stream| stream.status() == 200));
    assert_eq!(follow().status(), 409);
    assert_eq!(http.code("GET /health"), 200);
    drop(open);
    wait_until("their places are free", || follow().status() == 200);
}

/// Each server-sent event's name and data.
fn stream(
    http: &Http,
    query: &str,
    headers: &[(&str, &str)],
) -> impl Iterator<Item = (String, Value)> + use<> {
    let response = http.send(&format!("GET /api/v1/stream{query}"), headers, "");
    let mut name = String::new();
    let lines = BufReader::new(response.into_body().into_reader()).lines();
    lines.map(Result::unwrap).filter_map(move |line| {
        match line.split_once(": ")? {
            ("event", named) => name = named.into(),
            ("data", data) => return Some((name.clone(), serde_json::from_str(data).unwrap())),
            _ => {}
        }
        None
    })
}

/// The snapshot makes any change to the contract a readable diff.
fn the_contract_describes_what_is_served(http: &Http) {
    let mut contract = http.json("/api/v1/openapi.json");
    for (path, methods) in contract["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let code = http.code(&format!("{} {path}", method.to_uppercase()));
            let listed = |key: String| operation["responses"].get(key).is_some();
            let described = listed(code.to_string()) || (code == 401 && listed("4XX".into()));
            assert!(described, "{method} {path} answers {code}");
        }
    }
    let text = contract.to_string();
    for reference in text.split("\"#/components/schemas/").skip(1) {
        let (name, _) = reference.split_once('"').unwrap();
        assert!(
            contract["components"]["schemas"].get(name).is_some(),
            "{name}"
        );
    }
    contract["info"]["version"].take();
    insta::assert_snapshot!("openapi", serde_json::to_string_pretty(&contract).unwrap());
}

#[tokio::main(flavor = "current_thread")]
async fn grpc_describes_itself(cluster: &Cluster) {
    let config = cluster.config();
    let db1 = &config.members[0];
    for (address, service) in [
        (&db1.manager_address, "scheelite.v1.Manager"),
        (&db1.agent_address, "scheelite.v1.Replicator"),
    ] {
        let channel = Addressee::node(&config.service, &db1.name)
            .channel(address, &config.tls())
            .unwrap();
        let asked = HealthCheckRequest {
            service: service.into(),
        };
        let health = HealthClient::new(channel.clone())
            .check(asked)
            .await
            .unwrap();
        assert_eq!(
            health.get_ref().status(),
            health_check_response::ServingStatus::Serving
        );

        let asked = ServerReflectionRequest {
            host: String::new(),
            message_request: Some(MessageRequest::FileContainingSymbol(service.into())),
        };
        let mut client = ServerReflectionClient::new(channel);
        let asked = tonic::codegen::tokio_stream::once(asked);
        let mut replies = client
            .server_reflection_info(asked)
            .await
            .unwrap()
            .into_inner();
        let reply = replies.message().await.unwrap().unwrap().message_response;
        use server_reflection_response::MessageResponse::FileDescriptorResponse;
        assert!(
            matches!(reply, Some(FileDescriptorResponse(_))),
            "{reply:?}"
        );
    }
}
