//! What members say to each other. Each message is encoded field by field, so a change to any of
//! them needs a new [`VERSION`].

use serde::{Deserialize, Serialize};

use crate::engine::Ballot;
use crate::ledger::{Hash, Key, Update, Version};

/// The first byte of every request.
pub(super) const VERSION: u8 = 1;

/// From one peer to another. Any letter may be lost, repeated or late.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Letter {
    pub from: usize,
    /// The logical clock of the sender's trace.
    pub clock: u64,
    pub ballots: Vec<Ballot>,
    /// Asks for the receiver's votes again, from this block on.
    pub asks_from: Option<u64>,
    /// The sender has stored all of its blocks, and needs no more votes.
    pub is_finished: bool,
}

/// From the feeder. The records of the blocks follow it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Delivery {
    /// The number of the first block that will not come, once that is known.
    pub end: Option<u64>,
    /// The number of the first block that the feeder's store lacks.
    pub height: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    /// The peer's hash of the last block that both stores have.
    pub last_in_common: Option<(u64, Hash)>,
    /// The next block that the peer needs, unless it reads a source of its own.
    pub wants: Option<u64>,
    pub has_room: bool,
    pub is_finished: bool,
}

/// The answer to the number of a block: results from that block on, as far as there are any.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Results {
    pub blocks: Vec<BlockResult>,
    /// Why there will be none.
    pub obstacle: Option<String>,
}

/// One peer's share of a resolved block.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BlockResult {
    pub number: u64,
    pub hash: Hash,
    /// The index, code and evidence of each transaction that it judged.
    pub verdicts: Vec<(usize, u8, Vec<u8>)>,
    /// To the chaincodes that it owns: at least the last of each key, and those in order.
    pub updates: Vec<Update>,
}

/// A question about the state after a resolved block.
#[derive(Serialize, Deserialize)]
pub(super) struct Read {
    pub block: u64,
    pub key: Key,
    /// Makes `key` the start of a range.
    pub range: Option<Reach>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reach {
    pub end: Option<Vec<u8>>,
    pub limit: usize,
}

/// A key that exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// Its name.
    pub key: Vec<u8>,
    /// Its value.
    pub value: Vec<u8>,
    /// The transaction that last changed it.
    pub version: Version,
}

/// Where a peer stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// The peer's rank.
    pub rank: usize,
    /// The last block that it has taken.
    pub received: Option<u64>,
    /// The last block up to which nothing is deferred.
    pub resolved: Option<u64>,
    /// The transactions in which this process has had a part.
    pub judged: u64,
    /// Those of them that could not be decided as soon as their block was taken.
    pub deferred: u64,
    /// The transactions that are undecided now.
    pub open: u64,
    /// Whose votes they lack.
    pub waiting_on: Vec<Wait>,
    /// It will take no more blocks, and what it has is on disk.
    pub is_finished: bool,
}

/// The votes that one peer still owes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    /// That peer's rank.
    pub peer: usize,
    /// The oldest block in which one is missing.
    pub block: u64,
    /// How many are missing.
    pub transactions: u64,
}

pub(super) fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("a message is plain data")
}
