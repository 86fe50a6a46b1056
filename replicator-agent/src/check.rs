//! `cluster check`: the same chunk of a table, summed on every node at the same seqno.
//!
//! The primary sums a chunk under shared locks and, before it lets them go, commits a marker. So no
//! change to the chunk lies between the sum and the marker in the log, and a replica that has just
//! applied the marker must arrive at the same sum.

mod chunk;
mod primary;
mod replica;
mod table;

pub use primary::mark;
pub use replica::{comparison, forget_marker, on_marker};
pub use table::list_tables;

use serde::{Deserialize, Serialize};

/// What the primary writes. Each node makes its own SQL from it.
#[derive(Debug, Serialize, Deserialize)]
struct Marker {
    chunk: chunk::Chunk,
    sum: chunk::Sum,
}
