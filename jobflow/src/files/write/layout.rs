//! The options that say which parts a sink makes.

use std::sync::Arc;
use std::time::Duration;

use super::Subfolder;
use super::compression::Compression;
use crate::Failure;
use crate::files::{Files, Format};

pub(crate) struct Layout<F> {
    /// The size that completes a part.
    pub(super) bytes: u64,
    /// The age that does.
    pub(super) age: Duration,
    pub(super) compression: Option<Compression>,
    pub(super) partition: Option<Arc<dyn Partition<F>>>,
}

/// The user's closure. As a trait, it spares `Files` a bound on its format.
pub(super) trait Partition<F>: Send + Sync {
    fn choose(&self, record: &F::Written) -> Result<Subfolder, Failure>
    where
        F: Format;
}

impl<F: Format, C> Partition<F> for C
where
    C: Fn(&F::Written) -> Result<Subfolder, Failure> + Send + Sync,
{
    fn choose(&self, record: &F::Written) -> Result<Subfolder, Failure> {
        self(record)
    }
}

impl<F> Default for Layout<F> {
    fn default() -> Self {
        Layout {
            bytes: 128 << 20,
            age: Duration::from_secs(60),
            compression: None,
            partition: None,
        }
    }
}

impl<F> Clone for Layout<F> {
    fn clone(&self) -> Self {
        Layout {
            partition: self.partition.clone(),
            ..*self
        }
    }
}

impl<F> Files<F> {
    /// As a sink, starts a new part once one has this many bytes, by default 128 MiB.
    pub fn roll_at(mut self, bytes: u64) -> Self {
        self.layout.bytes = bytes;
        self
    }

    /// As a sink, publishes a part once it has been open this long, by default a minute. That is
    /// about how long output can take to show. With no time, each checkpoint publishes one.
    pub fn roll_after(mut self, age: Duration) -> Self {
        self.layout.age = age;
        self
    }

    /// As a sink, compresses its parts with gzip. A source needs no such option.
    pub fn gzip(mut self) -> Self {
        self.layout.compression = Some(Compression::Gzip);
        self
    }

    /// As a sink, compresses its parts with zstd. A source needs no such option.
    pub fn zstd(mut self) -> Self {
        self.layout.compression = Some(Compression::Zstd);
        self
    }
}

impl<F: Format> Files<F> {
    /// As a sink, writes each record to the subfolder that `choose` gives: a [`Subfolder`], or any
    /// value that can be displayed, for one level. If it panics, that record is a dead letter.
    ///
    /// ```
    /// # use jobflow::prelude::*;
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Sale {
    ///     country: String,
    ///     day: u32,
    /// }
    ///
    /// // out/day=4/country=NO/part-*.jsonl
    /// let sink = Files::json_lines::<Sale>("out").partition_by(|sale| {
    ///     Subfolder::new().column("day", sale.day).column("country", &sale.country)
    /// });
    /// // out/5/part-*.txt
    /// let sink = Files::lines("out").partition_by(|line| line.len());
    /// ```
    pub fn partition_by<S: Into<Subfolder>>(
        self,
        choose: impl Fn(&F::Written) -> S + Send + Sync + 'static,
    ) -> Self {
        self.try_partition_by(move |record| Ok(choose(record)))
    }

    /// [`partition_by`](Self::partition_by) with a closure that returns a `Result`.
    pub fn try_partition_by<S: Into<Subfolder>>(
        mut self,
        choose: impl Fn(&F::Written) -> Result<S, Failure> + Send + Sync + 'static,
    ) -> Self {
        let choose = move |record: &F::Written| choose(record).map(S::into);
        self.layout.partition = Some(Arc::new(choose));
        self
    }
}
