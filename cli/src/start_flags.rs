//! The flags for what blocks do not say: where the state starts, and which database holds it.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use fabreplay_core::{Hash, Options, StateDb, parse_hash};

use crate::judge_flags::{argument, name_of};

#[derive(Args, Clone)]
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

    /// The same flags, for another process.
    pub fn arguments(&self) -> Vec<OsString> {
        let Self { from_snapshot, expect_snapshot, state_db } = self;
        let arguments = [
            from_snapshot.as_ref().map(|folder| argument("from-snapshot", folder)),
            expect_snapshot.map(|hash| argument("expect-snapshot", hex::encode(hash))),
            state_db.map(|kind| argument("state-db", name_of(kind))),
        ];
        arguments.into_iter().flatten().collect()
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
