//! Cuts a journal record into those of sparse peers, and unites such records again.

use std::collections::BTreeMap;

use super::{Decoded, Outline, Part, RawCall, RawSet, RawVerdict, read_id, until_empty};
use crate::ledger::Code;
use crate::ledger::proto::wire::{Reader, put_length_prefixed, put_varint};
use crate::ledger::proto::{DecodeError, header_kind};
use crate::rules::{Filter, Reason, Verdict, is_shared};
use crate::store::contents::{SignerDigest, call_flags};
use crate::store::layout::flag;

/// What one store is to have of each block.
#[derive(Clone, Copy)]
pub(crate) struct Portion<'a> {
    pub chaincodes: &'a Filter,
    /// As a feeder has them. A peer has only those of the transactions that it judges.
    pub has_all_verdicts: bool,
}

/// A bit for each portion.
type Portions = u128;

/// A call or a set, after the index of its transaction.
type Item<'a> = (usize, &'a [u8]);

struct Items<'a> {
    calls: Vec<Item<'a>>,
    sets: Vec<Item<'a>>,
}

/// Why some records are not of one block.
pub(in crate::store) enum Mismatch {
    Undecodable,
    Transactions,
    Verdict(usize),
}

impl From<DecodeError> for Mismatch {
    fn from(_: DecodeError) -> Self {
        Self::Undecodable
    }
}

/// For each portion, the record that a peer with its chaincodes writes. `tell` gets each verdict
/// in them, after the number of its portion and its index.
pub(in crate::store) fn cut(
    record: &[u8],
    portions: &[Portion],
    mut tell: impl FnMut(usize, usize, &RawVerdict),
) -> Decoded<Vec<Vec<u8>>> {
    let (outline, ids) = (Outline::read(record)?, ids_of(record)?);
    let (items, judges) = judges(&outline, portions)?;
    let records = portions.iter().enumerate().map(|(number, portion)| {
        let is_judged = |tx: usize| judges[tx] >> number & 1 == 1;
        let chosen = |items: &[Item]| {
            let mut bytes = Vec::new();
            let judged = items.iter().filter(|(tx, _)| is_judged(*tx));
            judged.for_each(|(_, item)| bytes.extend_from_slice(item));
            bytes
        };
        let (mut out, mut parts) = (Vec::with_capacity(record.len()), Vec::new());
        for (part, Items { calls, sets }) in outline.parts.iter().zip(&items) {
            let is_held = portion.chaincodes.holds(part.chaincode);
            let (calls, sets) = match is_held && !is_shared(part.chaincode) {
                true => (part.calls.into(), part.sets.into()),
                false => (chosen(calls), if is_held { chosen(sets) } else { Vec::new() }),
            };
            if !calls.is_empty() || !sets.is_empty() {
                parts.push((part, calls, sets));
            }
        }
        out.extend_from_slice(ids);
        put_varint(&mut out, parts.len() as u64);
        for (part, calls, sets) in parts {
            let signers = if calls.is_empty() { &[] } else { part.signers.as_flattened() };
            write_part([part.chaincode.as_bytes(), signers, &calls, &sets], &mut out);
        }
        for (tx, verdict) in outline.verdicts.iter().enumerate() {
            let verdict = match portion.has_all_verdicts || is_judged(tx) {
                true => verdict,
                false => &verdict.left_to_others(),
            };
            tell(number, tx, verdict);
            verdict.write(&mut out);
        }
        out
    });
    Ok(records.collect())
}

/// The items of each part, and who judges each transaction: `Seat::roles`, from what is stored.
fn judges<'a>(
    outline: &Outline<'a>,
    portions: &[Portion],
) -> Decoded<(Vec<Items<'a>>, Vec<Portions>)> {
    let those = |test: &dyn Fn(&Filter) -> bool| -> Portions {
        let chosen = portions.iter().enumerate().filter(|(_, portion)| test(portion.chaincodes));
        chosen.fold(0, |all, (number, _)| all | 1 << number)
    };
    // `None` while the transaction names no chaincode.
    let mut judges = vec![None::<Portions>; outline.transaction_count()];
    let mut add = |tx: usize, more: Option<Portions>| {
        let known = judges.get_mut(tx).ok_or(DecodeError::Malformed)?;
        *known = more.map(|more| more | known.unwrap_or(0)).or(*known);
        Decoded::Ok(())
    };
    let mut all_items = Vec::with_capacity(outline.parts.len());
    for part in &outline.parts {
        let name = part.chaincode;
        let holders = (!is_shared(name)).then(|| those(&|filter| filter.holds(name)));
        let mut items = Items { calls: Vec::new(), sets: Vec::new() };
        for call in part.calls_with_bytes() {
            let (call, bytes) = call?;
            let is_for_all =
                call.kind == header_kind::CONFIG || (holders.is_none() && !name.is_empty());
            add(call.tx, if is_for_all { Some(Portions::MAX) } else { holders })?;
            items.calls.push((call.tx, bytes));
        }
        for set in part.sets_with_bytes() {
            let (set, bytes) = set?;
            let is_for_all = holders.is_none() && set.has_changes()?;
            add(set.tx, if is_for_all { Some(Portions::MAX) } else { holders })?;
            items.sets.push((set.tx, bytes));
        }
        all_items.push(items);
    }
    let of_the_rest = those(&|filter| matches!(filter, Filter::AllBut(_)));
    Ok((all_items, judges.into_iter().map(|known| known.unwrap_or(of_the_rest)).collect()))
}

/// One record with every call, set and verdict that any of these has. There is at least one.
pub(in crate::store) fn unite(records: &[&[u8]]) -> Result<Vec<u8>, Mismatch> {
    let outlines = records.iter().map(|record| Outline::read(record));
    let (outlines, ids) = (outlines.collect::<Decoded<Vec<_>>>()?, ids_of(records[0])?);
    if !records.iter().all(|record| record.starts_with(ids)) {
        return Err(Mismatch::Transactions);
    }
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for part in outlines.iter().flat_map(|outline| &outline.parts) {
        by_name.entry(part.chaincode).or_default().push(part);
    }
    let mut out = ids.to_vec();
    put_varint(&mut out, by_name.len() as u64);
    for parts in by_name.values() {
        unite_parts(parts, &mut out)?;
    }
    for tx in 0..outlines[0].transaction_count() {
        let all = outlines.iter().map(|outline| &outline.verdicts[tx]);
        let best = all.clone().min_by_key(|verdict| verdict.weakness()).expect("there is a record");
        if all.clone().any(|other| ![best.code, Code::NOT_VALIDATED].contains(&other.code)) {
            return Err(Mismatch::Verdict(tx));
        }
        best.write(&mut out);
    }
    Ok(out)
}

fn unite_parts(parts: &[&Part], out: &mut Vec<u8>) -> Decoded<()> {
    let name = parts[0].chaincode.as_bytes();
    if let [only] = parts {
        write_part([name, only.signers.as_flattened(), only.calls, only.sets], out);
        return Ok(());
    }
    let mut calls = parts.iter().flat_map(|part| part.calls()).collect::<Decoded<Vec<_>>>()?;
    calls.sort_by_key(|call| call.tx);
    calls.dedup_by_key(|call| call.tx);
    let (mut signers, mut call_bytes) = (Signers::default(), Vec::new());
    calls.iter().for_each(|call| call.write(&mut signers, &mut call_bytes));

    let sets = parts.iter().flat_map(|part| part.sets_with_bytes());
    let sets = sets.map(|set| set.map(|(set, bytes)| ((set.tx, set.rank), bytes)));
    let mut sets = sets.collect::<Decoded<Vec<_>>>()?;
    sets.sort_by_key(|(place, _)| *place);
    sets.dedup_by_key(|(place, _)| *place);
    let set_bytes = sets.into_iter().map(|(_, bytes)| bytes).collect::<Vec<_>>().concat();
    write_part([name, &signers.listed, &call_bytes, &set_bytes], out);
    Ok(())
}

fn write_part(fields: [&[u8]; 4], out: &mut Vec<u8>) {
    fields.into_iter().for_each(|field| put_length_prefixed(out, field));
}

/// The start of a record, which is the same in every store.
fn ids_of(record: &[u8]) -> Decoded<&[u8]> {
    let skip =
        |reader: &mut Reader| (0..reader.varint()?).try_for_each(|_| read_id(reader).map(drop));
    with_bytes(&mut Reader(record), skip).map(|((), bytes)| bytes)
}

fn with_bytes<'a, T>(
    reader: &mut Reader<'a>,
    read: impl FnOnce(&mut Reader<'a>) -> Decoded<T>,
) -> Decoded<(T, &'a [u8])> {
    let before = reader.0;
    read(reader).map(|item| (item, &before[..before.len() - reader.0.len()]))
}

impl<'a> Outline<'a> {
    pub fn verdicts(&self) -> &[RawVerdict<'a>] {
        &self.verdicts
    }
}

impl<'a> Part<'a> {
    fn calls_with_bytes(&self) -> impl Iterator<Item = Decoded<(RawCall<'a>, &'a [u8])>> {
        until_empty(self.calls, |reader| with_bytes(reader, |reader| self.read_call(reader)))
    }

    fn sets_with_bytes(&self) -> impl Iterator<Item = Decoded<(RawSet<'a>, &'a [u8])>> {
        until_empty(self.sets, |reader| with_bytes(reader, |reader| self.read_set(reader)))
    }
}

impl RawSet<'_> {
    /// Nearly every transaction reads its definition, and that is told without decoding it.
    fn has_changes(&self) -> Decoded<bool> {
        const READS: u32 = 1;
        let (mut fields, mut only_reads) = (Reader(self.public), self.collections.is_empty());
        while let Some((number, _)) = fields.field()? {
            only_reads &= number == READS;
        }
        Ok(!only_reads && self.decode()?.has_changes())
    }
}

impl RawVerdict<'_> {
    fn left_to_others(&self) -> Self {
        Self { code: Code::NOT_VALIDATED, recorded: self.recorded, assumed: false, evidence: &[] }
    }

    /// Of two verdicts with one code, the one that rests less on the recorded flag says more.
    fn weakness(&self) -> [bool; 4] {
        let is_borrowed =
            self.assumed && matches!(Verdict::reason_in(self.evidence), Some(Reason::Recorded(_)));
        [self.code == Code::NOT_VALIDATED, self.assumed, is_borrowed, self.recorded.is_none()]
    }
}

#[derive(Default)]
struct Signers<'a> {
    numbers: BTreeMap<&'a SignerDigest, u64>,
    listed: Vec<u8>,
}

impl<'a> Signers<'a> {
    fn write(&mut self, signer: &'a SignerDigest, out: &mut Vec<u8>) {
        let next = self.numbers.len() as u64;
        let number = *self.numbers.entry(signer).or_insert_with(|| {
            self.listed.extend_from_slice(signer);
            next
        });
        put_varint(out, number);
    }
}

impl<'a> RawCall<'a> {
    fn write(&self, signers: &mut Signers<'a>, out: &mut Vec<u8>) {
        let flags = flag(self.time.is_some(), call_flags::HAS_TIME)
            | flag(self.function.is_some(), call_flags::HAS_FUNCTION)
            | flag(self.event.is_some(), call_flags::HAS_EVENT);
        let time = self.time.map(|(seconds, nanos)| [seconds as u64, u64::from(nanos as u32)]);
        let numbers = [self.tx as u64, flags, u64::from(self.kind as u32)];
        numbers.into_iter().chain(time.into_iter().flatten()).for_each(|n| put_varint(out, n));
        let event = self.event.into_iter().flat_map(|(name, payload)| [name, payload]);
        let texts = [self.chaincode_version].into_iter().chain(self.function).chain(event);
        texts.for_each(|text| put_length_prefixed(out, text));
        signers.write(self.creator, out);
        put_varint(out, self.endorsers.len() as u64);
        self.endorsers.iter().for_each(|endorser| signers.write(endorser, out));
        let sizes = self.sizes;
        for size in [
            sizes.envelope_bytes,
            sizes.identity_bytes,
            sizes.signature_bytes,
            sizes.proposal_bytes,
            sizes.set_bytes,
        ] {
            put_varint(out, size);
        }
    }
}
