//! The audit's result, and what the figures leave out.

use fabreplay_core::report::Figures;
use fabreplay_core::{ChannelReport, Outcome};

use super::page::{Part, Section};
use super::units::{clipped, count};
use crate::output::{counted, escaped, summary};

/// Of each of findings, warnings and what was not judged. A forged ledger can have a million.
const MAX_LISTED: usize = 100;
const MAX_FACT_CHARS: usize = 600;

/// The result with its lists cut short, and how many items that dropped.
pub fn abridged(audit: &ChannelReport) -> (ChannelReport, u64) {
    let length = |it: &ChannelReport| it.findings.len() + it.unchecked.len() + it.warnings.len();
    let mut short = audit.clone();
    short.findings.truncate(MAX_LISTED);
    short.unchecked.truncate(MAX_LISTED);
    short.warnings.truncate(MAX_LISTED);
    let dropped = length(audit) - length(&short);
    (short, dropped as u64)
}

pub fn conclusion(audit: &ChannelReport) -> String {
    summary::conclusion(audit.outcome(), std::slice::from_ref(audit))
}

pub fn section(audit: &ChannelReport, figures: &Figures) -> Section {
    let (short, dropped) = abridged(audit);
    let facts = summary::facts(&short).into_iter();
    let facts = facts.map(|(label, text)| (label, clipped(escaped(&text), MAX_FACT_CHARS)));
    let mut parts = vec![Part::Facts(facts.collect())];
    if dropped > 0 {
        let text = format!("{} more are left out here. An audit lists them all.", count(dropped));
        parts.push(Part::Text(text));
    }
    parts.extend(limits(audit, figures).into_iter().map(Part::Text));
    let note = "The audit covers the blocks, and not the peer's state database.";
    parts.push(Part::Note(note.into()));
    Section { name: "Audit", title: "The audit", parts }
}

fn limits(audit: &ChannelReport, figures: &Figures) -> Vec<String> {
    let mut limits = Vec::new();
    if let Some(last) = summary::stopped_at(audit) {
        limits.push(format!("The ledger could be replayed only as far as block {last}."));
    }
    if audit.outcome() == Outcome::Findings {
        limits.push("The figures follow our own verdicts, and not the recorded ones.".into());
    }
    let ends = audit.first_block.zip(audit.last_block).map(|(first, last)| first.0..=last.0);
    if let Some(blocks) = figures.blocks.as_ref().filter(|&it| Some(it) != ends.as_ref()) {
        let (first, last) = (blocks.start(), blocks.end());
        limits.push(format!("The figures below cover only blocks {first} to {last}."));
    }
    let transactions = |number| counted(number, "transaction", "transactions");
    if figures.not_held > 0 {
        limits.push(format!(
            "The figures leave out {} of other chaincodes, except in the sizes of blocks.",
            transactions(figures.not_held)
        ));
    }
    if figures.partly_held > 0 {
        limits.push(format!(
            "The store lacks some read-write sets of {}. The values in those count as keys.",
            transactions(figures.partly_held)
        ));
    }
    limits
}
