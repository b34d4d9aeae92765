//! Decides which single blocks make one copy.
//!
//! A channel's blocks in one folder are one strand, gaps and breaks included, unless a number comes
//! twice with different bytes. Strands that their hashes show to be of one chain lend each other the
//! blocks that they lack. Every distinct file ends up in some copy.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::assemble::Draft;
use super::file::SourceFile;
use super::shape::MAX_BLOCK_BYTES;
use super::sniff::{Content, Start};
use super::{Layout, SourceError, shown};
use crate::ledger::Hash;

/// Blocks from one folder, one to a number.
#[derive(Default)]
struct Strand {
    blocks: BTreeMap<u64, SourceFile>,
    /// Files among them that should be blocks, by their names, and are not.
    ruined: Vec<SourceFile>,
}

/// Returns the copies, and the files that belong to none of them.
pub(super) fn group(
    files: Vec<SourceFile>,
    notes: &mut Vec<String>,
) -> Result<(Vec<Draft>, Vec<SourceFile>), SourceError> {
    let mut folders = BTreeMap::<PathBuf, Vec<SourceFile>>::new();
    for file in files {
        folders.entry(file.folder().to_owned()).or_default().push(file);
    }
    let mut channels = BTreeMap::<Option<String>, Vec<Strand>>::new();
    let mut rest = Vec::new();
    for files in folders.into_values() {
        for (channel, (blocks, ruined)) in by_channel(files, &mut rest) {
            let mut strands = strands(blocks)?;
            strands[0].ruined = ruined;
            channels.entry(channel).or_default().extend(strands);
        }
    }
    let mut drafts = Vec::new();
    for chain in channels.into_values().flat_map(chains) {
        drafts.extend(copies(chain, notes)?);
    }
    Ok((drafts, rest))
}

type BlocksAndRuins = (Vec<SourceFile>, Vec<SourceFile>);

/// Sorts one folder's files. One that names no channel goes with those that are named like it.
fn by_channel(
    files: Vec<SourceFile>,
    rest: &mut Vec<SourceFile>,
) -> BTreeMap<Option<String>, BlocksAndRuins> {
    let mut by_pattern = BTreeMap::<String, Option<String>>::new();
    for file in &files {
        if let Content::Single(start) = &file.content {
            let channel = by_pattern.entry(file.name().pattern()).or_default();
            *channel = channel.take().or_else(|| start.channel.clone());
        }
    }
    let any_channel = by_pattern.values().flatten().next().cloned();
    let mut channels = BTreeMap::<_, BlocksAndRuins>::new();
    for file in files {
        let name = file.name();
        let named_alike = by_pattern.get(&name.pattern());
        let likely_channel = named_alike.cloned().flatten().or_else(|| any_channel.clone());
        let is_among_blocks =
            named_alike.is_some() || (name.says_single_block() && !by_pattern.is_empty());
        match &file.content {
            Content::Single(start) => {
                channels.entry(start.channel.clone().or(likely_channel)).or_default().0.push(file);
            }
            Content::Unknown | Content::Unusable(_) if is_among_blocks => {
                channels.entry(likely_channel).or_default().1.push(file);
            }
            _ => rest.push(file),
        }
    }
    channels
}

fn strands(blocks: Vec<SourceFile>) -> Result<Vec<Strand>, SourceError> {
    let mut by_number = BTreeMap::<u64, Vec<SourceFile>>::new();
    for file in blocks {
        by_number.entry(start(&file).number).or_default().push(file);
    }
    let mut strands: Vec<Strand> = Vec::new();
    for (number, files) in by_number {
        let mut files = distinct(files)?;
        // Blocks that continue a strand choose first.
        files.sort_by_cached_key(|file| Reverse(strands.iter().map(|s| s.fit(file)).max()));
        for file in files {
            let free = strands.iter_mut().filter(|strand| !strand.blocks.contains_key(&number));
            match free.min_by_key(|strand| Reverse(strand.fit(&file))) {
                Some(strand) => _ = strand.blocks.insert(number, file),
                None => {
                    strands.push(Strand { blocks: [(number, file)].into(), ruined: Vec::new() })
                }
            }
        }
    }
    Ok(strands)
}

impl Strand {
    /// Whether `file` links to the last block, and whether it is named like it.
    fn fit(&self, file: &SourceFile) -> (bool, bool) {
        self.blocks.values().next_back().map_or((false, false), |last| {
            let links = start(file).previous_hash == Some(start(last).hash);
            (links, last.name().pattern() == file.name().pattern())
        })
    }

    /// The hashes that these blocks give to themselves and to the blocks before them.
    fn claims(&self) -> impl Iterator<Item = (u64, Hash)> {
        self.blocks.values().map(start).flat_map(|start| {
            let previous = start.number.checked_sub(1).zip(start.previous_hash);
            previous.into_iter().chain([(start.number, start.hash)])
        })
    }
}

/// Groups strands that share a hash and disagree on none.
fn chains(mut strands: Vec<Strand>) -> Vec<Vec<Strand>> {
    strands.sort_by_key(|strand| strand.blocks.keys().next().copied());
    let mut chains = Vec::new();
    while !strands.is_empty() {
        let mut chain = vec![strands.remove(0)];
        let mut known: BTreeSet<_> = chain[0].claims().collect();
        loop {
            let before = chain.len();
            chain.extend(strands.extract_if(.., |strand| {
                let contradicts = |&(number, hash): &(u64, Hash)| {
                    !known.contains(&(number, hash))
                        && known.range((number, [0; 32])..=(number, [0xff; 32])).next().is_some()
                };
                let belongs = strand.claims().any(|claim| known.contains(&claim))
                    && !strand.claims().any(|claim| contradicts(&claim));
                if belongs {
                    known.extend(strand.claims());
                }
                belongs
            }));
            if chain.len() == before {
                break;
            }
        }
        chains.push(chain);
    }
    chains
}

/// Makes the copies of one chain. A strand gets its own if it is complete, or if it holds a file
/// that no earlier copy does.
fn copies(mut chain: Vec<Strand>, notes: &mut Vec<String>) -> Result<Vec<Draft>, SourceError> {
    chain.sort_by_key(|strand| Reverse(strand.blocks.len()));
    let mut variants = BTreeMap::<u64, Vec<&SourceFile>>::new();
    for (&number, file) in chain.iter().flat_map(|strand| &strand.blocks) {
        variants.entry(number).or_default().push(file);
    }
    // A file that has no rival needs no reading. An archive may hold two under one name, so files
    // are told apart by the address of their path, which clones share.
    let mut digests = HashMap::new();
    for file in variants.values().filter(|files| files.len() > 1).flatten() {
        digests.insert(Arc::as_ptr(&file.path), digest(file)?);
    }
    let identity =
        |file: &SourceFile| (start(file).number, digests.get(&Arc::as_ptr(&file.path)).copied());

    let mut drafts = Vec::new();
    let mut used = HashSet::new();
    for strand in &chain {
        let is_new = |file: &SourceFile| !used.contains(&identity(file));
        let is_complete = strand.blocks.len() == variants.len();
        if !is_complete && strand.ruined.is_empty() && !strand.blocks.values().any(is_new) {
            continue;
        }
        let choose = |(number, files): (&u64, &Vec<&SourceFile>)| {
            let borrowed = || files.iter().copied().find(|file| is_new(file)).unwrap_or(files[0]);
            strand.blocks.get(number).unwrap_or_else(borrowed).clone()
        };
        let mut files: Vec<_> = variants.iter().map(choose).collect();
        let is_needed =
            |file: &SourceFile| is_new(file) || strand.blocks.contains_key(&start(file).number);
        files.truncate(files.iter().rposition(is_needed).map_or(0, |last| last + 1));

        let own_files: Vec<_> = strand.blocks.values().cloned().collect();
        let lent = files.iter().filter(|file| !is_new(file)).map(|file| start(file).number);
        let lent = lent.filter(|number| !strand.blocks.contains_key(number)).count();
        if lent > 0 {
            notes.push(borrowing_note(&own_files[0].path, own_files.len(), lent));
        }
        used.extend(files.iter().map(identity));
        files.extend(strand.ruined.iter().cloned());
        // A ruined file is reported where its name puts it.
        files.sort_by_key(|file| {
            file.start().map(|start| start.number).or(file.name().number()).unwrap_or(u64::MAX)
        });
        drafts.push(Draft { files, own_files: Some(own_files), layout: Layout::SingleBlocks });
    }
    Ok(drafts)
}

fn borrowing_note(first: &Path, own: usize, lent: usize) -> String {
    format!(
        "{}: this file starts a further, partial copy of a chain; to check its {own} block(s), \
         {lent} that it lacks are taken from another copy",
        shown(first)
    )
}

/// Drops each file that repeats an earlier one byte for byte.
fn distinct(files: Vec<SourceFile>) -> Result<Vec<SourceFile>, SourceError> {
    if files.len() == 1 {
        return Ok(files);
    }
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for file in files {
        if seen.insert(digest(&file)?) {
            kept.push(file);
        }
    }
    Ok(kept)
}

fn digest(file: &SourceFile) -> Result<blake3::Hash, SourceError> {
    let read = || {
        let mut input = file.open()?;
        let bytes = input.take_rest(file.size_bytes as usize, MAX_BLOCK_BYTES + 1)?;
        let is_faulty = input.take_fault().is_some();
        Ok(blake3::Hasher::new().update(&bytes).update(&[is_faulty.into()]).finalize())
    };
    read().map_err(SourceError::io(&file.path))
}

fn start(block: &SourceFile) -> &Start {
    block.start().expect("only files that begin as blocks are put in strands")
}
