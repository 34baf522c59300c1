//! Finding the bytes that end cells and lines, which are too close together for a search each to pay.

use wide::u8x16;

const LANES: usize = 16;

/// The places of any of three bytes, in order.
pub(super) struct Marks<'a> {
    text: &'a [u8],
    wanted: [u8; 3],
    /// A bit for each place from `base` on that is yet to be given.
    bits: u64,
    base: usize,
}

impl<'a> Marks<'a> {
    #[inline(always)]
    pub(super) fn new(text: &'a [u8], wanted: [u8; 3]) -> Self {
        let mut marks = Marks {
            text,
            wanted,
            bits: 0,
            base: 0,
        };
        marks.load();
        marks
    }

    #[inline(always)]
    fn load(&mut self) {
        // The same code, which is unrolled where the length is known.
        match self.text[self.base..].first_chunk::<64>() {
            Some(block) => self.load_from(block),
            None => self.load_from(&self.text[self.base..]),
        }
    }

    #[inline(always)]
    fn load_from(&mut self, block: &[u8]) {
        let (whole, rest) = block.as_chunks::<LANES>();
        for (index, bytes) in whole.iter().enumerate() {
            self.bits |= self.bits_of(bytes) << (index * LANES);
        }
        if !rest.is_empty() {
            let bits = match self.text.last_chunk() {
                Some(last) => self.bits_of(last) >> (LANES - rest.len()),
                None => (rest.iter().rev()).fold(0, |bits, byte| {
                    bits << 1 | u64::from(self.wanted.contains(byte))
                }),
            };
            self.bits |= bits << (whole.len() * LANES);
        }
    }

    #[inline(always)]
    fn bits_of(&self, bytes: &[u8; LANES]) -> u64 {
        let is = |wanted| u8x16::new(*bytes).cmp_eq(u8x16::splat(wanted));
        let [a, b, c] = self.wanted;
        (is(a) | is(b) | is(c)).move_mask() as u64
    }
}

impl Iterator for Marks<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            if self.base + 64 >= self.text.len() {
                return None;
            }
            self.base += 64;
            self.load();
        }
        let at = self.base + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..200).cycle().take(4000) {
            let most = random.u8(3..);
            let text = Vec::from_iter((0..length).map(|_| random.u8(..=most)));
            let expected = memchr::memchr3_iter(0, 1, 2, &text);
            assert!(Marks::new(&text, [0, 1, 2]).eq(expected), "{text:?}");
        }
    }
}
