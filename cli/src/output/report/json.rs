//! A report as JSON. Its names are a contract with scripts, so they stand apart from the core's.

use fabreplay_core::ChannelReport;
use fabreplay_core::report::{
    Chaincode, Codes, Conflicts, Cut, Cuts, Distances, Figures, HotKey, Part, Subject, Tally,
    Timeline, Traffic,
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::advice::tips;
use super::audit::abridged;
use super::units::instant;
use crate::output::answer::json::{Bytes, harmless};
use crate::output::json::{ChannelJson, channel};

pub const START: &str = "{\n  \"fabreplay_report\": ";
const FORMAT: u32 = 1;

#[derive(Serialize)]
struct ReportJson<'a> {
    fabreplay_report: u32,
    audit: ChannelJson<'a>,
    audit_items_left_out: u64,
    first_block: Option<u64>,
    last_block: Option<u64>,
    not_held: u64,
    partly_held: u64,
    total: Value,
    rates: Value,
    chaincodes: Vec<Value>,
    other_chaincodes: Value,
    conflicts: Value,
    blocks: Value,
    advice: Vec<Value>,
}

pub fn render(audit: &ChannelReport, figures: &Figures) -> String {
    let (short, audit_items_left_out) = abridged(audit);
    let advice = tips(audit, figures).into_iter().map(|tip| {
        json!({"kind": tip.kind, "title": tip.title, "text": tip.text, "command": tip.command})
    });
    let report = ReportJson {
        fabreplay_report: FORMAT,
        audit: channel(&short),
        audit_items_left_out,
        first_block: figures.blocks.as_ref().map(|blocks| *blocks.start()),
        last_block: figures.blocks.as_ref().map(|blocks| *blocks.end()),
        not_held: figures.not_held,
        partly_held: figures.partly_held,
        total: traffic(&figures.total),
        rates: rates(&figures.timeline),
        chaincodes: figures.chaincodes.iter().map(chaincode).collect(),
        other_chaincodes: traffic(&figures.other_chaincodes),
        conflicts: conflicts(&figures.conflicts),
        blocks: blocks(&figures.cuts),
        advice: advice.collect(),
    };
    harmless(serde_json::to_string_pretty(&report).expect("a report is plain data")) + "\n"
}

/// One object with the fields of both.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut first, second) {
        fields.extend(more);
    }
    first
}

fn codes(codes: &Codes) -> Value {
    let counts = codes.ranked().into_iter().map(|(code, count)| (code.to_string(), count.into()));
    json!({"transactions": codes.total(), "codes": Map::from_iter(counts)})
}

fn traffic(traffic: &Traffic) -> Value {
    let (bytes, endorsements) = (&traffic.bytes, &traffic.endorsements);
    let fields = json!({
        "read_only": {"transactions": traffic.read_only, "bytes": traffic.read_only_bytes},
        "bytes": {
            "total": bytes.total(),
            "invalid": bytes.invalid,
            "parts": Map::from_iter(Part::ALL.map(|part| (part_name(part).into(), bytes[part].into()))),
            "saved_by_threshold_signature": bytes.saved_by_threshold,
            "saved_by_ordering_ids": bytes.saved_by_ordering_ids,
        },
        "endorsements": {
            "transactions": endorsements.transactions,
            "carried": endorsements.carried,
            "spare": endorsements.spare,
            "spare_bytes": endorsements.spare_bytes,
            "transactions_with_spare": endorsements.transactions_with_spare,
            "unknown": endorsements.unknown,
        },
    });
    merged(codes(&traffic.codes), fields)
}

fn part_name(part: Part) -> &'static str {
    match part {
        Part::Certificates => "certificates",
        Part::Signatures => "signatures",
        Part::Arguments => "arguments",
        Part::Values => "values",
        Part::Keys => "keys",
        Part::Events => "events",
        Part::Configuration => "configuration",
        Part::Other => "other",
    }
}

fn chaincode(chaincode: &Chaincode) -> Value {
    let functions = chaincode.functions.iter().map(|function| {
        let name = Bytes { name: "function", bytes: &function.name, is_hash: false };
        merged(json!(name), codes(&function.codes))
    });
    let fields = json!({
        "chaincode": chaincode.name,
        "functions": Vec::from_iter(functions),
        "other_functions": codes(&chaincode.other_functions),
    });
    merged(fields, traffic(&chaincode.traffic))
}

fn rates(timeline: &Timeline) -> Value {
    let seconds = timeline.bin_millis as f64 / 1000.0;
    let bins = (0..).zip(&timeline.bins).map(|(index, bin)| {
        json!({
            "start": instant(timeline.start_millis + index * timeline.bin_millis),
            "transactions": bin.transactions,
            "valid": bin.valid,
            "per_second": bin.transactions as f64 / seconds,
            "valid_per_second": bin.valid as f64 / seconds,
        })
    });
    json!({
        "bin_seconds": seconds,
        "bins": Vec::from_iter(bins),
        "strays": timeline.strays,
        "untimed": timeline.untimed,
    })
}

fn distances(lost: Distances) -> Value {
    json!({
        "lost": lost.total(),
        "within_block": lost.within_block,
        "across_blocks": lost.across_blocks,
        "unknown": lost.unknown,
    })
}

fn conflicts(conflicts: &Conflicts) -> Value {
    let fields = json!({
        "readers_within_block": conflicts.readers_within_block,
        "bytes_across_blocks": conflicts.bytes_across_blocks,
        "without_key": conflicts.without_key,
        "distinct_keys": conflicts.distinct_keys,
        "keys": Vec::from_iter(conflicts.keys.iter().map(hot_key)),
    });
    merged(distances(conflicts.lost), fields)
}

fn hot_key(hot: &HotKey) -> Value {
    let subject = match &hot.subject {
        Subject::Key { collection, key, .. } => {
            let key = Bytes { name: "key", bytes: key, is_hash: collection.is_some() };
            merged(json!(key), json!({"collection": collection}))
        }
        Subject::Range { start, end, .. } => json!({"range": {"start": start, "end": end}}),
    };
    let fields = json!({
        "chaincode": hot.subject.chaincode(),
        "missed_at_most": hot.missed,
        "rewriters": hot.rewriters,
        "example": {"block": hot.example.block, "tx": hot.example.tx},
    });
    merged(merged(subject, fields), distances(hot.lost))
}

fn tally(tally: &Tally) -> Value {
    json!({
        "blocks": tally.blocks,
        "transactions": tally.transactions,
        "mean_fill": tally.mean_fill(),
        "by_fill": tally.by_fill,
    })
}

fn blocks(cuts: &Cuts) -> Value {
    let name = |cut| match cut {
        Cut::Count => "count",
        Cut::Bytes => "bytes",
        Cut::Timeout => "timeout",
        Cut::Configuration => "configuration",
        Cut::Unknown => "unknown",
    };
    let periods = cuts.periods.iter().map(|period| {
        json!({
            "first_block": period.first_block,
            "last_block": period.last_block,
            "max_transactions": period.limits.transactions,
            "max_bytes": period.limits.bytes,
            "timeout_seconds": period.limits.timeout.as_secs_f64(),
            "mean_fill": period.total().mean_fill(),
        })
    });
    let fields = json!({
        "cut_by": Map::from_iter(Cut::ALL.map(|cut| (name(cut).into(), tally(&cuts[cut])))),
        "configuration_blocks": cuts.configuration_blocks,
        "limits": Vec::from_iter(periods),
        "earlier_limits": cuts.earlier_periods,
    });
    merged(tally(&cuts.total()), fields)
}
