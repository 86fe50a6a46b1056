//! Clients of the sandbox's connector.

use super::cluster::find_client;
use super::{Cluster, PATIENCE, Session, command, wait_until};
use mysql::OptsBuilder;

use std::process::Command;

impl Cluster {
    pub fn writer_login(&self) -> OptsBuilder {
        self.app_login("db1").tcp_port(self.status().connector.port)
    }

    pub fn reader_login(&self) -> OptsBuilder {
        let port = self.status().connector.readonly_port;
        self.app_login("db1").tcp_port(port)
    }

    /// `mariadb` or `mysql`, on the read-write port. The servers' own is preferred.
    pub fn client_program(&self, name: &str) -> impl Fn() -> Command + Send + use<> {
        let status = self.status();
        let program = find_client(name);
        move || {
            let mut client = command(&program);
            client.args(["--no-defaults", "-h127.0.0.1", "-uapp", "-Dapp", "-N"]);
            client.arg(format!("-P{}", status.connector.port));
            client.arg(format!("-p{}", status.password));
            client
        }
    }

    /// Waits until the connector's metrics have this sample, written without the service's label.
    #[track_caller]
    pub fn wait_for_connector_sample(&self, sample: &str) {
        let address = format!("127.0.0.1:{}", self.status().connector.metrics_port);
        wait_for_sample(&address, sample);
    }
}

#[track_caller]
pub fn wait_for_sample(address: &str, sample: &str) {
    let sample = format!("scheelite_connector_{sample}");
    wait_until(&sample, || {
        let request = ureq::get(format!("http://{address}/metrics")).config();
        let reply = request
            .proxy(None)
            .timeout_global(Some(PATIENCE))
            .build()
            .call();
        let page = reply.and_then(|mut reply| reply.body_mut().read_to_string());
        let page = page.unwrap_or_default().replace(r#"{service="alpha"}"#, "");
        (page.replace(r#"service="alpha","#, "").lines()).any(|line| line == sample)
    });
}

impl Session {
    /// The node that it is connected to, or None if it no longer is.
    pub fn server(&mut self) -> Option<String> {
        self.try_run("DO 0").ok()?;
        Some(format!("db{}", self.value::<u32>("SELECT @@server_id")))
    }
}
