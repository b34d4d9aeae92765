//! Certificate revocation lists.

use std::collections::BTreeSet;

use x509_parser::asn1_rs::FromDer;
use x509_parser::extensions::ParsedExtension;
use x509_parser::revocation_list::TbsCertList;

use super::der::{INTEGER, SEQUENCE, take, take_natural};
use super::signed::{Algorithm, SignedDer};
use super::{Certificate, pem};
use crate::ledger::der_element;

#[derive(Debug)]
pub(in crate::channel) struct RevocationList {
    authority_key_id: Option<Vec<u8>>,
    serials: BTreeSet<Vec<u8>>,
    signed: SignedDer,
}

impl RevocationList {
    /// Reads DER, or PEM that starts at the first byte.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut signed = if bytes.starts_with(b"-----BEGIN X509 CRL") {
            let (_, der) = pem::first_block(bytes).filter(|(label, _)| label == b"X509 CRL")?;
            SignedDer::parse(&der)?
        } else {
            SignedDer::parse(bytes)?
        };
        if signed.algorithm.is_ecdsa() {
            signed.signature = without_trailing_bytes(&signed.signature)?;
        }
        let (_, content) = TbsCertList::from_der(&signed.content).ok()?;
        let authority_key_id =
            content.extensions().iter().find_map(|it| match it.parsed_extension() {
                ParsedExtension::AuthorityKeyIdentifier(authority) => Some(
                    authority.key_identifier.as_ref().map(|id| id.0.to_vec()).unwrap_or_default(),
                ),
                _ => None,
            });
        let serials =
            content.revoked_certificates.iter().map(|it| it.raw_serial().into()).collect();
        Some(Self { authority_key_id, serials, signed })
    }

    /// `None` without the extension; empty if that names the authority in another way.
    pub fn authority_key_id(&self) -> Option<&[u8]> {
        self.authority_key_id.as_deref()
    }

    pub fn names(&self, serial: &[u8]) -> bool {
        self.serials.contains(serial)
    }

    /// The issuer's name and key usage play no part.
    pub fn is_signed_by(&self, issuer: &Certificate) -> bool {
        self.signed.is_signed_with(&issuer.key)
    }

    /// Whether it would revoke someone by a signature that a peer checks and we cannot.
    pub fn rests_on_sha1(&self) -> bool {
        matches!(self.signed.algorithm, Algorithm::EcdsaSha1 | Algorithm::RsaSha1)
            && !self.serials.is_empty()
    }
}

/// Fabric re-encodes a list's ECDSA signature, which must be two integers above zero.
fn without_trailing_bytes(mut signature: &[u8]) -> Option<Vec<u8>> {
    let mut pair = take(&mut signature, SEQUENCE)?;
    let mut next =
        || take_natural(&mut pair).filter(|&n| n != [0]).map(|n| der_element(INTEGER, n));
    Some(der_element(SEQUENCE, &[next()?, next()?].concat()))
}
