//! The records of several runs as one sorted stream.

use super::page::{NEWEST, Place, Record};
use super::run::Cursor;
use crate::ledger::Version;
use crate::store::Result;

/// Which versions of each key are wanted.
#[derive(Clone, Copy, Debug)]
pub(in crate::store) enum Versions {
    All,
    NewestUpTo(Version),
}

/// A view that later commits and merges do not change.
pub(in crate::store) struct Records {
    cursors: Vec<Cursor>,
    versions: Versions,
    /// Not included.
    end: Option<Vec<u8>>,
    /// The cursor whose record was handed out last.
    current: Option<usize>,
    target_key: Vec<u8>,
}

impl Records {
    pub(super) fn new(cursors: Vec<Cursor>, versions: Versions, end: Option<&[u8]>) -> Self {
        Self { cursors, versions, end: end.map(Vec::from), current: None, target_key: Vec::new() }
    }

    /// After an error the stream is at its end.
    pub fn next(&mut self) -> Result<Option<Record<'_>>> {
        self.current =
            self.step().inspect_err(|_| (self.cursors, self.current) = (vec![], None))?;
        Ok(self.current.map(|current| self.cursors[current].record()))
    }

    fn step(&mut self) -> Result<Option<usize>> {
        match (self.current, self.versions) {
            (None, _) => {}
            (Some(current), Versions::All) => {
                if !self.cursors[current].advance()? {
                    self.cursors.swap_remove(current);
                }
            }
            (Some(current), Versions::NewestUpTo(_)) => {
                self.cursors[current].record().key.clone_into(&mut self.target_key);
                // The least key that is greater.
                self.target_key.push(0);
                self.skip_all_to(NEWEST)?;
            }
        }
        loop {
            let records = self.cursors.iter().map(Cursor::record).enumerate();
            let least = records.min_by(|(_, a), (_, b)| a.place().cmp(&b.place()));
            let Some((index, record)) = least else { return Ok(None) };
            if self.end.as_deref().is_some_and(|end| record.key >= end) {
                return Ok(None);
            }
            match self.versions {
                Versions::NewestUpTo(limit) if record.version > limit => {
                    record.key.clone_into(&mut self.target_key);
                    self.skip_all_to(limit)?;
                }
                _ => return Ok(Some(index)),
            }
        }
    }

    fn skip_all_to(&mut self, version: Version) -> Result<()> {
        for index in (0..self.cursors.len()).rev() {
            if !self.cursors[index].skip_to(Place::new(&self.target_key, version))? {
                self.cursors.swap_remove(index);
            }
        }
        Ok(())
    }
}
