//! Identities and certificates, read for a person. Whether they are valid is not asked here.

use fabreplay_crypto::{PublicKey, low_s_form, sha256};
use x509_parser::certificate::X509Certificate;
use x509_parser::pem::parse_x509_pem;
use x509_parser::prelude::FromDer;
use x509_parser::revocation_list::CertificateRevocationList;

use super::value::{Fields, list, named, undecodable};
use crate::ledger::Hash;
use crate::ledger::proto::{Message, SerializedIdentity};

pub(super) struct Certificate {
    pub name: Option<String>,
    pub subject: String,
    pub issuer: String,
    pub serial: String,
    pub not_before: i64,
    pub not_after: i64,
    pub fingerprint: Hash,
    key: Option<PublicKey>,
}

impl Certificate {
    pub fn read(pem: &[u8]) -> Option<Self> {
        let der = parse_x509_pem(pem).ok()?.1.contents;
        let (_, certificate) = X509Certificate::from_der(&der).ok()?;
        let name = certificate.subject().iter_common_name().last();
        Some(Self {
            name: name.and_then(|name| name.as_str().ok()).map(Into::into),
            subject: certificate.subject().to_string(),
            issuer: certificate.issuer().to_string(),
            serial: serial(certificate.raw_serial()),
            not_before: certificate.validity().not_before.timestamp(),
            not_after: certificate.validity().not_after.timestamp(),
            fingerprint: sha256(&[&der]),
            key: PublicKey::from_spki(certificate.public_key().raw).ok(),
        })
    }

    pub fn fields(&self) -> Fields {
        fields! {
            "subject": &self.subject[..],
            "issuer": &self.issuer[..],
            "serial": &self.serial[..],
            "not_before": (self.not_before, 0),
            "not_after": (self.not_after, 0),
            "sha256": hex::encode(self.fingerprint),
        }
    }
}

/// Without the zero that keeps a DER integer positive.
fn serial(der: &[u8]) -> String {
    hex::encode(der.strip_prefix(&[0]).filter(|rest| !rest.is_empty()).unwrap_or(der))
}

pub(super) fn certificate(pem: &[u8]) -> Option<Fields> {
    let read = Certificate::read(pem).map(|certificate| certificate.fields());
    (!pem.is_empty()).then(|| read.unwrap_or_else(|| undecodable("certificate", pem)))
}

pub(super) fn revocation_list(bytes: &[u8]) -> Fields {
    let der = parse_x509_pem(bytes).map_or_else(|_| bytes.into(), |(_, pem)| pem.contents);
    let Ok((_, read)) = CertificateRevocationList::from_der(&der) else {
        return undecodable("revocation list", bytes);
    };
    fields! {
        "issuer": read.issuer().to_string(),
        "issued": (read.last_update().timestamp(), 0),
        "serials": list(read.iter_revoked_certificates().map(|it| serial(it.raw_serial()))),
    }
}

pub(super) fn msp_of(identity: &[u8]) -> Option<&str> {
    named(SerializedIdentity::decode(identity).ok()?.msp_id)
}

pub(super) fn certificate_of(identity: &[u8]) -> Option<Certificate> {
    Certificate::read(SerializedIdentity::decode(identity).ok()?.id_bytes)
}

/// The MSP and the common name of a serialized identity.
pub(super) fn who(identity: &[u8]) -> Fields {
    fields! { "msp": msp_of(identity), "name": certificate_of(identity).and_then(|it| it.name) }
}

pub(super) fn whole_identity(identity: &[u8]) -> Fields {
    let Ok(SerializedIdentity { id_bytes, .. }) = SerializedIdentity::decode(identity) else {
        return undecodable("identity", identity);
    };
    [who(identity), fields! { "certificate": certificate(id_bytes) }].concat()
}

/// What a signature that does not verify has wrong at a glance.
pub(super) fn flaw_of(signature: &[u8], identity: &[u8]) -> Option<&'static str> {
    if signature.is_empty() {
        return Some("it is empty");
    }
    low_s_form(&certificate_of(identity)?.key?, signature)
        .map(|_| "it is in high-S form, and Fabric takes only low-S")
}
