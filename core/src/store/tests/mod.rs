//! Tests of the store through its API, and the made-up chain and the model that they share.

mod contents;
mod crash;
mod damage;
mod folder;
mod format;
mod model;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;

use super::{BlockCommit, BlockContents, BlockInfo, ChannelStore, Result, Store, VerdictRecord};
use crate::ledger::{Code, Entry, Key, KeyRange, Transaction, Update, Version};

const CHANNEL: &str = "mychannel";
const NAMESPACES: [&str; 3] = ["", "cc", "cc2"];
/// A flush every few blocks, a cache that is always full, and room for few indexes.
const TINY_MEMORY: usize = 96 << 10;

fn open(path: &Path) -> Result<ChannelStore> {
    Store::open_or_create(path)?.channel(CHANNEL, TINY_MEMORY)
}

#[derive(Clone)]
struct MadeBlock {
    info: BlockInfo,
    ids: Vec<Option<String>>,
    verdicts: Vec<VerdictRecord>,
    updates: Vec<Update>,
}

/// Names that are empty, begin with each other, hold zeros, or agree for long.
fn some_name(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..4) {
        0 => (0..rng.u8(..4)).map(|_| [0, b'a', 0xff][rng.usize(..3)]).collect(),
        1 => b"hot".to_vec(),
        2 => format!("account-of-a-customer-{}", rng.u16(..200)).into(),
        _ => format!("{}", rng.u16(..500)).into(),
    }
}

fn some_key(rng: &mut Rng) -> Key {
    Key {
        namespace: NAMESPACES[rng.usize(..5).min(2)].into(),
        collection: [Some(""), Some("2")].get(rng.usize(..8)).copied().flatten().map(Into::into),
        name: some_name(rng).into(),
    }
}

fn some_id(rng: &mut Rng) -> String {
    let number = u64::from(rng.u16(..1500)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    match rng.u8(..8) {
        0 => format!("{:x}", number % 7),
        1 => format!("{number:016X}").repeat(4),
        _ => format!("{number:016x}").repeat(4),
    }
}

fn some_bytes(rng: &mut Rng) -> Arc<[u8]> {
    // Some fill several pages, and a few are larger than any buffer.
    let most = match rng.u16(..2000) {
        0 => 600_000,
        1..125 => 9000,
        _ => 60,
    };
    vec![rng.u8(..); rng.usize(..most)].into()
}

/// The same seed and number give the same block.
fn made_block(seed: u64, number: u64) -> MadeBlock {
    let rng = &mut Rng::with_seed(seed << 32 ^ number);
    let transactions = rng.u64(..24);
    let info = BlockInfo {
        number,
        hash: [rng.u8(..); 32],
        previous_hash: vec![rng.u8(..); rng.usize(..40)],
        data_hash: vec![rng.u8(..); 32],
        commit_hash: rng.bool().then(|| [rng.u8(..); 32]),
        recorded_commit_hash: rng.bool().then(|| vec![rng.u8(..); rng.usize(..3)]),
        size_bytes: rng.u64(..),
        transactions,
        config_block: rng.u64(..=number),
    };
    let mut block = MadeBlock { info, ids: vec![], verdicts: vec![], updates: vec![] };
    for tx in 0..transactions {
        block.ids.push((rng.u8(..20) > 0).then(|| some_id(rng)));
        block.verdicts.push(VerdictRecord {
            code: Code(rng.u8(..)),
            recorded: rng.bool().then(|| Code(rng.u8(..))),
            assumed: rng.bool(),
            evidence: vec![rng.u8(..); rng.usize(..3)],
        });
        for _ in 0..rng.u8(..4) {
            let entry = Entry {
                version: Version::new(number, tx),
                value: (rng.u8(..5) > 0).then(|| some_bytes(rng)),
                metadata: (rng.u8(..9) == 0).then(|| some_bytes(rng)),
                expires_after: (rng.u8(..9) == 0).then(|| rng.u64(..)),
            };
            block.updates.push(Update { key: some_key(rng), entry });
        }
    }
    block
}

fn commit(channel: &ChannelStore, block: &MadeBlock) -> Result<()> {
    let with_id = |id| Transaction { id, ..Transaction::default() };
    let transactions: Vec<_> =
        block.ids.iter().map(|id| with_id(id.clone().map(Into::into))).collect();
    channel.commit(BlockCommit {
        info: block.info.clone(),
        contents: BlockContents::encode(block.info.number, &transactions),
        verdicts: &block.verdicts,
        updates: &block.updates,
    })
}

/// What a store should hold, in plain maps.
#[derive(Clone, Default)]
struct Model {
    blocks: Vec<MadeBlock>,
    state: BTreeMap<Key, BTreeMap<Version, Entry>>,
    first_uses: BTreeMap<String, Version>,
    notes: Vec<Vec<u8>>,
    summary: Option<Vec<u8>>,
}

impl Model {
    fn add(&mut self, block: MadeBlock) {
        for Update { key, entry } in block.updates.iter().cloned() {
            self.state.entry(key).or_default().insert(entry.version, entry);
        }
        for (tx, id) in (0..).zip(&block.ids) {
            if let Some(id) = id {
                self.first_uses.entry(id.clone()).or_insert(Version::new(block.info.number, tx));
            }
        }
        self.blocks.push(block);
    }

    fn as_of(&self, key: &Key, block: u64) -> Option<Entry> {
        let mut versions = self.state.get(key)?.range(..=Version::new(block, u64::MAX));
        versions.next_back().map(|(_, entry)| entry.clone())
    }

    fn check_key(&self, channel: &ChannelStore, key: &Key, block: u64) -> Result<()> {
        assert_eq!(channel.latest(key.as_ref())?, self.as_of(key, u64::MAX), "{key:?}");
        assert_eq!(channel.as_of(key.as_ref(), block)?, self.as_of(key, block), "{key:?}");
        Ok(())
    }

    fn check_range(&self, channel: &ChannelStore, range: KeyRange, block: u64) -> Result<()> {
        let keys = self.state.iter().filter(|(key, _)| {
            let is_public = key.namespace == range.namespace && key.collection.is_none();
            is_public && *key.name >= *range.start && range.reaches(&key.name)
        });
        let at = |block| {
            let found =
                move |(key, _): (&Key, _)| Some((key.name.clone(), self.as_of(key, block)?));
            keys.clone().filter_map(found)
        };
        let live = at(u64::MAX).filter(|(_, entry)| entry.value.is_some());
        assert!(channel.scan(range)?.into_iter().eq(live), "{range:?}");
        let past = channel.scan_as_of(range, None, block)?.collect::<Result<Vec<_>>>()?;
        assert!(past.into_iter().eq(at(block)), "{range:?} as of {block}");
        let all = keys.clone().flat_map(|(key, versions)| {
            versions.values().rev().map(|entry| (key.name.clone(), entry.clone()))
        });
        let history = channel.history(range, None)?.collect::<Result<Vec<_>>>()?;
        assert!(history.into_iter().eq(all), "history of {range:?}");
        Ok(())
    }

    /// Reads everything. A wrong answer panics; an error is returned.
    fn check(&self, channel: &ChannelStore) -> Result<()> {
        assert_eq!(channel.tip().as_ref(), self.blocks.last().map(|block| &block.info));
        assert_eq!((&channel.notes()?, &channel.summary()), (&self.notes, &self.summary));
        let middle = self.blocks.get(self.blocks.len() / 2).map_or(0, |block| block.info.number);
        self.state.keys().try_for_each(|key| self.check_key(channel, key, middle))?;
        for namespace in NAMESPACES {
            self.check_range(channel, KeyRange { namespace, start: b"", end: None }, middle)?;
        }
        for (id, &first) in &self.first_uses {
            assert_eq!(channel.first_use(id)?, Some(first), "{id}");
        }
        let mut stored = channel.transactions(0..=u64::MAX);
        for MadeBlock { info, ids, verdicts, .. } in &self.blocks {
            assert_eq!(channel.block(info.number)?.as_ref(), Some(info));
            for (tx, (id, verdict)) in (0..).zip(ids.iter().zip(verdicts)) {
                let found = stored.next().expect("another transaction")?;
                assert_eq!(found.position, Version::new(info.number, tx));
                assert_eq!((&found.id, &found.verdict), (id, verdict));
            }
        }
        assert_eq!(stored.next().transpose()?, None);
        Ok(())
    }
}

/// Commits the blocks, each with a note and a checkpoint of its own.
fn extend(channel: &ChannelStore, model: &mut Model, numbers: impl IntoIterator<Item = u64>) {
    for number in numbers {
        let (block, note) = (made_block(1, number), format!("about {number}").into_bytes());
        commit(channel, &block).unwrap();
        channel.add_note(&note);
        channel.checkpoint(&note).unwrap();
        model.add(block);
        model.notes.push(note.clone());
        model.summary = Some(note);
    }
}

/// The content of every file below a folder, by its path from there.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, path) = (PathBuf::from(entry.file_name()), entry.path());
        if path.is_dir() {
            files.extend(files_in(&path).into_iter().map(|(rest, bytes)| (name.join(rest), bytes)));
        } else {
            files.insert(name, fs::read(path).unwrap());
        }
    }
    files
}

fn write_files(folder: &Path, files: &BTreeMap<PathBuf, Vec<u8>>) {
    for (name, bytes) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

fn tables_in(store: &Path) -> Vec<PathBuf> {
    let is_table = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "table");
    files_in(store).into_keys().filter(is_table).collect()
}
