//! The rules about a transaction's own bytes.

use super::Reason;
use super::credentials::Signature;
use crate::channel::ApplicationCapabilities;
use crate::ledger::proto::{SignatureHeader, header_kind};
use crate::ledger::{Hash, Part, Transaction};

fn require(holds: bool, reason: impl FnOnce() -> Reason) -> Result<(), Box<Reason>> {
    if holds { Ok(()) } else { Err(reason().into()) }
}

fn decodes_through(tx: &Transaction, last: Part) -> Result<(), Box<Reason>> {
    tx.broken_part
        .filter(|part| *part <= last)
        .map_or(Ok(()), |p| Err(Reason::Undecodable(p).into()))
}

fn is_complete(header: &SignatureHeader) -> bool {
    !header.nonce.is_empty() && !header.creator.is_empty()
}

/// `validateCommonHeader`. A peer looks for the creator in the channel that the header names.
pub(super) fn check_headers(tx: &Transaction, channel: &str) -> Result<(), Box<Reason>> {
    decodes_through(tx, Part::SignatureHeader)?;
    let header = &tx.header;
    let known_types = header_kind::CONFIG..=header_kind::ENDORSER_TRANSACTION;
    require(known_types.contains(&header.kind), || Reason::UnknownType(header.kind))?;
    require(header.epoch == 0, || Reason::Epoch(header.epoch))?;
    require(is_complete(&tx.signature_header), || Reason::NoNonceOrCreator(Part::SignatureHeader))?;
    require(header.channel_id == channel, || Reason::OtherChannel(header.channel_id.into()))
}

/// `checkSignatureFromCreator`. An Idemix creator passes here, and the judge records the doubt.
pub(super) fn check_creator(creator: &Signature) -> Result<(), Box<Reason>> {
    if creator.identity.is_idemix() {
        return Ok(());
    }
    creator.identity.validity().map_err(Reason::Creator)?;
    require(creator.holds, || Reason::CreatorSignature)
}

/// `ValidateTransaction`, after the creator: the id and the proposal hash must be the given ones.
pub(super) fn check_binding(
    tx: &Transaction,
    id: &Hash,
    proposal: &Hash,
) -> Result<(), Box<Reason>> {
    require(tx.header.kind != header_kind::CONFIG_UPDATE, || Reason::UnorderedConfigUpdate)?;
    if tx.is_config() {
        return require(!tx.data.is_empty(), || Reason::UnusableConfig);
    }
    let mut id_text = [0; 64];
    hex::encode_to_slice(id, &mut id_text).expect("two digits for each byte");
    require(tx.header.tx_id.as_bytes() == id_text, || Reason::WrongId {
        expected: hex::encode(id),
    })?;
    decodes_through(tx, Part::ResponsePayload)?;
    let action = &tx.action;
    require(tx.action_count == 1, || Reason::ActionCount(tx.action_count as u64))?;
    require(is_complete(&action.header), || Reason::NoNonceOrCreator(Part::ActionHeader))?;
    require(!action.proposal_payload.is_empty(), || Reason::NoProposal)?;
    require(action.proposal_hash == proposal, || Reason::ProposalHash)
}

/// `Dispatch`, up to the policies. A peer comes here only if the id is new.
pub(super) fn check_action(
    tx: &Transaction,
    capabilities: ApplicationCapabilities,
) -> Result<(), Box<Reason>> {
    decodes_through(tx, Part::ReadWriteSet)?;
    let action = &tx.action;
    let (Some(invoked), Some(executed)) = (&action.invoked, &action.executed) else {
        return Err(Reason::NoChaincodeId.into());
    };
    require(!invoked.name.is_empty() && invoked.name == executed.name, || Reason::ChaincodeName {
        invoked: invoked.name.into(),
        executed: executed.name.into(),
    })?;
    require(!executed.version.is_empty(), || Reason::NoChaincodeVersion)?;
    if capabilities.v1_2 {
        decodes_through(tx, Part::Event)?;
        let emitter = action.event.as_ref().map_or(invoked.name, |event| event.chaincode_id);
        require(emitter == invoked.name, || Reason::ForeignEvent { chaincode: emitter.into() })?;
    }
    if action.namespaces.len() > 1 {
        let mut names: smallvec::SmallVec<[&str; 8]> =
            action.namespaces.iter().map(|namespace| namespace.name).collect();
        names.sort_unstable();
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Reason::RepeatedNamespace(pair[0].into()).into());
        }
    }
    Ok(())
}
