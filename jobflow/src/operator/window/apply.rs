//! Calling a closure on a window's records. The window is the record here: if the closure fails,
//! the letter holds all of it.

use crate::operator::map::one_for_one;
use crate::operator::{Factory, transform};
use crate::record::{Batch, Key, Record};
use crate::shell::Failure;
use crate::time::{Window, Windowed};

pub(crate) fn apply<K: Key, T: Record, U: Record>(
    call: impl Fn(&K, Window, &[T]) -> Result<U, Failure> + Send + Sync + 'static,
) -> Factory {
    transform(move |batch, cx| {
        let call = |full: &Windowed<K, Vec<T>>| {
            Ok(Windowed {
                value: call(&full.key, full.window, &full.value)?,
                key: full.key.clone(),
                window: full.window,
            })
        };
        one_for_one(batch, cx, call, Batch::with_records)
    })
}
