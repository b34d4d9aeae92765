//! Writes a cluster's run as the module `ClusterRecording`. It translates, and judges nothing.

use super::event::{Division, Event, Join};
use super::history::Step;
use crate::trace::baseline::Baseline;
use crate::trace::event as pipeline;
use crate::trace::numbering::Numbers;
use crate::trace::recording::{Recording, set};

/// The model has one namespace that every peer holds.
const SHARED: [&str; 3] = ["", "_lifecycle", "lscc"];

pub(super) fn record<'a>(
    division: &Division,
    (baseline, ledger): (&'a Baseline, &'a [pipeline::Event]),
    steps: &'a [Step],
) -> Recording<'a> {
    let (mut recording, txs) = Recording::of_ledger(baseline, ledger.iter());
    let mut chaincodes = Numbers::default();
    let mut name = |namespace: &'a str| match SHARED.contains(&namespace) {
        true => "\"_lifecycle\"".to_owned(),
        false => format!("\"c{}\"", chaincodes.of(namespace)),
    };
    let blocks = ledger.iter().filter_map(|event| match event {
        pipeline::Event::Prepare(block) => Some(block),
        _ => None,
    });
    let txs = blocks.clone().flat_map(|block| &block.txs).zip(txs).map(|(described, tx)| {
        let names: Vec<_> = described.parts.iter().map(|part| name(&part.namespace)).collect();
        format!("Named({tx}, <<{}>>)", names.join(", "))
    });
    let txs: Vec<_> = txs.collect();
    let events = steps.iter().map(|step| match arguments(&mut recording, &step.event) {
        Some(arguments) => {
            format!("[action |-> {:?}, peer |-> {}, {arguments}]", step.event.action(), step.peer)
        }
        None => r#"[action |-> "Unknown"]"#.to_owned(),
    });
    let events: Vec<_> = events.chain([r#"[action |-> "Compare"]"#.to_owned()]).collect();
    let keys: Vec<_> = recording.numbering.keys.things().iter().map(|key| name(&key.0)).collect();
    let owners = (1..).zip(chaincodes.things()).map(|(number, chaincode)| {
        format!(
            "<<\"c{number}\", {}>>",
            division.owners.get(*chaincode).unwrap_or(&division.others)
        )
    });
    let lines = [
        "---- MODULE ClusterRecording ----".to_owned(),
        "EXTENDS RecordingWords".to_owned(),
        format!("RecordedPeers == 0..{}", division.peers - 1),
        format!("RecordedFallback == {}", division.others),
        format!("RecordedOwners == {}", set(owners)),
        format!("RecordedNamespaces == <<{}>>", keys.join(", ")),
        format!("RecordedWindow == {}", blocks.count()),
        format!("Every == 0..{}", recording.numbering.digests.things().len()),
        format!("RecordedLedger == <<{}>>", txs.join(",\n")),
        format!("Events == <<{}>>", events.join(",\n")),
        "====\n".to_owned(),
    ];
    recording.module = lines.join("\n");
    recording
}

/// `None` if the event names a transaction that the ledger does not have. The model counts blocks
/// from 1, so a height is the number of its last block.
fn arguments<'a>(recording: &mut Recording<'a>, event: &'a Event) -> Option<String> {
    let small = |number: u64| u16::try_from(number).ok();
    Some(match event {
        Event::TakeBlock { block, .. } => {
            format!("block |-> {}", small(block.block.checked_add(1)?)?)
        }
        Event::Vote(vote) => {
            format!("tx |-> {}, code |-> {:?}", recording.position(vote.tx)?, vote.code.0)
        }
        Event::Receive { tx, voter } => {
            format!("tx |-> {}, voter |-> {}", recording.position(*tx)?, small(*voter as u64)?)
        }
        Event::Decide { tx, code, updates } => {
            let (tx, code) = (recording.position(*tx)?, &code.0);
            format!("tx |-> {tx}, code |-> {code:?}, updates |-> {}", recording.updates(updates))
        }
        Event::Commit { height, txs, .. } => {
            let txs = txs.iter().map(|&tx| Some(recording.position(tx)?.to_string()));
            format!(
                "block |-> {}, txs |-> {}",
                small(*height)?,
                set(txs.collect::<Option<Vec<_>>>()?)
            )
        }
        Event::Join(Join { height, .. }) | Event::End { height } => {
            format!("block |-> {}", small(*height)?)
        }
        Event::Crash => "block |-> 0".to_owned(),
        Event::Unmodelled { .. } => return None,
    })
}
