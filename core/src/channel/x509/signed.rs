//! The wrapping that certificates and revocation lists share: content, algorithm and signature.

use fabreplay_crypto::{CertificateScheme, Digest, Issued, PublicKey, verify_certificate};
use x509_parser::asn1_rs::{Any, FromDer};
use x509_parser::signature_algorithm::RsaSsaPssParams;
use x509_parser::x509::AlgorithmIdentifier;

use super::der::{BIT_STRING, SEQUENCE, take, take_bits};
use crate::ledger::der_element;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Algorithm {
    Checkable(CertificateScheme),
    /// Go refuses SHA-1 on a certificate, and accepts it on a revocation list.
    EcdsaSha1,
    RsaSha1,
    Unknown,
}

impl Algorithm {
    fn of(identifier: &AlgorithmIdentifier) -> Self {
        use CertificateScheme::{Ecdsa, Ed25519, RsaPkcs1, RsaPss};
        let parameters = identifier.parameters.as_ref();
        Self::Checkable(match (identifier.algorithm.to_id_string().as_str(), parameters) {
            ("1.2.840.10045.4.1", _) => return Self::EcdsaSha1,
            ("1.2.840.10045.4.3.2", _) => Ecdsa(Digest::Sha256),
            ("1.2.840.10045.4.3.3", _) => Ecdsa(Digest::Sha384),
            ("1.2.840.10045.4.3.4", _) => Ecdsa(Digest::Sha512),
            ("1.2.840.113549.1.1.5" | "1.3.14.3.2.29", _) => return Self::RsaSha1,
            ("1.2.840.113549.1.1.11", _) => RsaPkcs1(Digest::Sha256),
            ("1.2.840.113549.1.1.12", _) => RsaPkcs1(Digest::Sha384),
            ("1.2.840.113549.1.1.13", _) => RsaPkcs1(Digest::Sha512),
            ("1.2.840.113549.1.1.10", Some(parameters)) => match pss_digest(parameters) {
                Some(digest) => RsaPss(digest),
                None => return Self::Unknown,
            },
            ("1.3.101.112", None) => Ed25519,
            _ => return Self::Unknown,
        })
    }

    pub fn is_ecdsa(self) -> bool {
        matches!(self, Self::EcdsaSha1 | Self::Checkable(CertificateScheme::Ecdsa(_)))
    }
}

/// Go knows PSS only with one hash throughout, and a salt of that hash's length.
fn pss_digest(parameters: &Any) -> Option<Digest> {
    const MGF1: &str = "1.2.840.113549.1.1.8";
    let pss = RsaSsaPssParams::try_from(parameters).ok()?;
    let (hash, mask) = (pss.hash_algorithm_oid(), pss.mask_gen_algorithm().ok()?);
    if mask.mgf.to_id_string() != MGF1 || mask.hash != *hash || pss.trailer_field() != 1 {
        return None;
    }
    match (hash.to_id_string().as_str(), pss.salt_length()) {
        ("2.16.840.1.101.3.4.2.1", 32) => Some(Digest::Sha256),
        ("2.16.840.1.101.3.4.2.2", 48) => Some(Digest::Sha384),
        ("2.16.840.1.101.3.4.2.3", 64) => Some(Digest::Sha512),
        _ => None,
    }
}

#[derive(Clone, Debug)]
pub(super) struct SignedDer {
    /// The DER of the part that is signed.
    pub content: Vec<u8>,
    /// What the algorithm's identifier holds.
    pub algorithm_fields: Vec<u8>,
    pub algorithm: Algorithm,
    pub signature: Vec<u8>,
    /// A key that is already known to have made the signature.
    pub known_signer: Option<PublicKey>,
}

impl SignedDer {
    /// Like Go, this overlooks whatever follows the signature inside the outer sequence.
    pub fn parse(mut der: &[u8]) -> Option<Self> {
        let mut fields = take(&mut der, SEQUENCE).filter(|_| der.is_empty())?;
        let content = der_element(SEQUENCE, take(&mut fields, SEQUENCE)?);
        let algorithm = Algorithm::of(&AlgorithmIdentifier::from_der(fields).ok()?.1);
        let algorithm_fields = take(&mut fields, SEQUENCE)?.to_vec();
        let signature = take_bits(&mut fields)?;
        Some(Self { content, algorithm_fields, algorithm, signature, known_signer: None })
    }

    pub fn to_der(&self) -> Vec<u8> {
        let algorithm = der_element(SEQUENCE, &self.algorithm_fields);
        let signature = der_element(BIT_STRING, &[&[0], &self.signature[..]].concat());
        der_element(SEQUENCE, &[&self.content[..], &algorithm, &signature].concat())
    }

    /// The claim that `key` signed it, unless its algorithm is one that cannot be checked.
    pub fn claim<'a>(&'a self, key: &'a PublicKey) -> Option<Issued<'a>> {
        let Algorithm::Checkable(scheme) = self.algorithm else { return None };
        Some(Issued { key, scheme, tbs: &self.content, signature: &self.signature })
    }

    pub fn is_signed_with(&self, key: &PublicKey) -> bool {
        self.known_signer.as_ref() == Some(key)
            || (self.claim(key))
                .is_some_and(|it| verify_certificate(key, it.scheme, it.tbs, it.signature))
    }
}
