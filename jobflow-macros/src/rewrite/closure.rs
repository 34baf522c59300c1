//! Turns a closure that gives a value into one that gives a `Result`, so that `?` and `reject!`
//! work in it.

use std::mem;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprClosure, ExprMacro, Item, Pat, ReturnType, Stmt, Token, Type};

use super::table::Value;
use crate::private::{Private, generated};

/// The closure that `argument` is, or ends with, as in `{ let seen = seen.clone(); move |x| .. }`.
pub(super) fn literal(argument: &mut Expr) -> Option<&mut ExprClosure> {
    match argument {
        Expr::Closure(closure) if closure.asyncness.is_none() => Some(closure),
        Expr::Group(inner) => literal(&mut inner.expr),
        Expr::Paren(inner) => literal(&mut inner.expr),
        Expr::Block(block) => match block.block.stmts.last_mut()? {
            Stmt::Expr(tail, None) => literal(tail),
            _ => None,
        },
        _ => None,
    }
}

/// What the rewritten closure does with the value of the original.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Return(Value),
    /// Adds its items to a buffer, which is a new last parameter. The iterator never leaves the
    /// closure, so it may borrow from the record and from local variables.
    Extend,
}

pub(super) fn make_fallible(closure: &mut ExprClosure, ending: Ending, private: &Private) {
    let span = generated(closure.inputs_end.span);
    let written = match mem::replace(&mut closure.output, ReturnType::Default) {
        ReturnType::Type(_, ty) => ty.into_token_stream(),
        ReturnType::Default if ending == Ending::Return(Value::Bool) => {
            quote_spanned!(span=> ::core::primitive::bool)
        }
        ReturnType::Default => quote_spanned!(span=> _),
    };
    let success = match ending {
        Ending::Return(_) => written.clone(),
        Ending::Extend => {
            closure
                .inputs
                .push(Pat::Verbatim(buffer().into_token_stream()));
            quote_spanned!(span=> ())
        }
    };
    let failure = private.at(span);
    let result = quote_spanned!(span=> ::core::result::Result<#success, #failure::Failure>);
    closure.output = ReturnType::Type(Token![->](span), Box::new(Type::Verbatim(result)));

    let mut exits = Exits {
        ending,
        written,
        private,
    };
    let mut body = mem::replace(&mut *closure.body, Expr::PLACEHOLDER);
    let braces = body.span();
    exits.visit_expr_mut(&mut body);
    let (statements, tail) = split_tail(body);
    let end = match &tail {
        Expr::Return(_) => tail.into_token_stream(),
        _ => exits.finish(&tail),
    };
    *closure.body = Expr::Verbatim(quote_spanned!(braces=> { #(#statements)* #end }));
}

/// A body as its statements and the expression that gives its value.
fn split_tail(body: Expr) -> (Vec<Stmt>, Expr) {
    let mut block = match body {
        Expr::Block(block) if block.label.is_none() && block.attrs.is_empty() => block,
        other => return (Vec::new(), other),
    };
    let statements = &mut block.block.stmts;
    match statements.pop() {
        Some(Stmt::Expr(tail, None) | Stmt::Expr(tail @ Expr::Return(_), _)) => {
            (block.block.stmts, tail)
        }
        Some(Stmt::Macro(tail)) if tail.semi_token.is_none() => (
            block.block.stmts,
            Expr::Macro(ExprMacro {
                attrs: tail.attrs,
                mac: tail.mac,
            }),
        ),
        last => {
            statements.extend(last);
            (Vec::new(), Expr::Block(block))
        }
    }
}

fn buffer() -> Ident {
    Ident::new("out", Span::mixed_site())
}

/// Rewrites the ways out of one closure: its tail, each `return` and each `?`.
struct Exits<'a> {
    ending: Ending,
    /// The return type that the user wrote, or `_`.
    written: TokenStream,
    private: &'a Private,
}

impl Exits<'_> {
    /// The last statements of a block that ends the closure with `value`.
    fn finish(&self, value: &Expr) -> TokenStream {
        let span = generated(value.span());
        let written = &self.written;
        // The user's expression may never finish, as `reject!` does not.
        match self.ending {
            Ending::Return(_) => quote_spanned! {span=>
                let value: #written = #value;
                #[allow(unreachable_code)]
                ::core::result::Result::Ok(value)
            },
            Ending::Extend => {
                let out = buffer();
                quote_spanned! {span=>
                    #[allow(unreachable_code)]
                    {
                        #out.extend(::core::convert::identity::<#written>(#value));
                        ::core::result::Result::Ok(())
                    }
                }
            }
        }
    }
}

impl VisitMut for Exits<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // These have ways out of their own.
        if matches!(
            expr,
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) | Expr::TryBlock(_)
        ) {
            return;
        }
        visit_mut::visit_expr_mut(self, expr);
        match expr {
            Expr::Return(exit) => {
                let span = generated(exit.return_token.span);
                let unit = Expr::Verbatim(quote_spanned!(span=> ()));
                let end = self.finish(exit.expr.as_deref().unwrap_or(&unit));
                exit.expr = Some(Box::new(Expr::Verbatim(quote_spanned!(span=> { #end }))));
            }
            Expr::Try(question) => {
                // The user's own span, or `#[track_caller]` would see the line of the attribute.
                let span = question.question_token.span;
                let private = self.private.at(span);
                let operand = match &*question.expr {
                    Expr::Paren(inner) => &inner.expr,
                    _ => &question.expr,
                };
                let attempt = quote_spanned!(span=> #private::attempt(#operand));
                *question.expr = Expr::Verbatim(quote!(#attempt));
            }
            _ => {}
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}
