//! `cluster check`: the same chunk of a table, summed on every node at the same seqno.

use crate::server::tracking::Tracking;
use crate::trouble::Result;
use mysql_async::Conn;

/// For the applier to call straight after a transaction that wrote a marker, and when it starts.
pub async fn on_marker(conn: &mut Conn, tracking: &Tracking) -> Result<()> {
    tracking.position(conn).await.map(drop)
}
