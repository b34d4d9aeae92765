//! Finds the parts of a block file, without the code under test.

use std::ops::Range;

pub struct Record {
    pub number: usize,
    pub data_hash: Range<usize>,
    pub previous_hash: Range<usize>,
    pub envelopes: Vec<Range<usize>>,
    pub slots: Vec<Range<usize>>,
}

struct Cursor<'a> {
    file: &'a [u8],
    at: usize,
}

/// Up to the first that does not decode.
pub fn records(file: &[u8]) -> impl Iterator<Item = Record> {
    let mut outer = Cursor { file, at: 0 };
    std::iter::from_fn(move || {
        let mut body = Cursor { file, at: outer.field()?.start };
        let (number, data_hash, previous_hash) = (body.number()?, body.field()?, body.field()?);
        Some(Record {
            number,
            data_hash,
            previous_hash,
            envelopes: body.list()?,
            slots: body.list()?,
        })
    })
}

impl Cursor<'_> {
    fn number(&mut self) -> Option<usize> {
        let rest = &self.file[self.at..];
        let digits = &rest[..=rest.iter().position(|byte| *byte < 0x80)?];
        self.at += digits.len();
        Some(digits.iter().rfold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)))
    }

    fn field(&mut self) -> Option<Range<usize>> {
        let length = self.number()?;
        self.at = self.at.checked_add(length).filter(|&end| end <= self.file.len())?;
        Some(self.at - length..self.at)
    }

    fn list(&mut self) -> Option<Vec<Range<usize>>> {
        (0..self.number()?).map(|_| self.field()).collect()
    }
}
