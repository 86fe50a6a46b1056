//! Every interval and deadline, together because they constrain each other.

use std::time::Duration;

/// Also how long openraft waits for the answer to a heartbeat.
pub const HEARTBEAT: Duration = Duration::from_millis(100);

/// The least time a campaign gets, which must cover a voter's fsync.
pub const CAMPAIGN: Duration = Duration::from_millis(500);

/// How long a leader counts as alive after it was heard, or acknowledged by a majority. Meanwhile
/// its followers vote for no one else. openraft takes this from its longest election timeout.
pub const LEASE: Duration = Duration::from_millis(700);

/// The gap between the campaigns of successive followers once a lease has run out.
pub const STAGGER: Duration = Duration::from_millis(100);

/// The pause after a failed call to another manager.
pub const RETRY: Duration = Duration::from_millis(50);

/// How long a request waits for a majority: long enough for an election and a second try.
pub const PATIENCE: Duration = Duration::from_secs(3);

/// How long a manager gets to say how far it is, or to show that it can lead.
pub const SURVEY: Duration = Duration::from_secs(1);

/// How long an append may take. Far above the heartbeat, or a slow disk would never finish one.
pub const APPEND: Duration = Duration::from_secs(10);

pub const INSTALL: Duration = Duration::from_secs(120);

/// How long a write that nobody waits for is held back, to share the flush of the next one.
pub const LINGER: Duration = Duration::from_millis(5);
