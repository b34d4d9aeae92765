//! Differential tests. Expected values come from `crypto-bigint`, `p256` and `ring`.

mod arithmetic;
mod equations;
mod proofs;
pub(super) mod reference;

use super::backend::{Backend, fastest};
use super::portable::Portable;

/// Every back end that this CPU can run.
fn backends() -> Vec<Box<dyn Backend>> {
    let mut backends = vec![Box::new(Portable), fastest()];
    backends.dedup_by_key(|backend| backend.name());
    backends
}
