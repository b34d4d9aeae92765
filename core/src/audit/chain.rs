//! Whether a block is one that the orderers made, and what is merely due to an earlier fault.

use super::feed::Link;
use super::{Finding, FindingKind};
use crate::engine::PreparedBlock;
use crate::ledger::Code;
use crate::rules::{BlockFault, Reason};

#[derive(Default)]
pub(super) struct Chain {
    /// The block whose configuration is in force.
    pub config_block: u64,
    /// Since a fault, no sound block has confirmed `config_block`.
    config_in_doubt: bool,
    /// The block before failed a check that a changed header fails, so its hash may be wrong.
    last_was_faulty: bool,
    last_was_unsigned: bool,
}

#[derive(Default)]
pub(super) struct Soundness {
    pub finding: Option<Finding>,
    /// The block failed a check, even if that is not listed.
    pub is_faulty: bool,
    /// Its transactions may not be those that the peer judged.
    pub may_be_edited: bool,
    /// The transaction that was changed, if the block still has all of its entries.
    pub edited: Option<usize>,
    /// A configuration block before it was lost, so it was checked under the wrong one.
    pub has_stale_config: bool,
}

impl Chain {
    pub fn resuming(config_block: u64) -> Self {
        Self { config_block, ..Self::default() }
    }

    pub fn check(&mut self, block: &PreparedBlock, link: &Link) -> Soundness {
        let last_config = block.parts().last_config();
        self.config_in_doubt |= *link == Link::AfterGap;
        let has_stale_config = self.config_in_doubt && last_config != Some(self.config_block);
        let is_unsigned = matches!(block.fault, Some(BlockFault::Signatures(_)));
        let edited = block.fault.as_ref().and_then(|_| edited_transaction(block));

        let finding = match (link, &block.fault) {
            (Link::Broken { expected }, _) if !self.last_was_faulty => {
                Some(unlinked(block, expected))
            }
            (_, Some(BlockFault::Signatures(_) | BlockFault::Config { .. }))
                if has_stale_config =>
            {
                None
            }
            // Recomputing the hash chain after an edit breaks every later signature.
            (_, Some(_)) if is_unsigned && self.last_was_unsigned && edited.is_none() => None,
            (_, fault) => fault.as_ref().map(|fault| describe(block.number(), fault, edited)),
        };
        let is_faulty = block.fault.is_some() || matches!(link, Link::Broken { .. });
        let may_be_edited = block.fault.is_some() && (!is_unsigned || edited.is_some());

        if block.reconfigures {
            self.config_block = block.number();
        }
        if is_faulty || last_config == Some(self.config_block) {
            self.config_in_doubt = is_faulty;
        }
        (self.last_was_faulty, self.last_was_unsigned) = (block.fault.is_some(), is_unsigned);
        let edited = edited.filter(|_| !matches!(block.fault, Some(BlockFault::Envelope { .. })));
        Soundness { finding, is_faulty, may_be_edited, edited, has_stale_config }
    }
}

/// An edit breaks the creator's signature, or the form that is checked before it. So it shows as
/// the first such failure that the peer did not record; or, with no flags, as the only one.
fn edited_transaction(block: &PreparedBlock) -> Option<usize> {
    let faults = block.credentials.iter().enumerate();
    let mut faults = faults.filter_map(|(index, c)| Some((index, c.envelope_fault.as_deref()?)));
    if let Some(flags) = block.parts().recorded_flags() {
        return faults.find(|(index, fault)| fault.code() != Code(flags[*index])).map(|f| f.0);
    }
    let mut broken = faults.filter(|(_, fault)| **fault == Reason::CreatorSignature);
    broken.next().filter(|_| broken.next().is_none()).map(|(index, _)| index)
}

fn unlinked(block: &PreparedBlock, expected: &[u8]) -> Finding {
    let message = format!(
        "it links to a block with hash {}, and the block before it has {}",
        hex::encode(block.parts().header.previous_hash),
        hex::encode(expected)
    );
    Finding::new(FindingKind::PreviousHash, block.number(), message)
}

fn describe(block: u64, fault: &BlockFault, edited: Option<usize>) -> Finding {
    let clue = edited.map_or(String::new(), |index| {
        format!("; transaction {index} is not as its creator signed it")
    });
    let (kind, tx, message) = match fault {
        BlockFault::DataHash => (
            FindingKind::DataHash,
            edited,
            format!("its transactions do not have the hash in its header{clue}"),
        ),
        BlockFault::Envelope { index } => (
            FindingKind::DataHash,
            Some(*index),
            "the entry is not exactly one signed envelope, so the data hash does not fix it".into(),
        ),
        BlockFault::Signatures(problem) => {
            (FindingKind::BlockSignature, edited, format!("{problem}{clue}"))
        }
        BlockFault::Sparse { index, problem } => (FindingKind::DataHash, *index, (*problem).into()),
        BlockFault::Empty => (FindingKind::DataHash, None, "it has no transactions".into()),
        BlockFault::OtherChannel => {
            (FindingKind::Config, Some(0), "its first entry does not name this channel".into())
        }
        BlockFault::Config { index, problem } => {
            (FindingKind::Config, Some(*index), format!("the configuration is refused: {problem}"))
        }
    };
    Finding::new(kind, block, message).at(tx)
}
