//! A report as JSON. These types are a contract with scripts, so they stand apart from the core's.

use std::collections::{BTreeMap, BTreeSet};

use fabreplay_core::{ChannelReport, Filter, Finding, Outcome, Report};
use serde::Serialize;
use serde_json::Value;

use super::answer::json::harmless;

#[derive(Serialize)]
pub(super) struct ReportJson<'a> {
    outcome: &'static str,
    channels: Vec<ChannelJson<'a>>,
    unchecked: &'a [String],
    warnings: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    timings: Option<Value>,
}

#[derive(Serialize)]
pub(super) struct ChannelJson<'a> {
    channel: &'a str,
    path: String,
    outcome: &'static str,
    state_db: String,
    chaincodes: Option<FilterJson<'a>>,
    snapshot: Option<SnapshotJson>,
    first_block: Option<u64>,
    first_block_hash: Option<String>,
    first_block_pinned: bool,
    last_block: Option<u64>,
    last_block_hash: Option<String>,
    pinned: bool,
    pinned_to: Option<u64>,
    resumed_after: Option<u64>,
    commit_hash: Option<String>,
    blocks: u64,
    transactions: u64,
    codes: BTreeMap<String, u64>,
    compared: u64,
    commit_hashes_compared: u64,
    assumed: u64,
    trusted_from: Option<u64>,
    findings: Vec<FindingJson<'a>>,
    unchecked: &'a [String],
    warnings: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FilterJson<'a> {
    Only(&'a BTreeSet<String>),
    AllBut(&'a BTreeSet<String>),
}

#[derive(Serialize)]
struct SnapshotJson {
    block: u64,
    hash: String,
    pinned: bool,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    kind: String,
    block: u64,
    tx: Option<u64>,
    message: &'a str,
}

pub fn json(report: &Report) -> String {
    pretty(&report_json(report))
}

pub fn json_with_timings(report: &Report, timings: Value) -> String {
    pretty(&ReportJson { timings: Some(timings), ..report_json(report) })
}

pub(super) fn pretty(value: &impl Serialize) -> String {
    harmless(serde_json::to_string_pretty(value).expect("a report is plain data")) + "\n"
}

pub(super) fn report_json(report: &Report) -> ReportJson<'_> {
    ReportJson {
        outcome: outcome(report.outcome()),
        channels: report.channels.iter().map(channel).collect(),
        unchecked: &report.unchecked,
        warnings: &report.warnings,
        timings: None,
    }
}

pub fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Clean => "clean",
        Outcome::Incomplete => "incomplete",
        Outcome::Findings => "findings",
    }
}

pub(super) fn channel(report: &ChannelReport) -> ChannelJson<'_> {
    ChannelJson {
        channel: &report.channel,
        path: report.path.to_string_lossy().into(),
        outcome: outcome(report.outcome()),
        state_db: report.state_db.to_string(),
        chaincodes: report.filter.as_ref().map(filter),
        snapshot: report.snapshot.map(|start| SnapshotJson {
            block: start.block,
            hash: hex::encode(start.hash),
            pinned: start.is_pinned,
        }),
        first_block: report.first_block.map(|(number, _)| number),
        first_block_hash: report.first_block.map(|(_, hash)| hex::encode(hash)),
        first_block_pinned: report.first_is_pinned,
        last_block: report.last_block.map(|(number, _)| number),
        last_block_hash: report.last_block.map(|(_, hash)| hex::encode(hash)),
        pinned: report.last_is_pinned,
        pinned_to: report.pinned_to,
        resumed_after: report.resumed_after,
        commit_hash: report.commit_hash.map(hex::encode),
        blocks: report.blocks,
        transactions: report.transactions,
        codes: report.codes.iter().map(|(code, count)| (code.to_string(), *count)).collect(),
        compared: report.compared,
        commit_hashes_compared: report.commit_hashes_compared,
        assumed: report.assumed,
        trusted_from: report.trusted_from,
        findings: report.findings.iter().map(finding).collect(),
        unchecked: &report.unchecked,
        warnings: &report.warnings,
    }
}

pub(super) fn filter(filter: &Filter) -> FilterJson<'_> {
    match filter {
        Filter::Only(names) => FilterJson::Only(names),
        Filter::AllBut(names) => FilterJson::AllBut(names),
    }
}

fn finding(finding: &Finding) -> FindingJson<'_> {
    let Finding { kind, block, tx, message, .. } = finding;
    FindingJson { kind: kind.to_string(), block: *block, tx: *tx, message }
}
