//! What the bytes of envelopes are spent on, and what other designs would save of them.

use std::ops::{AddAssign, Index};

use super::sample::Sample;
use crate::ledger::{Change, NamespaceSet};
use crate::store::Call;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The creator's, which an envelope holds twice, and the endorsers'.
    Certificates,
    Signatures,
    /// The proposal's payload.
    Arguments,
    /// What is written, and the hashes of private values.
    Values,
    /// The rest of the read-write sets.
    Keys,
    /// Names and payloads.
    Events,
    /// All of a configuration transaction.
    Configuration,
    /// Headers, hashes, the chaincode's response, protobuf's framing, and what does not decode.
    Other,
}

impl Part {
    pub const ALL: [Self; 8] = {
        use Part::*;
        [Certificates, Signatures, Arguments, Values, Keys, Events, Configuration, Other]
    };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bytes {
    parts: [u64; Part::ALL.len()],
    /// Those of invalid transactions.
    pub invalid: u64,
    /// What goes if one signature, with no certificate, stands for a transaction's endorsements.
    pub saved_by_threshold: u64,
    /// What consensus need not carry if it orders only the ids of all but configurations.
    pub saved_by_ordering_ids: u64,
}

impl Bytes {
    pub(super) fn of(sample: &Sample) -> Self {
        let (call, sizes) = (sample.call, sample.call.sizes);
        let invalid = if sample.is_valid() { 0 } else { sizes.envelope_bytes };
        let mut bytes = Self { invalid, ..Self::default() };
        if call.is_config() {
            bytes.parts[Part::Configuration as usize] = sizes.envelope_bytes;
            return bytes;
        }
        let changes = sample.sets().iter().flat_map(NamespaceSet::changes);
        let values = changes.map(|(_, change)| match change {
            Change::Value(value) => value.len() as u64,
            Change::Delete | Change::Metadata(_) => 0,
        });
        let values: u64 = values.sum();
        let event = call.event.as_ref().map_or(0, |event| event.name.len() + event.payload.len());
        let mut left = sizes.envelope_bytes;
        for (part, size) in [
            (Part::Certificates, sizes.identity_bytes),
            (Part::Signatures, sizes.signature_bytes),
            (Part::Arguments, sizes.proposal_bytes),
            (Part::Values, values),
            (Part::Keys, sizes.set_bytes.saturating_sub(values)),
            (Part::Events, event as u64),
            (Part::Other, u64::MAX),
        ] {
            bytes.parts[part as usize] = size.min(left);
            left -= size.min(left);
        }
        let endorsers = call.endorsers.iter().map(|identity| identity.len() as u64);
        let dropped = (call.endorsers.len() as u64).saturating_sub(1);
        bytes.saved_by_threshold = endorsers.sum::<u64>() + signature_bytes(call, dropped);
        let id = sample.stored.id.as_ref().map(|id| id.len() as u64);
        bytes.saved_by_ordering_ids = id.map_or(0, |id| sizes.envelope_bytes.saturating_sub(id));
        bytes
    }

    pub fn total(&self) -> u64 {
        self.parts.iter().sum()
    }
}

/// The size of so many of the call's signatures. A store has only the sum of them all.
pub(super) fn signature_bytes(call: &Call, count: u64) -> u64 {
    let signatures = call.endorsers.len() as u64 + 1;
    (call.sizes.signature_bytes.saturating_mul(count).saturating_add(signatures / 2)) / signatures
}

impl Index<Part> for Bytes {
    type Output = u64;

    fn index(&self, part: Part) -> &u64 {
        &self.parts[part as usize]
    }
}

impl AddAssign for Bytes {
    fn add_assign(&mut self, other: Self) {
        self.parts.iter_mut().zip(other.parts).for_each(|(own, other)| *own += other);
        self.invalid += other.invalid;
        self.saved_by_threshold += other.saved_by_threshold;
        self.saved_by_ordering_ids += other.saved_by_ordering_ids;
    }
}
