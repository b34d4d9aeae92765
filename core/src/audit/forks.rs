//! Two copies of a channel can each be sound, and still not be the same chain.

use std::fmt;

use super::{ChannelReport, Finding, FindingKind};
use crate::ledger::Hash;

/// The first half of each block's hash, from a copy's first block on.
#[derive(Clone, Default)]
pub(super) struct Trail(Vec<[u8; 16]>);

impl Trail {
    pub fn push(&mut self, hash: &Hash) {
        self.0.push(std::array::from_fn(|index| hash[index]));
    }
}

impl fmt::Debug for Trail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} hashes", self.0.len())
    }
}

/// Adds to `copy` where it parts from the first of `others` that it contradicts.
pub(super) fn compare(copy: &mut ChannelReport, others: &[ChannelReport]) {
    for other in others {
        match first_difference(copy, other) {
            None => {}
            Some(0) => {
                copy.warnings.push(format!("{:?} is another chain with the same name", other.path));
            }
            Some(block) => {
                let message = format!("{:?} has a different block with this number", other.path);
                copy.findings.push(Finding::new(FindingKind::PreviousHash, block, message));
                copy.findings.sort_by_key(|finding| finding.block);
                return;
            }
        }
    }
}

/// A broken chain has a finding already, and may have gaps.
fn first_difference(a: &ChannelReport, b: &ChannelReport) -> Option<u64> {
    let start = |copy: &ChannelReport| Some(copy.first_block.filter(|_| copy.is_unbroken())?.0);
    let (start_of_a, start_of_b) = (start(a)?, start(b)?);
    let shared = start_of_a.max(start_of_b);
    let hashes_of_a = a.trail.0.iter().skip((shared - start_of_a) as usize);
    let hashes_of_b = b.trail.0.iter().skip((shared - start_of_b) as usize);
    Some(shared + hashes_of_a.zip(hashes_of_b).position(|(a, b)| a != b)? as u64)
}
