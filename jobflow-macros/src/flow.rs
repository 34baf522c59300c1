//! `#[job_flow]` and `#[operators]`: the signature and the registration. The body is the business
//! of [`crate::rewrite`].

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{
    Error, FnArg, Ident, ItemFn, Lifetime, Pat, Path, Result, ReturnType, Safety, Signature, Token,
    Type,
};

use crate::keys::{self, Key, Keys, Reader};
use crate::private::generated;
use crate::rewrite::{self, place_of};
use crate::syntax::{Errors, bare_type, doc_comment, is_named};

const FLOW_KEYS: &[Key<Keys>] = &[
    keys::NAME,
    keys::PARALLELISM,
    keys::ON_ERROR,
    keys::RESTART,
    keys::ERROR_BUDGET,
    keys::OPTIONAL,
    keys::SLA,
    keys::CRATE,
];
const HELPER_KEYS: &[Key<Keys>] = &[keys::CRATE];

pub(crate) fn expand_job_flow(arguments: TokenStream, item: TokenStream) -> TokenStream {
    with_function("job_flow", item, |function, errors| {
        let mut keys = Keys::default();
        let parser = |input: ParseStream| read_job_and_keys(&mut keys, input);
        let job = errors.check(parser.parse2(arguments));
        let ident = &function.sig.ident;
        let name = keys.name_or(ident.unraw().to_string(), ident, errors);
        errors.check(check_signature(&function.sig, job.as_ref()));

        if let Some(FnArg::Typed(parameter)) = function.sig.inputs.iter_mut().nth(1) {
            make_static(&mut parameter.ty);
        }
        rewrite::function(function, &keys.private());
        let job = job.filter(|_| errors.is_empty())?;
        Some(registration(function, &job, &name, &keys))
    })
}

pub(crate) fn expand_operators(arguments: TokenStream, item: TokenStream) -> TokenStream {
    with_function("operators", item, |function, errors| {
        let mut keys = Keys::default();
        let parser = |input: ParseStream| Reader::new(HELPER_KEYS).list(&mut keys, input);
        errors.check(parser.parse2(arguments));

        for input in &mut function.sig.inputs {
            if let FnArg::Typed(parameter) = input
                && matches!(&*parameter.pat, Pat::Ident(name) if name.ident == "job")
            {
                make_static(&mut parameter.ty);
            }
        }
        rewrite::function(function, &keys.private());
        None
    })
}

/// Emits `item` as `expand` leaves it, then what `expand` returns. An item that does not parse is
/// emitted too, or editor completion would die in it.
fn with_function(
    attribute: &str,
    item: TokenStream,
    expand: impl FnOnce(&mut ItemFn, &mut Errors) -> Option<TokenStream>,
) -> TokenStream {
    let mut errors = Errors::default();
    match syn::parse2::<ItemFn>(item.clone()) {
        Ok(mut function) => {
            let beside = expand(&mut function, &mut errors);
            quote!(#errors #function #beside)
        }
        Err(error) => {
            let error = if syn::parse2::<syn::Item>(item.clone()).is_ok() {
                let message = format!("`#[{attribute}]` goes on a function with a body");
                Error::new(error.span(), message)
            } else {
                error
            };
            errors.check::<()>(Err(error));
            quote!(#errors #item)
        }
    }
}

fn read_job_and_keys(keys: &mut Keys, input: ParseStream) -> Result<Path> {
    let span = input.span();
    let job = input
        .parse::<Path>()
        .ok()
        .filter(|_| !input.peek(Token![=]));
    let job = job.ok_or_else(|| {
        Error::new(
            span,
            "name the job that this flow belongs to first: `#[job_flow(MyJob)]`",
        )
    })?;
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Reader::new(FLOW_KEYS).list(keys, input)?;
    Ok(job)
}

/// Finds the first thing that keeps the runner from calling the function.
fn check_signature(signature: &Signature, job: Option<&Path>) -> Result<()> {
    let job = job.and_then(|job| job.segments.last());
    let job = job.map_or_else(|| "MyJob".to_owned(), |job| job.ident.to_string());
    let usual = format!("`fn {}(env: &Env, job: &{job})`", signature.ident);
    let refuse =
        |tokens: &dyn quote::ToTokens, message: &str| Err(Error::new_spanned(tokens, message));

    if let Some(keyword) = &signature.asyncness {
        return refuse(
            keyword,
            "a flow only describes its operators, which run later; remove `async`",
        );
    }
    if let Safety::Unsafe(keyword) = &signature.safety {
        return refuse(
            keyword,
            "the runner calls a flow from safe code; remove `unsafe`",
        );
    }
    if !signature.generics.params.is_empty() {
        let message = "a flow cannot be generic; move the generic part to a helper marked \
                       `#[operators]`, and call that from the flow";
        return refuse(&signature.generics, message);
    }
    if signature.inputs.is_empty() {
        let message = format!("a flow takes the `Env` that its streams start from; write {usual}");
        return Err(Error::new(signature.paren_token.span.join(), message));
    }
    for (position, input) in signature.inputs.iter().enumerate() {
        let FnArg::Typed(parameter) = input else {
            let message =
                format!("a flow cannot be a method; move it out of the `impl`, as {usual}");
            return refuse(input, &message);
        };
        let ty = &parameter.ty;
        match (position, shared_referent(ty)) {
            (0, Some(referent)) if is_named(referent, "Env") => {}
            (0, _) => {
                return refuse(
                    ty,
                    &format!("a flow's first parameter is `&Env`; write {usual}"),
                );
            }
            (1, Some(_)) => {}
            (1, None) => return refuse(ty, &format!("a flow borrows its job; write `&{job}`")),
            _ => {
                let message =
                    format!("a flow takes only `env` and `job`; make this a field of `{job}`");
                return refuse(input, &message);
            }
        }
    }
    Ok(())
}

/// The `T` of `&T`.
fn shared_referent(ty: &Type) -> Option<&Type> {
    match bare_type(ty) {
        Type::Reference(reference) if reference.mutability.is_none() => Some(&reference.elem),
        _ => None,
    }
}

/// Turns `&Job` into `&'static Job`, which operator closures can capture.
fn make_static(ty: &mut Type) {
    match ty {
        Type::Group(group) => make_static(&mut group.elem),
        Type::Reference(reference)
            if reference.mutability.is_none()
                && reference
                    .lifetime
                    .as_ref()
                    .is_none_or(|written| written.ident == "_") =>
        {
            reference.lifetime = Some(Lifetime::new("'static", reference.and_token.span));
        }
        _ => {}
    }
}

fn registration(function: &ItemFn, job: &Path, name: &str, keys: &Keys) -> TokenStream {
    let private = keys.private();
    let about = doc_comment(&function.attrs);
    let ident = &function.sig.ident;
    let place = place_of(ident.span());
    let (defaults, is_optional) = (keys.defaults(), keys.optional);
    let sla = crate::syntax::option(keys.sla.map(|sla| {
        let (seconds, nanoseconds) = (sla.as_secs(), sla.subsec_nanos());
        quote!(::core::time::Duration::new(#seconds, #nanoseconds))
    }));

    let [env, any] = ["env", "any"].map(|name| Ident::new(name, Span::mixed_site()));
    let settings = quote!(#private::job_of::<#job>(#any)?);
    let (check, argument) = match function.sig.inputs.iter().nth(1) {
        Some(parameter) => {
            let job = Ident::new("job", generated(parameter.span()));
            (quote!(let #job = #settings;), Some(job))
        }
        None => (quote!(#settings;), None),
    };
    let returned = match &function.sig.output {
        ReturnType::Type(_, ty) => generated(ty.span()),
        ReturnType::Default => Span::mixed_site(),
    };
    let outcome = Ident::new("outcome", returned);
    let into_result = private.at(returned);
    let into_result = quote_spanned!(returned=> #into_result::FlowResult::into_result(#outcome));

    quote! {
        #private::inventory::submit! {
            #private::FlowEntry {
                job: ::core::any::TypeId::of::<#job>,
                name: #name,
                about: #about,
                #place,
                #defaults
                is_optional: #is_optional,
                sla: #sla,
                build: |#env, #any| {
                    #check
                    let #outcome = #ident(#env, #argument);
                    #into_result
                },
            }
        }
    }
}
