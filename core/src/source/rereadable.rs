//! Paths that can be read more than once.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::SourceError;
use crate::scratch::Scratch;

/// The user's paths, with a temporary file in the place of each stream.
#[derive(Default)]
pub(crate) struct Rereadable {
    pub paths: Vec<PathBuf>,
    folders: Vec<Scratch>,
}

impl Rereadable {
    pub fn new(paths: &[PathBuf]) -> Result<Self, SourceError> {
        let mut source = Self::default();
        for path in paths {
            let is_stream = fs::metadata(path).is_ok_and(|it| !it.is_dir() && !it.is_file());
            let path = match path {
                _ if path == Path::new("-") => source.keep(path, io::stdin())?,
                _ if is_stream => {
                    source.keep(path, File::open(path).map_err(SourceError::io(path))?)?
                }
                _ => path.clone(),
            };
            source.paths.push(path);
        }
        Ok(source)
    }

    fn keep(&mut self, path: &Path, mut stream: impl Read) -> Result<PathBuf, SourceError> {
        let failed = |cause| SourceError::Unpack { path: path.into(), cause };
        let folder = Scratch::new_in(&std::env::temp_dir()).map_err(failed)?;
        let kept = folder.path().join("stream");
        File::create(&kept)
            .and_then(|mut file| io::copy(&mut stream, &mut file))
            .map_err(failed)?;
        self.folders.push(folder);
        Ok(kept)
    }
}
