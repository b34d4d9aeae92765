//! Cuts a generated ledger down to the few transactions that show something.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use fabreplay_crypto::{Crypto, Mode};

use super::block_files::{BlockFiles, FILE_BYTES};
use super::network::{Draft, Network, seal, sequence_key};
use super::run::Content;
use super::{GenerateError, Settings, run_workload};
use crate::engine::MemoryPeer;
use crate::ledger::{Block, Code, Key, KeyRef, Version};
use crate::rules::{LIFECYCLE, Plugins};

/// A generated ledger in a form from which any part can be signed and chained anew.
pub struct Recording {
    settings: Settings,
    /// By block number, with our codes.
    blocks: Vec<(Content, Vec<Code>)>,
    /// The definitions with which the ledger starts, by the key that their users read.
    definitions: BTreeMap<Key, Version>,
}

/// Some of a recording's transactions, with the first definitions of the chaincodes they use.
pub struct Excerpt<'a> {
    recording: &'a Recording,
    /// Sorted.
    places: Vec<Version>,
}

impl Recording {
    /// Generates the ledger in memory.
    pub fn new(settings: &Settings) -> Result<Self, GenerateError> {
        settings.check()?;
        let (mut peer, mut blocks) = (MemoryPeer::new(Plugins::default()), Vec::new());
        run_workload(settings, &mut |block, content| {
            let outcome =
                peer.apply(block).map_err(|fault| io::Error::other(format!("{fault:?}")))?;
            blocks.push((content.clone(), outcome.codes));
            Ok(())
        })?;
        let definitions = BTreeMap::new();
        let mut recording = Self { settings: settings.clone(), blocks, definitions };
        let drafts = recording.places(u64::MAX).map_while(|at| Some((recording.draft(at)?, at)));
        recording.definitions = drafts
            .take_while(|(draft, _)| draft.chaincode == LIFECYCLE)
            .map(|(draft, at)| (sequence_key(&draft.arguments[1]), at))
            .collect();
        Ok(recording)
    }

    /// A part of the ledger up to `last_block` for which `shows` holds, and from which no single
    /// transaction can be taken. The whole is assumed to show it.
    pub fn shrink<E>(
        &self,
        last_block: u64,
        mut shows: impl FnMut(&Excerpt) -> Result<bool, E>,
    ) -> Result<Excerpt<'_>, E> {
        let places = self.places(last_block).skip(self.definitions.len()).collect();
        Ok(self.excerpt(&minimise(places, |fewer| shows(&self.excerpt(fewer)))?))
    }

    fn places(&self, last_block: u64) -> impl Iterator<Item = Version> {
        let blocks = (0..=last_block).zip(&self.blocks).skip(1);
        blocks.flat_map(|(block, (_, codes))| {
            (0..codes.len() as u64).map(move |tx| Version::new(block, tx))
        })
    }

    fn draft(&self, at: Version) -> Option<&Draft> {
        self.blocks[at.block as usize].0.drafts().get(at.tx as usize)
    }

    fn excerpt(&self, chosen: &[Version]) -> Excerpt<'_> {
        let drafts = chosen.iter().filter_map(|&at| self.draft(at));
        let reads = drafts.flat_map(|draft| draft.rwset.reads.keys());
        let definitions = reads.filter_map(|key| self.definitions.get(key));
        let mut places: Vec<_> = definitions.chain(chosen).copied().collect();
        places.sort_unstable();
        places.dedup();
        Excerpt { recording: self, places }
    }
}

/// Zeller and Hildebrandt's delta debugging: takes out ever smaller pieces while `holds` allows.
fn minimise<T: Copy, E>(
    mut items: Vec<T>,
    mut holds: impl FnMut(&[T]) -> Result<bool, E>,
) -> Result<Vec<T>, E> {
    let mut piece = items.len();
    loop {
        piece = piece.min(items.len()).div_ceil(2).max(1);
        let (mut start, before) = (0, items.len());
        while start < items.len() {
            let fewer = [&items[..start], &items[items.len().min(start + piece)..]].concat();
            if holds(&fewer)? { items = fewer } else { start += piece }
        }
        if piece == 1 && items.len() == before {
            return Ok(items);
        }
    }
}

impl Excerpt<'_> {
    /// Where its transactions stood in the whole ledger.
    pub fn places(&self) -> &[Version] {
        &self.places
    }

    /// Writes it as an orderer's block files, into a new or empty folder.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let mut files = BlockFiles::create(folder, FILE_BYTES)?;
        self.blocks().iter().try_for_each(|block| files.append(block))
    }

    pub(super) fn blocks(&self) -> Vec<Block> {
        let Settings { workload, seed, organisations, block, .. } = self.recording.settings;
        let (mut network, genesis) = Network::new(workload.name(), seed, organisations, block);
        let (crypto, mut moves) = (Crypto::new(Mode::Auto, 0), Moves::default());
        let mut blocks = vec![genesis];
        for places in self.places.chunk_by(|a, b| a.block == b.block) {
            let (content, codes) = &self.recording.blocks[places[0].block as usize];
            if let Content::Change(change) = content {
                blocks.push(network.reconfigure(change));
                continue;
            }
            let mut unsigned = Vec::new();
            for (tx, &old) in (0..).zip(places) {
                let mut draft =
                    self.recording.draft(old).expect("the place is in the block").clone();
                moves.follow(&mut draft);
                if codes[old.tx as usize] == Code::VALID {
                    moves.note(&draft, old, Version::new(network.height(), tx));
                }
                unsigned.push(draft.encode(&network.channel));
            }
            let envelopes: Vec<_> =
                seal(&crypto, &unsigned).into_iter().map(|s| s.envelope).collect();
            blocks.push(network.block(&envelopes));
        }
        blocks
    }
}

/// For each key, the old places of its remaining writers, and the versions that they now leave.
#[derive(Default)]
struct Moves(BTreeMap<Key, BTreeMap<Version, Option<Version>>>);

impl Moves {
    fn note(&mut self, draft: &Draft, old: Version, new: Version) {
        for key in draft.rwset.policies.keys() {
            if self.now(key, old).is_some() {
                self.0.entry(key.clone()).or_default().insert(old, Some(new));
            }
        }
        for (key, written) in &draft.rwset.writes {
            let left = Some(new).filter(|_| !written.removes());
            self.0.entry(key.clone()).or_default().insert(old, left);
        }
    }

    /// What a reader of the version `old` would see without the writers that were taken out.
    fn now(&self, key: &Key, old: Version) -> Option<Version> {
        *self.0.get(key)?.range(..=old).next_back()?.1
    }

    fn follow(&self, draft: &mut Draft) {
        for (key, version) in &mut draft.rwset.reads {
            *version = version.and_then(|old| self.now(key, old));
        }
        for scan in &mut draft.rwset.scans {
            scan.seen.retain_mut(|(name, version)| {
                let key = KeyRef::public(&scan.namespace, name).to_key();
                self.now(&key, *version).inspect(|new| *version = *new).is_some()
            });
        }
    }
}
