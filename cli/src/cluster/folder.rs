//! The layout of the folder that a cluster's `--store` names.

use std::path::{Path, PathBuf};

use crate::exit::Failure;

pub fn peer(folder: &Path, rank: usize) -> PathBuf {
    folder.join(format!("peer-{rank}"))
}

pub fn feeder(folder: &Path) -> PathBuf {
    folder.join("feeder")
}

/// That of the last run, with the moves that it has made.
pub fn plan(folder: &Path) -> PathBuf {
    folder.join("cluster.toml")
}

/// The peers' stores that are there.
pub fn peers(folder: &Path) -> Vec<PathBuf> {
    (0..).map(|rank| peer(folder, rank)).take_while(|store| store.exists()).collect()
}

/// Whether any is there, even if the first is not.
pub fn has_peers(folder: &Path) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().starts_with("peer-"))
}

/// Other commands would go on reading the store around the cluster's.
pub fn require_no_store(folder: &Path) -> Result<(), Failure> {
    if folder.join("FABREPLAY").is_file() {
        let hint = "run `fabreplay split STORE --into N --out DIR`, and give --store DIR";
        return Err(Failure::new(format!("{folder:?} is one peer's store"), Some(hint.into())));
    }
    Ok(())
}
