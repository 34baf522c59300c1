//! The few greatest values.

use serde::{Deserialize, Serialize};

use super::Aggregate;
use super::basic::compare;
use crate::record::Record;
use crate::shell::Failure;

/// The `N` greatest values, greatest first. It serializes as a list.
///
/// To rank by a score, use a tuple with the score first: `Top::<_, 3>::of((price, name))`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Top<T, const N: usize>(Vec<T>);

impl<T, const N: usize> Top<T, N> {
    /// The top of one value.
    pub fn of(value: T) -> Self {
        const { assert!(N > 0, "`Top` must keep at least one value") };
        Top(vec![value])
    }

    /// The values, greatest first.
    pub fn values(&self) -> &[T] {
        &self.0
    }
}

impl<T: Record + Clone + PartialOrd, const N: usize> Aggregate for Top<T, N> {
    fn merge(&mut self, other: Self) -> Result<(), Failure> {
        for value in other.0 {
            // From the end, as most values do not make the list.
            let mut place = self.0.len();
            while place > 0 && compare(&value, &self.0[place - 1])?.is_gt() {
                place -= 1;
            }
            if place >= N {
                break;
            }
            self.0.truncate(N - 1);
            self.0.insert(place, value);
        }
        Ok(())
    }
}
