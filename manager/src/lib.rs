//! Scheelite's manager: the replicated state of a service, its rules and its operations.
pub mod raft;
