//! DER as strictly as Go reads it.
//!
//! `x509-parser` overlooks many wrong tags and lengths for which Go refuses a certificate. So bytes
//! must have the [`Shape`] that Go expects before they are believed.

use x509_parser::asn1_rs::{Any, FromDer};

use crate::ledger::der_element;

const BOOLEAN: u8 = 0x01;
pub(super) const INTEGER: u8 = 0x02;
pub(super) const BIT_STRING: u8 = 0x03;
pub(super) const OCTET_STRING: u8 = 0x04;
const OBJECT_IDENTIFIER: u8 = 0x06;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
pub(super) const SEQUENCE: u8 = 0x30;
pub(super) const SET: u8 = 0x31;
/// Context-specific tags, to which the field's number is added.
pub(super) const PRIMITIVE: u8 = 0x80;
pub(super) const CONSTRUCTED: u8 = 0xa0;

/// The content of the next element, which must have this tag and a minimal length.
pub(super) fn take<'a>(input: &mut &'a [u8], tag: u8) -> Option<&'a [u8]> {
    let content = Any::from_der(input).ok()?.1.data;
    *input = input.strip_prefix(&der_element(tag, content)[..])?;
    Some(content)
}

/// The content of the next element, if it is a minimal integer and not negative.
pub(super) fn take_natural<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    take(input, INTEGER)
        .filter(|digits| !matches!(digits, [] | [0x80..=0xff, ..] | [0, 0..=0x7f, ..]))
}

/// The bytes of the next bit string, shifted right over its unused bits, which must be zero.
pub(super) fn take_bits(input: &mut &[u8]) -> Option<Vec<u8>> {
    let (&unused, bytes) = take(input, BIT_STRING)?.split_first().filter(|&(&n, _)| n < 8)?;
    let mut spilled = 0;
    let shift = |&byte: &u8| {
        let [high, low] = (u16::from_be_bytes([byte, 0]) >> unused).to_be_bytes();
        high | std::mem::replace(&mut spilled, low)
    };
    let aligned: Vec<u8> = bytes.iter().map(shift).collect();
    (spilled == 0 && (unused == 0 || !bytes.is_empty())).then_some(aligned)
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Boolean,
    Natural,
    Bits,
    Identifier,
    Time,
    Anything,
    /// This tag, whatever it holds.
    Tagged(u8),
    /// This tag around these fields. Whatever follows them is overlooked.
    Fields(u8, &'static [Shape]),
    /// This tag around any number of these.
    Each(u8, &'static Shape),
    /// Present if its tag comes next.
    Optional(&'static Shape),
}

impl Shape {
    /// Whether `der` begins with an element of this shape.
    pub fn fits(self, mut der: &[u8]) -> bool {
        self.pass_over(&mut der).is_some()
    }

    fn has_tag(self, tag: u8) -> bool {
        match self {
            Self::Boolean => tag == BOOLEAN,
            Self::Natural => tag == INTEGER,
            Self::Bits => tag == BIT_STRING,
            Self::Identifier => tag == OBJECT_IDENTIFIER,
            Self::Time => tag == UTC_TIME || tag == GENERALIZED_TIME,
            Self::Anything => true,
            Self::Tagged(own) | Self::Fields(own, _) | Self::Each(own, _) => tag == own,
            Self::Optional(shape) => shape.has_tag(tag),
        }
    }

    fn pass_over(self, input: &mut &[u8]) -> Option<()> {
        let Some(&tag) = input.first().filter(|&&tag| self.has_tag(tag)) else {
            return matches!(self, Self::Optional(_)).then_some(());
        };
        match self {
            Self::Boolean => matches!(take(input, tag)?, [0 | 0xff]).then_some(()),
            Self::Natural => take_natural(input).map(drop),
            Self::Bits => take_bits(input).map(drop),
            Self::Identifier => is_identifier(take(input, tag)?).then_some(()),
            Self::Time | Self::Anything | Self::Tagged(_) => take(input, tag).map(drop),
            Self::Fields(_, fields) => {
                let mut content = take(input, tag)?;
                fields.iter().try_for_each(|field| field.pass_over(&mut content))
            }
            Self::Each(_, item) => {
                let mut content = take(input, tag)?;
                while !content.is_empty() {
                    item.pass_over(&mut content)?;
                }
                Some(())
            }
            Self::Optional(shape) => shape.pass_over(input),
        }
    }
}

/// Whether the bytes are whole, minimal base-128 numbers.
fn is_identifier(content: &[u8]) -> bool {
    let is_last = |&byte: &u8| byte < 0x80;
    content.last().is_some_and(is_last) && content.split_inclusive(is_last).all(|n| n[0] != 0x80)
}
