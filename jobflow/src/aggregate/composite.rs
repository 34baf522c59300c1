//! Aggregates made of other aggregates.

use super::Aggregate;
use crate::shell::Failure;

/// `None` adds nothing, so a record can be left out of one part of a result.
impl<A: Aggregate> Aggregate for Option<A> {
    const GROWS: bool = A::GROWS;

    #[inline]
    fn merge(&mut self, other: Self) -> Result<(), Failure> {
        match (self, other) {
            (Some(ours), Some(theirs)) => return ours.merge(theirs),
            (ours @ None, theirs) => *ours = theirs,
            (Some(_), None) => {}
        }
        Ok(())
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),+))*) => {$(
        impl<$($part: Aggregate),+> Aggregate for ($($part,)+) {
            const GROWS: bool = $($part::GROWS)|+;

            #[inline]
            fn merge(&mut self, other: Self) -> Result<(), Failure> {
                $(self.$index.merge(other.$index)?;)+
                Ok(())
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
