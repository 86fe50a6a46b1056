//! The transaction history log on disk.
