//! The stores that are written: in a hidden folder, which gets its name once all is on the disk.

use std::fs;
use std::path::{self, Path, PathBuf};

use tempfile::TempDir;

use super::RegroupError;
use crate::Error;
use crate::snapshot::{Destination, STAGED_PREFIX};
use crate::store::{ReadOnlyStore, Store};

pub(super) struct Output {
    /// Each stays locked to the end, which shows that the folder is not a killed run's.
    pub stores: Vec<(Store, PathBuf)>,
    staged: TempDir,
    destination: Destination,
}

impl Output {
    /// `names` are those of the stores inside `out`. The empty one makes `out` itself a store.
    pub fn create(out: &Path, names: &[String], inputs: &[PathBuf]) -> Result<Self, Error> {
        let absolute = path::absolute(out).unwrap_or(out.into());
        let place = absolute.ancestors().find_map(|folder| folder.canonicalize().ok());
        let holds_out = |input: &&PathBuf| {
            input.canonicalize().is_ok_and(|it| place.as_ref().is_some_and(|p| p.starts_with(it)))
        };
        if let Some(store) = inputs.iter().find(holds_out).cloned() {
            return Err(RegroupError::OutputInInput { out: out.into(), store }.into());
        }
        let destination = Destination::new(out)?;
        let staged = destination.stage()?;
        staged.path().parent().inspect(|parent| remove_abandoned(parent));
        let stores = names.iter().map(|name| {
            let path = if name.is_empty() { out.into() } else { out.join(name) };
            Ok((Store::open_or_create(&staged.path().join(name))?, path))
        });
        Ok(Self { stores: stores.collect::<Result<_, Error>>()?, staged, destination })
    }

    pub fn publish(self) -> Result<(), Error> {
        Ok(self.destination.publish(self.staged)?)
    }
}

/// What a killed run has left may be as large as a store.
fn remove_abandoned(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let staged = entries.filter(|it| it.file_name().to_string_lossy().starts_with(STAGED_PREFIX));
    for folder in staged.map(|entry| entry.path()) {
        let is_unlocked =
            |store: &Path| ReadOnlyStore::is_at(store) && ReadOnlyStore::open(store).is_ok();
        if is_unlocked(&folder) || is_unlocked(&folder.join("peer-0")) {
            _ = fs::remove_dir_all(&folder);
        }
    }
}
