//! What the feeder asks of a peer during a move. Pages follow a message as they are.

use serde::{Deserialize, Serialize};

use crate::ledger::Hash;
use crate::store::{Content, Cursor, Parcel};

/// Each says what the answer is.
#[derive(Serialize, Deserialize)]
pub(in crate::cluster) enum Step {
    /// Its last resolved block, unless it cannot take its part.
    Look,
    /// The same, once that block is on disk.
    Save,

    /// Those of the chaincodes named in which no key was ever written.
    WithoutKeys,
    /// A page out of its store, or out of the copy that it has installed.
    Read { parcel: Parcel, from: Cursor, of_copy: bool },
    /// The parcel's digest.
    Digest(Parcel),
    /// The last block that fits in a page, and then what the blocks up to it changed.
    Changes { first: u64, last: u64 },
    /// Its last block and its record.
    Bequest,

    /// How much it has of this, after adding the page that follows, if any: [`Staged`].
    Stage(Content),
    /// Whether its pages have the digest, and those of a history's signers theirs. If not, they go.
    Install { parcel: Parcel, digest: Hash, signers: Option<Hash> },
    /// The block that the copy has come to, after adding the changes that follow.
    Follow { first: u64, last: u64 },
    /// Nothing, once the copy is on disk as of this block, with the bequest that follows.
    Inherit { last: u64 },

    /// The block that it will not pass, and the last that it has taken.
    Fence { at_least: u64 },
    /// Nothing, once it has stored the giver's last block, and could work under this plan.
    Agree { last: u64, plan: String },
    /// Nothing, once it works under this plan.
    Adopt { plan: String },
    /// Nothing, once all traces of the move are gone, and with them what a giver has given.
    Finish,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::cluster) enum Staged {
    Pages(Cursor),
    Installed { through: u64 },
}
