//! How generated code names the library, and the spans that it is written with.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};

/// The path of `jobflow::__private`, the one module that generated code goes through.
pub(crate) struct Private(TokenStream);

impl Private {
    pub(crate) fn new(library: Option<&syn::Path>) -> Self {
        Self(match library {
            Some(library) => quote!(#library::__private),
            None => quote!(::jobflow::__private),
        })
    }

    /// The path, for an expression that rustc is to report at `span`.
    pub(crate) fn at(&self, span: Span) -> TokenStream {
        let mut tokens: Vec<_> = self.0.clone().into_iter().collect();
        tokens.iter_mut().for_each(|token| token.set_span(span));
        // One generated segment keeps `unused_qualifications` from blaming the user for the path.
        if let Some(last) = tokens.last_mut() {
            last.set_span(generated(span));
        }
        tokens.into_iter().collect()
    }
}

impl ToTokens for Private {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

/// A span whose errors point at the user's `place`, while lints know that the code is not the
/// user's, and its variables cannot clash with theirs.
pub(crate) fn generated(place: Span) -> Span {
    Span::mixed_site().located_at(place)
}
