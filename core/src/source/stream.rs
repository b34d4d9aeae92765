//! A block file that arrives through a pipe, and so can be read only once.

use std::path::Path;

use parking_lot::Mutex;

use super::copy::{Opening, Origin};
use super::input::Input;
use super::{BlockReader, ChainCopy, Layout, SourceError};

/// The inner error says why the stream is of no use.
pub(super) fn open(path: &Path, input: Input) -> Result<Result<ChainCopy, String>, SourceError> {
    let mut reader = BlockReader::from_stream(path.into(), input);
    let (opening, items) = Opening::read(&mut reader, path)?;
    reader.put_back(items);
    Ok(opening.map(|opening| ChainCopy {
        channel: opening.channel.unwrap_or_else(|| "stream".to_owned()),
        path: path.to_owned(),
        layout: Layout::Stream,
        first_block: Some(opening.first_block),
        has_flags: opening.has_flags,
        joined_from: None,
        size_bytes: None,
        origin: Origin::Stream(Mutex::new(Some(Box::new(reader)))),
    }))
}
