//! Builds an X.509 MSP from its definition, and refuses the definitions that a peer refuses.
//!
//! Follows Fabric v3.1.5, `msp/mspimplsetup.go`.

use fabreplay_crypto::{MessageHash, sha3_256, sha3_384, sha256, sha384};

use super::identity::Role;
use super::provider::{IdentifierHash, Unit, X509Msp};
use crate::channel::capabilities::ChannelLevel;
use crate::channel::error::{IdentityProblem, MspFault};
use crate::channel::x509::{Authorities, Certificate, RevocationList};
use crate::ledger::proto::{NodeUnits, UnitIdentifier, X509MspConfig};

impl X509Msp {
    pub fn set_up(level: ChannelLevel, config: &X509MspConfig) -> Result<Self, MspFault> {
        if config.root_certs.is_empty() {
            return Err(MspFault::NoRoot);
        }
        let crypto = config.crypto.clone().unwrap_or_default();
        let authorities = parse_authorities(&config.root_certs, &config.intermediate_certs)?;
        let mut msp = Self {
            id: config.name.into(),
            level,
            message_hash: message_hash(crypto.signature_hash_family),
            identifier_hash: identifier_hash(crypto.identifier_hash_function)?,
            authorities: authorities.sanitised().map_err(MspFault::Ca)?,
            inner_authorities: Vec::new(),
            revocation_lists: parse_revocation_lists(&config.revocation_list)?,
            listed_units: Vec::new(),
            node_units: Vec::new(),
            admins: Vec::new(),
        };
        msp.inner_authorities = msp.check_authorities(&msp.authorities)?;
        let tls = parse_authorities(&config.tls_root_certs, &config.tls_intermediate_certs)?;
        msp.check_authorities(&tls)?;
        for listed in &config.units {
            let chain_identifier = Some(msp.identifier_of_ca(listed.certificate)?);
            msp.listed_units.push(Unit { name: listed.unit.into(), chain_identifier });
        }
        if let Some(node_units) = config.node_units.as_ref().filter(|_| level >= ChannelLevel::V1_1)
        {
            msp.node_units = msp.read_node_units(node_units)?;
        }
        msp.admins =
            config.admins.iter().map(|pem| msp.read_admin(pem)).collect::<Result<_, _>>()?;
        let has_admin_unit = msp.node_units.iter().any(|(role, _)| *role == Role::Admin);
        if level >= ChannelLevel::V1_4_3 && msp.admins.is_empty() && !has_admin_unit {
            return Err(MspFault::NoAdmin);
        }
        Ok(msp)
    }

    /// Gives the DER of the CAs that have another below them.
    fn check_authorities(&self, authorities: &Authorities) -> Result<Vec<Vec<u8>>, MspFault> {
        let mut inner = Vec::new();
        for ca in authorities.all() {
            if !ca.extensions.is_ca || ca.extensions.subject_key_id.is_none() {
                return Err(MspFault::NotACa);
            }
            let ancestors = authorities.ancestors(ca).map_err(MspFault::Ca)?;
            if let Some(issuer) = ancestors.first() {
                self.check_not_revoked(ca, issuer).map_err(MspFault::Ca)?;
            }
            inner.extend(ancestors.iter().map(|ancestor| ancestor.der.clone()));
        }
        inner.sort_unstable();
        inner.dedup();
        Ok(inner)
    }

    /// The chain identifier of the identities that this CA issues.
    fn identifier_of_ca(&self, pem: &[u8]) -> Result<Vec<u8>, MspFault> {
        let mut named = Certificate::from_pem(pem).ok_or(MspFault::UnitCertificate)?;
        let ancestors = self.authorities.sanitise(&mut named).flatten();
        let mut chain = ancestors.map_err(|_| MspFault::UnitCertificate)?;
        let is_known = self.authorities.all().any(|ca| ca.der == named.der);
        // An inner root may be named, though it can issue nothing; an inner intermediate may not.
        if !is_known || (!chain.is_empty() && self.inner_authorities.contains(&named.der)) {
            return Err(MspFault::UnitCertificate);
        }
        chain.insert(0, &named);
        Ok(self.chain_identifier(&chain))
    }

    /// The section must make sense even when it is not enabled.
    fn read_node_units(&self, section: &NodeUnits) -> Result<Vec<(Role, Unit)>, MspFault> {
        let NodeUnits { enable, client, peer, admin, orderer } = section;
        let is_named = |unit: &Option<UnitIdentifier>| unit.iter().any(|it| !it.unit.is_empty());
        let by_precedence: &[_] = if self.level >= ChannelLevel::V1_4_3 {
            &[
                (Role::Orderer, orderer),
                (Role::Admin, admin),
                (Role::Peer, peer),
                (Role::Client, client),
            ]
        } else if is_named(client) && is_named(peer) {
            &[(Role::Client, client), (Role::Peer, peer)]
        } else {
            return Err(MspFault::IncompleteNodeUnits);
        };
        let mut units = Vec::new();
        for &(role, given) in by_precedence {
            let Some(UnitIdentifier { certificate, unit }) = *given else { continue };
            let reserved = (!certificate.is_empty()).then(|| self.identifier_of_ca(certificate));
            units.push((role, Unit { name: unit.into(), chain_identifier: reserved.transpose()? }));
        }
        Ok(if *enable { units } else { Vec::new() })
    }

    /// Gives an administrator's sanitised DER.
    fn read_admin(&self, pem: &[u8]) -> Result<Vec<u8>, MspFault> {
        let mut certificate =
            Certificate::from_pem(pem).ok_or(MspFault::Admin(IdentityProblem::BadCertificate))?;
        let admin = self.judge(certificate.clone()).map_err(MspFault::Admin)?;
        let has_node_units = !self.node_units.is_empty();
        if !has_node_units || self.level < ChannelLevel::V1_4_3 {
            admin.validity.map_err(MspFault::Admin)?;
        }
        let has = |role| self.has_node_unit(&admin.units, role);
        if has_node_units && !has(Role::Client) && !has(Role::Admin) {
            return Err(MspFault::AdminRole);
        }
        _ = self.authorities.sanitise(&mut certificate).map_err(MspFault::Admin)?;
        Ok(certificate.der)
    }
}

fn message_hash(family: &str) -> Option<MessageHash> {
    match family {
        "" | "SHA2" => Some(MessageHash::Sha256),
        "SHA3" => Some(MessageHash::Sha3_256),
        _ => None,
    }
}

fn identifier_hash(name: &str) -> Result<IdentifierHash, MspFault> {
    Ok(match name {
        "" | "SHA256" => |parts| sha256(parts).into(),
        "SHA384" => |parts| sha384(parts).into(),
        "SHA3_256" => |parts| sha3_256(parts).into(),
        "SHA3_384" => |parts| sha3_384(parts).into(),
        _ => return Err(MspFault::UnknownHash),
    })
}

fn parse_authorities(roots: &[&[u8]], intermediates: &[&[u8]]) -> Result<Authorities, MspFault> {
    let parse = |pems: &[&[u8]]| {
        let certificates: Option<Vec<_>> =
            pems.iter().map(|pem| Certificate::from_pem(pem)).collect();
        certificates.ok_or(MspFault::Ca(IdentityProblem::BadCertificate))
    };
    Ok(Authorities::new(parse(roots)?, parse(intermediates)?))
}

fn parse_revocation_lists(lists: &[&[u8]]) -> Result<Vec<RevocationList>, MspFault> {
    let parse = |bytes: &&[u8]| match RevocationList::parse(bytes) {
        None => Err(MspFault::BadRevocationList),
        Some(list) if list.rests_on_sha1() => Err(MspFault::Sha1RevocationList),
        Some(list) => Ok(list),
    };
    lists.iter().map(parse).collect()
}
