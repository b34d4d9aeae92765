//! A split-block Bloom filter: a look-up touches 32 adjacent bytes.

use xxhash_rust::xxh3::xxh3_64;

const BLOCK_BYTES: usize = 32;
/// Sixteen bits a key, for about one false hit in 800.
const KEYS_PER_BLOCK: usize = 16;
/// The multipliers of Parquet's filter. Each picks a bit in one of a block's eight words.
const SALTS: [u32; 8] = [
    0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31,
];

#[derive(Clone, Copy)]
pub(super) struct KeyHash(u64);

impl KeyHash {
    pub fn of(key: &[u8]) -> Self {
        Self(xxh3_64(key))
    }

    fn block(self, blocks: usize) -> usize {
        (((self.0 >> 32) * blocks as u64) >> 32) as usize
    }

    /// Eight bytes of a block, each with the bit to be set in it.
    fn bits(self) -> impl Iterator<Item = (usize, u8)> {
        SALTS.into_iter().enumerate().map(move |(word, salt)| {
            let bit = (self.0 as u32).wrapping_mul(salt) >> 27;
            (4 * word + bit as usize / 8, 1 << (bit % 8))
        })
    }
}

pub(super) fn build(keys: &[KeyHash]) -> Vec<u8> {
    let mut blocks = vec![[0; BLOCK_BYTES]; keys.len().div_ceil(KEYS_PER_BLOCK)];
    for key in keys {
        let index = key.block(blocks.len());
        key.bits().for_each(|(byte, bit)| blocks[index][byte] |= bit);
    }
    blocks.into_flattened()
}

pub(super) fn may_hold(filter: &[u8], key: KeyHash) -> bool {
    let blocks = filter.as_chunks::<BLOCK_BYTES>().0;
    let block = blocks.get(key.block(blocks.len()));
    block.is_some_and(|block| {
        key.bits().fold(0, |unset, (byte, bit)| unset | !block[byte] & bit) == 0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_holds_its_keys_and_few_others() {
        let hashes: Vec<_> = (0..104_000u32).map(|n| KeyHash::of(&n.to_be_bytes())).collect();
        let (held, others) = hashes.split_at(4_000);
        let filter = build(held);
        assert!(held.iter().all(|&key| may_hold(&filter, key)));
        // Parquet's specification gives 0.1% for 16.9 bits a key.
        let false_hits = others.iter().filter(|&&key| may_hold(&filter, key)).count();
        assert!(false_hits < 250, "{false_hits} false hits in 100,000");
    }
}
