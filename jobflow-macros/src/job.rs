//! `#[derive(Job)]`: a description of the job's settings, and the code that reads them.

use heck::ToKebabCase;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Fields, Result, Type};

use crate::keys::{self, Key, Keys};
use crate::private::{Private, generated};
use crate::rewrite::place_of;
use crate::supervision::Constant;
use crate::syntax::{Errors, doc_comment, is_named, option, wrapped_in};

const JOB_KEYS: &[Key<Keys>] = &[
    keys::NAME,
    keys::PARALLELISM,
    keys::ON_ERROR,
    keys::RESTART,
    keys::ERROR_BUDGET,
    keys::SUPERVISION,
    keys::CRATE,
];
const FIELD_KEYS: &[Key<Keys>] = &[keys::DEFAULT, keys::SKIP];

/// The flags that every job binary has, which a setting's flag would collide with.
const BUILT_IN_FLAGS: &[&str] = &[
    "against",
    "checkpoint-interval",
    "config",
    "dot",
    "drop-state",
    "flow",
    "fresh",
    "from",
    "help",
    "job",
    "log",
    "log-format",
    "overwrite",
    "parallelism",
    "quiet",
    "report",
    "state",
    "stop-deadline",
    "supervise",
    "peers",
    "process",
    "processes",
    "peer-timeout",
    "peer-listen",
    "local-peers",
    "supervised-child",
    "time-limit",
    "ui",
];

pub(crate) fn expand(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let keys = Keys::of(&input.attrs, "job", JOB_KEYS, &mut errors);
    let private = keys.private();
    let ident = &input.ident;
    let name = keys.name_or(
        ident.unraw().to_string().to_kebab_case(),
        ident,
        &mut errors,
    );
    let about = doc_comment(&input.attrs);
    let place = place_of(ident.span());
    let defaults = keys.defaults();
    let supervision = Constant::expand(keys.supervision.as_ref(), "Supervision", &private);

    let values = Ident::new("values", Span::mixed_site());
    let mut descriptions = Vec::new();
    let mut initializers = Vec::new();
    for field in errors.check(fields_of(input)).into_iter().flatten() {
        let Some(ident) = &field.ident else { continue };
        let value = match Setting::new(ident, field, &mut errors) {
            Some(setting) => {
                descriptions.push(setting.describe(&private));
                setting.read(&values, &private)
            }
            None => {
                quote_spanned!(generated(field.ty.span())=> ::core::default::Default::default())
            }
        };
        initializers.push(quote!(#ident: #value));
    }

    // After a mistake there is still an impl, or each flow would add "this is not a job".
    let (body, registration) = if errors.is_empty() {
        let entry = quote!(#private::inventory::submit! { #private::JobEntry::of::<#ident>() });
        (
            quote!(::core::result::Result::Ok(Self { #(#initializers),* })),
            Some(entry),
        )
    } else {
        (quote!(::core::unreachable!()), None)
    };
    let (parameters, arguments, conditions) = input.generics.split_for_impl();
    let implementation = input.generics.params.is_empty().then(|| {
        quote! {
            #[automatically_derived]
            impl #parameters #private::Job for #ident #arguments #conditions {
                const INFO: &'static #private::JobInfo = &#private::JobInfo {
                    name: #name,
                    about: #about,
                    #place,
                    #defaults
                    supervision: #supervision,
                    settings: &[#(#descriptions),*],
                };

                fn from_settings(
                    #values: &#private::Values,
                ) -> ::core::result::Result<Self, #private::SettingError> {
                    #body
                }
            }
        }
    });
    quote!(#errors #implementation #registration)
}

fn fields_of(input: &DeriveInput) -> Result<&Fields> {
    if !input.generics.params.is_empty() {
        let message = "a job cannot be generic; give each of its settings a concrete type";
        return Err(Error::new_spanned(&input.generics, message));
    }
    let keyword = match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Unnamed(_)) => {
            let message =
                "a job's fields are its settings, so they need names: `{ input: PathBuf }`";
            return Err(Error::new_spanned(&data.fields, message));
        }
        Data::Struct(data) => return Ok(&data.fields),
        Data::Enum(data) => data.enum_token.span,
        Data::Union(data) => data.union_token.span,
    };
    Err(Error::new(
        keyword,
        "a job is a struct whose fields are its settings; make this a struct",
    ))
}

/// A field that users set.
struct Setting<'a> {
    name: String,
    help: String,
    default: Option<syn::LitStr>,
    shape: Shape,
    /// The type of one value: the `T` of an `Option<T>` or a `Vec<T>`.
    value: &'a Type,
}

#[derive(Clone, Copy)]
enum Shape {
    Required,
    Optional,
    List,
    Flag,
}

impl<'a> Setting<'a> {
    /// `None` for a field that is skipped.
    fn new(ident: &Ident, field: &'a Field, errors: &mut Errors) -> Option<Self> {
        let Keys { default, skip, .. } = Keys::of(&field.attrs, "job", FIELD_KEYS, errors);
        if skip {
            if let Some(default) = default {
                let message =
                    "a skipped field starts as `Default::default()`; remove `default` or `skip`";
                errors.add(default, message);
            }
            return None;
        }
        let name = ident.unraw().to_string();
        let flag = name.replace('_', "-");
        if BUILT_IN_FLAGS.contains(&flag.as_str()) {
            let message = format!("every job already has a `--{flag}` flag; rename this field");
            errors.add(ident, message);
        }
        let (shape, value) = if let Some(value) = wrapped_in(&field.ty, "Option") {
            (Shape::Optional, value)
        } else if let Some(value) = wrapped_in(&field.ty, "Vec") {
            (Shape::List, value)
        } else if is_named(&field.ty, "bool") {
            (Shape::Flag, &field.ty)
        } else {
            (Shape::Required, &field.ty)
        };
        if let Some(default) = &default
            && is_named(value, "Duration")
        {
            errors.check(keys::duration(default));
        }
        Some(Self {
            name,
            help: doc_comment(&field.attrs),
            default,
            shape,
            value,
        })
    }

    fn describe(&self, private: &Private) -> TokenStream {
        let Self { name, help, .. } = self;
        let default = option(self.default.as_ref());
        let secret = is_named(self.value, "Secret");
        let shape = match self.shape {
            Shape::Required => quote!(Required),
            Shape::Optional => quote!(Optional),
            Shape::List => quote!(List),
            Shape::Flag => quote!(Flag),
        };
        quote! {
            #private::Setting {
                name: #name,
                help: #help,
                default: #default,
                shape: #private::Shape::#shape,
                secret: #secret,
            }
        }
    }

    fn read(&self, values: &Ident, private: &Private) -> TokenStream {
        let Self { name, value, .. } = self;
        let span = generated(value.span());
        let private = private.at(span);
        let parser = if is_named(value, "Duration") {
            quote_spanned!(span=> #private::parse_duration)
        } else {
            quote_spanned!(span=> #private::parse::<#value>)
        };
        match self.shape {
            Shape::Required => quote_spanned!(span=> #values.one(#name, #parser)?),
            Shape::Optional => quote_spanned!(span=> #values.optional(#name, #parser)?),
            Shape::List => quote_spanned!(span=> #values.list(#name, #parser)?),
            Shape::Flag => quote_spanned!(span=> #values.flag(#name)?),
        }
    }
}
