//! An endorser that applies every rule.

use std::collections::BTreeMap;

use crate::engine::MemoryPeer;
use crate::ledger::{Block, Code, Entry, Key, KeyRange, KeyRef, Update, Version};
use crate::rules::Plugins;
use crate::workload::GenerateError;
use crate::workload::run::{Content, Endorser};
use crate::workload::simulation::{Simulated, StateReader};

pub(super) struct FullPeer {
    engine: MemoryPeer,
    state: BTreeMap<Key, Entry>,
    height: u64,
}

impl Default for FullPeer {
    fn default() -> Self {
        Self { engine: MemoryPeer::new(Plugins::default()), state: BTreeMap::new(), height: 0 }
    }
}

impl Endorser for FullPeer {
    fn commit(&mut self, block: &Block, _: &Content) -> Result<Vec<Code>, GenerateError> {
        let refused =
            |error| GenerateError::Internal(format!("block {}: {error:?}", block.number()));
        let outcome = self.engine.apply(block).map_err(refused)?;
        self.state.extend(outcome.updates.into_iter().map(|Update { key, entry }| (key, entry)));
        self.height = block.number() + 1;
        Ok(outcome.codes)
    }
}

impl StateReader for FullPeer {
    fn get(&self, key: KeyRef) -> Simulated<Option<(Version, Vec<u8>)>> {
        let live = self.state.get(&key.to_key()).filter(|entry| entry.is_live_in(self.height));
        Ok(live.and_then(|entry| Some((entry.version, entry.value.as_deref()?.to_vec()))))
    }

    fn scan(&self, range: KeyRange, limit: usize) -> Simulated<Vec<(String, Version)>> {
        let start = KeyRef { namespace: range.namespace, collection: None, name: range.start };
        let inside = self.state.range(start.to_key()..).take_while(|(key, _)| {
            key.namespace == range.namespace && key.collection.is_none() && range.reaches(&key.name)
        });
        let live = inside.filter(|(_, entry)| entry.is_live_in(self.height)).take(limit);
        Ok(live.map(|(key, at)| (String::from_utf8_lossy(&key.name).into(), at.version)).collect())
    }
}
