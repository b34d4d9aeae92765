//! What the snapshot commands tell a person.

use fabreplay_core::snapshot::{Difference, Export, Metadata, Part, Record, Report, Snapshot};
use fabreplay_core::{ChannelReport, Outcome};
use indicatif::HumanCount;

use super::summary::{ends, row};
use super::text::{counted, joined};
use crate::notation::{show_bytes, show_key};

/// How much of a value is shown.
const PREVIEW_BYTES: usize = 48;

/// One snapshot that was verified, two that were compared, or none that could be opened.
#[derive(Clone, Copy)]
pub struct Judgement<'a> {
    pub snapshots: &'a [Snapshot],
    pub ledger: Option<&'a ChannelReport>,
    pub report: &'a Report,
}

pub fn export(export: &Export, source: &ChannelReport) -> String {
    let mut lines = [ledger(source), snapshot("Wrote the snapshot", &export.metadata)].concat();
    let width = export.records.iter().map(|(_, count)| HumanCount(*count).to_string().len()).max();
    lines.extend(export.records.iter().enumerate().map(|(index, (part, count))| {
        let (count, width) = (HumanCount(*count).to_string(), width.unwrap_or(0));
        row(if index == 0 { "records" } else { "" }, format!("{count:>width$}  {}", part.name()))
    }));
    lines.push(String::new());
    lines.push(match export.covered_files.is_empty() {
        true => format!(
            "No block file can be archived yet: none is known to end by block {}.",
            export.metadata.last_block
        ),
        false => {
            "A replay or a peer that starts from it needs none of these block files. The node that \
                  wrote them still does, and so does an audit from the genesis block:"
                .into()
        }
    });
    lines.extend(export.covered_files.iter().map(|path| format!("  {}", path.display())));
    joined(lines)
}

pub fn judgement(judgement: Judgement) -> String {
    let Judgement { snapshots, report, .. } = judgement;
    let is_pair = snapshots.len() == 2;
    let titles = if is_pair { &["First snapshot", "Second snapshot"][..] } else { &["Snapshot"] };
    let described = titles.iter().zip(snapshots).map(|(title, s)| snapshot(title, s.metadata()));
    let mut lines: Vec<_> = described.flatten().collect();
    lines.extend(judgement.ledger.into_iter().flat_map(ledger));
    lines.push(String::new());

    lines.extend(report.findings.iter().map(|text| format!("finding: {text}")));
    lines.extend(report.differences.iter().flat_map(|found| difference(found, is_pair)));
    let unlisted = report.difference_count - report.differences.len() as u64;
    lines.extend((unlisted > 0).then(|| format!("and {} more (--limit)", HumanCount(unlisted))));
    lines.extend(report.unchecked.iter().map(|text| format!("not judged: {text}")));
    lines.extend(report.warnings.iter().map(|text| format!("warning: {text}")));
    lines.extend(report.written.iter().map(|path| format!("Wrote {}", path.display())));
    lines.push(conclusion(judgement));
    joined(lines)
}

fn conclusion(Judgement { snapshots, ledger, report }: Judgement) -> String {
    let records = counted(report.records, "record", "records");
    match (report.outcome(), snapshots.len(), ledger) {
        (Outcome::Findings, ..) => {
            let counts = [
                (report.findings.len() as u64, "finding", "findings"),
                (report.difference_count, "difference", "differences"),
            ];
            let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
            let counts: Vec<_> =
                counts.map(|(count, one, many)| counted(count, one, many)).collect();
            format!("Not clean: {}.", counts.join(" and "))
        }
        (Outcome::Incomplete, ..) => "Incomplete: no finding, but not all could be judged.".into(),
        (_, 2, _) => format!(
            "The same, in all {records}. That does not show that they are right; `snapshot verify \
             --against` does."
        ),
        (_, _, Some(ledger)) => {
            let trusted = taken_on_trust(ledger, snapshots[0].metadata().last_block);
            format!("Clean. All {records} are those that the blocks give.{trusted}")
        }
        (_, _, None) => format!(
            "Every file has its hash, and all {records} are well formed. This shows only that the \
             snapshot is consistent with itself. To see whether it is right, use --against LEDGER."
        ),
    }
}

/// What the ledger as of `block` rests on, as further sentences.
fn taken_on_trust(ledger: &ChannelReport, block: u64) -> String {
    let start = ledger.snapshot.map_or(String::new(), |start| {
        let pin = match start.is_pinned {
            true => "which is pinned",
            false => "which is not pinned (--expect-snapshot), and is taken on trust",
        };
        format!(" The ledger itself starts from a snapshot at block {}, {pin}.", start.block)
    });
    start
        + &match ledger.pinned_to {
            Some(pinned) if pinned >= block => String::new(),
            Some(pinned) => format!(" The blocks are pinned only up to {pinned}."),
            None => " No pin (--expect) shows that these blocks are of the right chain.".into(),
        }
}

fn snapshot(title: &str, metadata: &Metadata) -> Vec<String> {
    let Metadata { channel, path, last_block, .. } = metadata;
    vec![
        format!("{title} of channel {channel} in {}", path.display()),
        row("snapshot hash", hex::encode(metadata.hash)),
        row(
            "last block",
            format!("{} (block {last_block})", hex::encode(metadata.last_block_hash)),
        ),
        row("commit hash", metadata.commit_hash.map_or("none".into(), hex::encode)),
        row("state db", metadata.state_db.to_string()),
    ]
}

fn ledger(report: &ChannelReport) -> Vec<String> {
    [vec![format!("Ledger in {}", report.path.display())], ends(report)].concat()
}

fn difference(difference: &Difference, is_pair: bool) -> Vec<String> {
    let spelling = if difference.is_only_spelling() { ", in its JSON's spelling only" } else { "" };
    let subject = match (difference.part, &*difference.namespace) {
        (Part::PublicState, name) if !name.is_empty() => {
            format!("key {} in {name:?}", show_key(&difference.key))
        }
        _ => difference.subject(),
    };
    let mut lines = vec![format!("differs: {subject}{spelling}")];
    let labels = if is_pair { ["first", "second"] } else { ["snapshot", "ledger"] };
    let metadata = difference.sides.each_ref().map(|side| side.as_ref().map(|r| &r.metadata));
    for (index, (label, side)) in labels.into_iter().zip(&difference.sides).enumerate() {
        let mut text = side.as_ref().map_or("absent".into(), |r| record(r, difference.part));
        if let [Some(a), Some(b)] = metadata
            && a != b
        {
            text += &match [a, b][index] {
                bytes if bytes.is_empty() => ", with no metadata".into(),
                bytes => format!(", with metadata {}", show_bytes(bytes)),
            };
        }
        if let Some(cause) = difference.cause.as_ref().filter(|_| is_pair) {
            text += if cause.is_right[index] { " (as in the ledger)" } else { " (wrong)" };
        }
        lines.push(row(label, text));
    }
    let writers = difference.cause.iter().flat_map(|cause| &cause.transactions);
    lines.extend(writers.map(|tx| {
        let id = tx.id.as_deref().unwrap_or("no id");
        row("transaction", format!("{} {id} {}", tx.position, tx.code))
    }));
    lines
}

fn record(Record { value, version, .. }: &Record, part: Part) -> String {
    let start = &value[..value.len().min(PREVIEW_BYTES)];
    let rest = match value.len() > start.len() {
        true => format!("... ({} bytes)", HumanCount(value.len() as u64)),
        false => String::new(),
    };
    let shown = match part {
        Part::TransactionIds => return "listed".into(),
        Part::PrivateHashes => format!("hash {}{rest}", hex::encode(start)),
        _ => show_bytes(start) + &rest,
    };
    version.map_or(shown.clone(), |version| format!("{shown} at version {version}"))
}
