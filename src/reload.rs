//! Takes up changes to the hosts, their addresses and the certificates while a daemon runs.

use crate::daemon::Daemon;
use anyhow::{Result, ensure};
use scheelite_config::Config;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

const INTERVAL: Duration = Duration::from_secs(1);

/// Every other key keeps the value that it had at the start.
pub fn follow(config: Config, daemon: Daemon) -> watch::Receiver<Arc<Config>> {
    let (sender, receiver) = watch::channel(Arc::new(config.clone()));
    // A thread of its own, because the files may be on a disk that hangs.
    std::thread::spawn(move || {
        let mut hosts = Complaints::about("keeping the members as they were");
        let mut certificates = Complaints::about("keeping the certificates as they were");
        while !sender.is_closed() {
            std::thread::sleep(INTERVAL);
            let running = sender.borrow().clone();
            let newer = hosts.note(reread(&running, daemon));
            if let Some(newer) = newer.filter(|newer| *newer != *running) {
                tracing::info!("the hosts in the configuration have changed");
                sender.send_replace(Arc::new(newer));
            }
            certificates.note(renew(&config, daemon));
        }
    });
    receiver
}

/// Logs each cause once for as long as it lasts.
struct Complaints {
    consequence: &'static str,
    last: Option<String>,
}

impl Complaints {
    fn about(consequence: &'static str) -> Self {
        Self {
            consequence,
            last: None,
        }
    }

    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let complaint = outcome.as_ref().err().map(ToString::to_string);
        if let Some(cause) = complaint.as_ref().filter(|_| complaint != self.last) {
            tracing::warn!(cause, "{}", self.consequence);
        }
        self.last = complaint;
        outcome.ok()
    }
}

fn reread(running: &Config, daemon: Daemon) -> Result<Config> {
    let newer = Config::load(&running.path)?;
    daemon.identity(&newer)?;
    ensure!(
        (&newer.service, &newer.local) == (&running.service, &running.local),
        "{} now describes another service or node",
        running.path.display()
    );
    let merged = Config {
        members: newer.members,
        connectors: newer.connectors,
        ..running.clone()
    };
    // The new hosts must also go with the TLS that this daemon runs with.
    daemon.identity(&merged)?;
    Ok(merged)
}

fn renew(config: &Config, daemon: Daemon) -> Result<()> {
    let Some(keyring) = &config.keyring else {
        return Ok(());
    };
    // On a member, the agent raises it as an alarm.
    if daemon == Daemon::Connector
        && let Some(warning) = keyring.reminder()
    {
        tracing::warn!("{warning}");
    }
    let (holder, name) = daemon.identity(config)?;
    if keyring.take_up(holder, name.as_str())? {
        tracing::info!("the certificates have changed, and new connections use them");
    }
    Ok(())
}
