//! The flags for what blocks do not say: where the state starts, and which database holds it.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use fabreplay_core::{Hash, Options, StateDb, parse_hash};

#[derive(Args)]
pub struct StartFlags {
    /// Start from this Fabric snapshot, and not from the genesis block
    #[arg(long, value_name = "DIR")]
    from_snapshot: Option<PathBuf>,

    /// Require the snapshot at the start to have this snapshot_hash
    #[arg(long, value_name = "HASH", value_parser = parse_hash)]
    expect_snapshot: Option<Hash>,

    /// The peers' state database [default: the store's, or the snapshot's, or leveldb]
    #[arg(long, value_enum, value_name = "KIND", ignore_case = true)]
    state_db: Option<StateDbFlag>,
}

#[derive(Clone, Copy, ValueEnum)]
enum StateDbFlag {
    // As `core.yaml` spells it.
    #[value(alias = "goleveldb")]
    Leveldb,
    Couchdb,
}

impl StartFlags {
    pub fn is_pinned(&self) -> bool {
        self.expect_snapshot.is_some()
    }

    pub fn apply(&self, options: &mut Options) {
        options.from_snapshot.clone_from(&self.from_snapshot);
        options.expect_snapshot = self.expect_snapshot;
        options.state_db = self.state_db.map(|flag| match flag {
            StateDbFlag::Leveldb => StateDb::LevelDb,
            StateDbFlag::Couchdb => StateDb::CouchDb,
        });
    }
}
