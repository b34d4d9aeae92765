mod fast_peer;
mod idemix;
mod limits;
mod one_byte;
mod peers;
mod public;
mod resume;
mod sparse;
mod tampering;

use std::path::Path;

use super::{ChannelReport, FindingKind, Options, audit};

/// The report on the one copy under `path`.
fn audit_one(path: &Path, options: &Options) -> ChannelReport {
    let mut channels = audit(&[path.into()], None, options).unwrap().channels;
    assert_eq!(channels.len(), 1);
    channels.remove(0)
}

/// The kind, block and transaction of each finding.
fn places(report: &ChannelReport) -> Vec<(FindingKind, u64, Option<u64>)> {
    report.findings.iter().map(|finding| (finding.kind, finding.block, finding.tx)).collect()
}

/// The rows of a tab-separated table, without its header.
pub(crate) fn rows(path: &Path) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().skip(1).map(|line| line.split('\t').map(Into::into).collect()).collect()
}
