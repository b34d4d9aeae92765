//! The modules and configurations carried in the binary, and a folder to unpack them in.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::Error;

/// Each file's path below `spec/`, and its text.
pub(crate) static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

pub(crate) fn text_of(path: &str) -> Option<&'static str> {
    FILES.iter().find(|(name, _)| *name == path).map(|(_, text)| *text)
}

/// A temporary copy of `spec/`, which also takes whatever a checker writes.
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new() -> Result<Self, Error> {
        let scratch = Scratch(TempDir::with_prefix("fabreplay-spec-").map_err(Error::Scratch)?);
        for (name, text) in FILES {
            scratch.write(name, text)?;
        }
        // Both checkers take this folder as their home, and so report no usage to anyone.
        scratch.write(".tlaplus/esc.txt", "NO_STATISTICS\n")?;
        Ok(scratch)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let path = self.path().join(name);
        let folder = path.parent().unwrap_or(self.path());
        fs::create_dir_all(folder).and_then(|()| fs::write(&path, text)).map_err(Error::Scratch)
    }
}
