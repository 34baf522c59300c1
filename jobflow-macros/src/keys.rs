//! The `key = value` lists of all the attributes. A macro says which keys it takes; how each is
//! read and checked is here.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Attribute, Error, Lit, LitStr, Path, Result, Token};

use crate::directive::Directive;
use crate::private::Private;
use crate::supervision::{self, Constant};
use crate::syntax::{Errors, one_of, option};

/// A key, and how to read what follows it into a `T`.
pub(crate) struct Key<T> {
    pub(crate) name: &'static str,
    /// The key in use, for error messages. It has an `=` if the key takes a value.
    pub(crate) example: &'static str,
    pub(crate) read: fn(&mut T, ParseStream) -> Result<()>,
}

/// What the attributes of one item, variant or field say.
#[derive(Default)]
pub(crate) struct Keys {
    pub(crate) name: Option<LitStr>,
    pub(crate) parallelism: Option<usize>,
    pub(crate) on_error: Option<Directive>,
    pub(crate) restart: Option<Constant>,
    pub(crate) error_budget: Option<Constant>,
    pub(crate) supervision: Option<Constant>,
    pub(crate) optional: bool,
    pub(crate) sla: Option<Duration>,
    pub(crate) library: Option<Path>,
    pub(crate) default: Option<LitStr>,
    pub(crate) skip: bool,
    pub(crate) clone: bool,
}

pub(crate) const NAME: Key<Keys> = Key {
    name: "name",
    example: "name = \"totals\"",
    read: |keys, input| input.parse().map(|name| keys.name = Some(name)),
};
pub(crate) const PARALLELISM: Key<Keys> = Key {
    name: "parallelism",
    example: "parallelism = 4",
    read: |keys, input| positive(input, ZERO_PARALLELISM).map(|n| keys.parallelism = Some(n)),
};
pub(crate) const ON_ERROR: Key<Keys> = Key {
    name: "on_error",
    example: "on_error = skip",
    read: |keys, input| {
        input
            .parse()
            .map(|directive| keys.on_error = Some(directive))
    },
};
pub(crate) const RESTART: Key<Keys> = Key {
    name: "restart",
    example: "restart = failure_rate(3, per = \"5m\")",
    read: |keys, input| supervision::restart(input).map(|it| keys.restart = Some(it)),
};
pub(crate) const ERROR_BUDGET: Key<Keys> = Key {
    name: "error_budget",
    example: "error_budget = count(100)",
    read: |keys, input| supervision::error_budget(input).map(|it| keys.error_budget = Some(it)),
};
pub(crate) const SUPERVISION: Key<Keys> = Key {
    name: "supervision",
    example: "supervision = all_for_one",
    read: |keys, input| supervision::supervision(input).map(|it| keys.supervision = Some(it)),
};
pub(crate) const OPTIONAL: Key<Keys> = Key {
    name: "optional",
    example: "optional",
    read: |keys, _| {
        keys.optional = true;
        Ok(())
    },
};
pub(crate) const SLA: Key<Keys> = Key {
    name: "sla",
    example: "sla = \"2s\"",
    read: |keys, input| duration(&as_text(input)?).map(|sla| keys.sla = Some(sla)),
};
pub(crate) const CRATE: Key<Keys> = Key {
    name: "crate",
    example: "crate = \"path::to::jobflow\"",
    read: |keys, input| {
        keys.library = Some(input.parse::<LitStr>()?.parse_with(Path::parse_mod_style)?);
        Ok(())
    },
};
pub(crate) const DEFAULT: Key<Keys> = Key {
    name: "default",
    example: "default = \"out\"",
    read: |keys, input| as_text(input).map(|text| keys.default = Some(text)),
};
pub(crate) const SKIP: Key<Keys> = Key {
    name: "skip",
    example: "skip",
    read: |keys, _| {
        keys.skip = true;
        Ok(())
    },
};
pub(crate) const CLONE: Key<Keys> = Key {
    name: "clone",
    example: "clone",
    read: |keys, _| {
        keys.clone = true;
        Ok(())
    },
};

pub(crate) const ZERO_PARALLELISM: &str =
    "parallelism must be at least 1; leave it out to use every core";

impl Keys {
    /// Reads every `#[attribute(..)]` among `attributes`.
    pub(crate) fn of(
        attributes: &[Attribute],
        attribute: &str,
        table: &[Key<Self>],
        errors: &mut Errors,
    ) -> Self {
        let mut keys = Self::default();
        let mut reader = Reader::new(table);
        for found in attributes
            .iter()
            .filter(|found| found.path().is_ident(attribute))
        {
            errors.check(found.parse_args_with(|input: ParseStream| reader.list(&mut keys, input)));
        }
        keys
    }

    pub(crate) fn private(&self) -> Private {
        Private::new(self.library.as_ref())
    }

    /// The fields that a job and a flow have alike, each with its comma.
    pub(crate) fn defaults(&self) -> TokenStream {
        let private = &self.private();
        let parallelism = option(self.parallelism);
        let on_error = Directive::expand(self.on_error.as_ref(), private);
        let restart = Constant::expand(self.restart.as_ref(), "RestartStrategy", private);
        let budget = Constant::expand(self.error_budget.as_ref(), "ErrorBudget", private);
        quote! {
            parallelism: #parallelism,
            on_error: #on_error,
            restart: #restart,
            error_budget: #budget,
        }
    }

    /// The name of a job or flow, which is `default`, made from `item`, unless a key gives one.
    pub(crate) fn name_or(&self, default: String, item: &Ident, errors: &mut Errors) -> String {
        const RULE: &str =
            "a name becomes a folder's, so it is one or more ASCII letters, digits, `_` or `-`";
        let name = self.name.as_ref().map_or(default, LitStr::value);
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if name.is_empty() || !name.chars().all(allowed) {
            match &self.name {
                Some(written) => errors.add(written, RULE),
                None => errors.add(item, format!("{RULE}; give one with `name = \"..\"`")),
            }
        }
        name
    }
}

/// Reads keys by a table, and refuses those that are unknown or repeated.
pub(crate) struct Reader<'a, T> {
    table: &'a [Key<T>],
    seen: Vec<&'static str>,
}

impl<'a, T> Reader<'a, T> {
    pub(crate) fn new(table: &'a [Key<T>]) -> Self {
        Self {
            table,
            seen: Vec::new(),
        }
    }

    /// Reads keys, with commas between them, to the end of `input`.
    pub(crate) fn list(&mut self, target: &mut T, input: ParseStream) -> Result<()> {
        each_in_list(input, || self.one(target, input))
    }

    pub(crate) fn one(&mut self, target: &mut T, input: ParseStream) -> Result<()> {
        let expected = one_of(self.table.iter().map(|key| key.name));
        let name = Ident::parse_any(input)
            .map_err(|error| Error::new(error.span(), format!("expected {expected}")))?;
        let refuse = |message: String| Err(Error::new(name.span(), message));
        let Some(key) = self.table.iter().find(|key| name == key.name) else {
            return refuse(format!("unknown key `{name}`; expected {expected}"));
        };
        if self.seen.contains(&key.name) {
            return refuse(format!("`{name}` is given twice; remove one"));
        }
        self.seen.push(key.name);
        let has_value = input.parse::<Option<Token![=]>>()?.is_some();
        if has_value != key.example.contains('=') {
            return refuse(format!("write this key as `{}`", key.example));
        }
        (key.read)(target, input)
    }
}

/// Calls `read` at each entry of a list with commas, to the end of `input`.
pub(crate) fn each_in_list(input: ParseStream, mut read: impl FnMut() -> Result<()>) -> Result<()> {
    while !input.is_empty() {
        read()?;
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(())
}

/// Reads an integer literal, and says `if_not` unless it is at least 1.
pub(crate) fn positive<N>(input: ParseStream, if_not: &str) -> Result<N>
where
    N: std::str::FromStr<Err: std::fmt::Display>,
{
    let number: syn::LitInt = input.parse()?;
    if number.base10_digits().starts_with(['0', '-']) {
        return Err(Error::new(number.span(), if_not));
    }
    number.base10_parse()
}

/// Reads any plain literal as the text that a user would type for it.
pub(crate) fn as_text(input: ParseStream) -> Result<LitStr> {
    let span = input.span();
    let text = match input.parse() {
        Ok(Lit::Str(text)) => return Ok(text),
        Ok(Lit::Int(number)) => format!("{}{}", number.base10_digits(), unit(number.suffix())),
        Ok(Lit::Float(number)) => format!("{}{}", number.base10_digits(), unit(number.suffix())),
        Ok(Lit::Bool(flag)) => flag.value.to_string(),
        _ => return Err(not_a_literal(span)),
    };
    Ok(LitStr::new(&text, span))
}

/// The `ms` of `200ms` is part of the value, and the `u8` of `200u8` is not.
fn unit(suffix: &str) -> &str {
    let width = suffix.strip_prefix(['i', 'u', 'f']);
    let is_type = width.is_some_and(|width| width == "size" || width.parse::<u8>().is_ok());
    if is_type { "" } else { suffix }
}

fn not_a_literal(span: Span) -> Error {
    Error::new(
        span,
        "expected a string, a number, `true` or `false`, as on the command line",
    )
}

pub(crate) fn duration(text: &LitStr) -> Result<Duration> {
    humantime::parse_duration(&text.value()).map_err(|_| {
        let message = format!(
            "{:?} is not a duration; write a number and a unit, such as \"200ms\", \"30s\" or \"1h 30m\"",
            text.value()
        );
        Error::new(text.span(), message)
    })
}
