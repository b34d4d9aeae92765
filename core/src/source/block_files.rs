//! Decides which block files make one copy.
//!
//! Files that Fabric's names put in one series are one copy whatever they hold, so that damage
//! shows as damage. Series, and files under other names, are then joined where one continues another.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use super::assemble::Draft;
use super::file::SourceFile;
use super::sniff::Start;
use super::{BlockReader, Item, Layout, SourceError};
use crate::ledger::{Hash, Slot};

/// `joined_here` tells the folders of peers that joined from a snapshot: those continue nothing.
pub(super) fn group(
    files: Vec<SourceFile>,
    joined_here: impl Fn(&Path) -> bool,
) -> Result<Vec<Draft>, SourceError> {
    let mut pieces = series(files);
    pieces.sort_by_key(|files| start_of(files).map(|start| start.number));
    let mut chains: Vec<Chain> = Vec::new();
    for piece in pieces {
        match continued_by(&mut chains, &piece, joined_here(piece[0].folder()))? {
            Some(index) => {
                chains[index].files.extend(piece);
                chains[index].end = None;
            }
            None => chains.push(Chain { files: piece, end: None }),
        }
    }
    let draft = |files| Draft { files, own_files: None, layout: Layout::BlockFiles };
    Ok(chains.into_iter().map(|chain| draft(chain.files)).collect())
}

fn series(files: Vec<SourceFile>) -> Vec<Vec<SourceFile>> {
    let mut pieces = Vec::new();
    let mut by_name = BTreeMap::<_, BTreeMap<u64, Vec<SourceFile>>>::new();
    for file in files {
        match file.name().series() {
            Some((affixes, counter)) => {
                let series = by_name.entry((file.folder().to_owned(), affixes)).or_default();
                series.entry(counter).or_default().push(file);
            }
            None => pieces.push(vec![file]),
        }
    }
    // A file and its compressed twin share a counter. The twins are a second copy.
    for series in by_name.values() {
        for twin in 0..series.values().map(Vec::len).max().unwrap_or_default() {
            pieces.push(series.values().filter_map(|twins| twins.get(twin)).cloned().collect());
        }
    }
    pieces
}

fn start_of(files: &[SourceFile]) -> Option<&Start> {
    files.iter().find_map(SourceFile::start)
}

struct Chain {
    files: Vec<SourceFile>,
    /// Found only on demand, because it takes reading the last file through.
    end: Option<Option<Edge>>,
}

/// The first or the last block of some files.
#[derive(Clone, Copy)]
struct Edge {
    number: u64,
    hash: Hash,
    has_flags: bool,
}

impl Chain {
    fn end(&mut self) -> Result<Option<Edge>, SourceError> {
        if self.end.is_none() {
            let last = self.files.iter().rposition(|file| file.start().is_some());
            let mut edges = edges(&self.files[last.unwrap_or_default()..]);
            self.end = Some(edges.try_fold(None, |_, edge| edge.map(Some))?);
        }
        Ok(self.end.flatten())
    }
}

fn edges(files: &[SourceFile]) -> impl Iterator<Item = Result<Edge, SourceError>> + use<> {
    BlockReader::new(files.into(), Layout::BlockFiles, 0).filter_map(|item| match item {
        Ok(Item::Block(block, _)) => Some(Ok(Edge {
            number: block.number(),
            hash: block.parts().hash(),
            has_flags: !block.parts().slot(Slot::Flags).is_empty(),
        })),
        Ok(_) => None,
        Err(error) => Some(Err(error)),
    })
}

/// Finds the chain that `piece` goes on with: best of all one that it links to, and among those the
/// nearest. In one folder it need only come later, since a gap or a break there is a finding.
fn continued_by(
    chains: &mut [Chain],
    piece: &[SourceFile],
    joined_here: bool,
) -> Result<Option<usize>, SourceError> {
    let Some(start) = start_of(piece) else { return Ok(None) };
    let folder = piece[0].folder();
    let mut best = None;
    for (index, chain) in chains.iter_mut().enumerate() {
        let Some(last) = chain.files.iter().rfind(|file| file.start().is_some()) else { continue };
        let is_beside = last.folder() == folder;
        let nearness = last.folder().iter().zip(folder).take_while(|(a, b)| a == b).count();
        let is_earlier = |own: &Start| own.channel == start.channel && own.number < start.number;
        if !last.start().is_some_and(is_earlier) || (joined_here && !is_beside) {
            continue;
        }
        let Some(end) = chain.end()?.filter(|end| end.number < start.number) else { continue };
        let links = end.number + 1 == start.number && start.previous_hash == Some(end.hash);
        // A peer's files and an orderer's are never one copy.
        let first = edges(piece).next().transpose()?;
        let is_alike = end.number == 0 || first.is_none_or(|f| f.has_flags == end.has_flags);
        if (links || is_beside) && is_alike {
            best = best.max(Some((links, nearness, Reverse(index))));
        }
    }
    Ok(best.map(|(_, _, Reverse(index))| index))
}
