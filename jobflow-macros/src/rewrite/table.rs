//! The operators that the macros know, and what is done to a call of each.

/// What is done to the call of an operator.
#[derive(Clone, Copy)]
pub(super) enum Treatment {
    /// It gets a site. A closure literal as its last argument is made to return a `Result`, and
    /// the call goes to the `try_` form of the method.
    Wrap(Value),
    /// As `Wrap`, with one more closure before the last, which opens a resource.
    WrapWithResource,
    /// It gets a site. A closure literal is made to extend a buffer, for `flat_map_into`.
    Extend,
    /// It gets a site. Its closure returns a `Result` already, and only gains `move`.
    Fallible,
    /// It gets a site.
    Site,
    /// Its closure gains `move` and the type of its parameter.
    Handler,
    /// A literal 0 is refused.
    Parallelism,
}

/// What the closure of an operator gives.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    Record,
    OptionalRecord,
    Bool,
    Other,
}

/// Whether `method` makes a stream whose record or key is of a type that the user chose, and so
/// may have chosen wrongly.
pub(super) fn introduces_type(method: &str) -> bool {
    let method = method.strip_prefix("try_").unwrap_or(method);
    matches!(
        treatment(method),
        Some(
            Treatment::Wrap(Value::Record | Value::OptionalRecord)
                | Treatment::WrapWithResource
                | Treatment::Extend
        )
    ) || matches!(
        method,
        "source"
            | "from_iter"
            | "flat_map_into"
            | "key_by"
            | "key_by_ref"
            | "aggregate"
            | "on_timer"
    )
}

/// The treatment of `method`, when it is called on a stream. Other methods are left as they are.
pub(super) fn treatment(method: &str) -> Option<Treatment> {
    use Treatment::{Extend, Fallible, Handler, Parallelism, Site, Wrap, WrapWithResource};

    if let Some(plain) = method.strip_prefix("try_") {
        return matches!(treatment(plain)?, Wrap(_) | WrapWithResource | Extend)
            .then_some(Fallible);
    }
    Some(match method {
        "map" | "enrich" | "map_with_state" | "apply" | "lookup" | "map_async" | "map_blocking" => {
            Wrap(Value::Record)
        }
        "filter_map" => Wrap(Value::OptionalRecord),
        "filter" => Wrap(Value::Bool),
        "inspect" | "for_each" | "key_by" | "key_by_ref" | "aggregate" | "reduce"
        | "event_time" | "process" | "on_timer" | "table" => Wrap(Value::Other),
        "map_with" | "map_blocking_with" => WrapWithResource,
        "flat_map" => Extend,
        "flat_map_into" => Fallible,
        "source" | "from_iter" | "dead_letters" | "sink" | "print" | "batch" | "union"
        | "with_timers" | "count" | "dedup" | "window" | "join" | "left_join" | "interval_join" => {
            Site
        }
        "on_error" => Handler,
        "parallelism" => Parallelism,
        _ => return None,
    })
}
