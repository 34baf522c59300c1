//! Some rows of a batch: worked out once, eight at a time and with no branch that depends on the
//! data, and then applied to each column.

use std::mem;

use super::vectorized;

/// For each set of eight bits, the places of those that are set, and how many they are.
static PLACES: [([u32; 8], u32); 256] = {
    let mut places = [([0; 8], 0); 256];
    let mut at = 0;
    while at < 256 * 8 {
        let (bits, place) = (at / 8, at % 8);
        if bits >> place & 1 == 1 {
            places[bits].0[places[bits].1 as usize] = place as u32;
            places[bits].1 += 1;
        }
        at += 1;
    }
    places
};

/// Writes the rows of `column` that are wanted to the front of `rows`, and returns their number.
/// `rows` must have room for eight more than that. `wanted` gives a bit for each of eight values.
#[inline(always)]
pub(super) fn write_rows<T: Copy + Default>(
    column: &[T],
    wanted: impl Fn([T; 8]) -> u8,
    rows: &mut [u32],
) -> usize {
    let (mut first, mut count) = (0, 0);
    let mut write = |bits: u8| {
        let (places, number) = &PLACES[usize::from(bits)];
        rows[count..count + 8].copy_from_slice(&places.map(|place| first + place));
        first += 8;
        count += *number as usize;
    };
    let (whole, rest) = column.as_chunks::<8>();
    for &values in whole {
        write(wanted(values));
    }
    let mut last = [T::default(); 8];
    last[..rest.len()].copy_from_slice(rest);
    write(wanted(last) & ((1 << rest.len()) - 1));
    count
}

/// The rows to keep.
pub(super) struct Selection {
    /// All rows before this one are kept.
    first_dropped: usize,
    /// The others that are, counted from there, in rising order.
    later: Vec<u32>,
    length: usize,
}

impl Selection {
    pub(super) fn new(keep: &[bool]) -> Self {
        let (eights, _) = keep.as_chunks::<8>();
        let mut first_dropped = 8 * eights.iter().take_while(|&&keep| keep == [true; 8]).count();
        first_dropped += keep[first_dropped..]
            .iter()
            .take_while(|&&keep| keep)
            .count();
        let rest = &keep[first_dropped..];
        assert!(u32::try_from(rest.len() + 8).is_ok());
        let mut later = vec![0; rest.len() + 8];
        // The multiplication gathers the low bit of each byte in the top byte.
        let bits = |keep: [bool; 8]| {
            let bytes = u64::from_le_bytes(keep.map(u8::from));
            (bytes.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
        };
        let count = vectorized(
            #[inline(always)]
            |_| write_rows(rest, bits, &mut later),
        );
        later.truncate(count);
        Selection {
            first_dropped,
            later,
            length: keep.len(),
        }
    }

    /// A side column that is empty stays so.
    pub(super) fn apply<T>(&self, column: &mut Vec<T>) {
        if column.is_empty() {
            return;
        }
        let rest = &mut column[self.first_dropped..self.length];
        if mem::needs_drop::<T>() {
            for (place, &row) in self.later.iter().enumerate() {
                rest.swap(place, row as usize);
            }
        } else {
            // Copying takes a third of the time of swapping, which is a sixth of the `chain` benchmark.
            let rest = rest.as_mut_ptr();
            let later = &self.later[..];
            vectorized(
                #[inline(always)]
                move |_| {
                    for (place, &row) in later.iter().enumerate() {
                        // SAFETY: `later` rises and leaves out row 0, so `place < row < rest.len()`. What is
                        // overwritten needs no drop, nothing here can panic, and stale copies are cut off below.
                        unsafe { rest.add(place).write(rest.add(row as usize).read()) };
                    }
                },
            );
        }
        column.truncate(self.first_dropped + self.later.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_what_a_plain_filter_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..70).cycle().take(1000) {
            let share = random.u8(..=8);
            let keep = Vec::from_iter((0..length).map(|_| random.u8(..8) < share));
            let expected = Vec::from_iter((0..length).filter(|&row| keep[row]));
            let mut numbers = Vec::from_iter(0..length);
            let mut texts = Vec::from_iter(numbers.iter().map(usize::to_string));
            let selection = Selection::new(&keep);
            selection.apply(&mut numbers);
            selection.apply(&mut texts);
            assert_eq!(numbers, expected);
            assert_eq!(texts, Vec::from_iter(expected.iter().map(usize::to_string)));
        }
    }
}
