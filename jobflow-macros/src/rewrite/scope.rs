//! What the macro believes about each value and variable. It sees no types, so this is a guess.

use proc_macro2::Ident;
use syn::visit::{self, Visit};
use syn::{Expr, Member, Pat, PatIdent, Type};

use crate::syntax::{bare_type, is_named, wrapped_in};

const STREAM_TYPES: &[&str] = &["Env", "Stream", "KeyedStream", "WindowedStream"];
const HOLDER_TYPES: &[&str] = &["Option", "Result", "Vec"];
const COLLECTION_TYPES: &[&str] = &[
    "BTreeMap", "BTreeSet", "HashMap", "HashSet", "String", "Vec", "VecDeque",
];

/// What a value is taken for.
#[derive(Clone, Default)]
pub(super) enum Kind {
    #[default]
    Plain,
    /// A stream or the `Env`. It may be the result of a call, of unknown shape, so its parts are
    /// taken for streams too.
    Stream,
    Tuple(Vec<Kind>),
    /// An `Option`, a `Result`, an array or a `Vec`, whose own methods are no operators.
    Holder(Box<Kind>),
    /// One of the standard library's collections, with no stream in it.
    Collection,
}

impl Kind {
    pub(super) fn of_type(ty: &Type) -> Self {
        match bare_type(ty) {
            Type::Reference(reference) => Self::of_type(&reference.elem),
            Type::Tuple(tuple) => Self::Tuple(tuple.elems.iter().map(Self::of_type).collect()),
            Type::Array(array) => Self::of_type(&array.elem).held(),
            ty if STREAM_TYPES.iter().any(|name| is_named(ty, name)) => Self::Stream,
            ty => {
                let inner = HOLDER_TYPES
                    .iter()
                    .find_map(|holder| wrapped_in(ty, holder));
                inner.map_or(Self::Plain, |inner| Self::of_type(inner).held())
            }
        }
    }

    pub(super) fn has_stream(&self) -> bool {
        match self {
            Self::Plain | Self::Collection => false,
            Self::Stream => true,
            Self::Tuple(parts) => parts.iter().any(Self::has_stream),
            Self::Holder(inner) => inner.has_stream(),
        }
    }

    /// The kind of a value that comes from either of two places. Both have the same type, so the
    /// one that knows of a stream is right.
    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Tuple(ours), Self::Tuple(theirs)) if ours.len() == theirs.len() => {
                Self::Tuple(ours.into_iter().zip(theirs).map(|(a, b)| a.or(b)).collect())
            }
            (this, _) if this.has_stream() => this,
            (_, other) => other,
        }
    }

    /// This kind, or `Collection` if `value` is `vec![..]` or a call like `HashMap::new()`.
    pub(super) fn or_collection(self, value: &Expr) -> Self {
        let is_collection = match value {
            Expr::Macro(call) => call.mac.path.is_ident("vec"),
            Expr::Call(call) if let Expr::Path(function) = &*call.func => {
                let owner = function.path.segments.iter().nth_back(1);
                owner.is_some_and(|owner| COLLECTION_TYPES.iter().any(|name| owner.ident == name))
            }
            _ => false,
        };
        if is_collection && !self.has_stream() {
            Self::Collection
        } else {
            self
        }
    }

    pub(super) fn held(self) -> Self {
        Self::Holder(Box::new(self))
    }

    /// What `?`, `unwrap`, a `for` loop or a `Some(..)` pattern takes out.
    pub(super) fn content(self) -> Self {
        match self {
            Self::Holder(inner) => *inner,
            Self::Stream => Self::Stream,
            Self::Plain | Self::Collection | Self::Tuple(_) => Self::Plain,
        }
    }

    pub(super) fn field(&self, member: &Member) -> Self {
        match (self, member) {
            (Self::Tuple(parts), Member::Unnamed(position)) => parts
                .get(position.index as usize)
                .cloned()
                .unwrap_or_default(),
            (Self::Stream, _) => Self::Stream,
            _ => Self::Plain,
        }
    }
}

/// The variables in scope, innermost last.
#[derive(Default)]
pub(super) struct Scope(Vec<(Ident, Kind)>);

impl Scope {
    pub(super) fn depth(&self) -> usize {
        self.0.len()
    }

    /// Forgets the variables that were declared since the scope had this `depth`.
    pub(super) fn leave(&mut self, depth: usize) {
        self.0.truncate(depth);
    }

    pub(super) fn get(&self, name: &Ident) -> Option<&Kind> {
        self.0
            .iter()
            .rfind(|(declared, _)| declared == name)
            .map(|(_, kind)| kind)
    }

    pub(super) fn declare(&mut self, name: Ident, kind: Kind) {
        self.0.push((name, kind));
    }

    pub(super) fn assign(&mut self, name: &Ident, value: Kind) {
        if let Some((_, kind)) = self.0.iter_mut().rfind(|(declared, _)| declared == name) {
            *kind = std::mem::take(kind).or(value);
        }
    }

    /// Declares the variables of `pattern`, as it matches a value of this `kind`.
    pub(super) fn bind(&mut self, pattern: &Pat, kind: Kind) {
        match pattern {
            // Without `mut` it may be a concurrent collection of the same name.
            Pat::Ident(name) if name.mutability.is_none() && matches!(kind, Kind::Collection) => {
                self.declare(name.ident.clone(), Kind::Plain);
            }
            Pat::Ident(name) if name.subpat.is_none() => self.declare(name.ident.clone(), kind),
            Pat::Type(typed) if matches!(*typed.ty, Type::Infer(_)) => self.bind(&typed.pat, kind),
            Pat::Type(typed) => match (kind, Kind::of_type(&typed.ty)) {
                (Kind::Collection, written) if !written.has_stream() => {
                    self.bind(&typed.pat, Kind::Collection);
                }
                (_, written) => self.bind(&typed.pat, written),
            },
            Pat::Guard(guarded) => self.bind(&guarded.pat, kind),
            Pat::Paren(inner) => self.bind(&inner.pat, kind),
            Pat::Reference(inner) => self.bind(&inner.pat, kind),
            Pat::Tuple(tuple) => {
                let mut position = 0;
                for part in &tuple.elems {
                    self.bind(part, kind.field(&position.into()));
                    position += match (part, &kind) {
                        (Pat::Rest(_), Kind::Tuple(all)) => {
                            (all.len() + 1).saturating_sub(tuple.elems.len())
                        }
                        _ => 1,
                    };
                }
            }
            Pat::Struct(fields) => {
                for field in &fields.fields {
                    self.bind(&field.pat, kind.field(&field.member));
                }
            }
            Pat::TupleStruct(variant) if !variant.path.is_ident("Err") => {
                self.bind_each(&variant.elems, &kind.content());
            }
            Pat::Slice(slice) => self.bind_each(&slice.elems, &kind.content()),
            _ => {
                let mut names = Declared::default();
                names.visit_pat(pattern);
                self.0
                    .extend(names.0.into_iter().map(|name| (name, Kind::Plain)));
            }
        }
    }

    fn bind_each<'a>(&mut self, patterns: impl IntoIterator<Item = &'a Pat>, kind: &Kind) {
        for pattern in patterns {
            self.bind(pattern, kind.clone());
        }
    }
}

/// Collects the name of every variable that the syntax it visits declares.
#[derive(Default)]
pub(super) struct Declared(pub(super) Vec<Ident>);

impl Visit<'_> for Declared {
    fn visit_pat_ident(&mut self, name: &PatIdent) {
        self.0.push(name.ident.clone());
        visit::visit_pat_ident(self, name);
    }
}
