//! An identity, with everything that one configuration has to say about it.

use std::sync::Arc;

use compact_str::CompactString;
use fabreplay_crypto::{MessageHash, PublicKey};

use crate::channel::IdentityProblem;
use crate::ledger::Hash;

/// In the order of Fabric's numbers for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::channel) enum Role {
    Member,
    Admin,
    Client,
    Peer,
    Orderer,
}

impl Role {
    pub const ALL: [Self; 5] = [Self::Member, Self::Admin, Self::Client, Self::Peer, Self::Orderer];

    pub fn name(self) -> &'static str {
        ["member", "admin", "client", "peer", "orderer"][self as usize]
    }
}

#[derive(Debug)]
pub(crate) struct Identity {
    serialized: Arc<[u8]>,
    pub(in crate::channel) msp_id: CompactString,
    /// The certificate's common name, for people. Empty if there is none.
    pub(in crate::channel) name: CompactString,
    pub(in crate::channel) standing: Standing,
}

#[derive(Debug)]
pub(in crate::channel) enum Standing {
    /// A peer cannot deserialise it, so it is never a signer.
    Unreadable(IdentityProblem),
    Idemix,
    X509(Holder),
}

/// The holder of a certificate that deserialises. It need not be valid.
#[derive(Debug)]
pub(in crate::channel) struct Holder {
    /// Of the MSP id and the sanitised certificate: equal for two spellings of one identity.
    pub fingerprint: Hash,
    pub key: PublicKey,
    /// `None` if no signature of this key can hold.
    pub hash: Option<MessageHash>,
    pub validity: Result<(), IdentityProblem>,
    /// Whether it satisfies each role of its MSP, in the order of [`Role::ALL`].
    pub roles: [bool; Role::ALL.len()],
    /// The subject's OUs. Empty, like the chain identifier, unless it has an acceptable chain.
    pub units: Vec<String>,
    pub chain_identifier: Vec<u8>,
    /// Whether its MSP knows combined and anonymity principals.
    pub knows_newer_principals: bool,
}

impl Identity {
    pub(super) fn new(serialized: &[u8], msp_id: &str, name: &str, standing: Standing) -> Self {
        Self { serialized: serialized.into(), msp_id: msp_id.into(), name: name.into(), standing }
    }

    pub fn serialized(&self) -> &Arc<[u8]> {
        &self.serialized
    }

    pub fn is_idemix(&self) -> bool {
        matches!(self.standing, Standing::Idemix)
    }

    /// How to check its signatures, unless none can hold or it is Idemix.
    pub fn verifier(&self) -> Option<(&PublicKey, MessageHash)> {
        self.holder().and_then(|holder| Some((&holder.key, holder.hash?)))
    }

    /// Whether it deserialises and is valid. An Idemix identity is not known to be.
    pub fn validity(&self) -> Result<(), IdentityProblem> {
        match &self.standing {
            Standing::Unreadable(problem) => Err(*problem),
            Standing::Idemix => Err(IdentityProblem::Idemix),
            Standing::X509(holder) => holder.validity,
        }
    }

    pub(in crate::channel) fn holder(&self) -> Option<&Holder> {
        match &self.standing {
            Standing::X509(holder) => Some(holder),
            _ => None,
        }
    }

    /// Whether both are one X.509 identity, however its certificate is spelled.
    pub(in crate::channel) fn is_same_as(&self, other: &Self) -> bool {
        self.holder().zip(other.holder()).is_some_and(|(a, b)| a.fingerprint == b.fingerprint)
    }
}
