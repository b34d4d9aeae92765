//! One file of the input: where its bytes are, what they hold, and what its name suggests.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use super::input::Input;
use super::sniff::{Content, Start, sniff};
use super::spool::Extent;

const COMPRESSED_SUFFIXES: [&str; 3] = [".xz", ".gz", ".zst"];
const BLOCK_FILE_STEM: &str = "blockfile_";
const MIN_COUNTER_DIGITS: usize = 6;
const BOOTSTRAP_NAME: &str = "bootstrappingSnapshot.info";

#[derive(Clone, Debug)]
pub(super) struct SourceFile {
    /// For a file in an archive, the archive's path and then the entry's.
    pub path: Arc<Path>,
    /// As stored, so before any unpacking.
    pub size_bytes: u64,
    pub content: Content,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub(super) enum Place {
    Disk,
    Within { archive: Arc<Path>, offset: u64 },
    Spool(Extent),
}

impl SourceFile {
    pub fn sniffed(path: &Path, size_bytes: u64, place: Place) -> io::Result<Self> {
        let file = Self { path: path.into(), size_bytes, content: Content::Unknown, place };
        Ok(Self { content: sniff(&mut file.open()?, &file.name())?, ..file })
    }

    pub fn open(&self) -> io::Result<Input> {
        Input::new(match &self.place {
            Place::Disk => Box::new(File::open(&self.path)?),
            Place::Within { archive, offset } => {
                let mut file = File::open(archive)?;
                file.seek(SeekFrom::Start(*offset))?;
                Box::new(file.take(self.size_bytes))
            }
            Place::Spool(extent) => Box::new(extent.clone()),
        })
    }

    pub fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    pub fn start(&self) -> Option<&Start> {
        match &self.content {
            Content::Records(start) | Content::Single(start) => Some(start),
            _ => None,
        }
    }

    pub fn name(&self) -> Name {
        Name::of(&self.path)
    }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file's name without the suffix of its compression. A name never decides against the content:
/// it orders files, and tells a ruined block from a stray file.
pub(super) struct Name(String);

impl Name {
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let bare = COMPRESSED_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix));
        Self(bare.unwrap_or(&name).to_owned())
    }

    /// For a name that holds Fabric's `blockfile_NNNNNN`, what surrounds that, and the counter.
    pub fn series(&self) -> Option<((String, String), u64)> {
        let (before, rest) = self.0.split_once(BLOCK_FILE_STEM).filter(|_| !self.is_sidecar())?;
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let counter = Some(&rest[..rest.len() - after.len()]);
        let counter = counter.filter(|digits| digits.len() >= MIN_COUNTER_DIGITS)?.parse().ok()?;
        Some(((before.to_owned(), after.to_owned()), counter))
    }

    /// What the names of one numbered set of files have in common.
    pub fn pattern(&self) -> String {
        self.0.replace(|c: char| c.is_ascii_digit(), "")
    }

    /// The last number in the name.
    pub fn number(&self) -> Option<u64> {
        self.0.rsplit(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
    }

    /// macOS saves a file's attributes beside it, under its name with `._` in front.
    fn is_sidecar(&self) -> bool {
        self.0.starts_with("._")
    }

    pub fn says_single_block(&self) -> bool {
        self.0.ends_with(".block") && !self.is_sidecar()
    }

    pub fn says_blocks(&self) -> bool {
        self.says_single_block() || self.series().is_some()
    }

    pub fn is_bootstrap_info(&self) -> bool {
        self.0 == BOOTSTRAP_NAME
    }
}
