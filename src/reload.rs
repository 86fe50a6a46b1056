//! Takes up changes to the members and their addresses while a daemon runs.

use anyhow::{Result, ensure};
use scheelite_config::Config;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

const INTERVAL: Duration = Duration::from_secs(1);

/// Every other key keeps the value that it had at the start.
pub fn follow(config: Config) -> watch::Receiver<Arc<Config>> {
    let (sender, receiver) = watch::channel(Arc::new(config));
    // A thread of its own, because the file may be on a disk that hangs.
    std::thread::spawn(move || {
        let mut last_complaint = None;
        while !sender.is_closed() {
            std::thread::sleep(INTERVAL);
            let running = sender.borrow().clone();
            let outcome = reread(&running);
            let complaint = outcome.as_ref().err().map(ToString::to_string);
            if let Some(cause) = complaint.as_ref().filter(|_| complaint != last_complaint) {
                tracing::warn!(cause, "keeping the members as they were");
            }
            last_complaint = complaint;
            if let Some(newer) = outcome.ok().filter(|newer| *newer != *running) {
                tracing::info!("the members in the configuration have changed");
                sender.send_replace(Arc::new(newer));
            }
        }
    });
    receiver
}

fn reread(running: &Config) -> Result<Config> {
    let newer = Config::load(&running.path)?;
    newer.daemon_member()?;
    ensure!(
        (&newer.service, &newer.local) == (&running.service, &running.local),
        "{} now describes another service or node",
        running.path.display()
    );
    Ok(Config {
        members: newer.members,
        ..running.clone()
    })
}
