//! The little DER that keys and signatures need.
//!
//! Go ignores trailing bytes in several places where DER libraries refuse them, so this reader
//! leaves it to the caller to ask whether anything is left.

pub(crate) const INTEGER: u8 = 0x02;
pub(crate) const BIT_STRING: u8 = 0x03;
pub(crate) const NULL: u8 = 0x05;
pub(crate) const OBJECT_IDENTIFIER: u8 = 0x06;
pub(crate) const SEQUENCE: u8 = 0x30;

/// The bytes that have not been read yet.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The content of the next element, which must have this tag and a minimal, definite length.
    pub fn element(&mut self, tag: u8) -> Option<&'a [u8]> {
        let (length, rest) = match self.0.strip_prefix(&[tag])?.split_first()? {
            (&short @ 0..=0x7f, rest) => (usize::from(short), rest),
            (&long @ 0x81..=0x84, rest) => {
                let (digits, rest) = rest.split_at_checked(usize::from(long & 0x7f))?;
                let length = digits.iter().fold(0, |sum, &digit| sum << 8 | usize::from(digit));
                (digits[0] != 0 && length > 0x7f).then_some((length, rest))?
            }
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        self.0 = rest;
        Some(content)
    }

    pub fn sequence(&mut self) -> Option<Reader<'a>> {
        self.element(SEQUENCE).map(Reader)
    }

    /// A minimally encoded integer above zero, as big-endian bytes with no leading zero.
    pub fn positive_integer(&mut self) -> Option<&'a [u8]> {
        match self.element(INTEGER)? {
            [0, magnitude @ ..] if matches!(magnitude, [0x80..=0xff, ..]) => Some(magnitude),
            magnitude @ [1..=0x7f, ..] => Some(magnitude),
            _ => None,
        }
    }

    /// A bit string as Go hands it to a key parser: shifted right over its unused bits.
    pub fn right_aligned_bits(&mut self) -> Option<Vec<u8>> {
        let (&unused, bytes) = self.element(BIT_STRING)?.split_first()?;
        if unused > 7 || bytes.last().map_or(0, |last| last.trailing_zeros()) < u32::from(unused) {
            return None;
        }
        let pairs = [0].iter().chain(bytes).zip(bytes);
        Some(pairs.map(|(&high, &low)| (u16::from_be_bytes([high, low]) >> unused) as u8).collect())
    }
}

/// Encodes one element whose content is the concatenation of `parts`.
pub(crate) fn element(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    let mut encoded = Vec::with_capacity(length + 4);
    push_header(&mut encoded, tag, length);
    parts.iter().for_each(|part| encoded.extend_from_slice(part));
    encoded
}

/// Encodes a sequence of two unsigned big-endian integers.
pub(crate) fn integer_pair(first: &[u8], second: &[u8]) -> Vec<u8> {
    let mut content = Vec::with_capacity(first.len() + second.len() + 6);
    for magnitude in [first, second].map(without_leading_zeros) {
        let sign: &[u8] = if matches!(magnitude, [0..=0x7f, ..]) { &[] } else { &[0] };
        push_header(&mut content, INTEGER, sign.len() + magnitude.len());
        content.extend_from_slice(sign);
        content.extend_from_slice(magnitude);
    }
    element(SEQUENCE, &[&content])
}

fn push_header(encoded: &mut Vec<u8>, tag: u8, length: usize) {
    if length < 0x80 {
        encoded.extend([tag, length as u8]);
    } else {
        let digits = length.to_be_bytes();
        let digits = without_leading_zeros(&digits);
        encoded.extend([tag, 0x80 | digits.len() as u8]);
        encoded.extend_from_slice(digits);
    }
}

pub(crate) fn without_leading_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..]
}
