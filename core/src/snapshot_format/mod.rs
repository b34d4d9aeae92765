//! The files of a Fabric snapshot: reading them with suspicion, and writing them as a peer does.

mod error;
mod folder;
mod metadata;
mod reader;
mod row;
mod writer;

pub use error::SnapshotError;
pub use folder::Snapshot;
pub use metadata::Metadata;
pub use row::{Part, Record};
pub(crate) use row::{Row, collections_key, hashed_namespace};
pub(crate) use writer::Writer;

type Result<T, E = SnapshotError> = std::result::Result<T, E>;
