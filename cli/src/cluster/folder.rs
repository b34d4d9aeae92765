//! The layout of the folder that a cluster's `--store` names.

use std::path::{Path, PathBuf};

pub fn peer(folder: &Path, rank: usize) -> PathBuf {
    folder.join(format!("peer-{rank}"))
}

pub fn feeder(folder: &Path) -> PathBuf {
    folder.join("feeder")
}

/// That of the last `cluster run`.
pub fn plan(folder: &Path) -> PathBuf {
    folder.join("cluster.toml")
}

/// The peers' stores that are there.
pub fn peers(folder: &Path) -> Vec<PathBuf> {
    (0..).map(|rank| peer(folder, rank)).take_while(|store| store.exists()).collect()
}
