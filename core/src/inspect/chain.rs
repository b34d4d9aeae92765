//! One channel's blocks, with our verdicts as far as there are any.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::entry::{ChainBlock, Entry};
use crate::audit::best_copies;
use crate::ledger::{Block, Version};
use crate::query::Ledger;
use crate::source::{ChainCopy, Item, Location, Rereadable};
use crate::store::{Bookmark, ChannelStore, Journal, ReadOnlyStore};
use crate::{ChannelReport, Error, Options};

/// A file can be damaged in any number of places, and an audit lists them all.
const MAX_WARNINGS: usize = 10;

pub(super) const ALL_BLOCKS: RangeInclusive<u64> = 0..=u64::MAX;

/// One channel of a store or of a source. Unlike a [`Ledger`], it also has the blocks that could
/// not be judged: those of a partial copy, and those behind damage.
pub struct Chain {
    pub(super) channel: String,
    pub(super) path: PathBuf,
    pub(super) judged: Option<Ledger>,
    /// A store has none.
    pub(super) copy: Option<ChainCopy>,
    /// Whether a replay that judged no block found something wrong.
    was_refused: bool,
    warnings: Mutex<Vec<String>>,
    /// Whether damage has been read over since the last block.
    ends_in_damage: AtomicBool,
    _source: Rereadable,
}

pub(super) type Blocks<'a> = Box<dyn Iterator<Item = Result<ChainBlock, Error>> + 'a>;

impl Chain {
    /// Opens a store, or replays sources as [`Ledger::open`] does.
    pub fn open(paths: &[PathBuf], options: &Options) -> Result<Self, Error> {
        let source = Rereadable::new(paths)?;
        let mut chain = Self::open_without_replay(&source.paths, options)?;
        if chain.copy.is_some() {
            match Ledger::open(&source.paths, options) {
                Ok(ledger) => chain.judged = Some(ledger),
                Err(Error::NoJudgedBlock { reason, has_findings, .. }) => {
                    let lead =
                        if has_findings { "the ledger has findings, starting with: " } else { "" };
                    chain.was_refused = has_findings;
                    reason.inspect(|reason| chain.warn(format!("{lead}{reason}")));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Self { _source: source, ..chain })
    }

    /// Opens a store, or finds the channel in sources and checks nothing. Their transactions then
    /// have no verdicts, and of the options only the channel counts.
    pub fn open_without_replay(paths: &[PathBuf], options: &Options) -> Result<Self, Error> {
        if paths.iter().any(|path| ReadOnlyStore::is_at(path)) {
            return Ledger::open(paths, options).map(Self::of_store);
        }
        let source = Rereadable::new(paths)?;
        let mut copies = best_copies(&source.paths, options)?.copies;
        let mut found: Vec<_> = copies.iter().map(|copy| copy.channel.clone()).collect();
        found.dedup();
        if found.len() > 1 {
            return Err(Error::several_channels(found));
        }
        let chain = Self { _source: source, ..Self::of_copy(copies.remove(0)) };
        for other in copies {
            chain.warn(format!(
                "read the copy in {:?}, and not that in {:?}",
                chain.path, other.path
            ));
        }
        Ok(chain)
    }

    pub(super) fn of_store(ledger: Ledger) -> Self {
        let ChannelReport { channel, path, .. } = ledger.report();
        Self::empty(channel, path).with(Some(ledger), None)
    }

    pub(super) fn of_copy(copy: ChainCopy) -> Self {
        Self::empty(&copy.channel, &copy.path).with(None, Some(copy))
    }

    fn empty(channel: &str, path: &Path) -> Self {
        let (judged, copy, was_refused, warnings, ends_in_damage, _source) = Default::default();
        Self {
            channel: channel.into(),
            path: path.into(),
            judged,
            copy,
            was_refused,
            warnings,
            ends_in_damage,
            _source,
        }
    }

    fn with(self, judged: Option<Ledger>, copy: Option<ChainCopy>) -> Self {
        Self { judged, copy, ..self }
    }

    /// The channel's name.
    pub fn channel(&self) -> &str {
        &self.channel
    }

    /// What the replay found, or the runs that filled the store, if any block was judged.
    pub fn report(&self) -> Option<&ChannelReport> {
        self.judged.as_ref().map(Ledger::report)
    }

    /// Whether the pins that it was opened with hold. With no judged block, any finding fails them.
    pub fn pins_hold(&self) -> bool {
        self.report().map_or(!self.was_refused, ChannelReport::pins_hold)
    }

    /// What the answers so far should be read with, beyond the report.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().clone()
    }

    pub(super) fn warn(&self, warning: String) {
        let first_finding = self.report().and_then(|report| report.findings.first());
        let mut warnings = self.warnings.lock();
        if first_finding.is_none_or(|finding| finding.message != warning)
            && !warnings.contains(&warning)
        {
            warnings.push(warning);
        }
    }

    /// Meaningful once its blocks have been read to the end.
    pub(super) fn ends_in_damage(&self) -> bool {
        self.ends_in_damage.load(Relaxed)
    }

    pub(super) fn first_block(&self) -> Option<u64> {
        match &self.copy {
            Some(copy) => copy.first_block,
            None => self.report().and_then(|report| Some(report.first_block?.0)),
        }
    }

    pub(super) fn store(&self) -> Option<&ChannelStore> {
        self.judged.as_ref().map(Ledger::store)
    }

    /// The last block of the snapshot that the verdicts start from.
    pub(super) fn snapshot_block(&self) -> Option<u64> {
        Some(self.report()?.snapshot?.block)
    }

    /// A source's come as they lie, so their numbers may repeat or jump. Damage is passed over
    /// with a warning.
    pub(super) fn blocks(&self, wanted: RangeInclusive<u64>) -> Result<Blocks<'_>, Error> {
        let mut journal = self.store().map(ChannelStore::journal).transpose()?;
        let Some(copy) = &self.copy else {
            let mut journal = journal.expect("a chain has a source or a store");
            let bookmarks = journal.bookmarks(wanted)?.into_iter();
            let stored = bookmarks.map(move |bookmark| self.stored(&mut journal, bookmark));
            return Ok(Box::new(stored.filter_map(Result::transpose)));
        };
        let (last, mut has_ended, mut judged_to) = (*wanted.end(), false, None);
        let mut blocks = self.read(copy, *wanted.start())?;
        let mut next = move || {
            while !has_ended && let Some((block, at)) = blocks.next().transpose()? {
                let number = block.number();
                has_ended = number == last;
                if !wanted.contains(&number) {
                    continue;
                }
                let mut stored = None;
                // A repeat may have the header of the block that was judged, and other entries.
                if let Some(journal) = journal.as_mut().filter(|_| Some(number) > judged_to)
                    && let Some(bookmark) = journal.bookmark(number)?
                {
                    stored = self.stored(journal, bookmark)?;
                    judged_to = Some(number);
                }
                return Ok(Some(ChainBlock::read(block, at, stored)));
            }
            Ok(None)
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    /// The blocks that follow the last judged one, up to `last`.
    pub(super) fn unjudged_blocks(&self, last: u64) -> Result<Blocks<'_>, Error> {
        let first =
            self.judged.as_ref().map_or(Some(0), |ledger| ledger.blocks().end().checked_add(1));
        match first.filter(|&first| first <= last) {
            Some(first) => self.blocks(first..=last),
            None => Ok(Box::new(std::iter::empty())),
        }
    }

    fn read(
        &self,
        copy: &ChainCopy,
        skip_before: u64,
    ) -> Result<impl Iterator<Item = Result<(Block, Location), Error>> + use<'_>, Error> {
        Ok(copy.read(skip_before)?.filter_map(|item| {
            if !matches!(item, Ok(Item::TornTail { .. })) {
                self.ends_in_damage.store(matches!(item, Ok(Item::Damage { .. })), Relaxed);
            }
            match item {
                Ok(Item::Block(block, at)) => return Some(Ok((block, at))),
                Err(error) => return Some(Err(error.into())),
                Ok(Item::TornTail { at, what }) => self.warn(format!("{at}: {what}")),
                Ok(Item::Damage { at, what }) => {
                    let has_room = self.warnings.lock().len() < MAX_WARNINGS;
                    self.warn(match has_room {
                        true => format!("{at}: {what}"),
                        false => "there is more damage, which an audit lists".into(),
                    });
                }
            }
            None
        }))
    }

    /// The last block of a snapshot is stored without its transactions, and does not count.
    fn stored(&self, journal: &mut Journal, at: Bookmark) -> Result<Option<ChainBlock>, Error> {
        let Some(store) = self.store().filter(|_| Some(at.block) != self.snapshot_block()) else {
            return Ok(None);
        };
        let info = store.block(at.block)?.ok_or_else(|| journal.undecodable())?;
        let transactions = journal.pick(at, 0..info.transactions, None)?;
        Ok(Some(ChainBlock::stored(info, transactions)))
    }

    /// The number of the first block, and the last block, which is found without reading the rest.
    pub(super) fn ends(&self) -> Result<Option<(u64, ChainBlock)>, Error> {
        let last = match (&self.copy, &self.judged) {
            (Some(copy), _) => {
                let last_from = |skip| self.read(copy, skip)?.try_fold(None, |_, it| it.map(Some));
                let last = last_from(u64::MAX)?.map_or_else(|| last_from(0), |it| Ok(Some(it)))?;
                last.map(|(block, _)| block.number())
            }
            (None, ledger) => ledger.as_ref().map(|ledger| *ledger.blocks().end()),
        };
        let Some((first, last)) = self.first_block().zip(last) else { return Ok(None) };
        Ok(self.blocks(last..=last)?.next().transpose()?.map(|block| (first, block)))
    }

    pub(super) fn block_at(&self, wanted: u64) -> Result<ChainBlock, Error> {
        if let Some(block) = self.blocks(wanted..=wanted)?.next() {
            return block;
        }
        Err(match self.ends()? {
            Some((first, last)) => Error::NoSuchBlock {
                channel: self.channel.clone(),
                wanted,
                first,
                last: last.number,
            },
            None => self.lacks(format!("block {wanted}")),
        })
    }

    /// `at` if the chain has that block, and by default a number that no block exceeds.
    pub(super) fn as_of(&self, at: Option<u64>) -> Result<u64, Error> {
        match at {
            Some(at) if Some(at) != self.snapshot_block() => self.block_at(at).map(|_| at),
            _ => Ok(at.unwrap_or(u64::MAX)),
        }
    }

    pub(super) fn lacks(&self, what: String) -> Error {
        Error::NotInChannel { channel: self.channel.clone(), what }
    }

    pub(super) fn entries<'b>(&self, block: &'b ChainBlock) -> Result<Vec<Entry<'b>>, Error> {
        block.entries().or_else(|_| {
            let store = self.store().expect("only a stored set can fail to decode");
            Err(store.journal()?.undecodable().into())
        })
    }

    /// Applies `look` to the transaction, if the chain has it.
    pub(super) fn with_entry<T>(
        &self,
        position: Version,
        look: impl FnOnce(&Entry) -> T,
    ) -> Result<Option<T>, Error> {
        let mut blocks: Blocks = match self.store() {
            // The store finds a block at once, where a source reads its file from the start.
            Some(store) if store.block(position.block)?.is_some() => {
                let mut journal = store.journal()?;
                let stored =
                    journal.bookmark(position.block)?.map(|at| self.stored(&mut journal, at));
                Box::new(stored.and_then(Result::transpose).into_iter())
            }
            _ => self.blocks(position.block..=position.block)?,
        };
        let Some(block) = blocks.next().transpose()? else { return Ok(None) };
        Ok(self.entries(&block)?.iter().find(|entry| entry.position == position).map(look))
    }
}
