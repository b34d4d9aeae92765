//! `fabreplay snapshot`.

use std::path::PathBuf;
use std::slice;

use clap::{ArgGroup, Args, Subcommand};
use fabreplay_core::query::Ledger;
use fabreplay_core::snapshot::{self, Destination, LedgerutilFiles, Report, Snapshot};
use fabreplay_core::{Error, Outcome, SnapshotError};

use crate::exit::Failure;
use crate::ledger_args::{LedgerArgs, LedgerFlags};
use crate::output::snapshot::Judgement;
use crate::output::{self, snapshot_json};

/// Write, verify and compare Fabric snapshots
#[derive(Subcommand)]
pub enum SnapshotCommand {
    Export(Export),
    Verify(Verify),
    Compare(Compare),
}

/// Write the snapshot that a peer would have taken at any block
///
/// A peer can join from it with `peer channel joinbysnapshot`, and a replay with --from-snapshot.
#[derive(Args)]
#[command(after_help = "Example:\n  fabreplay snapshot export store --at 5000 --out snapshot-5000")]
pub struct Export {
    /// The last block to include [default: the ledger's last]
    #[arg(long, value_name = "N")]
    at: Option<u64>,

    /// A new or empty folder for the files; they appear all together or not at all
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    ledger: LedgerArgs,
}

/// Check a snapshot against its own hashes, and against a ledger
///
/// Whoever changes a snapshot can compute its hashes again, so only --against shows that it is right.
#[derive(Args)]
#[command(
    after_help = "Example:\n  fabreplay snapshot verify completed/trade/5000 --against store"
)]
pub struct Verify {
    /// The snapshot's folder
    #[arg(value_name = "DIR")]
    snapshot: PathBuf,

    #[command(flatten)]
    flags: JudgeFlags,
}

/// List the keys and ids on which two snapshots of one block differ
///
/// With --against, it says which side is right and names the transactions behind each difference.
#[derive(Args)]
#[command(
    after_help = "Example:\n  fabreplay snapshot compare peer0/5000 peer1/5000 --against store"
)]
pub struct Compare {
    /// The first snapshot's folder
    #[arg(value_name = "A")]
    first: PathBuf,

    /// The second snapshot's folder
    #[arg(value_name = "B")]
    second: PathBuf,

    /// Write the JSON files of `ledgerutil compare` into DIR/CHANNEL_BLOCK_comparison
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// How many differences first_diffs_by_height.json lists; 0 for no such file
    #[arg(long, value_name = "N", default_value_t = 10, requires = "out")]
    first_diffs: usize,

    #[command(flatten)]
    flags: JudgeFlags,
}

#[derive(Args)]
#[command(group = ArgGroup::new("about_ledger").multiple(true).requires("against")
    .args(["expect", "from_snapshot", "expect_snapshot", "state_db"]))]
struct JudgeFlags {
    /// A store, or blocks to replay as far as the snapshot's last
    #[arg(long, value_name = "LEDGER", visible_alias = "ledger")]
    against: Option<PathBuf>,

    /// List at most this many differences; all are counted
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten, next_help_heading = "For the ledger")]
    ledger: LedgerFlags,
}

impl SnapshotCommand {
    pub fn run(self) -> Result<Outcome, Failure> {
        match self {
            Self::Export(command) => command.run(),
            Self::Verify(Verify { snapshot, flags }) => flags
                .judge(&[snapshot], |all, ledger| snapshot::verify(&all[0], ledger, flags.limit)),
            Self::Compare(Compare { first, second, out, first_diffs, flags }) => {
                let files = out.map(|folder| LedgerutilFiles { folder, first_diffs });
                flags.judge(&[first, second], |all, ledger| {
                    snapshot::compare([&all[0], &all[1]], ledger, flags.limit, files.as_ref())
                })
            }
        }
    }
}

impl Export {
    fn run(self) -> Result<Outcome, Failure> {
        let out = Destination::new(&self.out).map_err(Error::from)?;
        // Only the block after it shows whether a block file ends here.
        let ledger = self.ledger.open_silently(self.at.map(|at| at.saturating_add(1)))?;
        let export = snapshot::export(&ledger, self.at, &out)?;
        let caveats = output::caveats(ledger.report());
        caveats.iter().chain(&export.warnings).for_each(|warning| output::warn(warning));
        output::print(&match self.json {
            true => snapshot_json::export(&export, ledger.report()),
            false => output::snapshot::export(&export, ledger.report()),
        })?;
        Ok(Outcome::Clean)
    }
}

impl JudgeFlags {
    fn judge(
        &self,
        folders: &[PathBuf],
        judge: impl FnOnce(&[Snapshot], Option<&Ledger>) -> Result<Report, Error>,
    ) -> Result<Outcome, Failure> {
        let opened: Result<Vec<_>, _> = folders.iter().map(|path| Snapshot::open(path)).collect();
        let snapshots = match opened {
            Err(damage @ SnapshotError::Damaged { .. }) => {
                let mut report = Report::default();
                report.findings.push(damage.to_string());
                return self.print(Judgement { snapshots: &[], ledger: None, report: &report });
            }
            other => other.map_err(Error::from)?,
        };
        let open = |path| {
            let paths = slice::from_ref(path);
            self.ledger
                .open_by(None, |options| snapshot::open_ledger(&snapshots[0], paths, options))
        };
        let (ledger, unusable) = match self.against.as_ref().map(open).transpose() {
            Err(error @ Error::NoJudgedBlock { has_findings, .. }) => (
                None,
                Some((format!("nothing was held against the ledger: {error}"), has_findings)),
            ),
            Err(error @ Error::NoSuchChannel { .. }) => {
                let hint = "give --against a ledger of the snapshot's channel";
                return Err(Failure::new(error, Some(hint.into())));
            }
            other => (other?, None),
        };
        let mut report = judge(&snapshots, ledger.as_ref())?;
        match unusable {
            Some((why, true)) => report.findings.push(why),
            Some((why, false)) => report.unchecked.push(why),
            None => {}
        }
        let ledger = ledger.as_ref().map(Ledger::report);
        self.print(Judgement { snapshots: &snapshots, ledger, report: &report })
    }

    fn print(&self, judgement: Judgement) -> Result<Outcome, Failure> {
        output::print(&match self.json {
            true => snapshot_json::judgement(judgement),
            false => output::snapshot::judgement(judgement),
        })?;
        Ok(judgement.report.outcome())
    }
}
