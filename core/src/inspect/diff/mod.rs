//! Where two copies of a channel part, and which of them is right.

mod parting;
mod standing;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::parting::{Walk, edited_blocks, walk};
use self::standing::Standing;
use super::show::store_channels;
use super::value::{Answer, list};
use super::{Chain, Fields};
use crate::audit::best_copies;
use crate::query::Ledger;
use crate::snapshot_format::Snapshot;
use crate::source::Rereadable;
use crate::store::ReadOnlyStore;
use crate::{Error, Options, Outcome};

const NAMES: [&str; 2] = ["A", "B"];

/// How two ledgers compare.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// `Findings` if they differ or a pin fails, and `Incomplete` if a channel shares no block.
    pub outcome: Outcome,
    /// One for each channel that both have.
    pub channels: Vec<Answer>,
    /// Channels that only one has, copies that were passed over, trusted flags, and damage.
    pub warnings: Vec<String>,
}

/// One of the two ledgers.
struct Side {
    source: Rereadable,
    /// The best copy of each channel.
    chains: BTreeMap<String, Chain>,
}

/// Compares every channel that two ledgers, each a store or a source, have in common. Only if the
/// copies part, or there are pins, are they judged.
pub fn diff(a: &Path, b: &Path, options: &Options) -> Result<Comparison, Error> {
    let mut warnings = Vec::new();
    let sides = [Side::open(a, options, &mut warnings)?, Side::open(b, options, &mut warnings)?];
    let [first, second] = sides.each_ref().map(|side| Vec::from_iter(side.chains.keys().cloned()));
    let common: Vec<_> = first.iter().filter(|name| second.contains(name)).cloned().collect();
    match common.len() {
        0 => return Err(Error::NoCommonChannel { first, second }),
        2.. if !options.expect.is_empty() => {
            return Err(Error::SeveralChannels { what: "an expected hash", found: common });
        }
        _ => {}
    }
    for (name, channels) in NAMES.iter().zip([first, second]) {
        let alone = channels.into_iter().filter(|channel| !common.contains(channel));
        warnings.extend(alone.map(|channel| format!("only {name} has the channel {channel:?}")));
    }
    let mut comparison = Comparison { outcome: Outcome::Clean, channels: Vec::new(), warnings };
    if !meets_snapshot_pin(&sides, options)? {
        comparison.outcome = Outcome::Findings;
        comparison.warnings.push("the copies do not start from the expected snapshot".into());
    }
    for channel in &common {
        let chains = sides.each_ref().map(|side| &side.chains[channel]);
        let (outcome, answer) =
            compare(chains, sides.each_ref().map(|side| &side.source.paths[..]), options)?;
        comparison.outcome = comparison.outcome.max(outcome);
        comparison.channels.push(answer);
        for (name, chain) in NAMES.into_iter().zip(chains) {
            let stop = chain.report().and_then(|report| report.stop.as_ref());
            comparison.warnings.extend(stop.map(|stop| format!("in {name}, {stop}")));
            let trusted = chain.report().and_then(|report| report.trusted_from);
            comparison.warnings.extend(trusted.map(|block| {
                format!(
                    "{name} took recorded flags on trust, first in block {block}, and a replay \
                     with --trust-recorded is no audit"
                )
            }));
            comparison.warnings.extend(chain.warnings());
        }
    }
    Ok(comparison)
}

/// Copies that agree are not judged, so nothing else may look at the snapshot.
fn meets_snapshot_pin(sides: &[Side; 2], options: &Options) -> Result<bool, Error> {
    let Some(pin) = options.expect_snapshot else { return Ok(true) };
    let given = options.from_snapshot.as_deref().map(Snapshot::open).transpose()?;
    let chains = sides.iter().flat_map(|side| side.chains.values());
    let stored = chains.filter_map(|chain| Some(chain.report()?.snapshot?.hash));
    let hashes = Vec::from_iter(stored.chain(given.map(|snapshot| snapshot.metadata().hash)));
    Ok(!hashes.is_empty() && hashes.iter().all(|hash| *hash == pin))
}

impl Side {
    fn open(path: &Path, options: &Options, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let (source, mut chains) = (Rereadable::new(&[path.into()])?, BTreeMap::<_, Chain>::new());
        if ReadOnlyStore::is_at(path) {
            for channel in store_channels(path, options)? {
                // A store has its own start, so a snapshot is meant for the other side.
                let options = Options {
                    channel,
                    from_snapshot: None,
                    expect_snapshot: None,
                    ..options.clone()
                };
                let chain = Chain::of_store(Ledger::open(&source.paths, &options)?);
                chains.insert(chain.channel.clone(), chain);
            }
            return Ok(Self { source, chains });
        }
        let found = best_copies(&source.paths, options)?;
        warnings.extend(found.unread.into_iter().chain(found.skipped));
        for copy in found.copies {
            match chains.get(&copy.channel) {
                Some(best) => warnings.push(format!(
                    "compared the copy in {:?}, and not that in {:?}",
                    best.path, copy.path
                )),
                None => _ = chains.insert(copy.channel.clone(), Chain::of_copy(copy)),
            }
        }
        Ok(Self { source, chains })
    }
}

fn compare(
    chains: [&Chain; 2],
    paths: [&[PathBuf]; 2],
    options: &Options,
) -> Result<(Outcome, Answer), Error> {
    let (channel, mut copies, mut extents) = (chains[0].channel(), Vec::new(), Vec::new());
    for (name, chain) in NAMES.into_iter().zip(chains) {
        let (first, last) = chain.ends()?.map(|(first, last)| (first, last.number)).unzip();
        copies.push(fields! {
            "copy": name,
            "first_block": first,
            "last_block": last,
            "path": &*chain.path.to_string_lossy(),
        });
        extents.push(last);
    }
    let Walk { shared, flags, commit_hashes, parting } = walk(chains)?;
    let has_edits = chains.into_iter().flat_map(edited_blocks).next().is_some();
    let standings = match parting.is_some() || has_edits || !options.expect.is_empty() {
        true => {
            let block = parting.as_ref().map(|parting| parting.block);
            Some(standing::of_both(chains, paths, block, options)?)
        }
        false => None,
    };
    let (outcome, mut lines) = match (&parting, shared) {
        (Some(parting), _) => {
            (Outcome::Findings, vec![format!("Channel {channel:?}: {}", parting.words)])
        }
        (None, None) => (
            Outcome::Incomplete,
            vec![format!(
                "Channel {channel:?}: the copies share no block, so nothing was compared."
            )],
        ),
        (None, Some((first, last))) => {
            let mut words =
                format!("Channel {channel:?}: the copies agree on blocks {first} to {last}.");
            let longer = NAMES
                .iter()
                .zip(&extents)
                .filter_map(|(name, end)| Some((name, end.filter(|&end| end > last)?)));
            words.extend(longer.map(|(name, end)| format!(" {name} goes on to block {end}.")));
            (Outcome::Clean, vec![words])
        }
    };
    let (mut right, mut findings) = (None, Vec::<Fields>::new());
    if let Some(standings) = &standings {
        right = standing::right_one(standings).filter(|_| parting.is_some());
        lines.extend(parting.as_ref().map(|_| standing::conclusion(standings)));
        for (name, Standing { own, shared, .. }) in NAMES.into_iter().zip(standings) {
            findings.extend(own.iter().chain(shared).map(|it| {
                fields! {
                    "copy": name,
                    "kind": it.kind.to_string(),
                    "block": it.block,
                    "tx": it.tx,
                    "message": &it.message[..],
                }
            }));
        }
    }
    if parting.is_none() && !findings.is_empty() {
        lines.push(
            if has_edits {
                "But a store holds a block that fails its hash."
            } else {
                "But checking them against the pins gave findings."
            }
            .into(),
        );
    }
    let details = fields! {
        "channel": channel,
        "agree": (outcome != Outcome::Incomplete).then_some(parting.is_none()),
        "right": right,
        "copies": list(copies),
        "flags_compared": flags,
        "commit_hashes_compared": commit_hashes,
        "difference": parting.map(|parting| parting.facts),
    };
    let outcome = if findings.is_empty() { outcome } else { Outcome::Findings };
    let details = [details, fields! { "findings": list(findings) }].concat();
    Ok((outcome, Answer { summary: lines.join("\n"), details }))
}
