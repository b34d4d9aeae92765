//! Sparse peers that validate one channel together. `docs/sparse-peers.md` gives the protocol.
//!
//! A [`Peer`] judges its chaincodes and exchanges votes with the others. It reads blocks itself, or
//! is sent them by [`conduct`], which also gathers the verdicts into a full peer's report. All of
//! them talk through a [`Transport`], which the caller brings.

mod balance;
mod division;
mod error;
mod feeder;
mod lookahead;
mod messages;
mod moving;
mod peer;
mod reader;
mod stores;
mod survey;
#[cfg(test)]
mod tests;
mod transport;

use std::sync::Arc;
use std::time::Duration;

pub use balance::Proposal;
pub(crate) use balance::propose;
pub use division::Division;
pub use error::ClusterError;
pub use feeder::{FeederKey, conduct, feed_files};
pub use messages::{Row, Status, Wait};
pub use moving::{MoveEnd, MoveProgress, Office, Order, Phase, PlanKeeper};
pub use peer::Peer;
pub use reader::Reader;
pub use survey::Survey;
pub use transport::{Refusal, Route, Transport, release, status};

/// How a peer or a feeder behaves among the others.
#[derive(Clone)]
pub struct Settings {
    /// A peer takes no block until the one before is decided, and so defers nothing beyond it.
    pub is_blocking: bool,
    /// A peer serves until it is released, and not just until all peers have finished.
    pub stays: bool,
    /// How long to wait for another peer without any progress, before ending as incomplete.
    pub patience: Duration,
    /// Is told whom the process waits for.
    pub notice: Arc<dyn Fn(&str) + Send + Sync>,
    /// Without one, a feeder makes no moves.
    pub office: Option<Arc<dyn Office>>,
    /// Without one, a peer refuses them.
    pub plan_keeper: Option<Arc<dyn PlanKeeper>>,
}

impl Default for Settings {
    fn default() -> Self {
        let patience = Duration::from_secs(300);
        Self {
            is_blocking: false,
            stays: false,
            patience,
            notice: Arc::new(|_| {}),
            office: None,
            plan_keeper: None,
        }
    }
}

/// A wait is worth telling of once it has lasted this long.
const NOTICE_AFTER: Duration = Duration::from_secs(5);
/// The pause before a peer that could not be reached is tried again.
const RETRY_PAUSE: Duration = Duration::from_millis(50);
