//! `#[derive(DomainError)]`: the directive of each variant, and the downcaster that finds it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::parse::ParseStream;
use syn::{Attribute, Data, DeriveInput, Fields, Token};

use crate::directive::Directive;
use crate::keys::{self, Keys, Reader, each_in_list};
use crate::private::Private;
use crate::syntax::Errors;

pub(crate) fn expand(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let keys = read_attributes(&input.attrs, true, &mut errors);
    let private = keys.private();
    let default = Directive::expand(keys.on_error.as_ref(), &private);

    if !input.generics.params.is_empty() {
        let message = "a domain error is found by its type at run time, so it cannot be generic; \
                       use concrete types, or box the part that varies";
        errors.add(&input.generics, message);
    }
    let arms = match &input.data {
        Data::Struct(data) => {
            let asks_field = keys.on_error.is_none() && is_transparent(&input.attrs);
            vec![arm(
                &quote!(Self),
                asks_field.then_some(&data.fields),
                &default,
                &private,
            )]
        }
        Data::Enum(data) => {
            let arms = data.variants.iter().map(|variant| {
                let ident = &variant.ident;
                let own = read_attributes(&variant.attrs, false, &mut errors).on_error;
                let asks_field = own.is_none() && is_transparent(&variant.attrs);
                let directive =
                    Directive::expand(own.as_ref().or(keys.on_error.as_ref()), &private);
                arm(
                    &quote!(Self::#ident),
                    asks_field.then_some(&variant.fields),
                    &directive,
                    &private,
                )
            });
            arms.collect()
        }
        Data::Union(data) => {
            errors.add(
                data.union_token,
                "a domain error is an enum or a struct; make this one",
            );
            Vec::new()
        }
    };
    if !errors.is_empty() {
        return quote!(#errors);
    }

    let ident = &input.ident;
    quote! {
        #[automatically_derived]
        impl #private::DomainError for #ident {
            fn directive(&self) -> ::core::option::Option<#private::Directive> {
                match *self { #(#arms)* }
            }
        }
        #private::inventory::submit! { #private::Downcaster::of::<#ident>() }
    }
}

/// The match arm that gives `directive`, after asking the error in `transparent`, if any.
fn arm(
    path: &TokenStream,
    transparent: Option<&Fields>,
    directive: &TokenStream,
    private: &Private,
) -> TokenStream {
    let Some(member) = transparent.and_then(|fields| fields.members().next()) else {
        return quote!(#path { .. } => #directive,);
    };
    let inner = Ident::new("inner", Span::mixed_site());
    // A method call, so that `anyhow::Error` and `Box<dyn Error>` deref to an error.
    quote! {
        #path { #member: ref #inner, .. } => {
            use #private::AsDynError as _;
            #private::directive_of(#inner.as_dyn_error()).or(#directive)
        }
    }
}

/// Reads `#[domain(..)]`, which holds a bare directive and, on the type, the `crate` key.
fn read_attributes(attributes: &[Attribute], on_type: bool, errors: &mut Errors) -> Keys {
    let mut keys = Keys::default();
    let mut reader = Reader::new(&[keys::CRATE]);
    for attribute in attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("domain"))
    {
        errors.check(attribute.parse_args_with(|input: ParseStream| {
            each_in_list(input, || {
                if on_type && input.peek(Token![crate]) {
                    return reader.one(&mut keys, input);
                }
                if keys.on_error.is_some() {
                    return Err(input.error("an error has one directive; remove one"));
                }
                input
                    .parse()
                    .map(|directive| keys.on_error = Some(directive))
            })
        }));
    }
    keys
}

/// Whether thiserror's `#[error(transparent)]` is there. It hides the field from `source()`.
fn is_transparent(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("error")
            && attribute
                .parse_args::<Ident>()
                .is_ok_and(|word| word == "transparent")
    })
}
