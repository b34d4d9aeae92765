//! What the rules need from one certificate.

use fabreplay_crypto::{PublicKey, low_s_form};
use x509_parser::asn1_rs::{Any, Class, FromDer, Tag};
use x509_parser::certificate::TbsCertificate;
use x509_parser::x509::{X509Name, X509Version};

use super::der::Shape::{
    self, Anything, Boolean, Each, Fields, Identifier, Natural, Optional, Tagged, Time,
};
use super::der::{CONSTRUCTED, OCTET_STRING, PRIMITIVE, SEQUENCE, SET, take, take_natural};
use super::extensions::Extensions;
use super::pem;
use super::signed::SignedDer;

const VERSION: u8 = CONSTRUCTED;
const ALGORITHM: Shape = Fields(SEQUENCE, &[Identifier, Optional(&Anything)]);
const NAME: Shape = Each(SEQUENCE, &Each(SET, &Fields(SEQUENCE, &[Identifier, Anything])));
const EXTENSION: Shape = Fields(SEQUENCE, &[Identifier, Optional(&Boolean), Tagged(OCTET_STRING)]);
/// `TBSCertificate` of RFC 5280, section 4.1.
const SIGNED_PART: Shape = Fields(
    SEQUENCE,
    &[
        Optional(&Fields(VERSION, &[Natural])),
        Natural,
        ALGORITHM,
        NAME,
        Fields(SEQUENCE, &[Time, Time]),
        NAME,
        Tagged(SEQUENCE),
        Optional(&Tagged(PRIMITIVE + 1)),
        Optional(&Tagged(PRIMITIVE + 2)),
        Optional(&Fields(CONSTRUCTED + 3, &[Each(SEQUENCE, &EXTENSION)])),
    ],
);

#[derive(Clone, Debug)]
pub(in crate::channel) struct Certificate {
    /// As given, until [`Self::lower_s`] rewrites it.
    pub der: Vec<u8>,
    /// The content of its DER integer.
    pub serial: Vec<u8>,
    pub key: PublicKey,
    pub common_name: String,
    pub units: Vec<String>,
    pub extensions: Extensions,
    /// Names are compared as DER, byte for byte.
    pub(super) issuer: Vec<u8>,
    pub(super) subject: Vec<u8>,
    /// In seconds since 1970.
    pub(super) not_before: i64,
    pub(super) not_after: i64,
    pub(super) signed: SignedDer,
    is_version_3: bool,
}

impl Certificate {
    /// Reads the first PEM block, whatever its label.
    pub fn from_pem(text: &[u8]) -> Option<Self> {
        let (_, der) = pem::first_block(text)?;
        let signed = SignedDer::parse(&der).filter(|signed| SIGNED_PART.fits(&signed.content))?;
        let (serial, declared_algorithm) = serial_and_algorithm(&signed.content)?;
        let (_, fields) = TbsCertificate::from_der(&signed.content).ok()?;
        if declared_algorithm != signed.algorithm_fields || fields.version.0 > X509Version::V3.0 {
            return None;
        }
        if !(has_readable_text(&fields.issuer) && has_readable_text(&fields.subject)) {
            return None;
        }
        let is_version_3 = fields.version == X509Version::V3;
        let subject = &fields.subject;
        let common_name = subject.iter_common_name().last().and_then(|it| text_of(it.attr_value()));
        let units = subject.iter_organizational_unit().filter_map(|it| text_of(it.attr_value()));
        Some(Self {
            der,
            serial: serial.to_vec(),
            key: PublicKey::from_spki(fields.subject_pki.raw).ok()?,
            common_name: common_name.unwrap_or_default(),
            units: units.collect(),
            extensions: Extensions::read(if is_version_3 { fields.extensions() } else { &[] })?,
            issuer: fields.issuer.as_raw().to_vec(),
            subject: subject.as_raw().to_vec(),
            not_before: fields.validity.not_before.timestamp(),
            not_after: fields.validity.not_after.timestamp(),
            signed: signed.clone(),
            is_version_3,
        })
    }

    /// Whether `parent` may sign certificates, and signed this one. Names play no part.
    pub(super) fn is_signed_by(&self, parent: &Self) -> bool {
        (parent.extensions.is_ca || !parent.is_version_3)
            && !parent.extensions.forbids_certificate_signing
            && self.signed.is_signed_with(&parent.key)
    }

    /// Anyone can turn an ECDSA signature into a second valid one. Choosing the one with the low
    /// s keeps a holder from passing for two identities.
    pub(super) fn lower_s(&mut self, issuer_key: &PublicKey) {
        if let Some(signature) = low_s_form(issuer_key, &self.signed.signature) {
            self.signed.signature = signature;
            self.der = self.signed.to_der();
        }
    }
}

fn serial_and_algorithm(mut signed_part: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut fields = take(&mut signed_part, SEQUENCE)?;
    take(&mut fields, VERSION);
    Some((take_natural(&mut fields)?, take(&mut fields, SEQUENCE)?))
}

fn has_readable_text(name: &X509Name) -> bool {
    name.iter_attributes().all(|attribute| text_of(attribute.attr_value()).is_some())
}

/// The string types that Go reads in a name. Any other value spoils the certificate.
fn text_of(value: &Any) -> Option<String> {
    if value.class() != Class::Universal || value.header.is_constructed() {
        return None;
    }
    let bytes = value.data;
    let latin_1 = |allowed: fn(&u8) -> bool| {
        bytes.iter().all(allowed).then(|| bytes.iter().copied().map(char::from).collect())
    };
    match value.tag() {
        Tag::Utf8String => String::from_utf8(bytes.to_vec()).ok(),
        Tag::PrintableString => {
            latin_1(|byte| byte.is_ascii_alphanumeric() || b" &'()*+,-./:=?".contains(byte))
        }
        Tag::Ia5String => latin_1(u8::is_ascii),
        Tag::NumericString => latin_1(|byte| byte.is_ascii_digit() || *byte == b' '),
        Tag::T61String => latin_1(|_| true),
        Tag::BmpString => {
            let (pairs, []) = bytes.strip_suffix(&[0, 0]).unwrap_or(bytes).as_chunks() else {
                return None;
            };
            let character = |&pair| match u16::from_be_bytes(pair) {
                0xfdd0..=0xfdef | 0xfffe.. => None,
                point => char::from_u32(point.into()),
            };
            pairs.iter().map(character).collect()
        }
        _ => None,
    }
}
