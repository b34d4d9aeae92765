//! Where our state may differ from the recording peer's, once the two have disagreed.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::engine::{Touch, touches};
use crate::ledger::{Key, Transaction, Version};

/// All that a transaction in dispute would change if it were valid. A store keeps these, so that a
/// resumed run tells consequences from causes as an unbroken one does.
#[derive(Serialize, Deserialize)]
pub(super) struct Suspect {
    pub position: Version,
    id: String,
    keys: Vec<Key>,
    definitions: Vec<String>,
}

impl Suspect {
    pub fn new(position: Version, tx: &Transaction) -> Self {
        let (mut keys, mut definitions) = (Vec::new(), Vec::new());
        touches(tx, |touch| match touch {
            Touch::Write(key) => keys.push(key.to_key()),
            Touch::WriteDefinition(chaincode) => definitions.push(chaincode.into()),
            Touch::Read(_) | Touch::Scan(_) | Touch::ReadDefinition(_) => {}
        });
        Self { position, id: tx.header.tx_id.into(), keys, definitions }
    }
}

#[derive(Default)]
pub(super) struct Suspects {
    keys: BTreeSet<Key>,
    definitions: HashSet<String>,
    ids: HashSet<String>,
    /// An edit may have changed which keys a transaction wrote, but readers still name it.
    writers: HashSet<Version>,
}

impl Suspects {
    pub fn is_empty(&self) -> bool {
        self.writers.is_empty()
    }

    pub fn add(&mut self, suspect: &Suspect) {
        self.writers.insert(suspect.position);
        self.ids.insert(suspect.id.clone());
        self.keys.extend(suspect.keys.iter().cloned());
        self.definitions.extend(suspect.definitions.iter().cloned());
    }

    pub fn affect(&self, tx: &Transaction) -> bool {
        let sets = tx.action.namespaces.iter();
        let mut versions = sets.flat_map(|set| set.public_reads().chain(set.hashed_reads()));
        let mut is_affected = self.ids.contains(tx.header.tx_id)
            || versions.any(|(_, version)| version.is_some_and(|v| self.writers.contains(&v)));
        touches(tx, |touch| {
            is_affected |= match touch {
                Touch::Read(key) | Touch::Write(key) => self.keys.contains(&key.to_key()),
                Touch::Scan(range) => {
                    let first = self.keys.range(range.first_key()..).next();
                    first.is_some_and(|key| range.covers(key.as_ref()))
                }
                Touch::ReadDefinition(chaincode) => self.definitions.contains(chaincode),
                Touch::WriteDefinition(_) => false,
            };
        });
        is_affected
    }
}
