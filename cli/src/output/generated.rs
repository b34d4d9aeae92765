//! What `generate` made.

use fabreplay_core::Code;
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
    let aborted = summary.aborted;
    if aborted.total() > 0 {
        let kinds = [
            (aborted.in_simulation, "in simulation"),
            (aborted.in_ordering, "in ordering, for an outdated read"),
            (aborted.in_reordering, "by reordering"),
        ];
        let total = HumanCount(aborted.total()).to_string();
        lines.push(row("aborted", format!("{total}, which are in no block")));
        lines.extend(kinds.iter().filter(|(count, _)| *count > 0).map(|(count, kind)| {
            row("", format!("{:>1$}  {kind}", HumanCount(*count).to_string(), total.len()))
        }));
        let submitted = summary.codes.values().sum::<u64>() + aborted.total();
        let valid = summary.codes.get(&Code::VALID).copied().unwrap_or(0);
        let share = 100.0 * valid as f64 / submitted as f64;
        lines.push(row("valid", format!("{share:.1}% of the {} submitted", HumanCount(submitted))));
    }
    lines.join("\n") + "\n"
}
