//! Raft: openraft over gRPC, stored in sled.
