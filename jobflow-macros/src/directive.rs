//! A directive as attributes spell it: `skip`, `retry(attempts = 5)` and so on.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Result, parenthesized, token};

use crate::keys::{self, Key, Reader};
use crate::private::Private;
use crate::syntax::{constant_duration, one_of};

/// Each directive's word, and its variant of the library's `Directive`.
const DIRECTIVES: &[(&str, &str)] = &[
    ("dead_letter", "DeadLetter"),
    ("skip", "Skip"),
    ("wait", "Wait"),
    ("restart", "Restart"),
    ("stop", "Stop"),
    ("escalate", "Escalate"),
    ("retry", "Retry"),
];

const RETRY_KEYS: &[Key<Retry>] = &[
    Key {
        name: "attempts",
        example: "attempts = 5",
        read: |retry, input| {
            let if_not = "`attempts` counts the first call too, so it must be at least 1";
            keys::positive(input, if_not).map(|attempts| retry.attempts = Some(attempts))
        },
    },
    Key {
        name: "backoff",
        example: "backoff = \"200ms\"",
        read: |retry, input| {
            keys::duration(&keys::as_text(input)?).map(|backoff| retry.backoff = Some(backoff))
        },
    },
];

pub(crate) struct Directive {
    variant: &'static str,
    retry: Option<Retry>,
}

#[derive(Default)]
struct Retry {
    attempts: Option<u32>,
    backoff: Option<Duration>,
}

impl Parse for Directive {
    fn parse(input: ParseStream) -> Result<Self> {
        let span = input.span();
        let word = input.parse::<Ident>().ok();
        let known = DIRECTIVES
            .iter()
            .find(|(name, _)| word.as_ref().is_some_and(|w| w == name));
        let Some(&(name, variant)) = known else {
            let names = one_of(DIRECTIVES.iter().map(|(name, _)| *name));
            return Err(Error::new(span, format!("expected a directive: {names}")));
        };
        let mut retry = (name == "retry").then(Retry::default);
        if input.peek(token::Paren) {
            let Some(retry) = &mut retry else {
                return Err(input.error(format!("`{name}` takes no arguments; remove them")));
            };
            let arguments;
            parenthesized!(arguments in input);
            Reader::new(RETRY_KEYS).list(retry, &arguments)?;
        }
        Ok(Self { variant, retry })
    }
}

impl Directive {
    /// A constant expression of the type `Option<Directive>`.
    pub(crate) fn expand(directive: Option<&Self>, private: &Private) -> TokenStream {
        crate::syntax::option(directive.map(|directive| {
            let variant = Ident::new(directive.variant, Span::call_site());
            let retry = directive.retry.iter().map(|retry| retry.expand(private));
            quote!(#private::Directive::#variant #((#retry))*)
        }))
    }
}

impl Retry {
    fn expand(&self, private: &Private) -> TokenStream {
        let mut retry = quote!(#private::Retry::DEFAULT);
        if let Some(attempts) = self.attempts {
            let attempts = proc_macro2::Literal::u32_unsuffixed(attempts);
            retry.extend(quote!(.with_attempts(#attempts)));
        }
        if let Some(backoff) = self.backoff.map(constant_duration) {
            retry.extend(quote!(.backoff(#backoff)));
        }
        retry
    }
}
