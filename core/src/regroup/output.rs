//! The stores that are written: in a hidden folder, which gets its name once all is on the disk.

use std::path::{self, Path, PathBuf};

use super::RegroupError;
use crate::Error;
use crate::scratch::Scratch;
use crate::snapshot::Destination;
use crate::store::Store;

pub(super) struct Output {
    pub stores: Vec<(Store, PathBuf)>,
    staged: Scratch,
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
