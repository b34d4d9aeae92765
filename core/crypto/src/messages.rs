//! A list of messages to hash, borrowed in parts so that none has to be copied together.

/// Messages for [`Crypto::sha256_batch`](crate::Crypto::sha256_batch).
#[derive(Clone, Debug, Default)]
pub struct Messages<'a> {
    parts: Vec<&'a [u8]>,
    /// For each message, the index in `parts` just past its last part.
    ends: Vec<usize>,
}

impl<'a> Messages<'a> {
    /// Adds the message that is the concatenation of `parts`.
    pub fn push(&mut self, parts: impl IntoIterator<Item = &'a [u8]>) {
        self.parts.extend(parts.into_iter().filter(|part| !part.is_empty()));
        self.ends.push(self.parts.len());
    }

    /// The number of messages.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no messages.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The parts of each message, none of them empty.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &[&'a [u8]]> {
        let starts = [0].iter().chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| &self.parts[start..end])
    }
}
