//! `#[derive(State)]`: checks that every field is cheap to clone.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Field, Type};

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
    let fields: Vec<&Field> = match &input.data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data
            .variants
            .iter()
            .flat_map(|variant| &variant.fields)
            .collect(),
        Data::Union(data) => {
            errors.add(
                data.union_token,
                "state is a struct or an enum; make this one",
            );
            return quote!(#errors);
        }
    };
    let checked: Vec<&Type> = fields
        .into_iter()
        .filter_map(|field| type_to_check(field, &mut errors))
        .collect();

    let ident = &input.ident;
    let state = quote!(#private::State);
    let generics = with_field_bounds(&input.generics, checked.iter().copied(), &state, &private);
    let (parameters, arguments, conditions) = generics.split_for_impl();
    quote! {
        #errors
        #[automatically_derived]
        impl #parameters #state for #ident #arguments #conditions {}

        impl #parameters #ident #arguments #conditions {
            fn __jobflow_fields_are_state() {
                #(#private::assert_state::<#checked>();)*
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
