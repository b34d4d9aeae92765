//! The two JSON files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::ser::{PrettyFormatter, Serializer};

use crate::ledger::{Hash, StateDb};

pub(super) const SIGNABLE: &str = "_snapshot_signable_metadata.json";
pub(super) const ADDITIONAL: &str = "_snapshot_additional_metadata.json";

const LEVELDB: &str = "SimpleKeyValueDB";
const COUCHDB: &str = "CouchDB";

/// What a snapshot says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The snapshot's folder.
    pub path: PathBuf,
    /// The SHA-256 of the signable file, which covers all but the commit hash.
    pub hash: Hash,
    /// The channel's name.
    pub channel: String,
    /// The last block that it includes.
    pub last_block: u64,
    /// The hash of that block.
    pub last_block_hash: Hash,
    /// The hash of the block before, which is empty for a genesis block.
    pub previous_block_hash: Vec<u8>,
    /// The commit hash of the last block, if the peer had one.
    pub commit_hash: Option<Hash>,
    /// The database of the peer that wrote it.
    pub state_db: StateDb,
}

/// Go matches names in any case, so a member that is unknown here might mean something to a peer.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Signable {
    channel_name: String,
    last_block_number: u64,
    last_block_hash: String,
    previous_block_hash: String,
    pub snapshot_files_raw_hashes: BTreeMap<String, String>,
    state_db_type: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Additional {
    pub snapshot_hash: String,
    pub last_block_commit_hash: String,
}

impl Signable {
    pub fn new(metadata: &Metadata, file_hashes: BTreeMap<String, String>) -> Self {
        Self {
            channel_name: metadata.channel.clone(),
            last_block_number: metadata.last_block,
            last_block_hash: hex::encode(metadata.last_block_hash),
            previous_block_hash: hex::encode(&metadata.previous_block_hash),
            snapshot_files_raw_hashes: file_hashes,
            state_db_type: match metadata.state_db {
                StateDb::LevelDb => LEVELDB.into(),
                StateDb::CouchDb => COUCHDB.into(),
            },
        }
    }

    /// The fields that this file gives, or the name of the first that no peer could have written.
    pub fn to_metadata(&self) -> Result<Metadata, &'static str> {
        // The name becomes part of a path.
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
        let is_name = |name: &&String| !name.is_empty() && name.chars().all(is_allowed);
        Ok(Metadata {
            channel: Some(&self.channel_name).filter(is_name).ok_or("channel_name")?.clone(),
            last_block: Some(self.last_block_number)
                .filter(|&number| number <= i64::MAX as u64)
                .ok_or("last_block_number")?,
            last_block_hash: hash_from(&self.last_block_hash).ok_or("last_block_hash")?,
            previous_block_hash: hex::decode(&self.previous_block_hash)
                .ok()
                .filter(|hash| hash.len() <= size_of::<Hash>())
                .ok_or("previous_block_hash")?,
            state_db: match &*self.state_db_type {
                LEVELDB => StateDb::LevelDb,
                COUCHDB => StateDb::CouchDb,
                _ => return Err("state_db_type"),
            },
            ..Metadata::default()
        })
    }
}

pub(super) fn hash_from(digits: &str) -> Option<Hash> {
    hex::decode(digits).ok()?.try_into().ok()
}

/// Indented by four spaces, with no final newline.
pub(super) fn to_json(file: &impl Serialize) -> Vec<u8> {
    let mut out = Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(b"    "));
    file.serialize(&mut out).expect("numbers and strings always serialize");
    out.into_inner()
}
