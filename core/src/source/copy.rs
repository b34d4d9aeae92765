//! One copy of one channel.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::file::SourceFile;
use super::sniff::channel_of;
use super::{BlockReader, Item, SourceError, shown};
use crate::ledger::proto::{ConfigEnvelope, ConsensusType, Message};
use crate::ledger::{BlockParts, Slot, Transaction};

/// A genesis block may have flags where the rest have none, so one more is looked at.
const OPENING_BLOCKS: usize = 2;
/// A copy that opens with more reports of damage than this is described by what came before them.
const MAX_OPENING_ITEMS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    BlockFiles,
    /// These may come from several nodes, so some may have flags and others none.
    SingleBlocks,
    /// A block file that can be read only once.
    Stream,
}

/// The snapshot that a peer joined from, according to its `bootstrappingSnapshot.info`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct JoinedFrom {
    pub last_block: u64,
    pub last_block_hash: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct ChainCopy {
    /// From the blocks, or the folder's name if they do not say.
    pub channel: String,
    /// The copy's folder, or its first file where the folder would not tell it from others.
    pub path: PathBuf,
    pub layout: Layout,
    pub first_block: Option<u64>,
    /// A hint from the first blocks, for choosing between copies.
    pub has_flags: bool,
    pub joined_from: Option<JoinedFrom>,
    /// The files' sizes as stored, so before any unpacking.
    pub size_bytes: Option<u64>,
    pub(super) origin: Origin,
}

#[derive(Debug)]
pub(super) enum Origin {
    Files(Arc<[SourceFile]>),
    Stream(Mutex<Option<Box<BlockReader>>>),
}

impl ChainCopy {
    /// Stands for the blocks that a feeder sends. They cannot be read through it.
    pub fn fed(channel: &str) -> Self {
        Self {
            channel: channel.into(),
            path: "the feeder's stream".into(),
            layout: Layout::Stream,
            first_block: None,
            has_flags: false,
            joined_from: None,
            size_bytes: None,
            origin: Origin::Stream(Mutex::new(None)),
        }
    }

    /// The warning of a replay that chose another copy.
    pub fn not_read(&self) -> String {
        format!("the copy in {:?} was not read; an audit checks it", self.path)
    }

    /// Streams the blocks. Some of those before `skip_before` may be left out.
    pub fn read(&self, skip_before: u64) -> Result<BlockReader, SourceError> {
        match &self.origin {
            Origin::Files(files) => {
                Ok(BlockReader::new(Arc::clone(files), self.layout, skip_before))
            }
            Origin::Stream(reader) => (reader.lock().take().map(|reader| *reader))
                .ok_or_else(|| SourceError::StreamUsed { path: self.path.clone() }),
        }
    }
}

/// What a copy's first blocks say about it.
pub(super) struct Opening {
    pub first_block: u64,
    pub channel: Option<String>,
    pub has_flags: bool,
}

impl Opening {
    /// Returns the opening, or why the copy is of no use; and the items that it took to tell.
    pub fn read(
        reader: &mut BlockReader,
        path: &Path,
    ) -> Result<(Result<Self, String>, Vec<Item>), SourceError> {
        let (mut items, mut blocks) = (Vec::new(), 0);
        while blocks < OPENING_BLOCKS
            && items.len() < MAX_OPENING_ITEMS
            && let Some(item) = reader.next().transpose()?
        {
            blocks += usize::from(matches!(item, Item::Block(..)));
            items.push(item);
        }
        Ok((Self::of(&items, path), items))
    }

    fn of(items: &[Item], path: &Path) -> Result<Self, String> {
        let blocks = items.iter().filter_map(|item| match item {
            Item::Block(block, _) => Some(block.parts()),
            _ => None,
        });
        let blocks: Vec<_> = blocks.collect();
        let (Some(first), Some(last)) = (blocks.first(), blocks.last()) else {
            return Err(match items.first() {
                Some(Item::Damage { at, what } | Item::TornTail { at, what }) => {
                    format!("{at}: {what}")
                }
                _ => format!("{}: it is empty: no block has been written to it", shown(path)),
            });
        };
        if consensus_type(first).is_some_and(|kind| kind.eq_ignore_ascii_case("arma")) {
            return Err(format!(
                "{}: this is a Fabric-X ledger (its ordering service is Arma), whose transactions \
                 and rules are not those of Fabric",
                shown(path)
            ));
        }
        let mut envelopes = blocks.iter().flat_map(|block| &block.envelopes);
        Ok(Self {
            first_block: first.number(),
            channel: envelopes.find_map(|envelope| channel_of(envelope)),
            has_flags: !last.slot(Slot::Flags).is_empty(),
        })
    }
}

fn consensus_type<'a>(block: &BlockParts<'a>) -> Option<&'a str> {
    let transaction = Some(Transaction::decode(block.envelopes.first()?));
    let data = transaction.filter(Transaction::is_config)?.data;
    let channel = ConfigEnvelope::decode(data).ok()?.config?.channel_group?;
    let value = channel.groups.get("Orderer")?.values.get("ConsensusType")?.value;
    Some(ConsensusType::decode(value).ok()?.kind)
}
