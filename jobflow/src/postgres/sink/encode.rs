//! Turning a record's fields into a row.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde::ser::{self, Impossible, Serializer};

use super::cell::{Cell, Unfit};
use super::row::Row;
use super::table::Table;
use crate::postgres::text::NULL;

pub(super) struct Encoder {
    table: Arc<Table>,
    /// The record's cells, in the order of its fields.
    text: Vec<u8>,
    slots: Vec<Slot>,
    /// The last record's fields and their columns. The next has the same, as a rule.
    fields: Vec<(&'static str, usize)>,
    /// How many fields the record has given, and the column of a map's last key.
    count: usize,
    keyed: usize,
    tags: Vec<[u8; 4]>,
}

/// What the record has for a column.
#[derive(Clone, Default)]
struct Slot {
    cell: Option<Range<usize>>,
    /// Rows go in together only if they fill the same columns. So once a record has filled one,
    /// those that lack it get a NULL, where that comes to the same.
    is_padded: bool,
}

impl Encoder {
    pub(super) fn new(table: Arc<Table>) -> Self {
        Encoder {
            slots: vec![Slot::default(); table.columns.len()],
            table,
            text: Vec::new(),
            fields: Vec::new(),
            count: 0,
            keyed: 0,
            tags: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn encode(
        &mut self,
        record: &impl Serialize,
        row: &mut Vec<u8>,
    ) -> Result<(), Unfit> {
        self.count = 0;
        self.text.clear();
        self.tags.clear();
        self.slots.iter_mut().for_each(|slot| slot.cell = None);
        record.serialize(&mut *self)?;
        let table = &*self.table;
        if let Some(&at) = table.key.iter().find(|&&at| self.slots[at].cell.is_none()) {
            return Err(Unfit(format!("the record lacks {}", table.list(&[at]))));
        }
        if self.count == 0 {
            return Err(Unfit("the record has no fields".to_owned()));
        }
        for (slot, column) in self.slots.iter_mut().zip(&table.columns) {
            match slot.cell.clone() {
                Some(cell) => {
                    slot.is_padded = column.defaults_to_null && table.key.is_empty();
                    row.extend_from_slice(&self.text[cell]);
                }
                None if slot.is_padded => row.extend_from_slice(NULL.as_bytes()),
                None => continue,
            }
            row.push(b'\t');
            self.tags.push(column.tag);
        }
        row.pop();
        row.push(b'\n');
        Row::finish(row, &self.tags);
        Ok(())
    }

    #[inline]
    fn fill<V: Serialize + ?Sized>(&mut self, at: usize, value: &V) -> Result<(), Unfit> {
        let column = self.table.columns.get(at);
        let column = column.ok_or("the table has fewer columns than the record")?;
        let start = self.text.len();
        Cell::write(&mut self.text, column.kind, value)
            .map_err(|Unfit(reason)| Unfit(format!("column `{}`: {reason}", column.name)))?;
        self.slots[at].cell = Some(start..self.text.len());
        self.count += 1;
        Ok(())
    }

    #[cold]
    fn learn(&mut self, field: &'static str) -> Result<usize, Unfit> {
        let at = self.table.position(field).map_err(Unfit)?;
        self.fields.truncate(self.count);
        self.fields.push((field, at));
        Ok(at)
    }
}

fn no_row<T>() -> Result<T, Unfit> {
    Err("a row is made of a struct, a map or a tuple".into())
}

macro_rules! refuse {
    ($($method:ident($($argument:ty),*) -> $result:ty;)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$result, Unfit> {
            no_row()
        }
    )*};
}

type Name = &'static str;

impl Serializer for &mut Encoder {
    type Ok = ();
    type Error = Unfit;
    type SerializeStruct = Self;
    type SerializeMap = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeSeq = Impossible<(), Unfit>;
    type SerializeTupleVariant = Impossible<(), Unfit>;
    type SerializeStructVariant = Impossible<(), Unfit>;

    fn serialize_struct(self, _: Name, _: usize) -> Result<Self, Unfit> {
        Ok(self)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Unfit> {
        Ok(self)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Unfit> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: Name, _: usize) -> Result<Self, Unfit> {
        Ok(self)
    }

    fn serialize_some<V: Serialize + ?Sized>(self, value: &V) -> Result<(), Unfit> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<V: Serialize + ?Sized>(
        self,
        _: Name,
        value: &V,
    ) -> Result<(), Unfit> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<V: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        _: &V,
    ) -> Result<(), Unfit> {
        no_row()
    }

    refuse! {
        serialize_bool(bool) -> (); serialize_char(char) -> (); serialize_str(&str) -> ();
        serialize_i8(i8) -> (); serialize_i16(i16) -> (); serialize_i32(i32) -> ();
        serialize_u8(u8) -> (); serialize_u16(u16) -> (); serialize_u32(u32) -> ();
        serialize_i64(i64) -> (); serialize_u64(u64) -> (); serialize_bytes(&[u8]) -> ();
        serialize_f32(f32) -> (); serialize_f64(f64) -> (); serialize_none() -> ();
        serialize_unit() -> (); serialize_unit_struct(Name) -> ();
        serialize_unit_variant(Name, u32, Name) -> ();
        serialize_seq(Option<usize>) -> Self::SerializeSeq;
        serialize_tuple_variant(Name, u32, Name, usize) -> Self::SerializeTupleVariant;
        serialize_struct_variant(Name, u32, Name, usize) -> Self::SerializeStructVariant;
    }
}

impl ser::SerializeStruct for &mut Encoder {
    type Ok = ();
    type Error = Unfit;

    #[inline]
    fn serialize_field<V: Serialize + ?Sized>(
        &mut self,
        field: Name,
        value: &V,
    ) -> Result<(), Unfit> {
        let at = match self.fields.get(self.count) {
            Some(&(known, at)) if std::ptr::eq(known, field) => at,
            _ => self.learn(field)?,
        };
        self.fill(at, value)
    }

    fn end(self) -> Result<(), Unfit> {
        Ok(())
    }
}

impl ser::SerializeMap for &mut Encoder {
    type Ok = ();
    type Error = Unfit;

    fn serialize_key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<(), Unfit> {
        let Ok(serde_json::Value::String(name)) = serde_json::to_value(key) else {
            return Err("a map's keys must be the names of columns".into());
        };
        self.keyed = self.table.position(&name).map_err(Unfit)?;
        Ok(())
    }

    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), Unfit> {
        self.fill(self.keyed, value)
    }

    fn end(self) -> Result<(), Unfit> {
        Ok(())
    }
}

impl ser::SerializeTuple for &mut Encoder {
    type Ok = ();
    type Error = Unfit;

    fn serialize_element<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), Unfit> {
        self.fill(self.count, value)
    }

    fn end(self) -> Result<(), Unfit> {
        Ok(())
    }
}

impl ser::SerializeTupleStruct for &mut Encoder {
    type Ok = ();
    type Error = Unfit;

    fn serialize_field<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), Unfit> {
        self.fill(self.count, value)
    }

    fn end(self) -> Result<(), Unfit> {
        Ok(())
    }
}
