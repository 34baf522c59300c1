//! Restart strategies, error budgets and supervision, as attributes spell them.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Lit, Result, Token, parenthesized, token};

use crate::keys::{self, Key, Reader};
use crate::private::Private;
use crate::syntax::{constant_duration, one_of, option};

/// A constant of one of the library's types: what follows `Type::`.
pub(crate) struct Constant(TokenStream);

impl Constant {
    /// An expression of the type `Option<ty>`.
    pub(crate) fn expand(constant: Option<&Self>, ty: &str, private: &Private) -> TokenStream {
        let ty = Ident::new(ty, Span::call_site());
        option(constant.map(|Constant(rest)| quote!(#private::#ty::#rest)))
    }
}

/// One way to write a value: a word, and in brackets perhaps a number and then keys.
struct Form {
    word: &'static str,
    example: &'static str,
    has_number: bool,
    keys: &'static [Key<Times>],
}

#[derive(Default)]
struct Times {
    delay: Option<Duration>,
    max: Option<Duration>,
    per: Option<Duration>,
}

const DELAY: Key<Times> = Key {
    name: "delay",
    example: "delay = \"10s\"",
    read: |times, input| keys::duration(&keys::as_text(input)?).map(|it| times.delay = Some(it)),
};
const MAX: Key<Times> = Key {
    name: "max",
    example: "max = \"5m\"",
    read: |times, input| keys::duration(&keys::as_text(input)?).map(|it| times.max = Some(it)),
};
const PER: Key<Times> = Key {
    name: "per",
    example: "per = \"5m\"",
    read: |times, input| {
        let text = keys::as_text(input)?;
        times.per = Some(keys::duration(&text)?).filter(|period| !period.is_zero());
        let zero = || Error::new(text.span(), "a period must be longer than zero");
        times.per.map(drop).ok_or_else(zero)
    },
};

const STRATEGIES: &[Form] = &[
    Form::bare("none"),
    Form {
        word: "fixed_delay",
        example: "fixed_delay(3, delay = \"10s\")",
        has_number: true,
        keys: &[DELAY],
    },
    Form {
        word: "failure_rate",
        example: "failure_rate(3, per = \"5m\")",
        has_number: true,
        keys: &[PER, DELAY],
    },
    Form {
        word: "exponential_delay",
        example: "exponential_delay(delay = \"1s\", max = \"5m\")",
        has_number: false,
        keys: &[DELAY, MAX],
    },
];
const BUDGETS: &[Form] = &[
    Form {
        word: "count",
        example: "count(100, per = \"1m\")",
        has_number: true,
        keys: &[PER],
    },
    Form {
        word: "ratio",
        example: "ratio(0.01, per = \"1m\")",
        has_number: true,
        keys: &[PER],
    },
];
const SUPERVISIONS: &[Form] = &[Form::bare("one_for_one"), Form::bare("all_for_one")];

impl Form {
    const fn bare(word: &'static str) -> Self {
        Form {
            word,
            example: word,
            has_number: false,
            keys: &[],
        }
    }
}

/// A value as it was written.
struct Written {
    form: &'static Form,
    span: Span,
    number: Option<Lit>,
    times: Times,
}

impl Written {
    fn read(input: ParseStream, forms: &'static [Form], what: &str) -> Result<Self> {
        let span = input.span();
        let word = input.parse::<Ident>().ok();
        let is_it = |form: &&Form| word.as_ref().is_some_and(|word| word == form.word);
        let Some(form) = forms.iter().find(is_it) else {
            let words = one_of(forms.iter().map(|form| form.word));
            return Err(Error::new(span, format!("expected {what}: {words}")));
        };
        let mut written = Written {
            form,
            span,
            number: None,
            times: Times::default(),
        };
        if input.peek(token::Paren) {
            if form.keys.is_empty() {
                let word = form.word;
                return Err(input.error(format!("`{word}` takes no arguments; remove them")));
            }
            let arguments;
            parenthesized!(arguments in input);
            written.read_arguments(&arguments)?;
        }
        Ok(written)
    }

    fn read_arguments(&mut self, input: ParseStream) -> Result<()> {
        if self.form.has_number {
            self.number = Some(Lit::parse(input).map_err(|_| self.lacks("a number first"))?);
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Reader::new(self.form.keys).list(&mut self.times, input)
    }

    fn lacks(&self, what: &str) -> Error {
        let Form { word, example, .. } = self.form;
        let message = format!("`{word}` needs {what}, as in `{example}`");
        Error::new(self.span, message)
    }

    /// The number, if it reads as an `N` that `fits`.
    fn number<N: std::str::FromStr>(&self, what: &str, fits: fn(&N) -> bool) -> Result<N> {
        let digits = match &self.number {
            Some(Lit::Int(number)) => number.base10_digits(),
            Some(Lit::Float(number)) => number.base10_digits(),
            _ => "",
        };
        (digits.parse().ok().filter(fits)).ok_or_else(|| self.lacks(what))
    }
}

pub(crate) fn restart(input: ParseStream) -> Result<Constant> {
    let written = Written::read(input, STRATEGIES, "a restart strategy")?;
    let Times { delay, max, per } = written.times;
    let restarts = || written.number::<u32>("a whole number of restarts", |_| true);
    let strategy = match written.form.word {
        "none" => quote!(none()),
        "fixed_delay" => {
            let (restarts, delay) = (restarts()?, constant_duration(Duration::from_secs(1)));
            quote!(fixed_delay(#restarts, #delay))
        }
        "failure_rate" => {
            let restarts = restarts()?;
            let period = constant_duration(per.ok_or_else(|| written.lacks("a period"))?);
            quote!(failure_rate(#restarts, #period))
        }
        _ => match max.map(constant_duration) {
            Some(max) => quote!(exponential_delay(#max)),
            None => quote!(DEFAULT),
        },
    };
    let delay = delay.map(constant_duration).into_iter();
    Ok(Constant(quote!(#strategy #(.delay(#delay))*)))
}

pub(crate) fn error_budget(input: ParseStream) -> Result<Constant> {
    let written = Written::read(input, BUDGETS, "an error budget")?;
    let budget = if written.form.word == "count" {
        let letters = written.number::<u64>("a whole number of dead letters", |_| true)?;
        quote!(count(#letters))
    } else {
        let is_share = |share: &f64| (0.0..=1.0).contains(share);
        let share = written.number("a share from 0 to 1", is_share)?;
        quote!(ratio(#share))
    };
    let period = written.times.per.map(constant_duration).into_iter();
    Ok(Constant(quote!(#budget #(.per(#period))*)))
}

pub(crate) fn supervision(input: ParseStream) -> Result<Constant> {
    let written = Written::read(input, SUPERVISIONS, "a kind of supervision")?;
    Ok(Constant(match written.form.word {
        "one_for_one" => quote!(OneForOne),
        _ => quote!(AllForOne),
    }))
}
