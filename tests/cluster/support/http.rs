//! The daemons' HTTP, as a client finds it.

use super::https::Https;
use super::{Cluster, PATIENCE};
use serde_json::Value;
use ureq::http::{Request, Response};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::{Agent, Body};

/// One daemon's port.
pub struct Http {
    port: u16,
    tls: Option<Https>,
}

impl Cluster {
    /// The manager's.
    pub fn http(&self, node: &str) -> Http {
        self.http_on(self.node(node).http_port)
    }

    /// With TLS if the service has `http-tls`.
    pub fn http_on(&self, port: u16) -> Http {
        let tls = (self.config().http_tls == Some(true))
            .then(|| Https(scheelite_config::tls::trusting(&self.dir.join("tls/ca.pem")).unwrap()));
        Http { port, tls }
    }

    /// The port that `key` sets in the configuration's section for `host`.
    pub fn http_by_key(&self, host: &str, key: &str) -> Http {
        let text = std::fs::read_to_string(self.config_file("db1")).unwrap();
        let (_, section) = text.split_once(&format!("[alpha.{host}]")).unwrap();
        let prefix = format!("{key} = ");
        let port = section.lines().find_map(|line| line.strip_prefix(&prefix));
        self.http_on(port.unwrap().parse().unwrap())
    }
}

impl Http {
    /// `line` is such as `GET /primary`.
    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Response<Body> {
        let (method, path) = line.split_once(' ').unwrap();
        let settings = Agent::config_builder().http_status_as_error(false);
        let settings = settings.proxy(None).timeout_global(Some(PATIENCE)).build();
        let (scheme, client) = match self.tls.clone() {
            Some(tls) => (
                "https",
                Agent::with_parts(settings, tls, DefaultResolver::default()),
            ),
            None => ("http", settings.new_agent()),
        };
        let url = format!("{scheme}://127.0.0.1:{}{path}", self.port);
        let mut request = Request::builder().method(method).uri(url);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        match body {
            "" => client.run(request.body(()).unwrap()).unwrap(),
            _ => client.run(request.body(body).unwrap()).unwrap(),
        }
    }

    pub fn code(&self, line: &str) -> u16 {
        self.send(line, &[], "").status().as_u16()
    }

    pub fn text(&self, path: &str) -> String {
        let mut response = self.send(&format!("GET {path}"), &[], "");
        response.body_mut().read_to_string().unwrap()
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap()
    }

    pub fn post(&self, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
        let mut response = self.send("POST /api/v1/commands", headers, body);
        (
            response.status().as_u16(),
            response.body_mut().read_json().unwrap(),
        )
    }

    /// The sample whose name, less `scheelite_`, and labels after `service` are these.
    pub fn metric(&self, name: &str, labels: &str) -> Option<f64> {
        let start = format!("scheelite_{name}{{service=\"alpha\"{labels}}} ");
        let page = self.text("/metrics");
        page.lines()
            .find_map(|line| line.strip_prefix(&start)?.parse().ok())
    }
}
