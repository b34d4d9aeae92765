//! A whole channel made from a seed: who is in it, what they sign, and the orderer's chain.
//!
//! Nothing here judges a transaction. `tests.rs` shows how to write a scenario by hand.

mod config;
mod lifecycle;
mod organisation;
mod policy;
mod rwset;
#[cfg(test)]
mod tests;
mod transaction;
mod x509;

use std::time::Duration;

use fabreplay_crypto::sha256;

pub(crate) use config::Quorum;
use config::{Content, Tree};
pub(crate) use lifecycle::{Collection, Definition, sequence_key};
pub(crate) use organisation::{Member, Organisation, Role, derive_key, msp_id};
pub(crate) use policy::{Policy, Signers};
pub(crate) use rwset::{RwSet, Scan, Written, private, public};
pub(crate) use transaction::{Defect, Draft, Signer, Signs, Unsigned, seal};
use transaction::{signature_header, timestamp};

use crate::ledger::proto::{
    BlockHeader, ChannelHeader, ConfigEnvelope, ConfigSignature, ConfigUpdateEnvelope, Envelope,
    Header, LastConfig, Message, Metadata, MetadataSignature, OrdererBlockMetadata, Payload,
    header_kind,
};
use crate::ledger::{Block, BlockParts, Slot, Version, header_bytes};
use crate::ordering::BatchLimits;
use crate::rules::LIFECYCLE;

/// An update of the channel's configuration.
#[derive(Clone, Debug)]
pub(crate) enum ConfigChange {
    /// From now on these members of the organisation, and no others, are revoked.
    Revoke { organisation: usize, members: Vec<Member> },
    /// How many organisations `/Channel/Application/Endorsement` asks for. At first, a majority.
    Endorsement(Quorum),
}

#[derive(Debug)]
pub(crate) struct Network {
    pub channel: String,
    pub organisations: Vec<Organisation>,
    /// The simulated clock, which stamps whatever is made next.
    pub now: Duration,
    orderer: Member,
    config: Tree,
    last_nonce: u64,
    height: u64,
    last_hash: Vec<u8>,
    last_config: u64,
}

impl Network {
    /// A channel of at least one organisation, and its genesis block.
    pub fn new(
        channel: &str,
        seed: u64,
        organisations: usize,
        limits: BatchLimits,
    ) -> (Self, Block) {
        let organisations: Vec<_> =
            (0..organisations).map(|index| Organisation::new(seed, msp_id(index))).collect();
        let ordering = Organisation::new(seed, "OrdererMSP".into());
        let mut network = Self {
            channel: channel.into(),
            config: Tree::new(&organisations, &ordering, limits),
            organisations,
            now: Duration::ZERO,
            orderer: ordering.enrol(Role::Orderer, 0),
            last_nonce: 0,
            height: 0,
            last_hash: Vec::new(),
            last_config: 0,
        };
        let genesis = network.config_block(None);
        (network, genesis)
    }

    /// The number of the next block.
    pub fn height(&self) -> u64 {
        self.height
    }

    pub fn all_peers(&self) -> Vec<Signer> {
        self.organisations.iter().map(|member| (&member.peer).into()).collect()
    }

    /// A well-formed transaction with a new id, from the first organisation's client and endorsed
    /// by every organisation's peer. Its fields are there to be changed.
    pub fn draft(&mut self, chaincode: &str, rwset: RwSet) -> Draft {
        Draft {
            creator: (&self.organisations[0].client).into(),
            nonce: self.nonce(),
            time: self.now,
            chaincode: chaincode.into(),
            arguments: Vec::new(),
            rwset,
            event: None,
            endorsers: self.all_peers(),
            defect: None,
        }
    }

    /// The transaction that commits a definition. `replaces` is where the one before was committed.
    pub fn define(&mut self, definition: &Definition, replaces: Option<Version>) -> Draft {
        Draft {
            creator: (&self.organisations[0].admin).into(),
            arguments: vec!["CommitChaincodeDefinition".into(), definition.name.clone()],
            ..self.draft(LIFECYCLE, definition.commit(replaces))
        }
    }

    /// The next block, which holds a change that every organisation's admin has signed.
    pub fn reconfigure(&mut self, change: &ConfigChange) -> Block {
        let (path, content) = match change {
            ConfigChange::Revoke { organisation, members } => {
                let organisation = &self.organisations[*organisation];
                let path = format!("Application/{}/MSP", organisation.msp_id());
                (path, Content::Value(organisation.msp_config(members)))
            }
            ConfigChange::Endorsement(quorum) => {
                ("Application/Endorsement".into(), Content::quorum(*quorum, "Endorsement"))
            }
        };
        self.replace(&path, content)
    }

    fn replace(&mut self, path: &str, content: Content) -> Block {
        let config_update = &self.config.replace(&self.channel, path, content);
        let nonce = self.nonce();
        let approve = |Organisation { admin, .. }: &Organisation| {
            let header = signature_header(admin, nonce);
            (admin.key.sign(&[&header, config_update]), header)
        };
        let approvals: Vec<_> = self.organisations.iter().map(approve).collect();
        let signatures = approvals
            .iter()
            .map(|(signature, signature_header)| ConfigSignature { signature_header, signature });
        let update = ConfigUpdateEnvelope { config_update, signatures: signatures.collect() };
        let sender = self.organisations[0].admin.clone();
        let update = self.envelope(header_kind::CONFIG_UPDATE, &sender, &update.encode());
        self.config_block(Some(&update))
    }

    /// The next block, signed by the orderer.
    pub fn block(&mut self, envelopes: &[impl AsRef<[u8]>]) -> Block {
        let envelopes: Vec<_> = envelopes.iter().map(AsRef::as_ref).collect();
        let signature_header = &signature_header(&self.orderer.clone(), self.nonce());
        let data_hash = &sha256(&envelopes);
        let header = BlockHeader { number: self.height, previous_hash: &self.last_hash, data_hash };
        let last_config = LastConfig { index: self.last_config };
        let unsigned = Metadata { value: &last_config.encode(), signatures: Vec::new() }.encode();
        let last_config = Some(last_config);
        let value = &OrdererBlockMetadata { last_config, consenter_metadata: &[] }.encode();
        let signature = &self.orderer.key.sign(&[value, signature_header, &header_bytes(&header)]);
        let signature = MetadataSignature { signature_header, signature, identifier_header: &[] };
        let signatures = if self.height == 0 { Vec::new() } else { vec![signature] };
        let signed = Metadata { value, signatures }.encode();

        let mut slots = vec![&[][..]; Slot::CommitHash as usize + 1];
        slots[Slot::Signatures as usize] = &signed;
        slots[Slot::LastConfig as usize] = &unsigned;
        let parts = BlockParts { header, envelopes, slots };
        let block = Block::from_record_body(parts.to_record_body());
        self.last_hash = parts.hash().into();
        self.height += 1;
        block.expect("what was just encoded decodes")
    }

    fn config_block(&mut self, update: Option<&[u8]>) -> Block {
        let last_update = update.map(policy::reopen);
        let data = ConfigEnvelope { config: Some(self.config.config()), last_update }.encode();
        let envelope = self.envelope(header_kind::CONFIG, &self.orderer.clone(), &data);
        self.last_config = self.height;
        self.block(&[envelope])
    }

    fn envelope(&mut self, kind: i32, creator: &Member, data: &[u8]) -> Vec<u8> {
        let nonce = self.nonce();
        let header = ChannelHeader {
            kind,
            timestamp: timestamp(self.now),
            channel_id: &self.channel,
            tx_id: &transaction::transaction_id(creator, nonce),
            ..ChannelHeader::default()
        };
        let signature_header = &signature_header(creator, nonce);
        let header = Some(Header { channel_header: &header.encode(), signature_header });
        let payload = &Payload { header, data }.encode();
        Envelope { payload, signature: &creator.key.sign(&[payload]) }.encode()
    }

    fn nonce(&mut self) -> u64 {
        self.last_nonce += 1;
        self.last_nonce
    }
}

#[cfg(test)]
impl Network {
    /// A channel named `test`, and its genesis block.
    pub fn for_test(organisations: usize) -> (Self, Block) {
        Self::new("test", 0, organisations, BatchLimits::default())
    }

    /// The next block, which makes an Idemix MSP of the organisation, and a holder of one of its
    /// credentials. Its proofs are not real, which nothing offline can tell.
    pub fn turn_idemix(&mut self, organisation: usize) -> (Block, Signer) {
        use crate::ledger::proto::{
            IdemixIdentity, IdemixMspConfig, MspConfig, SerializedIdentity,
        };

        let name = &msp_id(organisation);
        let config = MspConfig { kind: 1, config: &IdemixMspConfig { name }.encode() }.encode();
        let block = self.replace(&format!("Application/{name}/MSP"), Content::Value(config));
        let id_bytes = &IdemixIdentity { nym_x: b"x", nym_y: b"y" }.encode();
        let serialized = SerializedIdentity { msp_id: name, id_bytes }.encode();
        let holder = organisation::Identity { key: derive_key(0, name, "holder"), serialized };
        (block, (&Member::new(holder)).into())
    }

    /// The next block, which makes this the one capability of the applications.
    pub fn set_capability(&mut self, name: &str) -> Block {
        use crate::ledger::proto::{Capabilities, Capability};

        let capabilities = Capabilities { names: [(name, Capability {})].into() };
        self.replace("Application/Capabilities", Content::Value(capabilities.encode()))
    }

    /// The peers of the organisations with these indexes, as endorsers.
    pub fn peers(&self, organisations: &[usize]) -> Vec<Signer> {
        organisations.iter().map(|&index| (&self.organisations[index].peer).into()).collect()
    }

    /// Signs the drafts and makes them the next block.
    pub fn order(&mut self, drafts: impl IntoIterator<Item = Draft>) -> Block {
        let crypto = fabreplay_crypto::Crypto::new(fabreplay_crypto::Mode::Library, 0);
        let unsigned: Vec<_> = drafts.into_iter().map(|d| d.encode(&self.channel)).collect();
        let envelopes: Vec<_> = seal(&crypto, &unsigned).into_iter().map(|s| s.envelope).collect();
        self.block(&envelopes)
    }
}
