//! Compressed files, known by their first bytes and unpacked as they are read.

use std::io::{self, BufRead, Read};

use flate2::bufread::MultiGzDecoder;
use liblzma::bufread::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// The most history that a file may ask its decoder to keep. `xz -9` needs 65 MiB.
const MAX_WINDOW_BYTES: u64 = 1 << 30;

/// How far packed bytes may expand: to `free_bytes`, and `ratio` times their own size on top.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub free_bytes: u64,
    pub ratio: u64,
}

impl Bound {
    /// Ledgers shrink about tenfold, so only a file made to do harm comes near this.
    pub const STANDARD: Self = Self { free_bytes: 1 << 30, ratio: 200 };

    pub fn check(self, unpacked: u64, packed: u64) -> io::Result<()> {
        if unpacked <= self.free_bytes.saturating_add(packed.saturating_mul(self.ratio)) {
            return Ok(());
        }
        Err(io::Error::other(format!("it expands to more than {} times its size", self.ratio)))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Compression {
    Xz,
    Gzip,
    Zstd,
}

impl Compression {
    pub const MAGIC_BYTES: usize = 6;

    /// None of these can begin a block file or a single block.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            // The second is a frame to skip, with which `pzstd` begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Xz => "xz",
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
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
            Self::Gzip => Box::new(MultiGzDecoder::new(packed)),
            Self::Zstd => {
                let mut frame = FrameDecoder::new();
                frame.set_max_window_size(MAX_WINDOW_BYTES);
                Box::new(ZstdFrames { packed, frame, is_in_frame: false })
            }
        })
    }
}

/// The library decodes one frame and leaves its checksum to the caller. A file may hold many.
struct ZstdFrames<R> {
    packed: R,
    frame: FrameDecoder,
    is_in_frame: bool,
}

impl<R: BufRead> ZstdFrames<R> {
    fn begin_frame(&mut self) -> io::Result<()> {
        match self.frame.reset(&mut self.packed) {
            Ok(()) => self.is_in_frame = true,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                let mut skipped = (&mut self.packed).take(length.into());
                if io::copy(&mut skipped, &mut io::sink())? < length.into() {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            Err(error) => return Err(io::Error::other(error)),
        }
        Ok(())
    }

    fn end_frame(&mut self) -> io::Result<()> {
        self.is_in_frame = false;
        let recorded = self.frame.get_checksum_from_data();
        if recorded.is_some() && recorded != self.frame.get_calculated_checksum() {
            return Err(io::Error::other("wrong checksum"));
        }
        Ok(())
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.is_in_frame {
                if self.packed.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.begin_frame()?;
            } else if self.frame.can_collect() > 0 {
                return self.frame.read(out);
            } else if self.frame.is_finished() {
                self.end_frame()?;
            } else {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.packed, one_block).map_err(io::Error::other)?;
            }
        }
    }
}
