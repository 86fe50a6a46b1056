//! Waiting on conditions.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Only a test that is failing anyway waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(50);

/// Over three times the default `silence-timeout`: whatever the managers would do, they have done.
const WATCH: Duration = Duration::from_secs(5);

#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(
            Instant::now() < deadline,
            "gave up waiting for this: {what}"
        );
        sleep(POLL);
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Shows that something does not happen. First wait until its cause has been noticed.
#[track_caller]
pub fn assert_stays(what: &str, mut condition: impl FnMut() -> bool) {
    let end = Instant::now() + WATCH;
    loop {
        let last = Instant::now() >= end;
        assert!(condition(), "this stopped being so: {what}");
        if last {
            return;
        }
        sleep(POLL * 4);
    }
}
