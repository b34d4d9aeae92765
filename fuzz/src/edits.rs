//! Sound input, and the changes that a fuzzer's bytes stand for.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fabreplay_core::Options;
use liblzma::read::XzDecoder;
use tempfile::TempDir;

/// A real peer's block file of the channel `assets`.
pub static BLOCK_FILE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let packed = fixture("two-channels/peer/chains/chains/assets/blockfile_000000.xz");
    let mut bytes = Vec::new();
    XzDecoder::new(File::open(packed).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
});

pub fn fixture(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures").join(relative)
}

pub fn saved(block_file: &[u8]) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("blockfile_000000"), block_file).unwrap();
    folder
}

pub fn options() -> Options {
    let mut options = Options::default();
    options.threads = 2.try_into().ok();
    options
}

/// Takes a number below `count` from the front of the input.
pub fn choose(data: &mut &[u8], count: usize) -> usize {
    data.split_off_first().map_or(0, |&byte| usize::from(byte) % count)
}

/// An edit has three bytes for its place, one for its kind and length, and then its new bytes.
pub fn edited(sound: &[u8], mut data: &[u8]) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    while let Some((&[a, b, c, kind], rest)) = data.split_first_chunk() {
        let place = u32::from_le_bytes([a, b, c, 0]) as usize % (bytes.len() + 1);
        let new;
        (new, data) = rest.split_at(rest.len().min(1 + usize::from(kind & 15)));
        let (removed, added) = match kind >> 4 {
            0 => (usize::MAX, new),
            1 => (0, new),
            2 => (new.len(), &[][..]),
            // Most keep the lengths of the messages around them true.
            _ => (new.len(), new),
        };
        bytes.splice(place..place.saturating_add(removed).min(bytes.len()), added.iter().copied());
    }
    bytes
}
