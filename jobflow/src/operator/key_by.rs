//! Finding each record's key, and reading it again further on.

use std::sync::Arc;

use super::map::one_for_one;
use super::{Factory, Step, transform};
use crate::record::{Batch, Key, Record, column_for, key_group, key_groups};
use crate::shell::{Failure, guard};

/// Finds the keys that records hold.
trait Borrow<K, T>: Send + Sync {
    fn one<'r>(&self, record: &'r T) -> Result<&'r K, Failure>;

    /// With one virtual call. It stops at the first that fails.
    fn all<'r>(&self, records: &'r [T], keys: &mut Vec<&'r K>);
}

impl<K, T, F: Fn(&T) -> Result<&K, Failure> + Send + Sync> Borrow<K, T> for F {
    fn one<'r>(&self, record: &'r T) -> Result<&'r K, Failure> {
        self(record)
    }

    fn all<'r>(&self, records: &'r [T], keys: &mut Vec<&'r K>) {
        keys.extend(records.iter().map_while(|record| self(record).ok()));
    }
}

/// How the operators after `key_by` get at a record's key.
pub(crate) struct KeyAccess<K, T> {
    /// `None` if the keys are in a column.
    borrow: Option<Arc<dyn Borrow<K, T>>>,
}

impl<K, T> Clone for KeyAccess<K, T> {
    fn clone(&self) -> Self {
        let borrow = self.borrow.clone();
        KeyAccess { borrow }
    }
}

impl<T: Record> KeyAccess<(), T> {
    /// The one key of a stream that has none.
    pub(crate) fn unit() -> Self {
        fn unit<T>(_: &T) -> Result<&(), Failure> {
            Ok(&())
        }
        let borrow: Option<Arc<dyn Borrow<(), T>>> = Some(Arc::new(unit::<T>));
        KeyAccess { borrow }
    }
}

impl<K: Key, T: Record> KeyAccess<K, T> {
    /// For batches that carry their keys in a column.
    pub(crate) fn column() -> Self {
        KeyAccess { borrow: None }
    }

    pub(super) fn of<'b>(&'b self, batch: &'b Batch) -> Keys<'b, K, T> {
        let borrow = self.borrow.as_deref();
        let mut known = column_for(batch.len());
        match borrow {
            None => known.extend(batch.keys::<K>()),
            Some(borrow) => {
                let _ = guard(|| {
                    borrow.all(batch.records(), &mut known);
                    Ok(())
                });
            }
        }
        Keys { known, borrow }
    }
}

/// The keys of one batch.
pub(super) struct Keys<'b, K, T> {
    /// Up to the first that fails: the shell meets that failure again.
    pub(super) known: Vec<&'b K>,
    borrow: Option<&'b dyn Borrow<K, T>>,
}

impl<'b, K, T> Keys<'b, K, T> {
    /// Gives the key of a row and its record. Call it in the shell.
    #[inline(always)]
    pub(super) fn by_row(&self) -> impl Fn(usize, &'b T) -> Result<&'b K, Failure> + Copy {
        let (known, borrow) = (&self.known[..], self.borrow);
        #[inline(always)]
        move |row, record| match known.get(row) {
            Some(key) => Ok(key),
            None => borrow_again(borrow, record),
        }
    }
}

#[cold]
#[inline(never)]
fn borrow_again<'r, K, T>(
    borrow: Option<&dyn Borrow<K, T>>,
    record: &'r T,
) -> Result<&'r K, Failure> {
    borrow.expect("a column has every key").one(record)
}

pub(crate) fn key_by<K: Key, T: Record>(
    key_of: impl Fn(&T) -> Result<K, Failure> + Send + Sync + 'static,
) -> (Factory, KeyAccess<K, T>) {
    let factory = transform(move |batch, cx| {
        if !cx.routes_by_key {
            return one_for_one(batch, cx, &key_of, Batch::with_keys);
        }
        let (keys, mut pass) = cx.shell.collect_simple(batch, &key_of);
        let mut passed = pass.take_passed(batch).with_keys(keys);
        let groups = guard(|| Ok(key_groups::<K>(passed.keys()))).unwrap_or_else(|_| {
            let check = |passed: &Batch, row: usize| Ok(_ = key_group(&passed.keys::<K>()[row]));
            pass.hold = cx.shell.vet::<T>(&mut passed, &check).or(pass.hold.take());
            key_groups::<K>(passed.keys())
        });
        cx.count_ok(passed.len());
        (passed.with_groups(groups), Step::after(pass, batch))
    });
    (factory, KeyAccess::column())
}

/// The key is not copied: this finds the records that have none, and later operators borrow it again.
pub(crate) fn key_by_ref<K: Key, T: Record>(
    key_of: impl Fn(&T) -> Result<&K, Failure> + Send + Sync + 'static,
) -> (Factory, KeyAccess<K, T>) {
    let key_of = Arc::new(key_of);
    let borrow: Option<Arc<dyn Borrow<K, T>>> = Some(key_of.clone());
    let factory = transform(move |batch, cx| {
        if cx.routes_by_key {
            let group_of = |record: &T| key_of(record).map(key_group);
            one_for_one(batch, cx, group_of, Batch::with_groups)
        } else {
            one_for_one(
                batch,
                cx,
                |record| key_of(record).map(drop),
                |passed, _| passed,
            )
        }
    });
    (factory, KeyAccess { borrow })
}
