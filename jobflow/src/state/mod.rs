//! What operators keep for each key, and how a failed record's changes to it are undone.
//!
//! There is one mechanism: the closure works on a clone, which replaces the state only if the
//! closure succeeds.

mod collections;
mod index;
mod keyed_map;
mod pages;
mod saved;
mod slot;
mod states;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use collections::{List, Map, Set};
pub(crate) use keyed_map::{AHEAD, Guess, Guesses, KeyedMap, Place};
pub(crate) use pages::{Id, NOWHERE, PAGE, Pages};
pub(crate) use saved::{Restore, Saved, Saving, StateError};
pub(crate) use states::{Changes, Due, Lifetime, States};

use crate::aggregate::{Count, Max, Mean, Min, Sum};
use crate::record::{Masked, Record};

/// What a key can keep between records: a value that is cheap to clone. Derive it.
///
/// State is cloned before each call, so that a call that fails leaves no trace. Plain values and
/// strings qualify, and so do [`List`], [`Map`] and [`Set`], whose clones share structure. To keep a
/// field of any other type that stays small, mark it `#[state(clone)]`.
///
/// ```
/// use jobflow::prelude::*;
///
/// #[derive(Clone, Default, State, serde::Serialize, serde::Deserialize)]
/// struct Account {
///     balance: i64,
///     recent: List<i64>,
///     #[state(clone)]
///     tags: Vec<String>,
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be state",
    label = "not known to be cheap to clone",
    note = "state is cloned before each record, so that a failure can be undone",
    note = "for a type of your own, add `#[derive(Clone, Default, State, Serialize, Deserialize)]`",
    note = "in place of a `Vec`, a `HashMap` or a `HashSet`, use jobflow's `List`, `Map` or `Set`",
    note = "for a field that stays small, add `#[state(clone)]`"
)]
pub trait State: Record + Clone {
    /// Has its collections take in the changes that they have noted. Its value stays the same.
    #[doc(hidden)]
    #[inline(always)]
    fn settle(&mut self) {}
}

macro_rules! plain_states {
    ($($kind:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl State for $kind {}
    )*};
}

plain_states!(
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize
);
plain_states!(
    (),
    bool,
    char,
    f32,
    f64,
    String,
    Duration,
    SystemTime,
    Count,
    Mean
);
plain_states!(std::net::IpAddr, jiff::Timestamp, jiff::civil::Date);

macro_rules! composite_states {
    ($($kind:ty => ($($part:ident),+) $(|$this:ident| $settle:expr)?),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($part: State),+> State for $kind {
            $(
                #[inline(always)]
                fn settle(&mut self) {
                    let $this = self;
                    $settle;
                }
            )?
        }
    )*};
}

composite_states! {
    Masked<A> => (A), Sum<A> => (A), Min<A> => (A), Max<A> => (A),
    Option<A> => (A) |it| it.iter_mut().for_each(A::settle),
    Box<A> => (A) |it| A::settle(it),
    (A,) => (A) |it| it.0.settle(),
    (A, B) => (A, B) |it| (it.0.settle(), it.1.settle()),
    (A, B, C) => (A, B, C) |it| (it.0.settle(), it.1.settle(), it.2.settle()),
    (A, B, C, D) => (A, B, C, D) |it| (it.0.settle(), it.1.settle(), it.2.settle(), it.3.settle())
}

#[diagnostic::do_not_recommend]
impl<T: State, const N: usize> State for [T; N]
where
    Self: Record,
{
    #[inline(always)]
    fn settle(&mut self) {
        self.iter_mut().for_each(T::settle);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Record + Sync> State for Arc<T> {}
