//! Whether the server's process still runs. One that is shutting down refuses connections while its
//! last commits still complete, so a refusal alone does not prove that its binlog has stopped growing.

use std::path::Path;
use tokio::task::block_in_place;

/// A clean exit removes the pid file; after a crash its process is gone or a zombie. False proves
/// something only where this has been seen to be true of the live server.
pub fn is_running(pid_file: &Path) -> bool {
    id(pid_file).is_some_and(is_alive)
}

pub fn id(pid_file: &Path) -> Option<u32> {
    block_in_place(|| std::fs::read_to_string(pid_file))
        .ok()?
        .trim()
        .parse()
        .ok()
}

/// The first thread turns zombie while the others may still hold the ports and the files' locks.
pub fn has_ended(id: u32) -> bool {
    let threads = || std::fs::read_dir(format!("/proc/{id}/task")).map_or(0, Iterator::count);
    let is_server = std::fs::read_to_string(format!("/proc/{id}/comm"))
        .is_ok_and(|name| ["mariadbd\n", "mysqld\n"].contains(&name.as_str()));
    !is_server || (!is_alive(id) && threads() <= 1)
}

fn is_alive(id: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|status| is_live_server(&status))
}

/// `status` reads "pid (name) state ...".
fn is_live_server(status: &str) -> bool {
    status.rsplit_once(") ").is_some_and(|(name, state)| {
        (name.ends_with("(mariadbd") || name.ends_with("(mysqld")) && !state.starts_with(['Z', 'X'])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_live_server_counts_as_running() {
        assert!(is_live_server("12 (mariadbd) S 1 12"));
        assert!(!is_live_server("12 (mariadbd) Z 1 12"));
        assert!(!is_live_server("12 (bash) S 1 12"));
    }
}
