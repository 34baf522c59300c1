//! Closures that an operator gets inside an argument: a `Poll`'s, and the fallback of a `Call`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, ExprClosure, ExprMethodCall, Token};

use super::call::try_form;
use super::closure::{self, Ending};
use super::mistakes;
use super::scope::Scope;
use super::table::Value;
use crate::private::Private;

fn wrap(closure: &mut ExprClosure, name: &Ident, scope: &Scope, private: &Private) {
    closure
        .capture
        .get_or_insert(Token![move](closure.inputs_begin.span));
    mistakes::refuse_change_to_capture(closure, scope);
    mistakes::refuse_wrong_value(closure, Value::Other, name);
    closure::make_fallible(closure, Ending::Return(Value::Other), private);
}

/// In `source(Poll::every(period, |..| ..))`, and the same with `cron` and with methods after it.
pub(super) fn wrap_poll(source: &mut ExprMethodCall, scope: &Scope, private: &Private) {
    let mut root = source.args.first_mut();
    while let Some(Expr::MethodCall(option)) = root {
        root = Some(&mut option.receiver);
    }
    if let Some(Expr::Call(call)) = root
        && let Expr::Path(function) = &mut *call.func
        && let [.., kind, name] = &mut function.path.segments.iter_mut().collect::<Vec<_>>()[..]
        && kind.ident == "Poll"
        && (name.ident == "every" || name.ident == "cron")
        && let Some(closure) = call.args.last_mut().and_then(closure::literal)
    {
        wrap(closure, &name.ident, scope, private);
        name.ident = try_form(&name.ident);
    }
}

fn record_type() -> Ident {
    Ident::new("record_type", Span::mixed_site())
}

/// In `map_async(Call::new().fallback(|..| ..), ..)` and its kin. If it returns true, the call must
/// go through [`with_record_type`].
pub(super) fn wrap_fallback(call: &mut ExprMethodCall, scope: &Scope, private: &Private) -> bool {
    let method = call.method.to_string();
    let is_slow = ["map_async", "map_blocking", "map_blocking_with"]
        .contains(&method.trim_start_matches("try_"));
    let mut link = call.args.first_mut().filter(|_| is_slow);
    while let Some(Expr::MethodCall(option)) = link {
        if option.method == "fallback"
            && let Some(closure) = option.args.last_mut().and_then(closure::literal)
        {
            wrap(closure, &option.method, scope, private);
            option.method = Ident::new("__fallback_for", option.method.span());
            option
                .args
                .insert(0, Expr::Verbatim(record_type().into_token_stream()));
            return true;
        }
        link = Some(&mut option.receiver);
    }
    false
}

/// The call, with its stream's record type at hand. rustc checks a fallback before it sees where the
/// `Call` goes, so it could not infer that closure's parameter.
pub(super) fn with_record_type(call: &ExprMethodCall) -> TokenStream {
    let (stream, record_type) = (Ident::new("stream", Span::mixed_site()), record_type());
    let mut call = call.clone();
    let receiver = std::mem::replace(
        &mut *call.receiver,
        Expr::Verbatim(stream.to_token_stream()),
    );
    quote!(({
        let #stream = #receiver;
        let #record_type = #stream.__record_type();
        #call
    }))
}
