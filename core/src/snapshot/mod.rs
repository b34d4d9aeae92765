//! Fabric's snapshots: writing one for any past block, and judging those of others.
//!
//! To start a replay or an audit from one, see [`Options::from_snapshot`](crate::Options).
//!
//! ```
//! use fabreplay_core::snapshot::{self, Snapshot};
//!
//! let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/codes-v2");
//! let received = Snapshot::open(format!("{fixture}/snapshots/45").as_ref())?;
//! let blocks = [format!("{fixture}/peer").into()];
//! let ledger = snapshot::open_ledger(&received, &blocks, &Default::default())?;
//! let report = snapshot::verify(&received, Some(&ledger), 10)?;
//! assert_eq!(report.outcome(), fabreplay_core::Outcome::Clean);
//! # Ok::<(), fabreplay_core::Error>(())
//! ```

mod collections;
mod compare;
mod destination;
mod differences;
mod export;
mod ledgerutil;
mod replayed;
mod report;
#[cfg(test)]
mod tests;
mod verify;

pub use compare::{LedgerutilFiles, compare};
pub use destination::Destination;
pub use export::{Export, export};
pub use report::{Cause, Difference, Report, Writer};
pub use verify::{open_ledger, verify};

pub use crate::snapshot_format::{Metadata, Part, Record, Snapshot};
