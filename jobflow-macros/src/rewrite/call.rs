//! Rewrites one operator call: `stream.map(|x| ..)` becomes
//! `stream.shell(&SITE).try_map(move |x| Ok(..))`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure, ExprMethodCall, Pat, PatType, Token, Type};

use super::arguments;
use super::closure::{self, Ending};
use super::mistakes;
use super::scope::Scope;
use super::site::Sources;
use super::table::{self, Treatment, Value};
use crate::private::{Private, generated};
use crate::syntax::without_parentheses;

pub(super) struct Rewriter<'a> {
    function: String,
    private: &'a Private,
    sources: Sources,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(function: String, private: &'a Private) -> Self {
        Self {
            function,
            private,
            sources: Sources::default(),
        }
    }

    /// An expression for the `&'static Site` of `call`.
    pub(super) fn site(&mut self, call: &mut ExprMethodCall) -> TokenStream {
        let quoted = match call.args.iter_mut().rev().find_map(closure::literal) {
            Some(closure) => closure.to_token_stream(),
            None => {
                let mut tokens = call.method.to_token_stream();
                call.turbofish.to_tokens(&mut tokens);
                call.paren_token
                    .surround(&mut tokens, |inside| call.args.to_tokens(inside));
                tokens
            }
        };
        let location = self.sources.locate(&quoted);
        let Self {
            function, private, ..
        } = self;
        let operator = call.method.to_string();
        quote!({
            static SITE: #private::Site = #private::Site { flow: #function, operator: #operator, #location };
            &SITE
        })
    }

    pub(super) fn rewrite(
        &self,
        call: &mut ExprMethodCall,
        treatment: Treatment,
        site: &TokenStream,
        scope: &Scope,
    ) {
        if !matches!(treatment, Treatment::Site) {
            for closure in call.args.iter_mut().filter_map(closure::literal) {
                closure
                    .capture
                    .get_or_insert(Token![move](closure.inputs_begin.span));
                mistakes::refuse_change_to_capture(closure, scope);
            }
        }
        let last = call.args.last_mut().and_then(closure::literal);
        match (treatment, last) {
            (Treatment::Parallelism, _) => return mistakes::refuse_zero_parallelism(call),
            (Treatment::Handler, Some(handler)) => return self.name_fault_type(handler),
            (Treatment::Handler, None) => return,
            (Treatment::Wrap(value), Some(closure)) => {
                mistakes::refuse_wrong_value(closure, value, &call.method);
                closure::make_fallible(closure, Ending::Return(value), self.private);
                call.method = try_form(&call.method);
            }
            (Treatment::Extend, Some(closure)) => {
                closure::make_fallible(closure, Ending::Extend, self.private);
                call.method = Ident::new("flat_map_into", call.method.span());
            }
            (Treatment::WrapWithResource, _) => self.wrap_with_resource(call),
            _ => {}
        }
        if call.method == "source" {
            arguments::wrap_poll(call, scope, self.private);
        }
        let has_fallback = arguments::wrap_fallback(call, scope, self.private);
        self.attach_site(call, site);
        if table::introduces_type(&call.method.to_string()) {
            let typed = has_fallback.then(|| arguments::with_record_type(call));
            silence_if_unsound(call, typed);
        }
    }

    /// Puts `.shell(site)` before the call, and checks that the receiver is a stream indeed.
    fn attach_site(&self, call: &mut ExprMethodCall, site: &TokenStream) {
        let receiver = without_parentheses(&call.receiver).to_token_stream();
        let mut spans = receiver.clone().into_iter().map(|token| token.span());
        let start = spans.next().unwrap_or_else(Span::call_site);
        let end = spans.last().unwrap_or(start);

        // The check has the receiver's extent, so that rustc's marks fall where they would have.
        let private = self.private.at(start);
        let mut checked = quote_spanned!(start=> #private::stream);
        checked.extend(quote_spanned!(end=> (#receiver)));
        *call.receiver = Expr::Verbatim(quote_spanned!(call.method.span()=> #checked.shell(#site)));
    }

    fn wrap_with_resource(&self, call: &mut ExprMethodCall) {
        let before = usize::from(call.method == "map_blocking_with");
        if call.args.len() != before + 2
            || !call.args.iter_mut().any(|f| closure::literal(f).is_some())
        {
            return;
        }
        let roles = [
            (Value::Other, &[][..]),
            (Value::Record, &["resource", "record"]),
        ];
        for (argument, (value, parameters)) in call.args.iter_mut().skip(before).zip(roles) {
            match closure::literal(argument) {
                Some(closure) => {
                    mistakes::refuse_wrong_value(closure, value, &call.method);
                    closure::make_fallible(closure, Ending::Return(value), self.private);
                }
                None => *argument = self.never_failing(argument, parameters),
            }
        }
        call.method = try_form(&call.method);
    }

    /// A closure that calls `function` and returns its value in `Ok`.
    fn never_failing(&self, function: &Expr, parameters: &[&str]) -> Expr {
        let span = generated(function.span());
        let private = self.private.at(span);
        let parameters = parameters
            .iter()
            .map(|name| Ident::new(name, Span::mixed_site()));
        let parameters = quote!(#(#parameters),*);
        Expr::Verbatim(quote_spanned!(span=> {
            let function = #function;
            move |#parameters| ::core::result::Result::<_, #private::Failure>::Ok(function(#parameters))
        }))
    }

    /// `on_error` also takes a plain directive, so rustc cannot infer its closure's parameter.
    fn name_fault_type(&self, handler: &mut ExprClosure) {
        let Some(parameter) = handler.inputs.first_mut() else {
            return;
        };
        if !matches!(parameter, Pat::Type(_)) {
            let span = generated(parameter.span());
            let private = self.private.at(span);
            *parameter = Pat::Type(PatType {
                attrs: Vec::new(),
                pat: Box::new(parameter.clone()),
                colon_token: Token![:](span),
                ty: Box::new(Type::Verbatim(quote_spanned!(span=> &#private::Fault<'_>))),
            });
        }
    }
}

pub(super) fn try_form(method: &Ident) -> Ident {
    format_ident!("try_{method}", span = method.span())
}

/// Appends a call that changes nothing, unless the operator's types are at fault. Then rustc,
/// having said so once, says nothing about the operators that follow.
fn silence_if_unsound(call: &mut ExprMethodCall, in_its_place: Option<TokenStream>) {
    let span = call.paren_token.span.close();
    *call = ExprMethodCall {
        attrs: std::mem::take(&mut call.attrs),
        receiver: Box::new(Expr::Verbatim(
            in_its_place.unwrap_or_else(|| call.to_token_stream()),
        )),
        dot_token: Token![.](span),
        method: Ident::new("__jobflow_sound", span),
        turbofish: None,
        paren_token: syn::token::Paren(span),
        args: syn::punctuated::Punctuated::new(),
    };
}
