//! Writes certificates and revocation lists, shaped like those of Fabric's `cryptogen`.

use base64::Engine;
use fabreplay_crypto::{SigningKey, sha256};

use crate::ledger::der_element as element;

const BOOLEAN: u8 = 0x01;
const INTEGER: u8 = 0x02;
const BIT_STRING: u8 = 0x03;
const OCTET_STRING: u8 = 0x04;
const OBJECT_IDENTIFIER: u8 = 0x06;
const PRINTABLE_STRING: u8 = 0x13;
const UTC_TIME: u8 = 0x17;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
/// Context-specific tags, to which the field's number is added.
const IMPLICIT: u8 = 0x80;
const EXPLICIT: u8 = 0xa0;

const ECDSA_WITH_SHA256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x04, 0x03, 0x02];
/// The last arcs of the extensions under 2.5.29.
const SUBJECT_KEY_ID: u8 = 14;
const KEY_USAGE: u8 = 15;
const BASIC_CONSTRAINTS: u8 = 19;
const AUTHORITY_KEY_ID: u8 = 35;

const NOT_BEFORE: &[u8] = b"230101000000Z";
const NOT_AFTER: &[u8] = b"491231000000Z";

/// A self-signed certificate authority.
#[derive(Debug)]
pub(super) struct Authority {
    key: SigningKey,
    domain: String,
    name: Vec<u8>,
}

impl Authority {
    pub fn new(key: SigningKey, domain: String) -> Self {
        let name = name(&domain, None, &format!("ca.{domain}"));
        Self { key, domain, name }
    }

    /// The authority's own certificate.
    pub fn certificate(&self) -> Vec<u8> {
        let sign_certificates_and_lists = element(BIT_STRING, &[1, 0b0000_0110]);
        let extensions = [
            extension(KEY_USAGE, true, &sign_certificates_and_lists),
            extension(BASIC_CONSTRAINTS, true, &sequence(&[element(BOOLEAN, &[0xff])])),
            extension(SUBJECT_KEY_ID, false, &element(OCTET_STRING, &key_id(&self.key))),
        ];
        self.certify(&self.name, &self.key, &extensions)
    }

    /// A certificate for `key`, with `unit` as its organisational unit.
    pub fn issue(&self, key: &SigningKey, unit: &str, holder: &str) -> Vec<u8> {
        let digital_signature = element(BIT_STRING, &[7, 0b1000_0000]);
        let extensions = [
            extension(KEY_USAGE, true, &digital_signature),
            extension(BASIC_CONSTRAINTS, true, &sequence(&[])),
            self.key_id_extension(),
        ];
        let subject = name(&self.domain, Some(unit), &format!("{holder}.{}", self.domain));
        self.certify(&subject, key, &extensions)
    }

    /// A list that revokes the certificates of these keys.
    pub fn revocation_list<'a>(&self, keys: impl Iterator<Item = &'a SigningKey>) -> Vec<u8> {
        let since = element(UTC_TIME, NOT_BEFORE);
        let entries: Vec<_> = keys.map(|key| sequence(&[serial(key), since.clone()])).collect();
        let body = sequence(&[
            element(INTEGER, &[1]),
            algorithm(),
            self.name.clone(),
            since,
            element(UTC_TIME, NOT_AFTER),
            sequence(&entries),
            element(EXPLICIT, &sequence(&[self.key_id_extension()])),
        ]);
        self.signed("X509 CRL", body)
    }

    fn certify(&self, subject: &[u8], key: &SigningKey, extensions: &[Vec<u8>]) -> Vec<u8> {
        let body = sequence(&[
            element(EXPLICIT, &element(INTEGER, &[2])),
            serial(key),
            algorithm(),
            self.name.clone(),
            sequence(&[element(UTC_TIME, NOT_BEFORE), element(UTC_TIME, NOT_AFTER)]),
            subject.to_vec(),
            key.spki(),
            element(EXPLICIT + 3, &sequence(extensions)),
        ]);
        self.signed("CERTIFICATE", body)
    }

    fn key_id_extension(&self) -> Vec<u8> {
        extension(AUTHORITY_KEY_ID, false, &sequence(&[element(IMPLICIT, &key_id(&self.key))]))
    }

    fn signed(&self, label: &str, body: Vec<u8>) -> Vec<u8> {
        let signature = element(BIT_STRING, &[&[0], &self.key.sign(&[&body])[..]].concat());
        pem(label, &sequence(&[body, algorithm(), signature]))
    }
}

fn sequence(elements: &[Vec<u8>]) -> Vec<u8> {
    element(SEQUENCE, &elements.concat())
}

fn algorithm() -> Vec<u8> {
    sequence(&[element(OBJECT_IDENTIFIER, ECDSA_WITH_SHA256)])
}

fn key_id(key: &SigningKey) -> [u8; 32] {
    sha256(&[&key.spki()])
}

/// Each key has one certificate, so the serial number can follow from the key.
fn serial(key: &SigningKey) -> Vec<u8> {
    const POSITIVE_AND_MINIMAL: u8 = 0x40;
    element(INTEGER, &[&[POSITIVE_AND_MINIMAL], &key_id(key)[..15]].concat())
}

fn extension(arc: u8, is_critical: bool, value: &[u8]) -> Vec<u8> {
    let critical = if is_critical { element(BOOLEAN, &[0xff]) } else { Vec::new() };
    let identifier = element(OBJECT_IDENTIFIER, &[0x55, 0x1d, arc]);
    sequence(&[identifier, critical, element(OCTET_STRING, value)])
}

/// The place is there to give certificates their usual size, most of a transaction's bytes.
fn name(domain: &str, unit: Option<&str>, common_name: &str) -> Vec<u8> {
    // By their last arcs under 2.5.4: country, state, locality, unit or organisation, name.
    let holder = unit.map_or((10, domain), |unit| (11, unit));
    let attributes = [(6, "US"), (8, "California"), (7, "San Francisco"), holder, (3, common_name)];
    sequence(&attributes.map(|(arc, text)| {
        let identifier = element(OBJECT_IDENTIFIER, &[0x55, 0x04, arc]);
        element(SET, &sequence(&[identifier, element(PRINTABLE_STRING, text.as_bytes())]))
    }))
}

fn pem(label: &str, der: &[u8]) -> Vec<u8> {
    let mut text = format!("-----BEGIN {label}-----\n");
    for line in der.chunks(48) {
        base64::engine::general_purpose::STANDARD.encode_string(line, &mut text);
        text.push('\n');
    }
    (text + &format!("-----END {label}-----\n")).into_bytes()
}
