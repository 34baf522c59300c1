//! `#[derive(State)]`: checks that every field is cheap to clone, by settling each as state.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Field, Fields, Type, Variant};

use crate::keys::{self, Keys};
use crate::syntax::{Errors, identifiers, with_field_bounds};

/// The collections whose clone copies every element, each with the one to use in its place.
const COSTLY: &[(&str, &str)] = &[
    ("Vec", "List"),
    ("VecDeque", "List"),
    ("HashMap", "Map"),
    ("BTreeMap", "Map"),
    ("HashSet", "Set"),
    ("BTreeSet", "Set"),
];

pub(crate) fn expand(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let private = Keys::of(&input.attrs, "state", &[keys::CRATE], &mut errors).private();
    let shapes: Vec<(TokenStream, &Fields)> = match &input.data {
        Data::Struct(data) => vec![(quote!(Self), &data.fields)],
        Data::Enum(data) => {
            let variants = data.variants.iter();
            variants
                .map(|Variant { ident, fields, .. }| (quote!(Self::#ident), fields))
                .collect()
        }
        Data::Union(data) => {
            errors.add(
                data.union_token,
                "state is a struct or an enum; make this one",
            );
            return quote!(#errors);
        }
    };
    let (ident, state) = (&input.ident, quote!(#private::State));
    let (mut checked, mut calls): (Vec<&Type>, Vec<TokenStream>) = Default::default();
    for (path, fields) in shapes {
        for (field, member) in fields.iter().zip(fields.members()) {
            if let Some(kind) = type_to_check(field, &mut errors) {
                checked.push(kind);
                calls.push(quote! {
                    if let #path { #member: __field, .. } = self {
                        <#kind as #state>::settle(__field);
                    }
                });
            }
        }
    }

    let generics = with_field_bounds(&input.generics, checked.iter().copied(), &state, &private);
    let (parameters, arguments, conditions) = generics.split_for_impl();
    quote! {
        #errors
        #[automatically_derived]
        impl #parameters #state for #ident #arguments #conditions {
            #[inline]
            fn settle(&mut self) {
                #(#calls)*
            }
        }
    }
}

/// The field's type, unless the field is exempt or is refused here.
fn type_to_check<'a>(field: &'a Field, errors: &mut Errors) -> Option<&'a Type> {
    if Keys::of(&field.attrs, "state", &[keys::CLONE], errors).clone {
        return None;
    }
    for name in identifiers(&field.ty) {
        if let Some((_, instead)) = COSTLY.iter().find(|(costly, _)| name == costly) {
            let message = format!(
                "state is cloned before each record, and a `{name}` would be copied whole; use \
                 `jobflow::{instead}`, whose clones share structure, or mark the field \
                 `#[state(clone)]` if it stays small"
            );
            errors.add(name, message);
            return None;
        }
    }
    Some(&field.ty)
}
