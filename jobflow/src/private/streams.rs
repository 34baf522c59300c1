//! The two checks that the macros put around an operator. Neither does anything at run time: they
//! are there so that a mistake gives one error, which says what to do.
//!
//! A new builder type needs [`Followed`]. It needs [`Sound`] and [`Unsound`] if it is what an
//! operator returns that lets the user choose a record or key type.

use crate::record::{Key, Record};
use crate::stream::{AwaitsTimer, Env, KeyedStream, Stream, WindowedStream, WithTimers};

/// Goes around an operator's receiver, which the macro has only guessed to be a stream.
pub fn stream<S: Followed>(receiver: S) -> S::Same {
    receiver.same()
}

/// What operators are called on.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a stream, but the macro took it for one",
    label = "followed from a stream or the `Env`",
    note = "wrap it in `plain!(..)`, and the calls on it are left as they are",
    note = "a borrowed stream needs `.clone()`, and one in a `Result` needs `?`"
)]
pub trait Followed {
    /// `Self`. For a type that is no stream it is unknown, which keeps rustc from going on.
    type Same;

    fn same(self) -> Self::Same;
}

macro_rules! followed {
    ($(<$($parameter:ident),*> $builder:ty;)+) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($parameter),*> Followed for $builder {
            type Same = Self;

            fn same(self) -> Self {
                self
            }
        }
    )+};
}

followed! {
    <> &Env;
    <> &&Env;
    <T> Stream<T>;
    <K, T> KeyedStream<K, T>;
    <K, T> WindowedStream<K, T>;
    <K, T, C> WithTimers<K, T, C>;
    <K, S, U, C> AwaitsTimer<K, S, U, C>;
}

/// Called on an operator's result. A method that takes `self` is tried before one that takes
/// `&self`, so this is chosen wherever its bounds hold, and [`Unsound`] elsewhere.
pub trait Sound: Sized {
    fn __jobflow_sound(self) -> Self {
        self
    }
}

impl<T: Record> Sound for Stream<T> {}
impl<K: Key, T: Record> Sound for KeyedStream<K, T> {}

/// A stream whose record or key rustc has just refused. Its method gives a type that cannot be
/// inferred, and after an error rustc is silent about those.
pub trait Unsound {
    fn __jobflow_sound<Unknown>(&self) -> Unknown {
        unreachable!("the operator has the bounds of `Sound`, so this does not compile")
    }
}

impl<T> Unsound for Stream<T> {}
impl<K, T> Unsound for KeyedStream<K, T> {}
