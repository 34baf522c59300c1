//! Values that are kept, sent and written as they are, but never shown.

mod mark;
mod secrets;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::codec;
use mark::Mark;
pub(crate) use mark::has_masked_field;
pub(crate) use secrets::{Secrets, without_quotations};

/// What is shown in the place of a masked value.
pub(crate) const STARS: &str = "***";

thread_local! {
    /// Whether a masked value has been serialized or deserialized.
    static WAS_MET: Cell<bool> = const { Cell::new(false) };
    /// Set while masked values are serialized as stars. It takes what they hold.
    static HIDDEN: RefCell<Option<Secrets>> = const { RefCell::new(None) };
}

/// A value that shows as `***` in dead letters, reports, logs and `Debug`.
///
/// It is serialized exactly as `T` is, so sources, sinks, state, keys and a redrive have the real
/// value, and the mark can be added or removed between runs. It has no `Display`.
///
/// ```
/// use jobflow::Masked;
///
/// #[derive(Debug, serde::Serialize, serde::Deserialize)]
/// struct Payment {
///     card: Masked<String>,
/// }
///
/// let payment: Payment = serde_json::from_str(r#"{"card":"4111"}"#)?;
/// assert_eq!(format!("{payment:?}"), "Payment { card: *** }");
/// assert_eq!(payment.card.expose(), "4111");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Masked<T>(T, Mark);

impl<T> Masked<T> {
    /// Marks a value.
    pub const fn new(value: T) -> Self {
        Masked(value, PhantomData)
    }

    /// The value itself. A copy of it is not masked.
    pub const fn expose(&self) -> &T {
        &self.0
    }

    /// The value itself, no longer masked.
    pub fn into_exposed(self) -> T {
        self.0
    }
}

impl<T> From<T> for Masked<T> {
    fn from(value: T) -> Self {
        Masked::new(value)
    }
}

impl<T: FromStr> FromStr for Masked<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        text.parse().map(Masked::new)
    }
}

impl<T> fmt::Debug for Masked<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(STARS)
    }
}

impl<T: Serialize> Serialize for Masked<T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        WAS_MET.set(true);
        let Some(mut secrets) = HIDDEN.take() else {
            return self.0.serialize(serializer);
        };
        secrets.add_encoded(&codec::encode(&self.0).unwrap_or_default());
        HIDDEN.set(Some(secrets));
        serializer.serialize_str(STARS)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Masked<T> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        WAS_MET.set(true);
        // Such an error may end up anywhere, as in the refusal of saved state.
        let discreet = |error: D::Error| match without_quotations(&error.to_string()) {
            Cow::Borrowed(_) => error,
            Cow::Owned(message) => D::Error::custom(message),
        };
        T::deserialize(deserializer)
            .map(Masked::new)
            .map_err(discreet)
    }
}

/// Whether this thread has serialized or deserialized a masked value since the last call.
#[inline]
pub(crate) fn take_met() -> bool {
    WAS_MET.replace(false)
}

/// Also says whether `work` has serialized or deserialized a masked value.
pub(crate) fn watching<R>(work: impl FnOnce() -> R) -> (R, bool) {
    let was_met = take_met();
    let result = work();
    (result, WAS_MET.replace(was_met))
}

/// Masked values are serialized as stars in `work`, which must not unwind. Also returns them.
pub(crate) fn hiding<R>(work: impl FnOnce() -> R) -> (R, Secrets) {
    HIDDEN.set(Some(Secrets::default()));
    let (result, _) = watching(work);
    (result, HIDDEN.take().unwrap_or_default())
}
