//! The servers' binary log: dump connections, events and files.
