//! Block hashes that the user knows from elsewhere.

use super::{ChannelReport, Finding, FindingKind, Pin};
use crate::engine::PreparedBlock;
use crate::store::{ChannelStore, StoreError};

pub(super) struct Pins(Vec<(Pin, Standing)>);

#[derive(PartialEq, Eq)]
enum Standing {
    NotReached,
    Holds,
    Wrong(Vec<u8>),
    /// The block has a finding of its own, which accounts for its hash.
    OnFaultyBlock,
}

impl Standing {
    fn of(pin: &Pin, hash: &[u8]) -> Self {
        if pin.hash == hash { Self::Holds } else { Self::Wrong(hash.into()) }
    }
}

impl Pins {
    /// Pins on blocks that the store has already are settled at once.
    pub fn new(pins: &[Pin], store: &ChannelStore) -> Result<Self, StoreError> {
        let standings = pins.iter().map(|pin| {
            let stored = store.block(pin.block)?;
            Ok((*pin, stored.map_or(Standing::NotReached, |block| Standing::of(pin, &block.hash))))
        });
        standings.collect::<Result<_, _>>().map(Self)
    }

    /// Whether no pin is wrong so far. A chain that starts late still names the block before it.
    pub fn check(&mut self, block: &PreparedBlock, is_faulty: bool) -> bool {
        for (pin, standing) in self.0.iter_mut().filter(|(_, s)| *s == Standing::NotReached) {
            let hash = match block.number().checked_sub(pin.block) {
                Some(0) => &block.hash,
                Some(1) => block.parts().header.previous_hash,
                _ => continue,
            };
            *standing = match Standing::of(pin, hash) {
                Standing::Wrong(_) if is_faulty => Standing::OnFaultyBlock,
                standing => standing,
            };
        }
        !self.any_is_wrong()
    }

    pub fn any_is_wrong(&self) -> bool {
        self.0.iter().any(|(_, standing)| matches!(standing, Standing::Wrong(_)))
    }

    /// Fills in what the pins vouch for: directly, or through a chain that no finding breaks.
    pub fn vouch_for(&self, report: ChannelReport) -> ChannelReport {
        let holding = self.0.iter().filter(|(_, standing)| *standing == Standing::Holds);
        let holding: Vec<_> = holding.map(|(pin, _)| pin.block).collect();
        let holds_at = |end: Option<(u64, _)>| end.is_some_and(|(n, _)| holding.contains(&n));
        let first_break =
            report.findings.iter().filter(|f| f.breaks_chain()).map(|f| f.block).min();
        let unbroken = holding.iter().filter(|&&block| first_break.is_none_or(|at| block < at));
        let pinned_to = unbroken.max().copied();
        ChannelReport {
            first_is_pinned: holds_at(report.first_block)
                || (report.is_unbroken() && pinned_to.is_some()),
            last_is_pinned: holds_at(report.last_block),
            pinned_to,
            expected_to: self.0.iter().map(|(pin, _)| pin.block).max(),
            ..report
        }
    }

    /// Leaves out the pins that later blocks may still meet.
    pub fn wrong(&self) -> impl Iterator<Item = Finding> {
        self.findings(None, true)
    }

    /// `was_cut_off` says that another finding ended the chain, and so accounts for later pins.
    pub fn findings(&self, last: Option<u64>, was_cut_off: bool) -> impl Iterator<Item = Finding> {
        let was_cut_off = was_cut_off || self.any_is_wrong();
        self.0.iter().filter_map(move |(pin, standing)| {
            let expected = hex::encode(pin.hash);
            let message = match (standing, last) {
                (Standing::Holds | Standing::OnFaultyBlock, _) => return None,
                (Standing::Wrong(hash), _) => {
                    format!("its hash is {}, and {expected} was expected", hex::encode(hash))
                }
                (Standing::NotReached, _) if was_cut_off && last < Some(pin.block) => return None,
                (Standing::NotReached, Some(last)) if last < pin.block => format!(
                    "it was expected and not reached: block {last} is the last that was checked, \
                     and block {} does not follow",
                    last + 1
                ),
                (Standing::NotReached, _) => "it was expected, and is not among the blocks".into(),
            };
            Some(Finding::new(FindingKind::Pin, pin.block, message))
        })
    }
}
