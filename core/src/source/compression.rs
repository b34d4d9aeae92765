//! Compressed files, known by their first bytes and unpacked as they are read.

use std::io::{self, BufRead, Read};

use liblzma::bufread::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};

/// The most history that a file may ask its decoder to keep. `xz -9` needs 65 MiB.
const MAX_WINDOW_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub(super) enum Compression {
    Xz,
}

impl Compression {
    pub const MAGIC_BYTES: usize = 6;

    /// None of these can begin a block file or a single block.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Xz => "xz",
        }
    }

    pub fn decoder(
        self,
        packed: impl BufRead + Send + 'static,
    ) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Xz => {
                let stream = Stream::new_stream_decoder(MAX_WINDOW_BYTES, CONCATENATED)?;
                Box::new(XzDecoder::new_stream(packed, stream))
            }
        })
    }
}
