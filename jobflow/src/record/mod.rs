//! Records, the batches they travel in, their keys and their one binary encoding.

mod batch;
mod cargo;
pub(crate) mod codec;
mod column;
mod deal;
mod json;
mod key;
mod key_hash;
pub(crate) mod mask;
mod origin;
mod prefetch;
mod selection;
mod shape;
mod table_hash;
mod ticket;
mod vectorized;

use std::any::{TypeId, type_name};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use batch::{BATCH, Batch, Decode};
pub(crate) use cargo::Cargo;
pub(crate) use column::column_for;
pub(crate) use json::from_json;
pub use key::Key;
pub(crate) use key::{KEY_GROUPS, KeyGroup, key_group, key_groups, owner_of};
pub(crate) use key_hash::stable_hash;
pub use mask::Masked;
pub(crate) use origin::Origins;
pub use origin::{Locator, Origin};
pub(crate) use prefetch::{prefetch, prefetch_line};
pub(crate) use shape::Shape;
pub(crate) use table_hash::TableHash;
pub(crate) use ticket::Ticket;
pub(crate) use vectorized::vectorized;

/// What a stream can carry: any `Serialize + DeserializeOwned + Send + 'static` type.
///
/// Records move between threads as they are. One is serialized only when it has to be stored,
/// as in a dead letter.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a record",
    label = "not `Serialize + DeserializeOwned + Send + 'static`",
    note = "a record moves between threads and is stored when it fails",
    note = "add `#[derive(serde::Serialize, serde::Deserialize)]`, own the data (`String`, not `&str`), and use `Arc` in place of `Rc`",
    note = "if it is a `Result`, add `?`, so that an error fails the record"
)]
pub trait Record: Serialize + DeserializeOwned + Send + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + 'static> Record for T {}

/// What an erased source or sink carries.
#[derive(Clone, Copy)]
pub(crate) struct RecordType {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
}

impl RecordType {
    pub(crate) fn of<T: Record>() -> Self {
        RecordType {
            id: TypeId::of::<T>(),
            name: type_name::<T>(),
        }
    }
}
