//! `#[derive(Aggregate)]`: merges a struct field by field.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{Data, DeriveInput};

use crate::keys::{self, Keys};
use crate::syntax::{Errors, with_field_bounds};

pub(crate) fn expand(input: &DeriveInput) -> TokenStream {
    const NOT_A_STRUCT: &str = "only a struct can be merged field by field; make this a struct, \
                                or implement `Aggregate` by hand";
    let mut errors = Errors::default();
    let private = Keys::of(&input.attrs, "aggregate", &[keys::CRATE], &mut errors).private();
    let none = syn::Fields::Unit;
    let fields = match &input.data {
        Data::Struct(data) => &data.fields,
        Data::Enum(data) => {
            errors.add(data.enum_token, NOT_A_STRUCT);
            &none
        }
        Data::Union(data) => {
            errors.add(data.union_token, NOT_A_STRUCT);
            &none
        }
    };

    let ident = &input.ident;
    let aggregate = quote!(#private::Aggregate);
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let members = fields.members();
    let generics = with_field_bounds(&input.generics, types.iter().copied(), &aggregate, &private);
    let (parameters, arguments, conditions) = generics.split_for_impl();
    let other = Ident::new("other", Span::mixed_site());
    quote! {
        #errors
        #[automatically_derived]
        impl #parameters #aggregate for #ident #arguments #conditions {
            const GROWS: ::core::primitive::bool = false #(| <#types as #aggregate>::GROWS)*;

            #[inline]
            fn merge(&mut self, #other: Self) -> ::core::result::Result<(), #private::Failure> {
                #(<#types as #aggregate>::merge(&mut self.#members, #other.#members)?;)*
                ::core::result::Result::Ok(())
            }
        }
    }
}
