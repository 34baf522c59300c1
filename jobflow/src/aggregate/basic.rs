//! Aggregates that are one number or one value.

use std::any::type_name;
use std::cmp::Ordering;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Aggregate;
use crate::record::Record;
use crate::shell::{Failure, Kind};

/// A number of things: `Count(1)` for each record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Count(pub u64);

impl Aggregate for Count {
    #[inline]
    fn merge(&mut self, other: Self) -> Result<(), Failure> {
        add(&mut self.0, other.0)
    }
}

/// A sum. One that overflows its type is a dead letter; it never wraps.
///
/// Where values of both signs come near the type's limits, whether a partial sum overflows can
/// depend on their order, as do the last digits of a sum of floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sum<T>(pub T);

impl<T: Summand> Aggregate for Sum<T> {
    #[inline]
    fn merge(&mut self, other: Self) -> Result<(), Failure> {
        add(&mut self.0, other.0)
    }
}

/// What [`Sum`] can add up: integers, floats and durations.
pub trait Summand: Record + Copy {
    /// The sum, or `None` if the type cannot hold it.
    fn checked_add(self, other: Self) -> Option<Self>;
}

macro_rules! summands {
    ($($kind:ty),* => |$a:ident, $b:ident| $sum:expr) => {$(
        impl Summand for $kind {
            #[inline]
            fn checked_add(self, $b: Self) -> Option<Self> {
                let $a = self;
                $sum
            }
        }
    )*};
}

summands!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, Duration => |a, b| a.checked_add(b));
summands!(f32, f64 => |a, b| Some(a + b).filter(|sum| sum.is_finite()));

#[inline]
fn add<T: Summand>(total: &mut T, more: T) -> Result<(), Failure> {
    *total = total
        .checked_add(more)
        .ok_or_else(|| overflow(type_name::<T>()))?;
    Ok(())
}

#[cold]
fn overflow(kind: &str) -> Failure {
    Failure::of_kind(Kind::Merge, format!("the sum does not fit in `{kind}`"))
}

/// The least value. A NaN among floats makes the result a dead letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Min<T>(pub T);

impl<T: Record + Clone + PartialOrd> Aggregate for Min<T> {
    #[inline]
    fn merge(&mut self, other: Self) -> Result<(), Failure> {
        replace_if(Ordering::Less, &mut self.0, other.0)
    }
}

/// The greatest value. A NaN among floats makes the result a dead letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Max<T>(pub T);

impl<T: Record + Clone + PartialOrd> Aggregate for Max<T> {
    #[inline]
    fn merge(&mut self, other: Self) -> Result<(), Failure> {
        replace_if(Ordering::Greater, &mut self.0, other.0)
    }
}

#[inline]
fn replace_if<T: PartialOrd>(wanted: Ordering, best: &mut T, other: T) -> Result<(), Failure> {
    if compare(&other, best)? == wanted {
        *best = other;
    }
    Ok(())
}

#[inline]
pub(super) fn compare<T: PartialOrd>(a: &T, b: &T) -> Result<Ordering, Failure> {
    a.partial_cmp(b).ok_or_else(|| {
        Failure::of_kind(Kind::Merge, "two values have no order, as when one is NaN")
    })
}

/// An arithmetic mean. It serializes as its sum and its count; [`value`](Self::value) divides them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mean {
    sum: f64,
    count: u64,
}

impl Mean {
    /// The mean of one value.
    pub fn of(value: impl Into<f64>) -> Self {
        let sum = value.into();
        Mean { sum, count: 1 }
    }

    /// The mean.
    pub fn value(&self) -> f64 {
        self.sum / self.count as f64
    }
}

impl Aggregate for Mean {
    #[inline]
    fn merge(&mut self, other: Self) -> Result<(), Failure> {
        add(&mut self.sum, other.sum)?;
        add(&mut self.count, other.count)
    }
}
