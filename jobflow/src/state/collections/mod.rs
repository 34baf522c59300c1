//! Collections whose clones share structure, so that cloning one is constant time.
//!
//! A closure changes a clone while the old state is still there, and a change to what they share
//! would copy the path to it. So a few changes are only noted, and are taken in once the old state
//! has gone: see [`State::settle`](super::State::settle).

/// With this many changes noted, they are taken in whatever that copies.
const MOST_NOTED: usize = 8;

/// What follows from a collection's `new`, `len`, `iter` and `take_in`, and `$add`.
macro_rules! collection {
    ($name:ident<$($part:ident: ($($bound:tt)+)),+> of $item:ty, $add:expr, $show:ident, $write:ident) => {
        impl<$($part: $($bound)+),+> $name<$($part),+> {
            /// Whether it has no items.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Removes all items.
            pub fn clear(&mut self) {
                *self = Self::new();
            }
        }

        impl<$($part: $($bound)+),+> Default for $name<$($part),+> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<$($part: $($bound)+),+> FromIterator<$item> for $name<$($part),+> {
            fn from_iter<I: IntoIterator<Item = $item>>(items: I) -> Self {
                let mut all = Self::new();
                all.extend(items);
                all
            }
        }

        impl<$($part: $($bound)+),+> Extend<$item> for $name<$($part),+> {
            fn extend<I: IntoIterator<Item = $item>>(&mut self, items: I) {
                items.into_iter().for_each(|item| _ = $add(self, item));
            }
        }

        impl<$($part: $($bound)+ + PartialEq),+> PartialEq for $name<$($part),+> {
            fn eq(&self, other: &Self) -> bool {
                self.len() == other.len() && self.iter().eq(other.iter())
            }
        }

        impl<$($part: $($bound)+ + Eq),+> Eq for $name<$($part),+> {}

        impl<$($part: $($bound)+ + std::fmt::Debug),+> std::fmt::Debug for $name<$($part),+> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.$show().entries(self.iter()).finish()
            }
        }

        impl<$($part: $($bound)+ + serde::Serialize),+> serde::Serialize for $name<$($part),+> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.$write(super::Counted(self.iter(), self.len()))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($part: $($bound)+ + crate::Record + Sync),+> crate::State for $name<$($part),+> {
            fn settle(&mut self) {
                self.take_in();
            }
        }
    };
}

mod list;
mod map;
mod set;

pub use list::List;
pub use map::Map;
pub use set::Set;

/// An iterator, and how many items it has left.
struct Counted<I>(I, usize);

impl<I: Iterator> Iterator for Counted<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next().inspect(|_| self.1 -= 1)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.1, Some(self.1))
    }
}

impl<I: DoubleEndedIterator> DoubleEndedIterator for Counted<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        self.0.next_back().inspect(|_| self.1 -= 1)
    }
}

impl<I: Iterator> ExactSizeIterator for Counted<I> {}
