//! The binary log of MariaDB and MySQL: dumps, events and files. It knows nothing of clusters.
//!
//! [`dump`] and [`FileReader`] give the same checked, inflated events with the same positions.
//! An [`Assembler`] finds the transactions among them, and a [`Splitter`] turns the bytes of stored
//! transactions back into events. Whatever is not understood is an [`Error`], never skipped.

mod assembler;
mod context;
mod dump;
mod error;
mod event;
mod files;
mod format;
mod gtid;
mod inflate;
mod query;
mod rows;
mod splitter;
#[cfg(test)]
mod tests;
mod variables;
mod xa;

pub use assembler::{Assembler, Place};
pub use context::{AlterPhase, Context};
pub use dump::{Acknowledger, Dump, DumpOptions, dump};
pub use error::{Error, Fault};
pub use event::{Event, EventKind, Located};
pub use files::FileReader;
pub use gtid::{Gtid, GtidId};
pub use query::{Query, QueryKind};
pub use rows::{Rows, TableMap};
pub use splitter::Splitter;
pub use xa::{XaPrepare, XaVerb};
