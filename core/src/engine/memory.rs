//! The serial engine over a state in memory, with no history.

use std::collections::BTreeMap;

use fabreplay_crypto::{Crypto, Mode};
use foldhash::HashMap;

use super::committed::Committed;
use super::intake::Intake;
use super::prepare::{PreparedBlock, prepare};
use super::serial::{entries_in, judge_block};
use crate::ledger::{Block, Code, Entry, Key, KeyRange, KeyRef, Update, Version};
use crate::rules::{BlockFault, KeyName, Plugins};

const TABLE_BUDGET_BYTES: usize = 64 << 20;

pub(crate) struct MemoryPeer {
    crypto: Crypto,
    plugins: Plugins,
    intake: Intake,
    state: MemoryState,
}

pub(crate) struct MemoryOutcome {
    pub codes: Vec<Code>,
    /// In ledger order.
    pub updates: Vec<Update>,
}

#[derive(Clone, Default)]
pub(super) struct MemoryState {
    entries: BTreeMap<Key, Entry>,
    ids: HashMap<String, Version>,
}

impl MemoryPeer {
    pub fn new(plugins: Plugins) -> Self {
        Self {
            crypto: Crypto::new(Mode::Auto, TABLE_BUDGET_BYTES),
            plugins,
            intake: Intake::new(),
            state: MemoryState::default(),
        }
    }

    /// Judges and commits the next block. The first must be a genesis block.
    pub fn apply(&mut self, block: &Block) -> Result<MemoryOutcome, BlockFault> {
        let received = self.intake.receive(block.clone(), &self.crypto);
        let block = prepare(vec![received], &self.crypto, None).remove(0);
        block.fault.clone().map_or(Ok(()), Err)?;
        let (verdicts, updates) = judge_block(&block, &self.state, &self.plugins);
        self.state.commit(&block, &updates);
        Ok(MemoryOutcome { codes: verdicts.iter().map(|verdict| verdict.code).collect(), updates })
    }
}

impl MemoryState {
    pub fn commit(&mut self, block: &PreparedBlock, updates: &[Update]) {
        self.entries.extend(updates.iter().cloned().map(|update| (update.key, update.entry)));
        for (index, tx) in (0..).zip(block.transactions()) {
            if let Some(id) = &tx.id {
                self.ids.entry(id.to_string()).or_insert(Version::new(block.number(), index));
            }
        }
    }
}

impl Committed for MemoryState {
    fn latest(&self, key: KeyRef) -> Option<Entry> {
        self.entries.get(&key.to_key()).cloned()
    }

    fn scan(&self, range: KeyRange) -> Vec<(KeyName, Entry)> {
        entries_in(&self.entries, range)
    }

    fn first_use(&self, id: &str) -> Option<Version> {
        self.ids.get(id).copied()
    }
}
