//! The vocabulary that Scheelite's programs share and, behind the `grpc` feature, their contracts.
//!
//! Many of these types are stored (in the Raft store and the agent's state file) in their serde
//! form, so renaming a field or a variant changes a file format.

mod access;
mod check;
mod command;
mod directive;
#[cfg(feature = "grpc")]
pub mod grpc;
mod history;
#[cfg(feature = "json")]
pub mod json;
mod names;
mod numbers;
mod orders;
mod position;
mod provision;
mod repair;
mod replicator;
mod report;
mod routing;
mod serving;
mod states;
mod view;

pub use access::*;
pub use check::*;
pub use command::*;
pub use directive::*;
pub use history::*;
pub use names::*;
pub use numbers::*;
pub use orders::*;
pub use position::*;
pub use provision::*;
pub use repair::*;
pub use replicator::*;
pub use report::*;
pub use routing::*;
pub use serving::*;
pub use states::*;
pub use view::*;

/// Text that does not spell the value it should.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct ParseError {
    pub text: String,
    pub expected: &'static str,
}

impl ParseError {
    fn new(text: &str, expected: &'static str) -> Self {
        let text = text.to_owned();
        Self { text, expected }
    }
}
