//! From what the hosts said to findings and their fixes. No I/O.

use scheelite_cctrl::one_line;
use scheelite_config::{Config, tls::expiry_warning};
use scheelite_proto::grpc::pb::{Examination, Flaw, Introduction, ServerIdentity};
use scheelite_proto::{ConnectorView, NodeName, ServiceView, Timestamp};
use std::collections::BTreeSet;
use std::fmt;

/// Lag is measured by the hosts' clocks.
const MOST_SKEW_MILLIS: u64 = 2000;

pub struct Seen {
    pub name: NodeName,
    /// Each with its kind and address.
    pub daemons: Vec<(&'static str, String, anyhow::Result<Answer>)>,
    pub examination: Option<Examination>,
    pub closed_port: Option<String>,
    /// Why its replicator has stopped. It is on one line, where `diag` can find the row data in it.
    pub fault: Option<String>,
    /// As the managers hear it.
    pub connector: Option<ConnectorView>,
    pub certificate_expiry: Option<Timestamp>,
}

pub struct Answer {
    pub introduction: Introduction,
    pub asked: Timestamp,
    pub answered: Timestamp,
}

pub struct Finding {
    host: String,
    flaw: Flaw,
}

impl Seen {
    pub fn of(name: &NodeName) -> Self {
        Self {
            name: name.clone(),
            daemons: Vec::new(),
            examination: None,
            closed_port: None,
            fault: None,
            connector: None,
            certificate_expiry: None,
        }
    }

    fn server(&self) -> Option<&ServerIdentity> {
        self.examination.as_ref()?.server.as_ref()
    }

    fn versions(&self) -> impl Iterator<Item = &str> {
        let connector = self.connector.iter().flat_map(|it| &it.report);
        (self.answers().map(|it| &*it.introduction.version)).chain(connector.map(|it| &*it.version))
    }

    fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.daemons.iter().filter_map(|it| it.2.as_ref().ok())
    }
}

impl fmt::Display for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let daemons = self.daemons.iter().map(|(kind, _, answer)| match answer {
            Ok(it) => format!("{kind} {}", it.introduction.version),
            Err(_) => format!("no {kind}"),
        });
        let connector = self.connector.as_ref().map(|it| match &it.report {
            Some(report) => format!("connector {}", report.version),
            None => "no connector".into(),
        });
        let server = self
            .server()
            .map(|it| format!("{} {}", it.family, it.version));
        let certificate = self
            .certificate_expiry
            .map(|it| format!("certificate until {}", it.date()));
        let parts: Vec<_> = daemons
            .chain(connector)
            .chain(server)
            .chain(certificate)
            .collect();
        write!(f, "{}: {}", self.name, parts.join(", "))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Flaw { problem, fix } = &self.flaw;
        write!(f, "PROBLEM on {}: {problem}\n  Fix: {fix}", self.host)
    }
}

fn flaw(problem: String, fix: &str) -> Flaw {
    let fix = fix.into();
    Flaw { problem, fix }
}

pub fn unexamined(cause: anyhow::Error) -> Examination {
    let problem = format!("its server could not be examined: {cause}");
    Examination {
        flaws: vec![flaw(
            problem,
            "run `scheelite check --local` there, as the agent's user",
        )],
        server: None,
    }
}

/// Adds what only the managers know. A connector has a line of its own, even on a member's host.
pub fn with_view(mut hosts: Vec<Seen>, view: Option<ServiceView>) -> Vec<Seen> {
    let Some(view) = view else {
        return hosts;
    };
    for seen in &mut hosts {
        let node = view.nodes.iter().find(|it| it.name == seen.name);
        seen.fault = node.and_then(|it| Some(one_line(&it.agent.as_ref()?.fault()?.message)));
    }
    hosts.extend(view.connectors.iter().map(|it| Seen {
        certificate_expiry: it.report.as_ref().and_then(|it| it.certificate_expiry),
        connector: Some(it.clone()),
        ..Seen::of(&it.name)
    }));
    hosts
}

pub fn findings(config: &Config, hosts: &[Seen], now: Timestamp) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, seen) in hosts.iter().enumerate() {
        let flaws = own_flaws(seen, now).chain(mismatches(seen, &hosts[..index]));
        let host = seen.name.to_string();
        findings.extend(flaws.map(|flaw| Finding {
            host: host.clone(),
            flaw,
        }));
    }
    let versions: BTreeSet<_> = hosts.iter().flat_map(Seen::versions).collect();
    let mixed = (versions.len() > 1).then(|| {
        let problem = format!(
            "the daemons have the versions {}",
            Vec::from_iter(versions).join(", ")
        );
        flaw(problem, "finish the upgrade, one daemon at a time")
    });
    let exposed = (config.allow_insecure_network && config.keyring.is_none()).then(|| {
        let problem = "the daemons have no TLS, so whoever reaches their ports can read the data and command them";
        flaw(problem.into(), "make certificates with `scheelite init --from`, given this file")
    });
    let whole = |flaw| Finding {
        host: "every host".into(),
        flaw,
    };
    findings.extend(mixed.into_iter().chain(exposed).map(whole));
    findings
}

fn own_flaws(seen: &Seen, now: Timestamp) -> impl Iterator<Item = Flaw> {
    let silent = seen.daemons.iter().filter_map(|(kind, address, answer)| {
        let problem = format!("its {kind} does not answer at {address}: {}", answer.as_ref().err()?);
        let fix = format!(
            "start scheelite-{kind} there, and open that port; if it exits, `scheelite check --local` there says why"
        );
        Some(flaw(problem, &fix))
    });
    // Its clock was read between the asking and the answer.
    let skew = |it: &Answer| {
        let clock = Timestamp(it.introduction.clock);
        it.asked
            .millis_since(clock)
            .max(clock.millis_since(it.answered))
    };
    let skewed = (seen.answers().map(skew).min())
        .filter(|it| *it > MOST_SKEW_MILLIS)
        .map(|millis| {
            let problem = format!("its clock is {} s from this host's", millis / 1000);
            flaw(problem, "run NTP on both")
        });
    let expiring = (seen
        .certificate_expiry
        .and_then(|it| expiry_warning(it, now)))
    .map(|warning| {
        let fix = "run `scheelite certificate issue`, and copy the new file to that host";
        flaw(format!("its certificate {warning}"), fix)
    });
    let closed = (seen.closed_port.clone()).map(|problem| {
        flaw(
            problem,
            "connectors need that port: set bind_address in my.cnf, and open it",
        )
    });
    let stopped = seen.fault.as_ref().map(|fault| {
        let fix = format!(
            "do as that says; `trepctl -host {} status` has more",
            seen.name
        );
        flaw(format!("its replicator has stopped: {fault}"), &fix)
    });
    let unheard = seen
        .connector
        .iter()
        .filter(|it| it.report.is_none())
        .map(|_| {
            let fix = "start scheelite-connector there, and let it reach the managers' port";
            flaw("the managers do not hear its connector".into(), fix)
        });
    let examined = seen.examination.iter().flat_map(|it| it.flaws.clone());
    silent
        .chain(skewed)
        .chain(expiring)
        .chain(examined)
        .chain(closed)
        .chain(stopped)
        .chain(unheard)
}

fn mismatches(seen: &Seen, earlier: &[Seen]) -> Vec<Flaw> {
    let Some(own) = seen.server() else {
        return Vec::new();
    };
    let first = |differs: &dyn Fn(&ServerIdentity) -> bool| {
        (earlier.iter().find(|it| it.server().is_some_and(differs))).map(|it| &it.name)
    };
    let family = first(&|it| it.family != own.family).map(|other| {
        let problem = format!("its server is {}, and that of {other} is not", own.family);
        flaw(problem, "use one family in a service")
    });
    let id = first(&|it| it.server_id == own.server_id).map(|other| {
        let problem = format!("its server_id is {}, as is that of {other}", own.server_id);
        flaw(problem, "give it another in my.cnf, and restart the server")
    });
    let gtids =
        first(&|it| it.family == own.family && it.uses_gtids != own.uses_gtids).map(|other| {
            flaw(
                format!("its gtid_mode is not that of {other}"),
                "set the same on every server",
            )
        });
    [family, id, gtids].into_iter().flatten().collect()
}

#[test]
fn hosts_are_compared_with_each_other_and_with_this_clock() {
    let text = "[a]\nmaster=db1\nmembers=db1,db2,db3\nreplication-user=u\nreplication-password=p";
    let config = Config::parse("a.ini".as_ref(), text, "").unwrap();
    let host = |name: &str, version: &str, clock, family: &str, server_id| {
        let introduction = Introduction {
            version: version.into(),
            clock,
            certificate_expiry: None,
        };
        let answer = Answer {
            introduction,
            asked: Timestamp(10_000),
            answered: Timestamp(15_000),
        };
        let server = Some(ServerIdentity {
            family: family.into(),
            server_id,
            ..Default::default()
        });
        Seen {
            daemons: vec![("agent", String::new(), Ok(answer))],
            examination: Some(Examination {
                flaws: Vec::new(),
                server,
            }),
            ..Seen::of(&name.parse().unwrap())
        }
    };
    let hosts = [
        host("db1", "1.0", 8_000, "MySQL", 1),
        host("db2", "1.1", 17_000, "MySQL", 1),
        host("db3", "1.0", 18_000, "MariaDB", 3),
    ];
    let found = findings(&config, &hosts, Timestamp(0));
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| (&*it.host, &*it.flaw.problem))),
        [
            ("db2", "its server_id is 1, as is that of db1"),
            ("db3", "its clock is 3 s from this host's"),
            ("db3", "its server is MariaDB, and that of db1 is not"),
            ("every host", "the daemons have the versions 1.0, 1.1"),
        ]
    );
}
