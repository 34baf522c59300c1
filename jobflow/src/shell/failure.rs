//! The error type of every operator closure.

use std::any::Any;
use std::error::Error;
use std::fmt;

use super::description::Recalled;
use super::{Description, Directive, Kind, Location, directive_of};

/// Why a record failed: any error, and the line that raised it.
///
/// `?` makes one from a [`std::error::Error`], a boxed error, an `anyhow::Error` or a string, so
/// flows seldom name this type. It does not implement `Error` itself, which is what allows that.
pub struct Failure(Box<Parts>);

struct Parts {
    error: Erased,
    kind: Kind,
    location: Option<Location>,
}

enum Erased {
    Boxed(Box<dyn Error + Send + Sync>),
    /// Kept as it is, since boxing hides the type of the error inside.
    Anyhow(anyhow::Error),
}

impl Failure {
    fn new(error: Erased, kind: Kind, location: Option<Location>) -> Self {
        Failure(Box::new(Parts {
            error,
            kind,
            location,
        }))
    }

    pub(super) fn panic(message: String, location: Option<Location>) -> Self {
        Failure::new(Erased::Boxed(message.into()), Kind::Panic, location)
    }

    /// A failure that the engine found, and so has no line in the user's code.
    pub(crate) fn of_kind(kind: Kind, message: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Failure::new(Erased::Boxed(message.into()), kind, None)
    }

    /// A failure that has been kept as text, with the directive that its error gave.
    pub(crate) fn recall(description: Description, directive: Option<Directive>) -> Self {
        let error = Recalled::chain(description.error, description.causes, directive);
        let error = Erased::Boxed(Box::new(error));
        Failure::new(error, description.kind, description.raised_at)
    }

    /// Says which step of a connector or operator returned this error. Its line would be one of
    /// ours, so it goes. A panic stays a panic.
    pub(crate) fn during(mut self, kind: Kind) -> Self {
        if self.0.kind == Kind::Error {
            self.0.kind = kind;
            self.0.location = None;
        }
        self
    }

    /// The error itself.
    pub fn error(&self) -> &(dyn Error + 'static) {
        match &self.0.error {
            Erased::Boxed(error) => &**error,
            Erased::Anyhow(error) => &**error,
        }
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The error, and then its causes.
    pub(crate) fn chain(&self) -> impl Iterator<Item = &(dyn Error + 'static)> {
        super::domain::chain(self.error())
    }

    pub(crate) fn directive(&self) -> Option<Directive> {
        directive_of(self.error())
    }

    pub(crate) fn describe(&self) -> Description {
        Description::new(self.error(), self.0.kind, self.0.location.clone())
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>> + 'static> From<E> for Failure {
    #[cold]
    #[track_caller]
    fn from(error: E) -> Self {
        let mut error = Some(error);
        let anyhow = (&mut error as &mut dyn Any).downcast_mut::<Option<anyhow::Error>>();
        let erased = match (anyhow.and_then(Option::take), error) {
            (Some(anyhow), _) => Erased::Anyhow(anyhow),
            (None, Some(error)) => Erased::Boxed(error.into()),
            (None, None) => unreachable!("the error is taken only if it is anyhow's"),
        };
        let location = std::panic::Location::caller().into();
        Failure::new(erased, Kind::Error, Some(location))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.error(), f)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.describe(), f)
    }
}

/// What `?` accepts in a closure that a macro has wrapped. `Marker` only keeps the impls apart.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an error that `?` can pass on",
    label = "fails with `{Self}`",
    note = "use a type that implements `std::error::Error + Send + Sync`, a boxed error, `anyhow::Error` or a `String`"
)]
pub trait IntoFailure<Marker> {
    #[track_caller]
    fn into_failure(self) -> Failure;
}

#[diagnostic::do_not_recommend]
impl<E: Into<Failure>> IntoFailure<()> for E {
    fn into_failure(self) -> Failure {
        self.into()
    }
}

#[diagnostic::do_not_recommend]
impl IntoFailure<Self> for Box<dyn Error> {
    /// It is not `Send`, so only its text and its directive can be kept.
    fn into_failure(self) -> Failure {
        let location = std::panic::Location::caller().into();
        let description = Description::new(&*self, Kind::Error, Some(location));
        Failure::recall(description, directive_of(&*self))
    }
}

/// Fails the current record and leaves the closure.
///
/// It takes an error, or a format string and its arguments.
///
/// ```
/// use jobflow::{Failure, reject};
///
/// fn check(quantity: i64) -> Result<i64, Failure> {
///     if quantity <= 0 {
///         reject!("quantity {quantity} is not positive");
///     }
///     Ok(quantity)
/// }
/// assert_eq!(check(-1).unwrap_err().to_string(), "quantity -1 is not positive");
/// ```
#[macro_export]
macro_rules! reject {
    ($format:literal $($arguments:tt)*) => {
        $crate::reject!(::std::format!($format $($arguments)*))
    };
    ($error:expr $(,)?) => {
        return ::core::result::Result::Err($crate::__private::IntoFailure::into_failure($error))
    };
}
