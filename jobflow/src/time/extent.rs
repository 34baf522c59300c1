//! What the event times of a batch come to.

use super::{BEFORE_TIME, END_OF_TIME};
use crate::record::vectorized;

/// Times are looked at one by one only in a block whose ends leave a doubt.
const BLOCK: usize = 64;

#[derive(Debug, PartialEq)]
pub(crate) struct Extent {
    pub(crate) lowest: i64,
    pub(crate) highest: i64,
    /// Whether a time is more than the lag behind one before it.
    pub(crate) has_straggler: bool,
}

impl Extent {
    /// `times` may be any numbers, and not only valid ones.
    pub(crate) fn of(times: &[i64], lag: i64) -> Self {
        vectorized(
            #[inline(always)]
            |_| {
                let (mut lowest, mut highest, mut has_straggler) =
                    (END_OF_TIME, BEFORE_TIME, false);
                for block in times.chunks(BLOCK) {
                    let (mut low, mut high) = (END_OF_TIME, highest);
                    for &time in block {
                        (low, high) = (low.min(time), high.max(time));
                    }
                    if !has_straggler && low < high - lag {
                        has_straggler = block.iter().any(|&time| {
                            highest = highest.max(time);
                            time < highest - lag
                        });
                    }
                    (lowest, highest) = (lowest.min(low), high);
                }
                Extent {
                    lowest,
                    highest,
                    has_straggler,
                }
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_straggler_is_found_wherever_it_is() {
        let steady = Vec::from_iter((0..200).map(|row| row + row % 2 * 6));
        let extent = |highest, has_straggler| Extent {
            lowest: 0,
            highest,
            has_straggler,
        };
        assert_eq!(Extent::of(&steady, 5), extent(205, false));
        assert_eq!(Extent::of(&steady, 4), extent(205, true));
        for row in (2..200).step_by(2) {
            let mut times = steady.clone();
            times[row] -= 1;
            assert_eq!(Extent::of(&times, 5), extent(205, true), "{row}");
        }
    }
}
