//! The document from which everything else in a channel is reached.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::catalog::{Catalog, Digest};
use super::{Result, StoreError};

/// A field that a later release adds makes this one refuse the savepoint, and not lose the field.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Savepoint {
    /// The last block that is stored, in the journal or as deferred work.
    pub received: Option<u64>,
    /// The last block in the journal. Every verdict up to it is final.
    pub resolved: Option<u64>,
    pub journal_bytes: u64,
    /// The indexes of each tree's tables, oldest first.
    pub main_tables: Vec<Digest>,
    pub id_tables: Vec<Digest>,
    /// One document for each checkpoint that added notes.
    pub notes: Vec<Digest>,
    pub summary: Option<Digest>,
    /// Names the file with a sparse peer's blocks between the two heights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deferred: Option<Digest>,
}

impl Savepoint {
    pub fn load(catalog: &Catalog, digest: Digest) -> Result<Self> {
        serde_json::from_slice(&catalog.get(digest)?).map_err(|error| {
            StoreError::damaged(&catalog.path, format!("the savepoint does not decode: {error}"))
        })
    }

    pub fn save(&self, catalog: &Catalog) -> Result<Digest> {
        catalog.put(&serde_json::to_vec(self).expect("numbers and strings always serialize"))
    }

    /// The documents that it names.
    pub fn documents(&self) -> HashSet<Digest> {
        let tables = self.main_tables.iter().chain(&self.id_tables);
        tables.chain(&self.notes).chain(&self.summary).copied().collect()
    }
}
