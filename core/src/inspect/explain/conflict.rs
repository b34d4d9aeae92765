//! A key that was no longer as the transaction read it.

use super::{Case, Cause, key_in_words, sentence};
use crate::Error;
use crate::inspect::value::{Fields, key_fields};
use crate::ledger::{KeyRef, Version};
use crate::query::Action;
use crate::rules::{Found, defined_by};

const NOT_FROM_A_PEER: &str =
    "No, not if it is built in the same way: no peer on this chain gives such a read.";

/// A key whose version is not the one that was read.
pub(super) struct Mismatch {
    /// What became of the key, as it follows "was".
    pub fate: String,
    pub facts: Fields,
}

pub(super) fn as_read(read: Option<Version>) -> String {
    read.map_or("as absent".into(), |version| format!("at {version}"))
}

/// What a write did to a key, as it follows "was".
pub(super) fn deed(action: Action, read: Option<Version>, by: Version, reader: Version) -> String {
    let verb = match action {
        Action::Delete => "deleted",
        Action::Purge => "purged",
        Action::SetMetadata => "given new metadata, and so a new version,",
        _ if read.is_none() => "created",
        _ => "overwritten",
    };
    let nearby = if by.block == reader.block { ", earlier in the same block" } else { "" };
    format!("{verb} by {by}{nearby}")
}

impl Case<'_> {
    pub(super) fn stale_read(
        &self,
        key: KeyRef,
        read: Option<Version>,
        found: Found,
    ) -> Result<Cause, Error> {
        let Mismatch { fate, facts } = self.mismatch(key, read, found)?;
        let (facts, subject) = (fields! { "conflict": facts }, key_in_words(key));
        if let Some(read) = read
            && self.never_had(key, read)?
        {
            let words =
                format!("{subject} was read at {read}, which was never its version; it {found}");
            return Ok(Cause { words: sentence(words), facts, retry: Some(NOT_FROM_A_PEER) });
        }
        let mut words = sentence(format!("{subject} was read {} and {fate}", as_read(read)));
        if let Some(chaincode) = defined_by(key) {
            words += &format!(" That key is part of the definition of chaincode {chaincode:?}.");
        }
        Ok(Cause { words, facts, retry: None })
    }

    pub(super) fn mismatch(
        &self,
        key: KeyRef,
        read: Option<Version>,
        found: Found,
    ) -> Result<Mismatch, Error> {
        let by = |winner: Version, usual: Action| {
            let listed = self.chain.with_entry(winner, |entry| {
                entry.writes().find(|write| write.key == key).map(|write| write.action)
            })?;
            let fate = deed(listed.flatten().unwrap_or(usual), read, winner, self.entry.position);
            Ok::<_, Error>((fate, Some(self.chain.other(winner)?)))
        };
        let (state, version, (fate, winner)) = match found {
            Found::Written(winner) => ("written", Some(winner), by(winner, Action::Write)?),
            Found::Deleted(winner) => ("deleted", Some(winner), by(winner, Action::Delete)?),
            Found::Absent => ("absent", None, ("gone by then".into(), None)),
            Found::Expired(version) => {
                let last =
                    self.store.as_of(key, version.block)?.and_then(|entry| entry.expires_after);
                let when =
                    last.map_or(String::new(), |last| format!(" at the end of block {last}"));
                (
                    "expired",
                    Some(version),
                    (format!("removed{when}, when its block-to-live ran out"), None),
                )
            }
        };
        let versions = fields! {
            "version_read": read, "found": state, "version_found": version, "winner": winner
        };
        Ok(Mismatch { fate, facts: [key_fields(key), versions].concat() })
    }

    /// Versions from before a snapshot or a gap are not known, so nothing is said of them.
    fn never_had(&self, key: KeyRef, read: Version) -> Result<bool, Error> {
        let has_gap = self.chain.report().is_some_and(|report| report.state_unknown_from.is_some());
        if has_gap
            || self.lacks_history_of(key.namespace)
            || self.chain.snapshot_block() >= Some(read.block)
        {
            return Ok(false);
        }
        let is_earlier = read < self.entry.position;
        self.versions_of(key, |versions| {
            !(is_earlier
                && versions.take_while(|it| it.version >= read).any(|it| it.version == read))
        })
    }
}
