//! Audits a channel into a store, and then asks that store which chaincodes have keys.
//!
//! `cargo run --example audit_and_ask -- fixtures/codes-v2/peer`

use std::path::PathBuf;
use std::process::ExitCode;

use fabreplay_core::query::{Keys, Ledger};
use fabreplay_core::{Options, Outcome, audit};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let sources: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let (store, options) = (tempfile::tempdir()?, Options::default());

    let report = audit(&sources, Some(store.path()), &options)?;
    for copy in &report.channels {
        println!("{}: {} transactions, {:?}", copy.channel, copy.transactions, copy.outcome());
        for finding in &copy.findings {
            println!("  block {} ({}): {}", finding.block, finding.kind, finding.message);
        }
    }
    // `Incomplete` has no findings, and is not clean either.
    if report.outcome() != Outcome::Clean {
        return Ok(ExitCode::FAILURE);
    }

    let ledger = Ledger::open(&[store.path().into()], &options)?;
    for chaincode in ledger.chaincodes().keys() {
        let keys = Keys::with_prefix(chaincode, b"");
        let count = ledger.state(&keys, None)?.try_fold(0, |count, key| key.map(|_| count + 1))?;
        println!("{count:>6} keys in {chaincode:?}");
    }
    Ok(ExitCode::SUCCESS)
}
