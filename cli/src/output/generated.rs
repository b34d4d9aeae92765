//! What `generate` made.

use fabreplay_core::workload::Summary;
use indicatif::{BinaryBytes, HumanCount};

use super::summary::{code_rows, row};

pub fn generated(summary: &Summary) -> String {
    let last_hash = hex::encode(summary.last_block_hash);
    let mut lines = vec![
        format!("Generated channel {}", summary.channel),
        row("blocks", format!("{} ({})", HumanCount(summary.blocks), BinaryBytes(summary.bytes))),
        row("last block", format!("{last_hash} (block {})", summary.blocks - 1)),
        row("transactions", HumanCount(summary.codes.values().sum()).to_string()),
    ];
    lines.extend(code_rows(&summary.codes));
    lines.join("\n") + "\n"
}
