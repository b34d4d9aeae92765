//! What came of judging one snapshot, or of comparing two.

use std::path::PathBuf;

use super::{Part, Record};
use crate::ledger::{Code, KeyRef, Version, couchdb_form};
use crate::snapshot_format::Row;
use crate::{Error, Outcome, SnapshotError};

/// The result of [`verify`](super::verify) or [`compare`](super::compare).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// What is wrong with the files, the metadata or the ledger.
    pub findings: Vec<String>,
    /// The first of the keys and ids that differ, in the order of the files.
    pub differences: Vec<Difference>,
    /// How many differ in all.
    pub difference_count: u64,
    /// How many distinct keys and ids were read.
    pub records: u64,
    /// What could not be judged, and why.
    pub unchecked: Vec<String>,
    /// What is worth knowing, but is not wrong.
    pub warnings: Vec<String>,
    /// The folder with ledgerutil's files, if any were written.
    pub written: Option<PathBuf>,
}

/// A key or an id on which two sides disagree.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The files that it belongs in.
    pub part: Part,
    /// `CHAINCODE$$hCOLLECTION` for private data, and empty outside the state.
    pub namespace: String,
    /// The key, its hash or the id.
    pub key: Vec<u8>,
    /// The two snapshots; or the snapshot and then the ledger. `None` where the key is absent.
    pub sides: [Option<Record>; 2],
    /// What the ledger says about it, if there was one.
    pub cause: Option<Cause>,
}

/// A ledger's account of a [`Difference`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cause {
    /// Whether each side has what the replay gives.
    pub is_right: [bool; 2],
    /// The key's last writer in the replay, and those that the sides name, in ledger order.
    pub transactions: Vec<Writer>,
}

/// A transaction behind a [`Difference`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Writer {
    /// Its place in the ledger.
    pub position: Version,
    /// Its id, if it has one.
    pub id: Option<String>,
    /// Our verdict on it.
    pub code: Code,
}

impl Report {
    /// The result in one word.
    pub fn outcome(&self) -> Outcome {
        match (self.findings.is_empty() && self.difference_count == 0, self.unchecked.is_empty()) {
            (false, _) => Outcome::Findings,
            (true, false) => Outcome::Incomplete,
            (true, true) => Outcome::Clean,
        }
    }

    /// Lists damage to a snapshot, unless it is listed already, and passes other errors on.
    pub(super) fn absorb(&mut self, result: Result<(), Error>) -> Result<(), Error> {
        let Err(Error::Snapshot(error @ SnapshotError::Damaged { .. })) = result else {
            return result;
        };
        let finding = error.to_string();
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
        Ok(())
    }
}

impl Difference {
    /// What differs, in words.
    pub fn subject(&self) -> String {
        let row = self.place();
        match (self.part, row.collections_owner()) {
            (Part::TransactionIds, _) => format!("id {:?}", String::from_utf8_lossy(&self.key)),
            (Part::CollectionHistory, Some((chaincode, block))) => {
                format!("the collections of {chaincode:?} as defined in block {block}")
            }
            _ if row.state_key() == KeyRef::CHANNEL_CONFIG => "the channel's configuration".into(),
            _ => row.state_key().to_string(),
        }
    }

    /// Whether the sides hold one JSON object, in spellings that CouchDB makes the same.
    pub fn is_only_spelling(&self) -> bool {
        let [Some(a), Some(b)] = &self.sides else { return false };
        (self.part, &a.metadata, a.version) == (Part::PublicState, &b.metadata, b.version)
            && couchdb_form(&a.value).is_some_and(|form| Some(form) == couchdb_form(&b.value))
    }

    pub(super) fn place(&self) -> Row {
        Row { namespace: self.namespace.as_str().into(), key: self.key.clone(), ..Row::default() }
    }
}
