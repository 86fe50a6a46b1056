//! A daemon's version, clock and recent log.

use super::{Tls, VERSION, pb};
use crate::Timestamp;
use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use tonic::{Request, Response, Status};

const LOG_BYTES: usize = 512 << 10;

static LOG: Mutex<VecDeque<u8>> = Mutex::new(VecDeque::new());

fn log() -> MutexGuard<'static, VecDeque<u8>> {
    LOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps it for `scheelite diag`, in place of the oldest.
pub fn remember_log_entry(entry: &[u8]) {
    let mut log = log();
    log.extend(entry);
    let excess = log.len().saturating_sub(LOG_BYTES);
    log.drain(..excess);
}

pub struct About(pub Tls);

#[tonic::async_trait]
impl pb::about_server::About for About {
    async fn introduce(&self, _: Request<pb::Empty>) -> Result<Response<pb::Introduction>, Status> {
        let expiry = self.0.as_ref().and_then(|tls| tls.expiry());
        Ok(Response::new(pb::Introduction {
            version: VERSION.into(),
            clock: Timestamp::now().0,
            certificate_expiry: expiry.map(|it| it.0),
        }))
    }

    async fn recall_log(&self, _: Request<pb::Empty>) -> Result<Response<pb::RecentLog>, Status> {
        let text = String::from_utf8_lossy(log().make_contiguous()).into_owned();
        Ok(Response::new(pb::RecentLog { text }))
    }
}
