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

    /// Directly, or through a chain that no finding breaks.
    pub fn vouch_for_first(&self, report: &ChannelReport) -> bool {
        self.holds_at(report.first_block.map(|(number, _)| number))
            || (report.is_unbroken()
                && self.0.iter().any(|(_, standing)| *standing == Standing::Holds))
    }

    pub fn holds_at(&self, block: Option<u64>) -> bool {
        self.0
            .iter()
            .any(|(pin, standing)| Some(pin.block) == block && *standing == Standing::Holds)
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
