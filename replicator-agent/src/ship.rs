//! Moves records between agents. A follower connects to its sender, names the end of its log, and
//! reports what it has synced; each follower has its own stream and reads at its own pace.

pub mod follower;
pub mod sender;

use std::time::Duration;

/// Each side says something this often, so that silence means trouble.
const KEEP_ALIVE: Duration = Duration::from_millis(250);

/// A stream is given longer than an agent is, because a slow fsync delays its messages.
fn patience(config: &scheelite_config::Config) -> Duration {
    config.silence_timeout * 2
}
