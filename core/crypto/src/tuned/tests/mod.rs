//! Differential tests. Expected values come from `crypto-bigint`, `p256` and `ring`.

mod arithmetic;
mod equations;
#[cfg(target_arch = "x86_64")]
pub(super) mod limbs;
mod proofs;
mod reference;

use super::backend::available as backends;
