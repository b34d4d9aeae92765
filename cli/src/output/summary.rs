//! A report for a person.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fabreplay_core::{ChannelReport, Code, Finding, Hash, Outcome, Report, StateDb};
use indicatif::HumanCount;

use super::progress::Speed;
use super::text::{counted, joined};

pub fn summary(report: &Report, speed: &Speed) -> String {
    summary_with(report, Vec::new(), speed)
}

/// `more` lines stand between the channels and the conclusion.
pub(super) fn summary_with(report: &Report, more: Vec<String>, speed: &Speed) -> String {
    let mut lines: Vec<_> = report.channels.iter().flat_map(channel).chain(more).collect();
    lines.extend(report.unchecked.iter().map(|text| format!("not read: {text}")));
    lines.extend(report.warnings.iter().map(|warning| format!("warning: {warning}")));
    let has_trusted = report.channels.iter().any(|channel| channel.trusted_from.is_some());
    let verb = if has_trusted { "Replayed" } else { "Judged" };
    lines.push(format!(
        "{}. {verb} {} in {:.2} s, {} a second.",
        conclusion(report.outcome(), &report.channels),
        counted(speed.transactions, "transaction", "transactions"),
        speed.elapsed.as_secs_f64(),
        speed.per_second()
    ));
    lines.push("This covers the blocks, and not the peer's state database.".into());
    joined(lines)
}

/// Why answers from this ledger may not be those of an honest peer.
pub fn caveats(report: &ChannelReport) -> Vec<String> {
    let findings = report.findings.first().map(|first| {
        let count = counted(report.findings.len() as u64, "finding", "findings");
        format!("the ledger has {count}, starting with {}", finding(first))
    });
    let stop = stopped_at(report)
        .map(|last| format!("the ledger could be replayed only as far as block {last}"));
    let stop = stop.or_else(|| report.stop.clone());
    let scope = report
        .filter
        .as_ref()
        .map(|filter| format!("the store has the reads, writes and state of {filter}"));
    let scope = scope.into_iter().chain(report.missing_history());
    findings.into_iter().chain(stop).chain(scope).chain(report.unchecked.clone()).collect()
}

/// The last block, if a finding lies beyond it.
pub(super) fn stopped_at(report: &ChannelReport) -> Option<u64> {
    let last = report.last_block.map(|(number, _)| number);
    last.filter(|&last| report.findings.iter().any(|finding| finding.block > last))
}

pub(super) fn conclusion(outcome: Outcome, channels: &[ChannelReport]) -> String {
    let findings = channels.iter().map(|channel| channel.findings.len() as u64).sum();
    match outcome {
        Outcome::Clean if channels.iter().any(|channel| channel.stop.is_some()) => {
            "Clean as far as the store goes, but a run could add no more".into()
        }
        Outcome::Clean if channels.iter().any(|channel| channel.filter.is_some()) => {
            "Clean, as far as these chaincodes go".into()
        }
        Outcome::Clean => "Clean".into(),
        Outcome::Incomplete if channels.iter().any(|c| c.trusted_from.is_some()) => {
            "Not an audit: no finding, but recorded flags were trusted".into()
        }
        Outcome::Incomplete => "Incomplete: no finding, but not all could be judged".into(),
        Outcome::Findings => format!("Not clean: {}", counted(findings, "finding", "findings")),
    }
}

/// Where a result starts and ends, and whether pins vouch for that.
pub(super) fn ends(report: &ChannelReport) -> Vec<String> {
    let end = |label, (number, hash): (u64, Hash), is_pinned| {
        let pin = if is_pinned { "pinned" } else { "not pinned" };
        row(label, format!("{} (block {number}, {pin})", hex::encode(hash)))
    };
    let start = report.snapshot.map(|s| end("snapshot", (s.block, s.hash), s.is_pinned));
    let mut lines = Vec::from_iter(start);
    if let (Some(first), Some(last)) = (report.first_block, report.last_block) {
        let label = if first.0 == 0 { "genesis" } else { "first block" };
        lines.push(end(label, first, report.first_is_pinned));
        lines.push(end("last block", last, report.last_is_pinned));
    }
    lines
}

fn channel(report: &ChannelReport) -> Vec<String> {
    let mut lines = vec![format!("Channel {} in {}", report.channel, report.path.display())];
    let resumed = report.resumed_after.map(|tip| format!(", going on after block {tip}"));
    lines.push(row(
        "blocks",
        format!("{}{}", HumanCount(report.blocks), resumed.unwrap_or_default()),
    ));
    lines.extend(ends(report));
    if report.state_db != StateDb::default() {
        lines.push(row("state db", report.state_db.to_string()));
    }
    if let Some(filter) = &report.filter {
        lines.push(row("chaincodes", format!("{filter}; the rest is NOT_VALIDATED")));
    }
    if let Some(block) = report.trusted_from {
        lines.push(row(
            "trusted",
            format!("recorded flags, first in block {block}: this is no audit"),
        ));
    }
    lines.push(row("commit hash", report.commit_hash.map_or("none".into(), hex::encode)));
    lines.push(row("transactions", HumanCount(report.transactions).to_string()));
    lines.extend(code_rows(&report.codes));
    let flags = counted(report.compared, "recorded flag", "recorded flags");
    let hashes = counted(report.commit_hashes_compared, "commit hash", "commit hashes");
    lines.push(row("compared", format!("{flags} and {hashes}")));
    lines.extend(report.findings.iter().map(|found| row("finding", finding(found))));
    lines.extend(report.unchecked.iter().map(|text| row("not judged", text.clone())));
    lines.extend(report.warnings.iter().map(|text| row("warning", text.clone())));
    lines.push(String::new());
    lines
}

/// Where the text of a row begins.
const TEXT_COLUMN: usize = 16;

pub(super) fn row(label: &str, text: String) -> String {
    format!("{:<TEXT_COLUMN$}{text}", format!("  {label}"))
}

/// The labelled rows of a channel's summary, for another layout.
pub(super) fn facts(report: &ChannelReport) -> Vec<(String, String)> {
    let lines = channel(report);
    let rows = lines.iter().skip(1).filter_map(|line| line.split_at_checked(TEXT_COLUMN));
    let labelled = rows.filter(|(label, _)| !label.trim().is_empty());
    let place = ("ledger".into(), report.path.display().to_string());
    [place]
        .into_iter()
        .chain(labelled.map(|(label, text)| (label.trim().into(), text.into())))
        .collect()
}

/// VALID first, and then the most frequent.
pub(super) fn code_rows(codes: &BTreeMap<Code, u64>) -> impl Iterator<Item = String> {
    let mut codes: Vec<_> = codes.iter().collect();
    codes.sort_by_key(|(code, count)| (code.0 != 0, Reverse(**count)));
    let width = codes.iter().map(|(_, count)| HumanCount(**count).to_string().len()).max();
    codes.into_iter().map(move |(code, count)| {
        row("", format!("{:>1$}  {code}", HumanCount(*count).to_string(), width.unwrap_or(0)))
    })
}

fn finding(Finding { kind, block, tx, message, .. }: &Finding) -> String {
    let tx = tx.map_or(String::new(), |tx| format!(", transaction {tx}"));
    format!("block {block}{tx} ({kind}): {message}")
}
