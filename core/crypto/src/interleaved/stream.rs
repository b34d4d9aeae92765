//! Messages as streams of padded blocks, and the schedule that keeps several of them going.

use std::array::from_fn;
use std::cmp::Reverse;
use std::ops::Range;

use super::compressor::{BLOCK_BYTES, Block, Compressor, INITIAL};
use super::wide::{LANES, Wide};

/// Messages from this size up start first, longest first, lest one be left to finish alone.
const LONG_MESSAGE_BYTES: usize = 16 << 10;

/// Hashes in the wide lanes for as long as they pay, and then `WIDTH` messages in step, which is at
/// most 8.
pub(super) fn sha256_each<C: Compressor, const WIDTH: usize>(
    cpu: C,
    wide: Option<Wide>,
    messages: &[&[&[u8]]],
) -> Vec<[u8; 32]> {
    let mut order: Vec<(usize, usize)> = messages
        .iter()
        .map(|parts| parts.iter().map(|part| part.len()).sum())
        .enumerate()
        .collect();
    order.sort_by_key(|&(_, bytes)| Reverse(bytes.max(LONG_MESSAGE_BYTES)));
    let mut waiting =
        order.into_iter().map(|(index, bytes)| Stream::new(index, messages[index], bytes));
    let mut digests = vec![[0; 32]; messages.len()];
    let mut running = match wide.filter(|wide| messages.len() >= wide.least_messages) {
        Some(wide) => run_wide(wide, &mut waiting, &mut digests),
        None => Vec::new(),
    };
    macro_rules! run_each_width {
        ($($width:literal)*) => {$(
            if $width <= WIDTH {
                run::<C, $width>(cpu, &mut running, &mut waiting, &mut digests);
            }
        )*};
    }
    run_each_width!(8 7 6 5 4 3 2 1);
    digests
}

/// Keeps the lanes filled until too few streams are left, and gives those.
///
/// Some stream ends or changes part at nearly every block, so the states stay in their lanes.
fn run_wide<'a, C: Compressor>(
    wide: Wide,
    waiting: &mut impl Iterator<Item = Stream<'a, C>>,
    digests: &mut [[u8; 32]],
) -> Vec<Stream<'a, C>> {
    let mut streams: Vec<_> = waiting.take(LANES).collect();
    let mut states = INITIAL.map(|word| [word; LANES]);
    while streams.len() >= wide.least_messages {
        // Spare lanes repeat the first stream.
        let mut blocks = [streams[0].blocks(); LANES];
        blocks.iter_mut().zip(&streams).for_each(|(blocks, stream)| *blocks = stream.blocks());
        let count = wide.compress(&mut states, &blocks);
        for lane in (0..streams.len()).rev() {
            let stream = &mut streams[lane];
            stream.advance(count);
            if !stream.is_finished() {
                continue;
            }
            digests[stream.index] = digest(from_fn(|word| states[word][lane]));
            if let Some(next) = waiting.next() {
                *stream = next;
                states.iter_mut().zip(INITIAL).for_each(|(lanes, word)| lanes[lane] = word);
            } else {
                streams.swap_remove(lane);
                states.iter_mut().for_each(|lanes| lanes[lane] = lanes[streams.len()]);
            }
        }
    }
    for (lane, stream) in streams.iter_mut().enumerate() {
        stream.state = C::state(from_fn(|word| states[word][lane]));
    }
    streams
}

fn digest(words: [u32; 8]) -> [u8; 32] {
    let mut digest = [0; 32];
    digest.copy_from_slice(words.map(u32::to_be_bytes).as_flattened());
    digest
}

/// Hashes `N` streams in step for as long as there are that many.
fn run<'a, C: Compressor, const N: usize>(
    cpu: C,
    running: &mut Vec<Stream<'a, C>>,
    waiting: &mut impl Iterator<Item = Stream<'a, C>>,
    digests: &mut [[u8; 32]],
) {
    loop {
        running.extend(waiting.take(N.saturating_sub(running.len())));
        let Some(streams) = running.first_chunk_mut::<N>() else { return };
        let mut all_have_more = true;
        while all_have_more {
            let count = cpu.compress(streams.each_mut().map(Stream::state_and_blocks));
            for stream in &mut *streams {
                stream.advance(count);
                all_have_more &= !stream.is_finished();
            }
        }
        running.retain(|stream| {
            if stream.is_finished() {
                digests[stream.index] = digest(C::words(&stream.state));
            }
            !stream.is_finished()
        });
    }
}

/// A message being hashed. Its blocks are read where they lie, except those that span parts or
/// hold the padding.
struct Stream<'a, C: Compressor> {
    index: usize,
    state: C::State,
    /// The unread bytes of the current part.
    part: &'a [u8],
    later_parts: &'a [&'a [u8]],
    /// The message's length, until it has been written into the padding.
    length_bits: Option<u64>,
    buffer: [Block; 2],
    /// The blocks of `buffer` that come before `part`.
    buffered: Range<usize>,
}

impl<'a, C: Compressor> Stream<'a, C> {
    fn new(index: usize, parts: &'a [&'a [u8]], bytes: usize) -> Self {
        let mut stream = Stream {
            index,
            state: C::state(INITIAL),
            part: &[],
            later_parts: parts,
            length_bits: Some(bytes as u64 * 8),
            buffer: [[0; BLOCK_BYTES]; 2],
            buffered: 0..0,
        };
        stream.refill();
        stream
    }

    fn is_finished(&self) -> bool {
        self.length_bits.is_none() && self.buffered.is_empty()
    }

    /// The next blocks that lie together: at least one, unless the stream is finished.
    fn blocks(&self) -> &[Block] {
        if self.buffered.is_empty() {
            self.part.as_chunks().0
        } else {
            &self.buffer[self.buffered.clone()]
        }
    }

    /// The same, beside the state that they go into.
    fn state_and_blocks(&mut self) -> (&mut C::State, &[Block]) {
        if self.buffered.is_empty() {
            (&mut self.state, self.part.as_chunks().0)
        } else {
            (&mut self.state, &self.buffer[self.buffered.clone()])
        }
    }

    #[inline]
    fn advance(&mut self, blocks: usize) {
        if self.buffered.is_empty() {
            self.part = &self.part[blocks * BLOCK_BYTES..];
        } else {
            self.buffered.start += blocks;
        }
        if self.buffered.is_empty() && self.part.len() < BLOCK_BYTES {
            self.refill();
        }
    }

    /// Moves on to a part that starts with a whole block, or else gathers a block in the buffer.
    #[inline(never)]
    fn refill(&mut self) {
        let Some(length_bits) = self.length_bits else { return };
        let buffer = self.buffer.as_flattened_mut();
        let mut filled = 0;
        loop {
            if filled == 0 && self.part.len() >= BLOCK_BYTES {
                return;
            }
            let (taken, rest) = self.part.split_at(self.part.len().min(BLOCK_BYTES - filled));
            buffer[filled..][..taken.len()].copy_from_slice(taken);
            (filled, self.part) = (filled + taken.len(), rest);
            if filled == BLOCK_BYTES {
                self.buffered = 0..1;
                return;
            }
            let Some(next) = self.later_parts.split_off_first() else { break };
            self.part = next;
        }
        let end = (filled + 1 + size_of::<u64>()).next_multiple_of(BLOCK_BYTES);
        buffer[filled..].fill(0);
        buffer[filled] = 0x80;
        buffer[end - size_of::<u64>()..end].copy_from_slice(&length_bits.to_be_bytes());
        (self.buffered, self.length_bits) = (0..end / BLOCK_BYTES, None);
    }
}
