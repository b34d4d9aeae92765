//! The bodies of the fuzz targets. Each panics at a fault.
//!
//! Random bytes are seldom a block, so most take their input as a list of edits to a sound file.

mod cluster;
mod edits;
mod files;
mod records;
mod verifier;

pub use cluster::{engines, sparse_blocks, votes};
pub use files::{block_files, configuration, envelopes, snapshots, traces};
pub use verifier::verifier;
