//! What a seqno means, according to this node's log or the primary's.

use super::table;
use crate::agent::Agent;
use crate::extract::numbering;
use crate::protocol::chain;
use crate::trouble::{Result, Trouble, within};
use scheelite_proto::grpc::pb::{self, replicator_client::ReplicatorClient};
use scheelite_proto::grpc::{FromWire, IntoWire};
use scheelite_proto::{Bookmark, NodeName, Seqno};
use std::time::Duration;

const READ_BYTES: usize = 1 << 20;
const CALL_LIMIT: Duration = Duration::from_secs(10);

/// What the primary's log says.
pub struct Finding {
    pub primary: NodeName,
    pub bookmark: Option<Bookmark>,
    pub last: Option<Seqno>,
}

/// None unless the log has that transaction, or begins just after it.
pub async fn in_own_log(agent: &Agent, seqno: Seqno) -> Result<Option<Bookmark>> {
    let (tip, fence) = (agent.store.tip.borrow().clone(), agent.fence());
    let history = &fence.directive.history;
    let named = |link| table::bookmark_of_link(link, history);
    let within_reach = |first: &Seqno| *first <= seqno.next() && Some(seqno) <= tip.synced_seqno();
    let Some(first) = tip.first.filter(within_reach) else {
        return Ok(None);
    };
    let wanted = seqno.max(first);
    let mut cursor = agent.store.cursor(wanted);
    loop {
        let Some(record) = cursor.read(Some(wanted), READ_BYTES).await?.pop() else {
            return Ok(None);
        };
        if wanted > seqno {
            return Ok(chain::predecessor(record.header(), history).and_then(named));
        }
        if record.header().last_fragment {
            return Ok(Some(table::bookmark(record.header().into())));
        }
    }
}

pub async fn answer(agent: &Agent, seqno: Option<Seqno>) -> Result<pb::Bookmarked> {
    if let Some(flaw) = numbering::misnumbered(agent) {
        return Err(Trouble::Lasting(flaw));
    }
    let bookmark = match seqno {
        Some(seqno) => in_own_log(agent, seqno).await?.into_wire(),
        None => None,
    };
    let last = agent.store.tip.borrow().synced_seqno().into_wire();
    Ok(pb::Bookmarked { bookmark, last })
}

/// The trouble is lasting if the primary's own log is not to be trusted.
pub async fn on_primary(agent: &Agent, seqno: Seqno) -> Result<Finding> {
    let fence = agent.fence();
    let reign = fence.directive.reign();
    let primary = &(reign.ok_or_else(|| Trouble::passing("there is no primary"))?).primary;
    let call = async {
        let mut client = ReplicatorClient::new(agent.channel(primary)?);
        let seqno = Some(seqno.0);
        match client.locate(pb::Reached { seqno }).await {
            Ok(answer) => Ok(answer.into_inner()),
            Err(status) if status.code() == tonic::Code::FailedPrecondition => {
                Err(Trouble::lasting(status.message()))
            }
            Err(status) => Err(Trouble::from(status).during(format_args!("asking {primary}"))),
        }
    };
    let location = within(CALL_LIMIT, &format!("asking {primary}"), call).await?;
    Ok(Finding {
        primary: primary.clone(),
        bookmark: FromWire::from_wire(location.bookmark)?,
        last: location.last.map(Seqno),
    })
}

/// Whether two name the same transaction. Not every source of one knows its thread or its time.
pub fn agree(one: &Bookmark, other: &Bookmark) -> bool {
    (one.seqno, one.epoch, &one.source) == (other.seqno, other.epoch, &other.source)
        && one.event_id.position == other.event_id.position
}
