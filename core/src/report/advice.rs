//! What follows from the figures. Each rule names the share at which it is worth a reader's time.

use std::cmp::Reverse;

use super::{Chaincode, Cut, Figures, HotKey, Part, Period, Subject};
use crate::ledger::Code;

/// A kind of loss matters from this share of all transactions on.
const LOSS_PERCENT: u64 = 1;
/// A key is hot from this share of all conflicts on, and the hot keys must lose enough together.
const HOT_PERCENT: u64 = 2;
const MAX_HOT_KEYS: usize = 5;
/// Spare endorsements and read-only transactions matter from this share of their kind on.
const WASTE_PERCENT: u64 = 5;
/// From this share of the bytes on, a threshold signature is worth knowing of.
const THRESHOLD_PERCENT: u64 = 40;
/// A limit that cut half of the blocks is the one that counts, if there are so many.
const MIN_BLOCKS: u64 = 10;
/// FastFabric found little to choose between blocks of 50 and of 500, and smaller ones slower.
const SMALL_BLOCK: u32 = 50;

/// The figures themselves give the numbers for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advice<'a> {
    /// The keys at the head of the ranking, without its ranges.
    HotKeys {
        keys: Vec<&'a HotKey>,
    },
    WithinBlocks,
    AcrossBlocks,
    Phantoms,
    /// An invalid code other than a conflict, with the listed chaincode that has most of it.
    Refused {
        code: Code,
        chaincode: Option<&'a Chaincode>,
    },
    /// Under the latest limits.
    BlocksTimeOut(&'a Period),
    BlocksFillWithBytes(&'a Period),
    SmallBlocks(&'a Period),
    ReadOnly,
    SpareEndorsements,
    LargePayloads {
        bytes: u64,
    },
    ThresholdSignatures,
}

fn reaches(part: u64, percent: u64, whole: u64) -> bool {
    part > 0 && u128::from(part) * 100 >= u128::from(whole) * u128::from(percent)
}

impl Figures {
    /// On lost transactions first, the largest loss leading; then on blocks; then on bytes.
    pub fn advice(&self) -> Vec<Advice<'_>> {
        self.losses().chain(self.block_advice()).chain(self.waste()).collect()
    }

    fn matters(&self, lost: u64) -> bool {
        reaches(lost, LOSS_PERCENT, self.total.codes.total())
    }

    fn losses(&self) -> impl Iterator<Item = Advice<'_>> {
        let (codes, lost) = (&self.total.codes, self.conflicts.lost);
        let keys = self.conflicts.keys.iter().filter(|key| {
            matches!(key.subject, Subject::Key { .. })
                && key.lost.total() > 1
                && reaches(key.lost.total(), HOT_PERCENT, lost.total())
        });
        let keys: Vec<_> = keys.take(MAX_HOT_KEYS).collect();
        let mut losses = vec![
            (keys.iter().map(|key| key.lost.total()).sum(), Advice::HotKeys { keys }),
            (lost.within_block, Advice::WithinBlocks),
            (lost.across_blocks, Advice::AcrossBlocks),
            (codes.count(Code::PHANTOM_READ_CONFLICT), Advice::Phantoms),
        ];
        let is_refusal = |code| {
            !matches!(code, Code::VALID | Code::MVCC_READ_CONFLICT | Code::PHANTOM_READ_CONFLICT)
        };
        for (code, count) in codes.ranked().into_iter().filter(|(code, _)| is_refusal(*code)) {
            let having = self.chaincodes.iter().filter(|it| it.traffic.codes.count(code) > 0);
            let chaincode = having.min_by_key(|it| Reverse(it.traffic.codes.count(code)));
            losses.push((count, Advice::Refused { code, chaincode }));
        }
        losses.retain(|(lost, _)| self.matters(*lost));
        losses.sort_by_key(|(lost, _)| Reverse(*lost));
        losses.into_iter().map(|(_, advice)| advice)
    }

    fn block_advice(&self) -> Option<Advice<'_>> {
        let period = self.cuts.periods.back().filter(|it| it.total().blocks >= MIN_BLOCKS)?;
        let cuts_most = |cut| period[cut].blocks * 2 > period.total().blocks;
        if cuts_most(Cut::Timeout) {
            return Some(Advice::BlocksTimeOut(period));
        }
        if cuts_most(Cut::Bytes) {
            return Some(Advice::BlocksFillWithBytes(period));
        }
        // Where nothing more would have come in time, a higher count only makes clients wait.
        let would_grow = period.cut_short * 2 > period.total().blocks;
        let is_small = would_grow && period.limits.transactions < SMALL_BLOCK;
        // Larger blocks would add to conflicts.
        (is_small && !self.matters(self.conflicts.lost.total()))
            .then_some(Advice::SmallBlocks(period))
    }

    fn waste(&self) -> impl Iterator<Item = Advice<'_>> {
        let (total, bytes) = (&self.total, self.total.bytes);
        let endorsements = total.endorsements;
        let payloads = bytes[Part::Arguments] + bytes[Part::Values] + bytes[Part::Events];
        let rules = [
            (reaches(total.read_only, WASTE_PERCENT, total.codes.total()), Advice::ReadOnly),
            (
                reaches(endorsements.spare, WASTE_PERCENT, endorsements.carried),
                Advice::SpareEndorsements,
            ),
            (reaches(payloads, 50, bytes.total()), Advice::LargePayloads { bytes: payloads }),
            (
                reaches(bytes.saved_by_threshold, THRESHOLD_PERCENT, bytes.total()),
                Advice::ThresholdSignatures,
            ),
        ];
        rules.into_iter().filter_map(|(applies, advice)| applies.then_some(advice))
    }
}
