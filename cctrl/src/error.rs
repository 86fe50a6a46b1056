//! Why a command, or the program, did not succeed.

use scheelite_proto::{Failure, FailureKind};
use serde_json::{Value, json};
use std::io;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Configuration(String),
    #[error("{0}")]
    Syntax(String),
    /// No manager answers, and nothing that changes the service was sent.
    #[error("{0}")]
    Unreachable(String),
    #[error(transparent)]
    Failed(#[from] Failure),
    /// The command may have taken effect, or may yet.
    #[error("the outcome is unknown: {0}. See `events` and `ls` before you repeat the command")]
    OutcomeUnknown(String),
    #[error("interrupted")]
    Interrupted,
    /// Interrupted once a manager had the command.
    #[error(
        "interrupted, but the command goes on in the managers. \
         Watch it with `wait operation` or `ls`"
    )]
    LeftRunning,
    /// The terminal, the output or the process itself.
    #[error("{0}")]
    System(String),
}

impl Error {
    pub fn refused(message: impl Into<String>) -> Self {
        FailureKind::Refused.because(message).into()
    }

    /// A command line that cannot be read.
    pub(crate) fn usage(mistake: &clap::Error) -> Self {
        let text = mistake.to_string();
        Self::Usage(text.trim_start_matches("error: ").trim_end().to_owned())
    }

    pub(crate) fn unwritable(cause: &io::Error) -> Self {
        Self::System(format!("cannot write the output: {cause}"))
    }

    pub(crate) fn cannot_start(cause: &io::Error) -> Self {
        Self::System(format!("cannot start: {cause}"))
    }

    /// As `-json` shows it.
    pub(crate) fn json(&self) -> Value {
        json!({"kind": self.kind(), "message": self.to_string()})
    }

    fn kind(&self) -> String {
        match self {
            Self::Usage(_) => "usage",
            Self::Configuration(_) => "configuration",
            Self::Syntax(_) => "syntax",
            Self::Unreachable(_) => "unreachable",
            Self::Failed(failure) => return failure.kind.to_string(),
            Self::OutcomeUnknown(_) => "outcome-unknown",
            Self::Interrupted | Self::LeftRunning => "interrupted",
            Self::System(_) => "system",
        }
        .to_owned()
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Failed(_) | Self::OutcomeUnknown(_) | Self::System(_) => 1,
            Self::Usage(_) | Self::Configuration(_) | Self::Syntax(_) => 2,
            Self::Unreachable(_) => 3,
            Self::Interrupted | Self::LeftRunning => 130,
        }
    }
}
