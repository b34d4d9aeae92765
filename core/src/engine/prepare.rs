//! The work on a block that needs no state: decoding, hashes and signatures.

use std::sync::Arc;

use fabreplay_crypto::Crypto;
use self_cell::self_cell;

use super::intake::{Received, Reconfiguration};
use crate::channel::ChannelConfig;
use crate::ledger::{Block, BlockParts, Hash, StateDb, Transaction};
use crate::rules::{
    BlockFault, Credentials, Judge, Plugins, Reason, check_blocks, check_credentials,
};
use crate::store::BlockContents;

type Transactions<'a> = Vec<Transaction<'a>>;

self_cell! {
    struct DecodedBlock {
        owner: Block,
        #[covariant]
        dependent: Transactions,
    }
}

pub(crate) struct PreparedBlock {
    decoded: DecodedBlock,
    pub hash: Hash,
    /// The configuration before the block, if it is known.
    pub config: Option<Arc<ChannelConfig>>,
    pub is_judged: bool,
    pub state_db: StateDb,
    /// Whether the block's configuration governs the blocks after it.
    pub reconfigures: bool,
    pub fault: Option<BlockFault>,
    /// Why the block's configuration can be neither accepted nor refused.
    pub unknown_config: Option<String>,
    /// One for each transaction, if the configuration is known and has applications.
    pub credentials: Vec<Credentials>,
}

impl PreparedBlock {
    pub fn parts(&self) -> &BlockParts<'_> {
        self.decoded.borrow_owner().parts()
    }

    pub fn number(&self) -> u64 {
        self.parts().number()
    }

    pub fn size_bytes(&self) -> usize {
        self.decoded.borrow_owner().size_bytes()
    }

    pub fn transactions(&self) -> &[Transaction<'_>] {
        self.decoded.borrow_dependent()
    }

    /// The transactions that get a verdict.
    pub fn judged_transactions(&self) -> &[Transaction<'_>] {
        if self.is_judged { self.transactions() } else { &[] }
    }

    pub(super) fn judge<'a>(&'a self, plugins: &'a Plugins) -> Option<Judge<'a>> {
        let config = self.config.as_deref().filter(|_| self.is_judged)?;
        let recorded = self.parts().recorded_flags();
        Some(Judge::new(
            config,
            plugins,
            self.transactions(),
            &self.credentials,
            recorded,
            self.state_db,
        ))
    }

    pub(super) fn contents(&self) -> Option<BlockContents> {
        self.is_judged.then(|| BlockContents::encode(self.number(), self.transactions()))
    }

    fn with_configs(&self) -> impl Iterator<Item = (&Transaction<'_>, &ChannelConfig)> {
        let config = self.config.as_deref().filter(|config| !config.is_system_channel());
        config.into_iter().flat_map(|config| self.transactions().iter().map(move |t| (t, config)))
    }

    /// Squares the block with what the intake made of it.
    fn settle_config(&mut self, outcome: Option<Reconfiguration>) {
        let mut refusal = None;
        match outcome {
            Some(Reconfiguration { error, applied }) => {
                self.reconfigures = applied.is_some();
                match error {
                    Some(e) if e.cannot_judge() => self.unknown_config = Some(e.to_string()),
                    error => refusal = error.map(|error| (0, error.to_string())),
                }
            }
            None if self.number() == 0 => {
                refusal = Some((0, "a genesis block must hold one configuration".into()));
            }
            None => {}
        }
        let is_genesis = self.number() == 0;
        let pairs = self.decoded.borrow_dependent().iter().zip(&mut self.credentials);
        for (index, (tx, credentials)) in pairs.enumerate() {
            if is_genesis {
                *credentials = Credentials::default();
            } else if tx.is_config() && credentials.envelope_fault.is_none() && !self.reconfigures {
                credentials.envelope_fault = Some(Reason::UnusableConfig.into());
                if self.unknown_config.is_none() {
                    refusal.get_or_insert((index, "it shares its block with others".into()));
                }
            }
        }
        let refusal = refusal.map(|(index, problem)| BlockFault::Config { index, problem });
        self.fault = self.fault.take().or(refusal);
    }
}

/// Prepares several blocks together, since signatures are cheaper in large batches.
pub(super) fn prepare(received: Vec<Received>, crypto: &Crypto) -> Vec<PreparedBlock> {
    let (mut blocks, outcomes): (Vec<_>, Vec<_>) = received.into_iter().map(decode).unzip();

    let to_check: Vec<_> =
        blocks.iter().map(|b| (b.parts(), b.transactions(), b.config.as_deref())).collect();
    let faults = check_blocks(&to_check, crypto);
    let transactions: Vec<_> = blocks.iter().flat_map(PreparedBlock::with_configs).collect();
    let mut credentials = check_credentials(&transactions, crypto).into_iter();

    for ((block, fault), outcome) in blocks.iter_mut().zip(faults).zip(outcomes) {
        block.credentials = credentials.by_ref().take(block.with_configs().count()).collect();
        block.fault = fault;
        block.settle_config(outcome);
    }
    blocks
}

fn decode(received: Received) -> (PreparedBlock, Option<Reconfiguration>) {
    let Received { block, config, is_judged, state_db, reconfiguration } = received;
    let block = PreparedBlock {
        hash: block.parts().hash(),
        decoded: DecodedBlock::new(block, |block| {
            block.parts().envelopes.iter().map(|bytes| Transaction::decode(bytes)).collect()
        }),
        config,
        is_judged,
        state_db,
        reconfigures: false,
        fault: None,
        unknown_config: None,
        credentials: Vec::new(),
    };
    (block, reconfiguration)
}
