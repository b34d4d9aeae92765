//! How an X.509 MSP judges a certificate.
//!
//! Follows Fabric v3.1.5, `msp/mspimpl.go` and `msp/mspimplvalidate.go`.

use fabreplay_crypto::{KeyKind, MessageHash, sha256};

use super::identity::{Holder, Role};
use crate::channel::IdentityProblem;
use crate::channel::capabilities::ChannelLevel;
use crate::channel::x509::{Authorities, Certificate, RevocationList};

/// Hashes the concatenation of its parts.
pub(super) type IdentifierHash = fn(&[&[u8]]) -> Vec<u8>;

#[derive(Debug)]
pub(super) struct X509Msp {
    pub id: String,
    pub level: ChannelLevel,
    /// `None` if the configuration names an unknown family.
    pub message_hash: Option<MessageHash>,
    pub identifier_hash: IdentifierHash,
    pub authorities: Authorities,
    /// The DER of each CA that is an ancestor of an intermediate.
    pub inner_authorities: Vec<Vec<u8>>,
    pub revocation_lists: Vec<RevocationList>,
    /// If there are any, every identity needs one.
    pub listed_units: Vec<Unit>,
    /// Empty when node OUs are off. Where two share a name, the first one's CA counts.
    pub node_units: Vec<(Role, Unit)>,
    /// Their sanitised DER.
    pub admins: Vec<Vec<u8>>,
}

/// An OU, and the CA that it is reserved for, if any.
#[derive(Debug)]
pub(super) struct Unit {
    pub name: String,
    pub chain_identifier: Option<Vec<u8>>,
}

impl Unit {
    fn is_open_to(&self, chain_identifier: &[u8]) -> bool {
        self.chain_identifier.as_ref().is_none_or(|reserved| reserved == chain_identifier)
    }
}

impl X509Msp {
    /// Fails if the certificate does not deserialise. One that does may still be invalid.
    pub fn judge(&self, mut certificate: Certificate) -> Result<Holder, IdentityProblem> {
        let ancestors = self.authorities.sanitise(&mut certificate)?;
        let chain = self.issuing_chain(&certificate, ancestors);
        let (units, chain_identifier) = match &chain {
            Ok(chain) => (certificate.units.clone(), self.chain_identifier(chain)),
            Err(_) => Default::default(),
        };
        let validity = chain.and_then(|chain| {
            self.check_not_revoked(&certificate, chain[0])?;
            self.check_listed_units(&units, &chain_identifier)?;
            self.check_node_unit(&units, &chain_identifier)?;
            self.check_key(certificate.key.kind())
        });
        let roles = Role::ALL.map(|role| match role {
            Role::Member => validity.is_ok(),
            // A listed administrator stays one even when revoked.
            Role::Admin if self.admins.contains(&certificate.der) => true,
            _ => validity.is_ok() && self.has_node_unit(&units, role),
        });
        Ok(Holder {
            fingerprint: sha256(&[&sha256(&[self.id.as_bytes()]), &certificate.der]),
            hash: match certificate.key.kind() {
                KeyKind::Rsa => None,
                // It hashes for itself, so the MSP's family does not matter.
                KeyKind::Ed25519 => Some(MessageHash::Sha256),
                _ => self.message_hash,
            },
            key: certificate.key,
            validity,
            roles,
            units,
            chain_identifier,
            knows_newer_principals: self.level >= ChannelLevel::V1_3,
        })
    }

    /// The CAs above an identity, its issuer first. Never empty.
    fn issuing_chain<'a>(
        &self,
        certificate: &Certificate,
        ancestors: Result<Vec<&'a Certificate>, IdentityProblem>,
    ) -> Result<Vec<&'a Certificate>, IdentityProblem> {
        if certificate.extensions.is_ca {
            return Err(IdentityProblem::IsCa);
        }
        let ancestors = ancestors?;
        let issuer = ancestors.first().ok_or(IdentityProblem::UnknownCa)?;
        if self.inner_authorities.contains(&issuer.der) {
            return Err(IdentityProblem::IssuerHasIntermediates);
        }
        Ok(ancestors)
    }

    pub fn chain_identifier(&self, chain: &[&Certificate]) -> Vec<u8> {
        (self.identifier_hash)(&chain.iter().map(|ca| &ca.der[..]).collect::<Vec<_>>())
    }

    /// No date of a list is read, and a list with a bad signature is ignored.
    pub fn check_not_revoked(
        &self,
        certificate: &Certificate,
        issuer: &Certificate,
    ) -> Result<(), IdentityProblem> {
        for list in &self.revocation_lists {
            let authority =
                list.authority_key_id().ok_or(IdentityProblem::UnusableRevocationList)?;
            if issuer.extensions.subject_key_id.as_deref() == Some(authority)
                && list.names(&certificate.serial)
                && list.is_signed_by(issuer)
            {
                return Err(IdentityProblem::Revoked);
            }
        }
        Ok(())
    }

    fn check_listed_units(&self, units: &[String], chain: &[u8]) -> Result<(), IdentityProblem> {
        let fits = |listed: &Unit| units.contains(&listed.name) && listed.is_open_to(chain);
        if self.listed_units.is_empty() || self.listed_units.iter().any(fits) {
            return Ok(());
        }
        Err(IdentityProblem::UnlistedUnit)
    }

    /// An OU that the subject repeats counts twice.
    fn check_node_unit(&self, units: &[String], chain: &[u8]) -> Result<(), IdentityProblem> {
        if self.node_units.is_empty() {
            return Ok(());
        }
        let mut held = units
            .iter()
            .filter_map(|name| self.node_units.iter().find(|(_, unit)| unit.name == *name));
        match (held.next(), held.next()) {
            (None, _) => Err(IdentityProblem::NoNodeUnit),
            (Some(_), Some(_)) => Err(IdentityProblem::SeveralNodeUnits),
            (Some((_, unit)), None) if unit.is_open_to(chain) => Ok(()),
            (Some(_), None) => Err(IdentityProblem::NodeUnitOfOtherCa),
        }
    }

    pub fn has_node_unit(&self, units: &[String], wanted: Role) -> bool {
        self.node_units.iter().any(|(role, unit)| *role == wanted && units.contains(&unit.name))
    }

    /// Only 3.x peers have this test. To a 2.x peer, which can serve any channel below `V3_0`, the
    /// holder of an RSA key is valid, though none of its signatures holds.
    fn check_key(&self, kind: KeyKind) -> Result<(), IdentityProblem> {
        match (kind, self.level >= ChannelLevel::V3_0) {
            (KeyKind::Ed25519, false) | (KeyKind::Rsa, true) => Err(IdentityProblem::KeyAlgorithm),
            _ => Ok(()),
        }
    }
}
