//! What verdicts rest on besides the blocks. All members of a cluster must have the same.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::record::Tally;
use crate::ledger::{Hash, StateDb};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Terms {
    state_db: StateDb,
    snapshot: Option<Hash>,
    standard_plugins: BTreeSet<String>,
    trusts_recorded: bool,
}

impl Terms {
    pub(super) fn of(tally: &Tally) -> Self {
        Self {
            state_db: tally.state_db,
            snapshot: tally.snapshot.map(|(_, hash)| hash),
            standard_plugins: tally.standard_plugins.clone(),
            trusts_recorded: tally.trusted_from.is_some(),
        }
    }

    /// The first flag in which another member's terms differ, with its value there and here.
    pub fn difference(&self, theirs: &Self) -> Option<(&'static str, String, String)> {
        if self == theirs {
            return None;
        }
        let mut pairs = theirs.by_flag().into_iter().zip(self.by_flag());
        let ((flag, there), (_, here)) = pairs.find(|(there, here)| there != here)?;
        Some((flag, there, here))
    }

    fn by_flag(&self) -> [(&'static str, String); 4] {
        let Self { state_db, snapshot, standard_plugins, trusts_recorded } = self;
        [
            ("--state-db", state_db.to_string()),
            ("--from-snapshot", snapshot.map_or("none".into(), hex::encode)),
            ("--standard-plugin", format!("{:?}", Vec::from_iter(standard_plugins))),
            ("--trust-recorded", if *trusts_recorded { "on" } else { "off" }.into()),
        ]
    }
}
