//! Signals as cancellation.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub const INTERRUPT: SignalKind = SignalKind::interrupt();
pub const TERMINATE: SignalKind = SignalKind::terminate();
pub const HANGUP: SignalKind = SignalKind::hangup();

/// From now on these signals cancel the token instead of ending the process.
pub fn cancel_on(kinds: &[SignalKind]) -> std::io::Result<CancellationToken> {
    let token = CancellationToken::new();
    for &kind in kinds {
        let (mut arrivals, token) = (signal(kind)?, token.clone());
        tokio::spawn(async move {
            arrivals.recv().await;
            token.cancel();
        });
    }
    Ok(token)
}

/// Runs `work`, and abandons it with an error if `stop` is cancelled first.
pub async fn unless_stopped<T>(
    stop: &CancellationToken,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    let outcome = stop.run_until_cancelled(work).await;
    outcome.unwrap_or_else(|| Err(anyhow::anyhow!("interrupted")))
}
