//! The ways in which a group of records becomes one value. The group may be a window, a pane of
//! several windows, or all of a key's records.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use crate::aggregate::Aggregate;
use crate::record::{BATCH, Record, prefetch};
use crate::shell::{Description, Directive, Failure, Kind, guard};

pub(crate) trait Fold: Send + Sync + 'static {
    type Input: Record;
    type Value: Record + Clone;
    type Output: Record;

    /// Whether a value grows with its records, so that copies of it are costly.
    const GROWS: bool;
    /// How many results are made at a time.
    const AT_ONCE: usize = if Self::GROWS { 32 } else { BATCH };

    /// Starts loading what a value that grows points to.
    fn prefetch(_value: &Self::Value) {}

    fn start(&self, record: &Self::Input, time: i64) -> Result<Self::Value, Failure>;

    /// If it fails, the value is as it was.
    fn add(&self, value: &mut Self::Value, record: &Self::Input, time: i64) -> Result<(), Failure>;

    /// No one record is to blame if this fails, so it spoils the value.
    fn merge(&self, value: &mut Self::Value, later: Self::Value);

    fn finish(&self, value: Self::Value) -> Partial<Self::Output>;
}

/// Why a group has no result. It takes the place of the value, so that the group gets one letter
/// however many merges fail, on however many subtasks.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Spoiled {
    failure: Description,
    directive: Option<Directive>,
}

impl Spoiled {
    #[cold]
    pub(super) fn by(failure: Failure) -> Box<Self> {
        let failure = failure.during(Kind::Merge);
        Box::new(Spoiled {
            failure: failure.describe(),
            directive: failure.directive(),
        })
    }

    pub(super) fn into_failure(self) -> Failure {
        Failure::recall(self.failure, self.directive)
    }
}

pub(crate) type Partial<A> = Result<A, Box<Spoiled>>;

#[inline(always)]
fn merge_partials<A>(
    value: &mut Partial<A>,
    later: Partial<A>,
    merge: impl FnOnce(&mut A, A) -> Result<(), Failure>,
) {
    if let Ok(total) = value
        && let Err(spoiled) =
            later.and_then(|later| guard(|| merge(total, later)).map_err(Spoiled::by))
    {
        *value = Err(spoiled);
    }
}

/// Lifts each record into an [`Aggregate`], and merges those.
struct Merging<T, A, V, L> {
    lift: L,
    finish: fn(A) -> V,
    record: PhantomData<fn(&T)>,
}

pub(crate) fn merging<T: Record, A: Aggregate, V: Record>(
    lift: impl Fn(&T) -> Result<Partial<A>, Failure> + Send + Sync + 'static,
    finish: fn(A) -> V,
) -> impl Fold<Input = T, Output = V> {
    Merging {
        lift,
        finish,
        record: PhantomData,
    }
}

/// Merges what was combined before the shuffle.
pub(crate) fn partials<A: Aggregate, V: Record>(
    finish: fn(A) -> V,
) -> impl Fold<Input = Partial<A>, Output = V> {
    merging(|partial: &Partial<A>| Ok(partial.clone()), finish)
}

impl<T: Record, A: Aggregate, V: Record, L> Fold for Merging<T, A, V, L>
where
    L: Fn(&T) -> Result<Partial<A>, Failure> + Send + Sync + 'static,
{
    type Input = T;
    type Value = Partial<A>;
    type Output = V;

    const GROWS: bool = A::GROWS;

    #[inline(always)]
    fn start(&self, record: &T, _: i64) -> Result<Partial<A>, Failure> {
        (self.lift)(record)
    }

    #[inline(always)]
    fn add(&self, value: &mut Partial<A>, record: &T, _: i64) -> Result<(), Failure> {
        self.merge(value, (self.lift)(record)?);
        Ok(())
    }

    #[inline(always)]
    fn merge(&self, value: &mut Partial<A>, later: Partial<A>) {
        merge_partials(value, later, A::merge);
    }

    #[inline(always)]
    fn finish(&self, value: Partial<A>) -> Partial<V> {
        value.map(self.finish)
    }
}

/// Folds records into one of their own type. It is not combined before the shuffle: a failure
/// there would cost a partial result, which is many records.
struct Reducing<T, F>(F, PhantomData<fn(&T)>);

pub(crate) fn reducing<T: Record + Clone>(
    call: impl Fn(&T, &T) -> Result<T, Failure> + Send + Sync + 'static,
) -> impl Fold<Input = T, Output = T> {
    Reducing(call, PhantomData)
}

impl<T: Record + Clone, F> Fold for Reducing<T, F>
where
    F: Fn(&T, &T) -> Result<T, Failure> + Send + Sync + 'static,
{
    type Input = T;
    type Value = Partial<T>;
    type Output = T;

    const GROWS: bool = false;

    fn start(&self, record: &T, _: i64) -> Result<Partial<T>, Failure> {
        Ok(Ok(record.clone()))
    }

    #[inline]
    fn add(&self, value: &mut Partial<T>, record: &T, _: i64) -> Result<(), Failure> {
        if let Ok(value) = value {
            *value = self.0(value, record)?;
        }
        Ok(())
    }

    fn merge(&self, value: &mut Partial<T>, later: Partial<T>) {
        merge_partials(value, later, |value, later| {
            self.0(value, &later).map(|merged| *value = merged)
        });
    }

    fn finish(&self, value: Partial<T>) -> Partial<T> {
        value
    }
}

/// Keeps the records, and gives them in order of time, then of arrival.
struct Gathering<T>(PhantomData<fn(&T)>);

pub(crate) fn gathering<T: Record + Clone>() -> impl Fold<Input = T, Output = Vec<T>> {
    Gathering(PhantomData)
}

impl<T: Record + Clone> Fold for Gathering<T> {
    type Input = T;
    type Value = Vec<(i64, T)>;
    type Output = Vec<T>;

    const GROWS: bool = true;

    #[inline]
    fn prefetch(value: &Self::Value) {
        let ends = value.as_ptr_range();
        prefetch(ends.start);
        prefetch(ends.end);
    }

    fn start(&self, record: &T, time: i64) -> Result<Self::Value, Failure> {
        Ok(vec![(time, record.clone())])
    }

    #[inline]
    fn add(&self, value: &mut Self::Value, record: &T, time: i64) -> Result<(), Failure> {
        value.push((time, record.clone()));
        Ok(())
    }

    fn merge(&self, value: &mut Self::Value, mut later: Self::Value) {
        // The shorter is moved, or a session that grows backwards would be copied again and again.
        if later.len() > value.len() {
            std::mem::swap(value, &mut later);
        }
        value.append(&mut later);
    }

    fn finish(&self, mut value: Self::Value) -> Partial<Vec<T>> {
        value.sort_by_key(|(time, _)| *time);
        Ok(value.into_iter().map(|(_, record)| record).collect())
    }
}
