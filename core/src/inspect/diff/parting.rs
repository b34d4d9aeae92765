//! Reads two copies side by side, up to their first difference.
//!
//! The orderers' signatures are left out, since each orderer may sign its own copy of a block.

use std::collections::BTreeSet;

use super::NAMES;
use crate::inspect::chain::ALL_BLOCKS;
use crate::inspect::entry::{ChainBlock, Entry};
use crate::inspect::value::{IntoValue, in_hex};
use crate::inspect::{Chain, Fields};
use crate::ledger::Code;
use crate::source::Layout;
use crate::{Error, FindingKind};

#[derive(Default)]
pub(super) struct Walk {
    /// The first and the last block that were found equal.
    pub shared: Option<(u64, u64)>,
    pub flags: usize,
    pub commit_hashes: u64,
    pub parting: Option<Parting>,
}

pub(super) struct Parting {
    pub block: u64,
    pub words: String,
    pub facts: Fields,
}

impl Parting {
    fn new(
        kind: &str,
        (block, tx): (u64, Option<usize>),
        [a, b]: [impl IntoValue; 2],
        how: &str,
    ) -> Self {
        let place = tx.map_or(String::new(), |tx| format!(", transaction {tx}"));
        Self {
            block,
            words: format!("the copies part at block {block}{place}: {how}."),
            facts: fields! { "kind": kind, "block": block, "tx": tx, "in_a": a, "in_b": b },
        }
    }
}

pub(super) fn walk(chains: [&Chain; 2]) -> Result<Walk, Error> {
    let start = chains.iter().filter_map(|chain| chain.first_block()).max().unwrap_or(0);
    // A node's own files have flags in every block or in none.
    let need_flags = chains.iter().all(|chain| {
        chain
            .copy
            .as_ref()
            .is_some_and(|copy| copy.has_flags && copy.layout != Layout::SingleBlocks)
    });
    let from_start = |index: usize| {
        let wanted =
            if chains[index].first_block() == Some(start) { ALL_BLOCKS } else { start..=u64::MAX };
        chains[index].blocks(wanted)
    };
    let (mut of_a, mut of_b, mut walk) = (from_start(0)?, from_start(1)?, Walk::default());
    let edited = chains.map(|chain| BTreeSet::from_iter(edited_blocks(chain)));
    while walk.parting.is_none() {
        let expected = walk.shared.map_or(start, |(_, last)| last.saturating_add(1));
        match [of_a.next().transpose()?, of_b.next().transpose()?] {
            [None, None] => break,
            [Some(a), Some(b)] if a.number == b.number => {
                let is_one_edited = edited[0].contains(&a.number) != edited[1].contains(&b.number);
                walk.parting = contents(chains, [&a, &b], is_one_edited)?
                    .or_else(|| records([&a, &b], need_flags, &mut walk));
                walk.shared = Some((walk.shared.map_or(a.number, |(first, _)| first), a.number));
            }
            [Some(a), Some(b)] => {
                let how =
                    format!("in its place A has block {}, and B has block {}", a.number, b.number);
                walk.parting =
                    Some(Parting::new("sequence", (expected, None), [a.number, b.number], &how));
            }
            ends => {
                let ended = usize::from(ends[1].is_none());
                // A copy that is merely shorter agrees with the longer one.
                if walk.shared.is_some() && chains[ended].ends_in_damage() {
                    let how = format!(
                        "{} is damaged there, and {} goes on",
                        NAMES[ended],
                        NAMES[1 - ended]
                    );
                    let numbers = ends.map(|block| block.map(|block| block.number));
                    walk.parting = Some(Parting::new("sequence", (expected, None), numbers, &how));
                }
                break;
            }
        }
    }
    Ok(walk)
}

/// An audit stores blocks that fail their data hash, which then says nothing of what they held.
pub(super) fn edited_blocks(chain: &Chain) -> impl Iterator<Item = u64> {
    let findings = chain.report().into_iter().flat_map(|report| &report.findings);
    findings.filter(|it| it.kind == FindingKind::DataHash).map(|it| it.block)
}

/// What the orderers made.
fn contents(
    chains: [&Chain; 2],
    [a, b]: [&ChainBlock; 2],
    is_one_edited: bool,
) -> Result<Option<Parting>, Error> {
    let hash_of_data =
        |block: &ChainBlock| block.computed_data_hash().map_or(block.data_hash.clone(), Into::into);
    let has_same_data = match a.envelopes().zip(b.envelopes()) {
        Some((of_a, of_b)) => of_a == of_b,
        None => hash_of_data(a) == hash_of_data(b) && !is_one_edited,
    };
    if has_same_data {
        let how = "their transactions are the same, and their headers are not";
        let hashes = [a, b].map(|block| in_hex(block.hash));
        return Ok(
            (a.hash != b.hash).then(|| Parting::new("header", (a.number, None), hashes, how))
        );
    }
    let entries = [chains[0].entries(a)?, chains[1].entries(b)?];
    let pair = |index: usize| entries.each_ref().map(|entries| entries.get(index));
    let tx = (0..entries[0].len().max(entries[1].len())).find(|&index| match pair(index) {
        [Some(a), Some(b)] => !is_same(a, b),
        _ => true,
    });
    let differing = tx.map_or([None, None], pair);
    let how = match differing {
        [Some(a), Some(b)] if a.id == b.id => "it has the same id in both, and other bytes",
        [Some(_), Some(_)] => "they have different transactions there",
        [Some(_), None] => "only A has that transaction",
        [None, Some(_)] => "only B has that transaction",
        [None, None] => "their transactions differ, in a part that a store does not keep",
    };
    Ok(Some(Parting::new(
        "transaction",
        (a.number, tx),
        differing.map(|entry| entry.map(Entry::call)),
        how,
    )))
}

/// As far as both sides keep it.
fn is_same(a: &Entry, b: &Entry) -> bool {
    if let Some((a, b)) = a.bytes.zip(b.bytes) {
        return a == b;
    }
    let written = |entry: &Entry| {
        entry.writes().map(|it| (it.key.to_key(), it.value.map(<[u8]>::to_vec))).collect::<Vec<_>>()
    };
    (&a.id, a.size_bytes, a.function, a.creator, a.event)
        == (&b.id, b.size_bytes, b.function, b.creator, b.event)
        && written(a) == written(b)
}

/// What the peers added, where both did.
fn records([a, b]: [&ChainBlock; 2], need_flags: bool, walk: &mut Walk) -> Option<Parting> {
    let flags = [a.flags(), b.flags()];
    if need_flags || flags.iter().all(|flags| !flags.is_empty()) {
        let codes =
            |index: usize| flags.each_ref().map(|flags| flags.get(index).copied().map(Code));
        let count = flags[0].len().max(flags[1].len());
        if let Some(tx) = (0..count).find(|&index| codes(index)[0] != codes(index)[1]) {
            let [of_a, of_b] =
                codes(tx).map(|code| code.map_or("no code".into(), |code| code.to_string()));
            walk.flags += tx;
            let how = format!("A records {of_a}, and B records {of_b}");
            return Some(Parting::new("flag", (a.number, Some(tx)), codes(tx), &how));
        }
        walk.flags += count;
    }
    let (of_a, of_b) = a.recorded_commit_hash.as_ref().zip(b.recorded_commit_hash.as_ref())?;
    walk.commit_hashes += 1;
    let how = "they record different commit hashes";
    (of_a != of_b)
        .then(|| Parting::new("commit-hash", (a.number, None), [of_a, of_b].map(in_hex), how))
}
