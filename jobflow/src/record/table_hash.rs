//! The hash by which tables in memory find a key. It is seeded afresh for each table.

use std::hash::{BuildHasher, Hash, Hasher};
use std::hint::select_unpredictable;

use foldhash::fast::{FoldHasher, RandomState};

/// foldhash, fed short strings in a way that does not branch on their length: the processor
/// guesses the length of a word or a name wrong about every other time.
#[derive(Clone, Default)]
pub(crate) struct TableHash(RandomState);

pub(crate) struct TableHasher {
    words: FoldHasher<'static>,
    /// Bytes are hashed to a word apart, so that the compiler knows how full `words` is.
    fresh: FoldHasher<'static>,
}

impl TableHash {
    /// A hash of which every bit is good, for tables of our own.
    #[inline(always)]
    pub(crate) fn mixed(&self, key: &impl Hash) -> u64 {
        let hash = self.hash_one(key).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        hash ^ (hash >> 32)
    }
}

impl BuildHasher for TableHash {
    type Hasher = TableHasher;

    #[inline(always)]
    fn build_hasher(&self) -> TableHasher {
        TableHasher {
            words: self.0.build_hasher(),
            fresh: self.0.build_hasher(),
        }
    }

    #[inline(always)]
    #[expect(clippy::manual_hash_one, reason = "the provided method is not inlined")]
    fn hash_one<T: Hash>(&self, value: T) -> u64 {
        let mut hasher = self.build_hasher();
        value.hash(&mut hasher);
        hasher.finish()
    }
}

macro_rules! passes_on {
    ($($method:ident($kind:ty)),*) => {$(
        #[inline(always)]
        fn $method(&mut self, value: $kind) {
            self.words.$method(value);
        }
    )*};
}

impl Hasher for TableHasher {
    passes_on! {
        write_u8(u8), write_u16(u16), write_u32(u32), write_u64(u64), write_u128(u128),
        write_usize(usize)
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let (hash, few) = match bytes.len() {
            1..=16 => hash_short(self.fresh.clone(), bytes),
            _ => (hash_long(self.fresh.clone(), bytes), 0),
        };
        self.words.write_u64(hash);
        self.words.write_u32(few);
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.words.finish()
    }
}

/// Three bytes cover up to three, and four overlapping words cover from four to sixteen.
#[inline(always)]
fn hash_short(mut hasher: FoldHasher<'_>, bytes: &[u8]) -> (u64, u32) {
    let length = bytes.len();
    let few = [length as u8, bytes[0], bytes[length / 2], bytes[length - 1]];
    let many = select_unpredictable(length < 4, &[0; 4][..], bytes);
    let word = |at: usize| {
        let word = many.get(at..).and_then(<[u8]>::first_chunk);
        u64::from(word.copied().map_or(0, u32::from_le_bytes))
    };
    let (last, step) = (many.len() - 4, many.len() / 8 * 4);
    hasher.write_u64(word(0) << 32 | word(step));
    hasher.write_u64(word(last) << 32 | word(last - step));
    (hasher.finish(), u32::from_le_bytes(few))
}

#[inline]
fn hash_long(mut hasher: FoldHasher<'_>, bytes: &[u8]) -> u64 {
    hasher.write(bytes);
    hasher.finish()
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
