//! What the snapshot commands tell a script.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use fabreplay_core::ChannelReport;
use fabreplay_core::snapshot::{Difference, Export, Metadata, Part, Record};
use serde_json::{Map, Value, json};

use super::answer::json::{Bytes, to_json};
use super::json::{channel, outcome};
use super::snapshot::Judgement;

pub fn export(export: &Export, ledger: &ChannelReport) -> String {
    let records = export.records.iter().map(|(part, count)| (part.name().into(), json!(count)));
    let files = export.covered_files.iter().map(|path| path.to_string_lossy());
    text_of(&json!({
        "snapshot": metadata(&export.metadata),
        "records": records.collect::<Map<_, _>>(),
        "covered_files": files.collect::<Vec<_>>(),
        "warnings": export.warnings,
        "ledger": channel(ledger),
    }))
}

pub fn judgement(Judgement { snapshots, ledger, report }: Judgement) -> String {
    text_of(&json!({
        "outcome": outcome(report.outcome()),
        "snapshots": snapshots.iter().map(|s| metadata(s.metadata())).collect::<Vec<_>>(),
        "ledger": ledger.map(channel),
        "records": report.records,
        "findings": report.findings,
        "difference_count": report.difference_count,
        "differences": report.differences.iter().map(difference).collect::<Vec<_>>(),
        "unchecked": report.unchecked,
        "warnings": report.warnings,
        "written": report.written.as_ref().map(|path| path.to_string_lossy()),
    }))
}

fn metadata(metadata: &Metadata) -> Value {
    json!({
        "path": metadata.path.to_string_lossy(),
        "hash": hex::encode(metadata.hash),
        "channel": metadata.channel,
        "last_block": metadata.last_block,
        "last_block_hash": hex::encode(metadata.last_block_hash),
        "commit_hash": metadata.commit_hash.map(hex::encode),
        "state_db": metadata.state_db.to_string(),
    })
}

fn difference(difference: &Difference) -> Value {
    let cause = difference.cause.as_ref();
    let transactions = cause.iter().flat_map(|cause| &cause.transactions).map(|tx| {
        let (block, index, code) = (tx.position.block, tx.position.tx, tx.code.to_string());
        json!({"block": block, "tx": index, "txid": tx.id, "code": code})
    });
    let is_hash = difference.part == Part::PrivateHashes;
    let sides = difference.sides.iter().map(|side| side.as_ref().map(|r| record(r, is_hash)));
    let mut fields = json!(Bytes { name: "key", bytes: &difference.key, is_hash });
    fields["part"] = json!(difference.part.name());
    fields["namespace"] = json!(difference.namespace);
    fields["sides"] = sides.collect();
    fields["right"] = json!(cause.map(|cause| cause.is_right));
    fields["transactions"] = transactions.collect();
    fields
}

fn record(record: &Record, is_hash: bool) -> Value {
    let mut fields = json!(Bytes { name: "value", bytes: &record.value, is_hash });
    fields["metadata_base64"] = json!(BASE64.encode(&record.metadata));
    fields["block"] = json!(record.version.map(|version| version.block));
    fields["tx"] = json!(record.version.map(|version| version.tx));
    fields
}

fn text_of(value: &Value) -> String {
    to_json(value) + "\n"
}
