//! Finding out whether a type has a masked field, with no value of it at hand.
//!
//! serde cannot tell, as it hides the shape of flattened structs and of tagged and untagged enums.
//! The compiler can: a type lacks an auto trait if any of its fields does, at any depth.

use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

/// It has every auto trait but `RefUnwindSafe`, which nearly all plain data has.
pub(super) type Mark = PhantomData<dyn Send + Sync + Unpin + UnwindSafe>;

/// It errs towards hiding: a `Cell` or a `RefCell` counts too.
pub(crate) fn has_masked_field<T>() -> bool {
    // `Rc` promises that it equals its clone if the content is `Eq`, and otherwise asks the content.
    let witness = Rc::new(Witness::<T>(PhantomData));
    witness != Rc::clone(&witness)
}

/// It is `Eq` only if `T` has no mark.
struct Witness<T>(PhantomData<T>);

impl<T> PartialEq for Witness<T> {
    fn eq(&self, _: &Self) -> bool {
        false
    }
}

impl<T: RefUnwindSafe> Eq for Witness<T> {}

#[cfg(test)]
#[expect(dead_code, reason = "only the types are looked at")]
mod tests {
    use std::collections::HashMap;
    use std::sync::Arc;

    use super::has_masked_field;
    use crate::{DeadLetter, Masked};

    struct Tree<T> {
        left: Option<Box<Tree<T>>>,
        right: Vec<Tree<T>>,
        leaf: Arc<Leaf<T>>,
    }

    enum Leaf<T> {
        Empty,
        Full { by_name: HashMap<String, (f64, T)> },
    }

    #[test]
    fn a_mark_is_found_at_any_depth() {
        assert!(has_masked_field::<Tree<Masked<u8>>>());
        assert!(!has_masked_field::<Tree<u8>>());
    }

    #[test]
    fn the_data_of_common_libraries_has_none() {
        assert!(!has_masked_field::<serde_json::Value>());
        assert!(!has_masked_field::<jiff::Timestamp>());
        assert!(!has_masked_field::<DeadLetter>());
    }
}
