//! Which of two copies that part holds up when it is judged.

use std::path::PathBuf;

use super::NAMES;
use crate::inspect::Chain;
use crate::{ChannelReport, Error, Finding, FindingKind, Options, audit};

/// What an audit up to the difference says of one copy.
pub(super) struct Standing {
    /// Findings that the other copy does not have.
    pub own: Vec<Finding>,
    pub shared: Vec<Finding>,
    /// Why having no findings would not prove it right.
    doubt: Option<String>,
}

/// With no `block`, the whole of each copy counts.
pub(super) fn of_both(
    chains: [&Chain; 2],
    paths: [&[PathBuf]; 2],
    block: Option<u64>,
    options: &Options,
) -> Result<[Standing; 2], Error> {
    let reports =
        [judge(chains[0], paths[0], block, options)?, judge(chains[1], paths[1], block, options)?];
    let is_relevant = |finding: &&Finding| {
        let links_back = finding.kind == FindingKind::PreviousHash;
        finding.kind == FindingKind::Pin
            || block.is_none_or(|block| finding.block <= block.saturating_add(links_back.into()))
    };
    Ok([0, 1].map(|side| {
        let is_shared = |finding: &Finding| {
            let place = |it: &Finding| (it.kind, it.block, it.tx);
            Some(finding.block) != block
                && reports[1 - side].findings.iter().any(|other| place(other) == place(finding))
        };
        let (shared, own) =
            reports[side].findings.iter().filter(is_relevant).cloned().partition(is_shared);
        Standing { own, shared, doubt: reports[side].unchecked.first().cloned() }
    }))
}

fn judge(
    chain: &Chain,
    paths: &[PathBuf],
    block: Option<u64>,
    options: &Options,
) -> Result<ChannelReport, Error> {
    if let Some(report) = chain.report() {
        return Ok(report.clone());
    }
    // Where no signature can be checked, only the link from the next block shows a changed header.
    let pinned = options.expect.iter().map(|pin| pin.block);
    let through = block.map(|block| pinned.fold(block.saturating_add(1), u64::max));
    let mut options = Options { channel: Some(chain.channel.clone()), through, ..options.clone() };
    if chain.first_block() == Some(0) {
        (options.from_snapshot, options.expect_snapshot) = (None, None);
    }
    Ok(audit(paths, None, &options)?.channels.swap_remove(0))
}

impl Standing {
    fn is_right(&self) -> bool {
        self.own.is_empty() && self.shared.is_empty() && self.doubt.is_none()
    }
}

pub(super) fn right_one(standings: &[Standing; 2]) -> Option<&'static str> {
    (0..2)
        .find(|&side| standings[side].is_right() && !standings[1 - side].own.is_empty())
        .map(|side| NAMES[side])
}

pub(super) fn conclusion(standings: &[Standing; 2]) -> String {
    let fault = |side: usize| {
        standings[side]
            .own
            .first()
            .map(|it| format!("{} is wrong at block {}: {}.", NAMES[side], it.block, it.message))
    };
    let unproven = |side: usize| match &standings[side] {
        Standing { doubt: Some(doubt), .. } => {
            Some(format!("{} could not be judged in full: {doubt}.", NAMES[side]))
        }
        Standing { shared, .. } => shared
            .first()
            .map(|it| format!("Both are wrong at block {}: {}.", it.block, it.message)),
    };
    match [fault(0), fault(1)] {
        [Some(a), Some(b)] => format!("Neither is right. {a} {b}"),
        [None, None] => match unproven(0).or_else(|| unproven(1)) {
            Some(why) => format!("Which is right cannot be told. {why}"),
            None => "Up to there each is sound, so the blocks cannot tell which is right. A \
                     hash that you trust, given to --expect, can settle it."
                .into(),
        },
        [a, b] => {
            let (sound, fault) = (usize::from(a.is_some()), a.or(b).unwrap_or_default());
            match unproven(sound) {
                Some(why) => format!("{fault} {why}"),
                None => format!("{} is right. {fault}", NAMES[sound]),
            }
        }
    }
}
