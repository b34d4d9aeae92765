//! Finds the transactions that a user means.

use std::collections::{BTreeMap, BTreeSet};

use super::Chain;
use crate::Error;
use crate::ledger::{Transaction, Version};

/// How many of the ids that share a beginning are named.
const MAX_CANDIDATES: usize = 5;

/// A transaction as a user names it. It converts from text: `BLOCK:TX`, or else an id.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// The block's number, and the index in it from 0.
    Position(Version),
    /// An id, or the beginning of just one. It means every use of that id.
    Id(String),
}

impl From<&str> for Target {
    fn from(text: &str) -> Self {
        let position =
            |(block, tx): (&str, &str)| Some(Version::new(block.parse().ok()?, tx.parse().ok()?));
        text.trim()
            .split_once(':')
            .and_then(position)
            .map_or_else(|| Self::Id(text.into()), Self::Position)
    }
}

impl Target {
    /// The last block that a replay needs in order to reach it, where that is known.
    pub fn block(&self) -> Option<u64> {
        match self {
            Self::Position(position) => Some(position.block),
            Self::Id(_) => None,
        }
    }
}

impl Chain {
    /// In ledger order. A use before the snapshot is a [`Version::in_snapshot`].
    pub(super) fn find(&self, target: &Target) -> Result<Vec<Version>, Error> {
        let typed = match target {
            Target::Position(position) => return Ok(vec![*position]),
            Target::Id(typed) => typed,
        };
        // As it is pasted from a log, where it may be in brackets, cut short, or in capitals.
        let tidied =
            typed.trim().trim_matches(['[', ']', '"', '\'', '.', '…']).to_ascii_lowercase();
        let spellings = [typed, &tidied];
        for start in spellings.into_iter().take(if *typed == tidied { 1 } else { 2 }) {
            let mut uses = if start.is_empty() { BTreeMap::new() } else { self.uses(start)? };
            let only = uses.values().next().filter(|_| uses.len() == 1).cloned();
            if let Some(positions) = uses.remove(start).or(only) {
                return Ok(positions.into_iter().collect());
            }
            if !uses.is_empty() {
                let (start, count) = (start.clone(), uses.len());
                let some = uses.into_keys().take(MAX_CANDIDATES).collect();
                return Err(Error::AmbiguousId { start, count, some });
            }
        }
        Err(self.lacks(format!("transaction whose id starts with {typed:?}")))
    }

    pub(super) fn uses(&self, start: &str) -> Result<BTreeMap<String, BTreeSet<Version>>, Error> {
        let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
        let stored = self.store().map(|store| store.uses_of_ids(start)).transpose()?;
        for (id, position) in stored.into_iter().flatten() {
            uses.entry(id).or_default().insert(position);
        }
        for block in self.unjudged_blocks(u64::MAX)? {
            let block = block?;
            for (index, bytes) in (0..).zip(block.envelopes().unwrap_or_default()) {
                let id = Transaction::decode_headers_only(bytes).id;
                if let Some(id) = id.filter(|id| id.starts_with(start)) {
                    uses.entry(id.into()).or_default().insert(Version::new(block.number, index));
                }
            }
        }
        Ok(uses)
    }

    pub(super) fn lacks_transaction(&self, position: Version, count: usize) -> Error {
        let has = match count {
            0 => "none".into(),
            1 => format!("only {}:0", position.block),
            _ => format!("{0}:0 to {0}:{1}", position.block, count - 1),
        };
        self.lacks(format!("transaction {position}; that block has {has}"))
    }
}
