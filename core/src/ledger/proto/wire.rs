//! The protobuf wire format, read as Go reads it.

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;
const GROUP_START: u64 = 3;
const GROUP_END: u64 = 4;
const FIXED_32: u64 = 5;

const MAX_FIELD_NUMBER: u64 = (1 << 29) - 1;
/// Where Go gives up on nested groups.
const MAX_GROUP_DEPTH: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("it ends in the middle of a field")]
    Truncated,
    #[error("it is not in protobuf's wire format")]
    Malformed,
    #[error("a text field is not UTF-8")]
    NotUtf8,
    /// Our own limit, lower than Go's: a peer might accept these bytes.
    #[error("it is nested too deeply")]
    TooDeep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
    /// A wire type that no Fabric message uses.
    Other,
}

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn varint(&mut self) -> Result<u64, DecodeError> {
        let mut value = 0;
        for (index, &byte) in self.0.iter().enumerate() {
            if index == 9 && byte > 1 {
                return Err(DecodeError::Malformed);
            }
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Ok(value);
            }
        }
        Err(DecodeError::Truncated)
    }

    #[inline]
    pub fn take(&mut self, count: u64) -> Result<&'a [u8], DecodeError> {
        let count = usize::try_from(count).map_err(|_| DecodeError::Truncated)?;
        self.0.split_off(..count).ok_or(DecodeError::Truncated)
    }

    #[inline]
    pub fn length_prefixed(&mut self) -> Result<&'a [u8], DecodeError> {
        let length = self.varint()?;
        self.take(length)
    }

    /// The next field and its number, or `None` at the end.
    #[inline]
    pub fn field(&mut self) -> Result<Option<(u32, Value<'a>)>, DecodeError> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let tag = self.varint()?;
        if !(1..=MAX_FIELD_NUMBER).contains(&(tag >> 3)) {
            return Err(DecodeError::Malformed);
        }
        let value = match tag & 7 {
            VARINT => Value::Varint(self.varint()?),
            LENGTH_DELIMITED => Value::Bytes(self.length_prefixed()?),
            _ => self.skip(tag).map(|()| Value::Other)?,
        };
        Ok(Some(((tag >> 3) as u32, value)))
    }

    /// Passes over the value that follows `tag`, with every group nested in it.
    #[cold]
    fn skip(&mut self, mut tag: u64) -> Result<(), DecodeError> {
        let mut open_groups = Vec::new();
        loop {
            match tag & 7 {
                VARINT => _ = self.varint()?,
                FIXED_64 => _ = self.take(8)?,
                LENGTH_DELIMITED => _ = self.length_prefixed()?,
                FIXED_32 => _ = self.take(4)?,
                GROUP_START if open_groups.len() <= MAX_GROUP_DEPTH => open_groups.push(tag >> 3),
                GROUP_END if open_groups.pop() == Some(tag >> 3) => {}
                _ => return Err(DecodeError::Malformed),
            }
            if open_groups.is_empty() {
                return Ok(());
            }
            tag = self.varint()?;
            // Inside a group Go allows any positive 32-bit field number.
            if !(1..=i32::MAX as u64).contains(&(tag >> 3)) {
                return Err(DecodeError::Malformed);
            }
        }
    }
}

#[inline]
pub(crate) fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(crate) fn varint_length(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

#[inline]
pub(crate) fn put_length_prefixed(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[inline]
pub(crate) fn put_varint_field(out: &mut Vec<u8>, number: u32, value: u64) {
    put_varint(out, u64::from(number) << 3 | VARINT);
    put_varint(out, value);
}

#[inline]
pub(crate) fn put_bytes_field(out: &mut Vec<u8>, number: u32, bytes: &[u8]) {
    put_varint(out, u64::from(number) << 3 | LENGTH_DELIMITED);
    put_length_prefixed(out, bytes);
}

/// Writes a length-delimited field whose content `fill` appends.
#[inline]
pub(crate) fn put_nested_field(out: &mut Vec<u8>, number: u32, fill: impl FnOnce(&mut Vec<u8>)) {
    put_varint(out, u64::from(number) << 3 | LENGTH_DELIMITED);
    out.push(0);
    let start = out.len();
    fill(out);
    let length = out.len() - start;
    if length < 0x80 {
        out[start - 1] = length as u8;
    } else {
        let mut prefix = Vec::with_capacity(5);
        put_varint(&mut prefix, length as u64);
        out.splice(start - 1..start, prefix);
    }
}
