//! Tells blocks and decisions in the terms of `spec/Ledger.tla`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::event::{
    self, Change, Event, KeyName, Part, Position, Prepare, Range, Read, Span, Write, digest,
};
use super::{Endorsements, ToldVote};
use crate::engine::PreparedBlock;
use crate::ledger::proto::RangeResults;
use crate::ledger::{
    self, Code, Entry, KeyRange, KeyRef, NamespaceSet, RangeRead, StateDb, Transaction, Version,
};
use crate::rules::{
    self, Credentials, Decision, Hearing, LIFECYCLE, Reason, Summary, View, definition_keys,
    phantom,
};

pub(super) const LEGACY_RULES: &str = "the model has the rules of capability V2_0 only";
pub(super) const OPEN_VERDICT: &str = "a verdict is left open";

pub(in crate::engine) fn prepared(block: &PreparedBlock) -> Event<'static> {
    Event::Prepare(content(block))
}

/// A malformed transaction gets an empty part for each namespace that gives it a voter.
pub(super) fn with_voters(block: &PreparedBlock) -> Prepare {
    let mut content = content(block);
    for (told, tx) in content.txs.iter_mut().zip(block.transactions()) {
        if told.parts.is_empty() {
            let summary = Summary::of(tx);
            let names =
                summary.chaincodes.into_iter().chain(summary.is_for_all.then_some(LIFECYCLE));
            told.parts.extend(names.map(|name| Part {
                namespace: name.into(),
                needs_endorsement: name == LIFECYCLE,
                ..Part::default()
            }));
        }
    }
    content
}

fn content(block: &PreparedBlock) -> Prepare {
    let pairs = block.judged_transactions().iter().zip(&block.credentials);
    let txs: Vec<_> =
        pairs.map(|(tx, credentials)| transaction(tx, credentials, block.state_db)).collect();
    let mut definitions = BTreeMap::new();
    for part in txs.iter().flat_map(|tx| &tx.parts).filter(|part| part.needs_endorsement) {
        definitions.entry(part.namespace.clone()).or_insert_with(|| {
            definition_keys(&part.namespace).iter().map(|key| KeyName::of(key.as_ref())).collect()
        });
    }
    // A genesis block has no configuration before it.
    let config = block.config.as_ref().filter(|_| block.number() > 0).map(|c| c.sequence());
    Prepare { block: block.number(), config, is_config: block.reconfigures, definitions, txs }
}

/// `view` must not record: ranges are run again on it, to tell what matched their hashes.
pub(in crate::engine) fn decision(
    block: &PreparedBlock,
    view: &impl View,
    decision: &Decision,
    endorsements: Endorsements,
) -> Event<'static> {
    let (position, verdict) = (view.position(), &decision.verdict);
    if verdict.open_doubt().is_some() {
        return Event::Unmodelled { block: position.block, reason: OPEN_VERDICT };
    }
    Event::Decide {
        tx: Position::of(position),
        code: verdict.code.to_string(),
        assumed: verdict.is_assumed(),
        endorsements: endorsements.settled_by(verdict),
        summaries: summaries(block, view),
        updates: updates(decision),
        blocked: decision.blocked_keys.iter().map(|key| KeyName::of(key.as_ref())).collect(),
        holds_id: decision.holds_id,
    }
}

/// Gives `None` for a vote that settles nothing.
pub(in crate::engine) fn vote(
    block: &PreparedBlock,
    view: &impl View,
    hearing: &Hearing,
    endorsements: Endorsements,
) -> Option<ToldVote> {
    let verdict = hearing.own_verdict();
    verdict.open_doubt().is_none().then(|| ToldVote {
        code: verdict.code.to_string(),
        assumed: verdict.is_assumed(),
        endorsements: endorsements.settled_by(&verdict),
        summaries: summaries(block, view),
    })
}

pub(super) fn updates(decision: &Decision) -> Vec<(KeyName, event::Entry)> {
    let updates = decision.updates.iter();
    updates.map(|u| (KeyName::of(u.key.as_ref()), event::Entry::of(&u.entry))).collect()
}

/// What matched each range that lists no results. Nothing does in a chaincode that is not held.
fn summaries(block: &PreparedBlock, view: &impl View) -> Vec<Option<Vec<Read>>> {
    let index = view.position().tx as usize;
    let tx = &block.transactions()[index];
    let sets =
        if has_parts(tx, &block.credentials[index]) { &tx.action.namespaces[..] } else { &[] };
    let summarised = sets.iter().flat_map(NamespaceSet::ranges).filter(|r| listed(*r).is_none());
    let matching =
        |r: RangeRead| block.holds(r.keys.namespace).then(|| matching_results(r, view))?;
    summarised.map(matching).collect()
}

fn has_parts(tx: &Transaction, credentials: &Credentials) -> bool {
    !tx.is_config() && credentials.envelope_fault.is_none() && credentials.action_fault.is_none()
}

fn transaction(
    tx: &Transaction,
    credentials: &Credentials,
    state_db: StateDb,
) -> event::Transaction {
    let code = |fault: &Option<Box<Reason>>| fault.as_ref().map_or(Code::VALID, |f| f.code());
    let mut parts = Vec::new();
    if tx.is_config() {
        let (key, value) = (KeyName::of(KeyRef::CHANNEL_CONFIG), Change::Set(digest(tx.data)));
        let writes = vec![Write { key, value, policy: Change::Lose }];
        parts.extend(
            credentials.envelope_fault.is_none().then(|| Part { writes, ..Part::default() }),
        );
    } else if has_parts(tx, credentials) {
        parts.extend(tx.action.namespaces.iter().map(part));
        for (namespace, _) in tx.endorsed_namespaces() {
            let index = parts.iter().position(|part| part.namespace == namespace);
            let index = index.unwrap_or_else(|| {
                parts.push(Part { namespace: namespace.into(), ..Part::default() });
                parts.len() - 1
            });
            parts[index].needs_endorsement = true;
        }
    }
    let is_checked = state_db == StateDb::CouchDb;
    let unstorable = is_checked.then(|| rules::unstorable_write(&tx.action.namespaces)).flatten();
    event::Transaction {
        id: tx.id.as_deref().map(Into::into),
        envelope: code(&credentials.envelope_fault).to_string(),
        structure: code(&credentials.action_fault).to_string(),
        write_set: unstorable.map_or(Code::VALID, |reason| reason.code()).to_string(),
        parts,
    }
}

fn part(set: &NamespaceSet) -> Part {
    let read = |(key, version): (_, Option<_>)| (KeyName::of(key), version.map(Position::of));
    Part {
        namespace: set.name.into(),
        needs_endorsement: false,
        reads: set.public_reads().map(read).collect(),
        ranges: set.ranges().flat_map(ranges).collect(),
        hashed_reads: set.hashed_reads().map(read).collect(),
        writes: writes(set),
    }
}

/// A scan that stopped early covers its last key too, wherever that lies.
fn ranges(range: RangeRead) -> Vec<Range> {
    let (mut span, found) = (Span::of(range.keys), listed(range));
    if range.last_key.is_none() {
        return vec![Range { span, found }];
    }
    let (last, after_last) = (range.query.end_key, format!("{}\0", range.query.end_key));
    if span.end.is_some() {
        (span.start, span.end) = (span.start.min(last.into()), Some(after_last));
        return vec![Range { span, found }];
    }
    let only_last = Span { start: last.into(), end: Some(after_last), ..Span::of(range.keys) };
    vec![Range { span, found }, Range { span: only_last, found: Some(Vec::new()) }]
}

/// The results as the transaction lists them, if they can be compared as a set.
fn listed(range: RangeRead) -> Option<Vec<Read>> {
    let reads = match &range.query.results {
        Some(RangeResults::Merkle(_)) => return None,
        Some(RangeResults::Raw(raw)) => &raw.reads[..],
        None => &[],
    };
    reads.is_sorted_by(|a, b| a.key < b.key).then(|| {
        let key = |name: &str| KeyName::in_range(range.keys, name.as_bytes());
        reads.iter().map(|r| (key(r.key), r.version.map(|v| Position::of(v.into())))).collect()
    })
}

fn matching_results(range: RangeRead, view: &impl View) -> Option<Vec<Read>> {
    phantom(range, view).is_none().then(|| {
        let last = range.last_key.and_then(|k| Some((k.name.into(), view.latest_live(k)?.version)));
        let results = view.scan(range.keys).into_iter().chain(last);
        results
            .map(|(name, at)| (KeyName::in_range(range.keys, &name), Some(Position::of(at))))
            .collect()
    })
}

/// One write for each key, however often it is listed. Applying the writes to a state that holds
/// a marker everywhere shows which halves of an entry they keep.
fn writes(set: &NamespaceSet) -> Vec<Write> {
    let marker = Marked(Arc::from(&b"kept"[..]));
    let updates = rules::updates([set].into_iter(), &marker, |_, _| 0);
    let write = |update: ledger::Update| {
        let key = update.key.as_ref();
        let sets_policy = set
            .changes()
            .any(|(k, change)| k == key && matches!(change, ledger::Change::Metadata(_)));
        let change = |half: Option<Arc<[u8]>>, removal| match half {
            Some(bytes) if Arc::ptr_eq(&bytes, &marker.0) => Change::Keep,
            Some(bytes) => Change::Set(digest(&bytes)),
            None => removal,
        };
        Write {
            key: KeyName::of(key),
            value: change(update.entry.value, Change::Remove),
            policy: change(
                update.entry.metadata,
                if sets_policy { Change::Remove } else { Change::Lose },
            ),
        }
    };
    updates.into_iter().map(write).collect()
}

struct Marked(Arc<[u8]>);

impl View for Marked {
    fn position(&self) -> Version {
        Version::default()
    }

    fn latest(&self, _: KeyRef) -> Option<Entry> {
        let marker = Some(self.0.clone());
        Some(Entry { value: marker.clone(), metadata: marker, ..Entry::deleted(self.position()) })
    }

    fn prior(&self, key: KeyRef) -> Option<Entry> {
        self.latest(key)
    }

    fn scan(&self, _: KeyRange) -> Vec<(rules::KeyName, Version)> {
        Vec::new()
    }

    fn first_use(&self, _: &str) -> Option<Version> {
        None
    }

    fn id_holder(&self, _: &str) -> Option<Version> {
        None
    }

    fn policy_setter(&self, _: KeyRef) -> Option<Version> {
        None
    }
}
