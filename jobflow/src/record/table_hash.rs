//! The hash by which tables in memory find a key. It is seeded afresh for each table.

use std::hash::{BuildHasher, Hash, Hasher};
use std::hint::select_unpredictable;

use foldhash::quality::RandomState;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A folded multiplication for each word, as in foldhash. That branches on the length of a short
/// string, which the processor guesses wrong about every other time.
#[derive(Clone)]
pub(crate) struct TableHash(TableHasher);

#[derive(Clone, Copy)]
pub(crate) struct TableHasher {
    state: u64,
    secret: u64,
}

/// The golden ratio, by which numbers in a row are spread evenly.
const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

impl Default for TableHash {
    fn default() -> Self {
        let random = RandomState::default();
        let [state, secret] = [0_u8, 1].map(|which| random.hash_one(which));
        TableHash(TableHasher { state, secret })
    }
}

impl TableHash {
    /// A hash of which every bit is good, for tables of our own.
    #[inline(always)]
    pub(crate) fn mixed(&self, key: &impl Hash) -> u64 {
        let hash = self.hash_one(key).wrapping_mul(SPREAD);
        hash ^ (hash >> 32)
    }
}

impl BuildHasher for TableHash {
    type Hasher = TableHasher;

    #[inline(always)]
    fn build_hasher(&self) -> TableHasher {
        self.0
    }

    #[inline(always)]
    #[expect(clippy::manual_hash_one, reason = "the provided method is not inlined")]
    fn hash_one<T: Hash>(&self, value: T) -> u64 {
        let mut hasher = self.build_hasher();
        value.hash(&mut hasher);
        hasher.finish()
    }
}

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

macro_rules! as_word {
    ($($method:ident($kind:ty)),*) => {$(
        #[inline(always)]
        fn $method(&mut self, value: $kind) {
            self.state = fold(self.state ^ value as u64, SPREAD);
        }
    )*};
}

impl Hasher for TableHasher {
    as_word! { write_u8(u8), write_u16(u16), write_u32(u32), write_u64(u64), write_usize(usize) }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let length = bytes.len();
        if !(1..=16).contains(&length) {
            self.state = hash_long(bytes, self.state);
            return;
        }
        // Three bytes cover up to three, and four overlapping words cover from four to sixteen.
        let few = [length as u8, bytes[0], bytes[length / 2], bytes[length - 1]];
        let many = select_unpredictable(length < 4, &[0; 4][..], bytes);
        let word = |at: usize| {
            let word = many[at..].first_chunk().copied().unwrap_or_default();
            u64::from(u32::from_le_bytes(word))
        };
        let (last, step) = (many.len() - 4, many.len() / 8 * 4);
        let (front, back) = (
            word(0) << 32 | word(step),
            word(last) << 32 | word(last - step),
        );
        self.state = fold(front ^ self.state, back ^ self.secret);
        self.write_u32(u32::from_le_bytes(few));
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.state
    }
}

#[inline(never)]
fn hash_long(bytes: &[u8], seed: u64) -> u64 {
    xxh3_64_with_seed(bytes, seed)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_byte_and_the_length_count() {
        let (hasher, mut hashes) = (TableHash::default(), HashSet::new());
        for length in 0..40 {
            let plain = "a".repeat(length);
            assert!(hashes.insert(hasher.hash_one(&plain)));
            for at in 0..length {
                let changed = format!("{}b{}", &plain[..at], &plain[at + 1..]);
                assert!(hashes.insert(hasher.hash_one(&changed)), "{changed}");
            }
        }
    }
}
