//! Everything about a transaction that needs no state, worked out for many at once.

use std::sync::Arc;

use fabreplay_crypto::{Crypto, Messages, Signed};
use smallvec::SmallVec;

use super::{Reason, form};
use crate::channel::{ChannelConfig, Identity, Signer};
use crate::ledger::Transaction;
use crate::meters::{Stage, during};

pub(crate) struct Signature {
    pub identity: Arc<Identity>,
    pub holds: bool,
}

#[derive(Default)]
pub(crate) struct Credentials {
    /// Missing if the headers are already wrong.
    pub creator: Option<Signature>,
    pub endorsements: SmallVec<[Signature; 2]>,
    /// A failure that ranks before a duplicate id.
    pub envelope_fault: Option<Box<Reason>>,
    /// A failure that ranks after it.
    pub action_fault: Option<Box<Reason>>,
}

impl Credentials {
    pub fn has_idemix_creator(&self) -> bool {
        self.creator.as_ref().is_some_and(|creator| creator.identity.is_idemix())
    }
}

impl Signature {
    pub(super) fn unverified(identity: Arc<Identity>) -> Self {
        Self { identity, holds: false }
    }

    pub fn signer(&self) -> Signer<'_> {
        Signer { identity: &self.identity, signature_holds: self.holds }
    }
}

/// A signature, the parts of the message that it covers, and its bytes.
pub(super) type Claim<'a> = (&'a mut Signature, [&'a [u8]; 3], &'a [u8]);

/// Verifies all the claims in one batch, and records each result in its signature.
pub(super) fn verify_claims<'a>(claims: impl Iterator<Item = Claim<'a>>, crypto: &Crypto) {
    let (batch, results): (Vec<_>, Vec<_>) = claims
        .filter_map(|(Signature { identity, holds }, parts, signature)| {
            let identity: &Arc<Identity> = identity;
            let (key, hash) = identity.verifier()?;
            Some((Signed { key, hash, parts, signature }, holds))
        })
        .unzip();
    for (result, holds) in
        results.into_iter().zip(during(Stage::Verify, || crypto.verify_batch(&batch)))
    {
        *result = holds;
    }
}

/// The credentials of each transaction, under the configuration that comes with it.
pub(crate) fn check_credentials(
    transactions: &[(&Transaction, &ChannelConfig)],
    crypto: &Crypto,
) -> Vec<Credentials> {
    during(Stage::Identify, || credentials_of(transactions, crypto))
}

fn credentials_of(
    transactions: &[(&Transaction, &ChannelConfig)],
    crypto: &Crypto,
) -> Vec<Credentials> {
    let mut all = Vec::with_capacity(transactions.len());
    for run in transactions.chunk_by(|(_, a), (_, b)| std::ptr::eq(*a, *b)) {
        let creators: Vec<_> = run.iter().map(|(tx, _)| tx.signature_header.creator).collect();
        let pairs = run.iter().zip(run[0].1.identities(&creators, crypto));
        all.extend(pairs.map(|((tx, config), creator)| identify(tx, config, creator)));
    }
    let pairs = all.iter_mut().zip(transactions);
    verify_claims(pairs.flat_map(|(credentials, (tx, _))| claims(credentials, tx)), crypto);

    let mut messages = Messages::default();
    for (tx, _) in transactions {
        messages.push([tx.signature_header.nonce, tx.signature_header.creator]);
        messages.push([
            tx.channel_header_bytes,
            tx.action.header_bytes,
            tx.action.proposal_payload,
        ]);
    }
    let digests = during(Stage::Hash, || crypto.sha256_batch(&messages));
    for ((credentials, (tx, _)), [id, proposal]) in
        all.iter_mut().zip(transactions).zip(digests.as_chunks().0)
    {
        if let Some(creator) = &credentials.creator {
            let checked =
                form::check_creator(creator).and_then(|()| form::check_binding(tx, id, proposal));
            credentials.envelope_fault = checked.err();
        }
    }
    all
}

fn identify(tx: &Transaction, config: &ChannelConfig, creator: Arc<Identity>) -> Credentials {
    if let Err(reason) = form::check_headers(tx, config.channel_id()) {
        return Credentials { envelope_fault: Some(reason), ..Credentials::default() };
    }
    let signature_of = |identity| Signature::unverified(config.identity(identity));
    Credentials {
        creator: Some(Signature::unverified(creator)),
        endorsements: tx.action.endorsements.iter().map(|e| signature_of(e.endorser)).collect(),
        envelope_fault: None,
        action_fault: form::check_action(tx, config.capabilities()).err(),
    }
}

fn claims<'a>(
    credentials: &'a mut Credentials,
    tx: &'a Transaction,
) -> impl Iterator<Item = Claim<'a>> {
    const NOTHING: &[u8] = &[];
    let creator = credentials
        .creator
        .iter_mut()
        .map(|creator| (creator, [tx.envelope.payload, NOTHING, NOTHING], tx.envelope.signature));
    let endorsers = credentials.endorsements.iter_mut().zip(&tx.action.endorsements);
    creator.chain(endorsers.map(|(endorser, listed)| {
        (endorser, [tx.action.response_payload, listed.endorser, NOTHING], listed.signature)
    }))
}
