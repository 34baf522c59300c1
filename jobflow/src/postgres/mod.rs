//! PostgreSQL: a table as a sink, and a query as a source.

mod error;
mod kind;
mod link;
mod server;
mod sink;
mod source;
mod text;
mod tls;

pub use sink::PostgresTable;
pub use source::PostgresQuery;

use crate::{Record, Secret};

/// A PostgreSQL table as a sink, or a query as a source.
///
/// The URL is text or a [`Secret`], such as `postgres://user:password@host/database?sslmode=verify-full`.
/// Its password is never shown.
///
/// ```no_run
/// use jobflow::prelude::*;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Price {
///     item: String,
///     cents: i64,
/// }
///
/// fn mirror(env: &Env, from: &Secret, to: &Secret) {
///     let prices = Postgres::query::<Price>(from, "SELECT item, cents, changed FROM prices");
///     env.source(prices.poll_by("changed", secs(5)))
///         .sink(Postgres::table(to, "prices").upsert(["item"]));
/// }
/// ```
#[derive(Debug)]
pub enum Postgres {}

impl Postgres {
    /// A sink that inserts a row for each record, exactly once, with each field in the column of its
    /// name. A row that the server rejects becomes a dead letter.
    ///
    /// The name is `table` or `schema.table`, with no quotes and in the case that the catalog has.
    pub fn table(url: impl Into<Secret>, name: impl Into<String>) -> PostgresTable {
        PostgresTable::new(url.into(), name.into())
    }

    /// A source that gives a record for each row of a query, and then ends. A row that does not
    /// decode becomes a dead letter.
    pub fn query<T: Record>(url: impl Into<Secret>, query: impl AsRef<str>) -> PostgresQuery<T> {
        PostgresQuery::new(url.into(), query.as_ref())
    }
}
