//! Turns what lies in a copy into blocks with rising numbers, and says what was in the way.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;

use super::{Error, Finding, FindingKind, Options};
use crate::engine::PreparedBlock;
use crate::ledger::{Block, Hash};
use crate::source::{BlockReader, ChainCopy, Item, Layout, Location, SourceError};
use crate::store::ChannelStore;

/// What the committer needs to know of a block's way out of its file.
pub(crate) struct Arrival {
    pub location: Location,
    /// What was wrong since the block before.
    pub findings: Vec<Finding>,
    pub link: Link,
}

impl Arrival {
    /// For a block that does not come from a file, and is known to follow the one before.
    pub fn sound(copy: &ChainCopy) -> Self {
        let location = Location { file: copy.path.as_path().into(), offset: 0 };
        Self { location, findings: Vec::new(), link: Link::Holds }
    }

    /// Whether a replay would judge the block that arrived so.
    pub fn admits(&self, block: &PreparedBlock) -> bool {
        let is_sound =
            block.fault.is_none() && self.findings.is_empty() && self.link == Link::Holds;
        is_sound && block.is_judged && block.unknown_config.is_none()
    }
}

#[derive(PartialEq, Eq)]
pub(crate) enum Link {
    /// Also for a first block, which has nothing to be compared with.
    Holds,
    Broken {
        expected: Vec<u8>,
    },
    AfterGap,
}

pub(crate) struct Feed<'a> {
    copy: &'a ChainCopy,
    options: &'a Options,
    reader: BlockReader,
    bytes_reported: u64,
    unread: Option<Item>,
    arrivals: Sender<Arrival>,
    /// The number and the hash of the block before the next.
    last: Option<(u64, Vec<u8>)>,
    pub ending: Ending,
}

/// What lies behind the last block so far.
#[derive(Default)]
pub(crate) struct Ending {
    pub findings: Vec<Finding>,
    pub torn_tail: Option<String>,
    pub failure: Option<SourceError>,
}

impl<'a> Feed<'a> {
    pub fn new(
        copy: &'a ChainCopy,
        skip_before: u64,
        options: &'a Options,
        arrivals: Sender<Arrival>,
    ) -> Result<Self, SourceError> {
        Ok(Self {
            copy,
            options,
            reader: copy.read(skip_before)?,
            bytes_reported: 0,
            unread: None,
            arrivals,
            last: copy.joined_from.clone().map(|from| (from.last_block, from.last_block_hash)),
            ending: Ending::default(),
        })
    }

    /// Passes over the blocks that the store has, and makes sure that they are the same. Gives
    /// the last of them.
    pub(super) fn catch_up(
        &mut self,
        store: &ChannelStore,
        (tip, hash): (u64, Hash),
    ) -> Result<Option<(Block, Location)>, Error> {
        self.last = Some((tip, hash.into()));
        let mut known = None;
        while let Some(item) = self.reader.next().transpose()? {
            match item {
                Item::Block(block, location) if block.number() <= tip => {
                    same_block(self.copy, store, block.number(), &block.parts().hash())?;
                    self.ending.findings.clear();
                    let is_tip = block.number() == tip;
                    known = Some((block, location));
                    if is_tip {
                        break;
                    }
                }
                Item::Block(ref block, _) => {
                    if block.number() - 1 == tip {
                        same_block(self.copy, store, tip, block.parts().header.previous_hash)?;
                    } else if self.copy.first_block == Some(block.number()) {
                        let (path, channel) = (self.copy.path.clone(), self.copy.channel.clone());
                        let (first, last) = (block.number(), tip);
                        return Err(Error::SourceStartsLater { path, channel, first, last });
                    }
                    self.unread = Some(item);
                    break;
                }
                other => _ = self.take(other),
            }
        }
        Ok(known)
    }

    fn expected(&self) -> u64 {
        match &self.last {
            Some((number, _)) => number.saturating_add(1),
            None => self.copy.first_block.unwrap_or(0).saturating_sub(1),
        }
    }

    fn take(&mut self, item: Item) -> Option<Block> {
        match item {
            Item::Block(block, location) => return self.place(block, location),
            Item::Damage { at, what } => {
                let message = format!("{at}: {what}");
                self.ending.findings.push(Finding::new(
                    FindingKind::DamagedFile,
                    self.expected(),
                    message,
                ));
            }
            Item::TornTail { at, what } => self.ending.torn_tail = Some(format!("{at}: {what}")),
        }
        None
    }

    fn place(&mut self, block: Block, location: Location) -> Option<Block> {
        let (number, expected) = (block.number(), self.expected());
        let previous_hash = block.parts().header.previous_hash;
        let last_hash = self.last.as_ref().map_or(Vec::new(), |(_, hash)| hash.clone());
        let links = previous_hash == last_hash;
        let link = match self.last.as_ref().map(|(number, _)| *number) {
            None if number == 0 || !links => Link::Holds,
            None => {
                return self.misplaced(0, format!("{location}: block 0 has the number {number}"));
            }
            Some(last) if number.checked_sub(1) == Some(last) => match links {
                true => Link::Holds,
                false => Link::Broken { expected: last_hash },
            },
            Some(last) if links || number <= last || goes_back(self.peek(), last, number) => {
                let message = format!("{location}: block {number} lies where {expected} belongs");
                return self.misplaced(expected, message);
            }
            Some(_) => {
                let missing = match number - 1 {
                    last if last == expected => format!("block {last} is missing"),
                    last => format!("blocks {expected} to {last} are missing"),
                };
                self.misplaced(expected, format!("{missing} before {location}"));
                Link::AfterGap
            }
        };
        self.last = Some((number, block.parts().hash().into()));
        if self.options.through.is_some_and(|through| number > through) {
            return None;
        }
        let findings = std::mem::take(&mut self.ending.findings);
        self.arrivals.send(Arrival { location, findings, link }).ok().map(|()| block)
    }

    /// The number of the next item, if that is a block.
    fn peek(&mut self) -> Option<u64> {
        self.unread = self.unread.take().or_else(|| self.read());
        match &self.unread {
            Some(Item::Block(block, _)) => Some(block.number()),
            _ => None,
        }
    }

    fn read(&mut self) -> Option<Item> {
        let item = self.ending.failure.is_none().then(|| self.reader.next())??;
        let newly_read = self.reader.bytes_done().saturating_sub(self.bytes_reported);
        self.options.progress.bytes_done.fetch_add(newly_read, Relaxed);
        self.bytes_reported += newly_read;
        item.map_err(|error| self.ending.failure = Some(error)).ok()
    }

    /// One finding stands for all that is out of place between two good blocks.
    fn misplaced(&mut self, block: u64, message: String) -> Option<Block> {
        if self.ending.findings.is_empty() {
            self.ending.findings.push(Finding::new(FindingKind::Gap, block, message));
        }
        None
    }

    fn is_through(&self) -> bool {
        let last = self.last.as_ref().map(|(number, _)| *number);
        self.options.through.is_some_and(|through| last >= Some(through))
    }
}

impl Iterator for Feed<'_> {
    type Item = Block;

    fn next(&mut self) -> Option<Block> {
        while !self.is_through() {
            let item = self.unread.take().or_else(|| self.read())?;
            if let Some(block) = self.take(item) {
                return Some(block);
            }
        }
        None
    }
}

/// A jump is a gap only if the chain goes on from there. Otherwise the block that jumps is wrong.
fn goes_back(next: Option<u64>, from: u64, to: u64) -> bool {
    next.is_some_and(|next| from < next && next < to)
}

/// Refuses a copy whose first blocks, or any if `whole`, differ from the store's. Gives those of
/// the first two that the store has.
pub(super) fn same_chain(
    copy: &ChainCopy,
    store: &ChannelStore,
    whole: bool,
) -> Result<Vec<(Block, Location)>, Error> {
    const OPENING: usize = 2;
    let mut opening = Vec::new();
    if copy.layout == Layout::Stream {
        return Ok(opening);
    }
    let tip = store.tip().map(|tip| tip.number);
    for item in copy.read(0)?.take(if whole { usize::MAX } else { OPENING }) {
        if let Item::Block(block, location) = item? {
            same_block(copy, store, block.number(), &block.parts().hash())?;
            if opening.len() < OPENING && Some(block.number()) <= tip {
                opening.push((block, location));
            }
        }
    }
    Ok(opening)
}

fn same_block(
    copy: &ChainCopy,
    store: &ChannelStore,
    block: u64,
    hash: &[u8],
) -> Result<(), Error> {
    match store.block(block)? {
        Some(stored) if stored.hash != hash => Err(Error::OtherChain {
            path: copy.path.clone(),
            channel: copy.channel.clone(),
            block,
            in_source: hex::encode(hash),
            in_store: hex::encode(stored.hash),
        }),
        _ => Ok(()),
    }
}
