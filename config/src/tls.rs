//! Certificates: what they say, making them, and the TLS set-up that a program gets from its own.

mod authority;
mod certificate;
mod keyring;

pub use authority::{Authority, LONGEST_VALIDITY_DAYS, USUAL_VALIDITY_DAYS};
pub use certificate::{Certificate, expiry_warning, file_name};
pub use keyring::{Keyring, trusting};

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// The authorities that are trusted.
pub const TRUST_FILE: &str = "ca.pem";

/// It never quotes the file, which may hold a key.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct TlsError {
    path: PathBuf,
    problem: String,
}

impl TlsError {
    fn new(path: &Path, problem: impl Display) -> Self {
        Self {
            path: path.to_owned(),
            problem: problem.to_string(),
        }
    }
}
