//! The database under a peer's state, and what CouchDB does to values.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::go_json::Object;

/// Where a peer keeps its state. Blocks do not say, and it changes some verdicts and bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StateDb {
    /// Stores any key and any value as it is.
    #[default]
    LevelDb,
    /// Refuses some writes, and gives JSON objects back in another spelling.
    CouchDb,
}

impl fmt::Display for StateDb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What comes back from CouchDB for a value that is a JSON object. It leaves any other alone.
pub(crate) fn couchdb_form(value: &[u8]) -> Option<Vec<u8>> {
    Object::parse(value).map(|object| object.encode())
}

/// A member of a JSON object whose name CouchDB or the peer keeps for itself.
pub(crate) fn reserved_member(value: &[u8]) -> Option<String> {
    let object = Object::parse(value)?;
    object.names().find(|name| name.starts_with('_') || *name == "~version").map(Into::into)
}
