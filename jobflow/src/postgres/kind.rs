//! What matters about a column's type to the text of its values.

use tokio_postgres::types::{self, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kind {
    /// Of its values, or of their elements.
    pub(super) base: Base,
    pub(super) is_array: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Base {
    Bool,
    Integer,
    Float,
    Numeric,
    Bytes,
    Json,
    Timestamp,
    /// Any other type, in its own notation.
    Text,
}

impl Kind {
    pub(super) fn of(column: &Type) -> Kind {
        let base = match (column.kind(), column) {
            (types::Kind::Domain(inner), _) => return Kind::of(inner),
            // These have notations of their own.
            (_, &Type::BOX_ARRAY | &Type::INT2_VECTOR | &Type::OID_VECTOR) => Base::Text,
            (types::Kind::Array(element), _) => {
                let (base, is_array) = (Kind::of(element).base, true);
                return Kind { base, is_array };
            }
            (_, &Type::BOOL) => Base::Bool,
            (_, &Type::INT2 | &Type::INT4 | &Type::INT8 | &Type::OID) => Base::Integer,
            (_, &Type::FLOAT4 | &Type::FLOAT8) => Base::Float,
            (_, &Type::NUMERIC) => Base::Numeric,
            (_, &Type::BYTEA) => Base::Bytes,
            (_, &Type::JSON | &Type::JSONB) => Base::Json,
            (_, &Type::TIMESTAMP | &Type::TIMESTAMPTZ) => Base::Timestamp,
            _ => Base::Text,
        };
        let is_array = false;
        Kind { base, is_array }
    }

    /// Whether a value is one of this base, and no array of them.
    pub(super) fn is(self, base: Base) -> bool {
        self.base == base && !self.is_array
    }
}
