//! The binary log of MariaDB and MySQL: dumps, events and files. It knows nothing of clusters.
//!
//! [`dump`] and [`FileReader`] give the same checked, inflated events with the same positions,
//! and never hold more than a piece of a long one.
//! An [`Assembler`] finds the transactions among them, and a [`Splitter`] turns the bytes of stored
//! transactions back into events, for a [`Client`] to replay. Whatever is not understood is an
//! [`Error`], never skipped.

mod assembler;
mod charset;
mod client;
mod column;
mod context;
mod decimal;
mod dump;
mod error;
mod event;
mod files;
mod format;
mod gtid;
mod image;
mod inflate;
mod load;
mod located;
mod metadata;
mod query;
mod rows;
mod splitter;
#[cfg(test)]
mod tests;
mod value;
mod variables;
mod xa;

pub use assembler::{Assembler, Place};
pub use charset::Charset;
pub use client::Client;
pub use column::{Column, Kind};
pub use context::{AlterPhase, Context};
pub use dump::{Account, Acknowledger, Dump, DumpOptions, dump};
pub use error::{Error, Fault};
pub use event::{Event, EventKind};
pub use files::FileReader;
pub use gtid::{Gtid, GtidId};
pub use image::{Cell, Change, Layout};
pub use load::Load;
pub use located::Located;
pub use query::{Query, QueryKind};
pub use rows::{Rows, TableMap};
pub use splitter::{Part, Splitter};
pub use value::{JsonEdit, Value, json_edits};
pub use xa::{XaPrepare, XaVerb};
