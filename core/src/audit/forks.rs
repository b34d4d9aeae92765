//! Two copies of a channel can each be sound, and still not be the same chain.

use super::{ChannelReport, Finding, FindingKind};
use crate::store::{ChannelStore, StoreError};

/// Adds to `copy` where it parts from `other`, if it does.
pub(super) fn compare(
    (copy, store): (&mut ChannelReport, &ChannelStore),
    (other, other_store): (&ChannelReport, &ChannelStore),
) -> Result<(), StoreError> {
    let is_broken = |r: &ChannelReport| r.findings.iter().any(|f| f.kind.breaks_the_chain());
    let (Some(tip), Some(other_tip)) = (store.tip(), other_store.tip()) else { return Ok(()) };
    if is_broken(copy) || is_broken(other) {
        return Ok(());
    }
    // Each hash covers all the blocks before it, so the copies agree up to some block and no further.
    let past_shared = tip.number.min(other_tip.number) + 1;
    let (mut low, mut high) = (0, past_shared);
    while low < high {
        let middle = low.midpoint(high);
        let hash_in = |store: &ChannelStore| store.block(middle).map(|b| b.map(|b| b.hash));
        if hash_in(store)? == hash_in(other_store)? { low = middle + 1 } else { high = middle }
    }
    if low == 0 {
        copy.warnings.push(format!("{:?} is another chain with the same name", other.path));
    } else if low < past_shared {
        let message = format!(
            "the chain forks: {:?} has a different block with this number, and the orderers \
             signed both",
            other.path
        );
        copy.findings.push(Finding::new(FindingKind::PreviousHash, low, message));
        copy.findings.sort_by_key(|finding| finding.block);
    }
    Ok(())
}
