//! The usual mistakes in an operator call that show in its syntax, where the macro can say what
//! to do and rustc cannot.
//!
//! The error takes the place of the faulty expression, so rustc has nothing more to say about it.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr, ExprClosure, ExprLit, ExprMethodCall, Item, Lit, ReturnType, Stmt};

use super::scope::{Declared, Kind, Scope};
use super::table::Value;
use crate::keys::ZERO_PARALLELISM;

fn error(tokens: impl ToTokens, message: impl std::fmt::Display) -> Expr {
    Expr::Verbatim(syn::Error::new_spanned(tokens, message).into_compile_error())
}

fn replace_body(closure: &mut ExprClosure, error: &Expr) {
    *closure.body = Expr::Verbatim(quote::quote!({ #error }));
}

pub(super) fn refuse_zero_parallelism(call: &mut ExprMethodCall) {
    if let Some(argument) = call.args.first_mut()
        && matches!(argument, Expr::Lit(ExprLit { lit: Lit::Int(n), .. }) if n.base10_digits() == "0")
    {
        *argument = error(&argument, ZERO_PARALLELISM);
    }
}

/// Refuses a closure that ends in `Ok(..)`, or in a borrow where a record is due. One with a
/// written return type means what it says.
pub(super) fn refuse_wrong_value(closure: &mut ExprClosure, value: Value, operator: &Ident) {
    if !matches!(closure.output, ReturnType::Default) {
        return;
    }
    let refusal = match tail(&closure.body) {
        Expr::Call(call) if is_ok(&call.func) => {
            let message = format!(
                "the closure of `{operator}` gives its value as it is; remove this `Ok`, and fail \
                 a record with `?` or `reject!`"
            );
            error(&call.func, message)
        }
        borrow @ Expr::Reference(_) if value == Value::Record => {
            let message = "a record outlives the closure that makes it, so it cannot be a \
                           borrow; give an owned value, as with `.clone()`";
            error(borrow, message)
        }
        _ => return,
    };
    replace_body(closure, &refusal);
}

fn tail(body: &Expr) -> &Expr {
    match body {
        Expr::Block(block) if let Some(Stmt::Expr(last, None)) = block.block.stmts.last() => {
            tail(last)
        }
        _ => body,
    }
}

fn is_ok(function: &Expr) -> bool {
    matches!(function, Expr::Path(f) if f.path.segments.len() == 1 && f.path.segments[0].ident == "Ok")
}

/// Refuses `total += 1` and `seen.push(..)` on variables of the function around the closure. What
/// does not show in the syntax is left to rustc, since the closure is `Fn`.
pub(super) fn refuse_change_to_capture(closure: &mut ExprClosure, scope: &Scope) {
    let mut own = Declared::default();
    own.visit_expr_closure(closure);
    let mut changed = Changed {
        scope,
        names: Vec::new(),
    };
    changed.visit_expr(&closure.body);
    let is_captured = |name: &&Ident| scope.get(name).is_some() && !own.0.contains(name);
    if let Some(name) = changed.names.iter().find(is_captured) {
        let message = format!(
            "this closure runs on several threads at once, so it cannot change `{name}`; let the \
             flow keep the value, with `aggregate` or `map_with`, or share an atomic or a `Mutex`"
        );
        replace_body(closure, &error(name, message));
    }
}

/// Methods that change any standard collection that has them. On other types they may take `&self`.
const CHANGING_METHODS: &[&str] = &[
    "clear",
    "entry",
    "extend",
    "insert",
    "pop",
    "push",
    "push_back",
    "push_str",
    "remove",
];

/// Collects the variables that are changed, whole or in part.
struct Changed<'a> {
    scope: &'a Scope,
    names: Vec<Ident>,
}

impl Changed<'_> {
    fn changes_collection(&self, call: &ExprMethodCall) -> bool {
        let Expr::Path(receiver) = &*call.receiver else {
            return false;
        };
        let kind = receiver
            .path
            .get_ident()
            .and_then(|name| self.scope.get(name));
        matches!(kind, Some(Kind::Collection))
            && CHANGING_METHODS.iter().any(|name| call.method == name)
    }

    fn note(&mut self, place: &Expr) {
        match place {
            Expr::Path(path) => self.names.extend(path.path.get_ident().cloned()),
            Expr::Field(field) => self.note(&field.base),
            Expr::Index(index) => self.note(&index.expr),
            _ => {}
        }
    }
}

impl Visit<'_> for Changed<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assignment) => self.note(&assignment.left),
            Expr::Binary(binary) if is_compound_assignment(binary.op) => self.note(&binary.left),
            Expr::MethodCall(call) if self.changes_collection(call) => self.note(&call.receiver),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_item(&mut self, _: &Item) {}
}

fn is_compound_assignment(operator: BinOp) -> bool {
    matches!(
        operator,
        BinOp::AddAssign(_)
            | BinOp::SubAssign(_)
            | BinOp::MulAssign(_)
            | BinOp::DivAssign(_)
            | BinOp::RemAssign(_)
            | BinOp::BitXorAssign(_)
            | BinOp::BitAndAssign(_)
            | BinOp::BitOrAssign(_)
            | BinOp::ShlAssign(_)
            | BinOp::ShrAssign(_)
    )
}
