//! Organisations and their members, all derived from a seed.

use std::sync::Arc;

use fabreplay_crypto::{KeyKind, SigningKey, sha256};

use super::x509::Authority;
use crate::ledger::proto::{
    Message, MspConfig, MspCrypto, NodeUnits, SerializedIdentity, UnitIdentifier, X509MspConfig,
};

/// What a certificate makes of its holder, numbered as in a policy's principals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// In a policy, anyone of the organisation. A certificate with no other role is not valid.
    Member = 0,
    Admin = 1,
    Client = 2,
    Peer = 3,
    Orderer = 4,
}

impl Role {
    fn unit(self) -> &'static str {
        match self {
            Self::Member => "member",
            Self::Admin => "admin",
            Self::Client => "client",
            Self::Peer => "peer",
            Self::Orderer => "orderer",
        }
    }
}

/// Someone who signs.
pub(crate) type Member = Arc<Identity>;

#[derive(Debug)]
pub(crate) struct Identity {
    pub key: SigningKey,
    /// The `SerializedIdentity` by which transactions name the member.
    pub serialized: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct Organisation {
    pub admin: Member,
    pub peer: Member,
    pub client: Member,
    issuer: Issuer,
}

#[derive(Debug)]
struct Issuer {
    seed: u64,
    msp_id: String,
    authority: Authority,
}

/// The MSP id of the application organisation with this index: `Org1MSP` for 0.
pub(crate) fn msp_id(organisation: usize) -> String {
    format!("Org{}MSP", organisation + 1)
}

impl Organisation {
    /// Another seed gives a stranger that merely has the same names.
    pub fn new(seed: u64, msp_id: String) -> Self {
        let domain = format!("{}.example.com", msp_id.trim_end_matches("MSP").to_lowercase());
        let authority = Authority::new(derive_key(seed, &msp_id, "ca"), domain);
        let issuer = Issuer { seed, msp_id, authority };
        let [admin, peer, client] =
            [Role::Admin, Role::Peer, Role::Client].map(|role| issuer.enrol(role, 0));
        Self { admin, peer, client, issuer }
    }

    pub fn msp_id(&self) -> &str {
        &self.issuer.msp_id
    }

    /// The member with this role and number. Number 0 is the one in the role's field.
    pub fn enrol(&self, role: Role, number: usize) -> Member {
        self.issuer.enrol(role, number)
    }

    /// The `MSP` value of the channel's configuration.
    pub(super) fn msp_config(&self, revoked: &[Member]) -> Vec<u8> {
        let authority = &self.issuer.authority;
        let root = authority.certificate();
        let keys = revoked.iter().map(|member| &member.key);
        let list = (!revoked.is_empty()).then(|| authority.revocation_list(keys));
        let unit = |role: Role| Some(UnitIdentifier { certificate: &root, unit: role.unit() });
        let config = X509MspConfig {
            name: self.msp_id(),
            root_certs: vec![&root],
            revocation_list: list.as_deref().into_iter().collect(),
            crypto: Some(MspCrypto {
                signature_hash_family: "SHA2",
                identifier_hash_function: "SHA256",
            }),
            tls_root_certs: vec![&root],
            node_units: Some(NodeUnits {
                enable: true,
                client: unit(Role::Client),
                peer: unit(Role::Peer),
                admin: unit(Role::Admin),
                orderer: unit(Role::Orderer),
            }),
            ..X509MspConfig::default()
        };
        MspConfig { kind: 0, config: &config.encode() }.encode()
    }
}

impl Issuer {
    fn enrol(&self, role: Role, number: usize) -> Member {
        let holder = format!("{}{number}", role.unit());
        let key = derive_key(self.seed, &self.msp_id, &holder);
        let id_bytes = &self.authority.issue(&key, role.unit(), &holder);
        let serialized = SerializedIdentity { msp_id: &self.msp_id, id_bytes }.encode();
        Arc::new(Identity { key, serialized })
    }
}

/// A P-256 key that anyone with the seed and the names can make.
pub(crate) fn derive_key(seed: u64, scope: &str, holder: &str) -> SigningKey {
    let secret = sha256(&[&seed.to_be_bytes(), scope.as_bytes(), b"/", holder.as_bytes()]);
    SigningKey::from_seed(KeyKind::P256, secret)
}
