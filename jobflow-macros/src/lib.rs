//! The macros of jobflow. Depend on `jobflow`, which re-exports them.
//!
//! Each macro has a module that parses, checks and expands. A macro that finds a mistake still
//! emits what the rest of the program expects of it, so that one mistake gives one error.

mod aggregate;
mod directive;
mod domain_error;
mod flow;
mod job;
mod keys;
mod private;
mod rewrite;
mod state;
mod supervision;
mod syntax;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Registers a function as a flow of a job, and puts each operator closure in it into a shell.
///
/// The function is `fn(env: &Env, job: &Job)` or `fn(env: &Env)`, and returns `()` or a
/// `Result<(), E>`. Its doc comment describes the flow in `list`.
///
/// Inside an operator's closure, `?` takes any error, `reject!` fails the record, and `job` may
/// be used freely. The closure takes what it captures by `move`.
///
/// | Key, after the job | Meaning |
/// | --- | --- |
/// | `name = "totals"` | The flow's name: ASCII letters, digits, `_` and `-`. The default is the function's. |
/// | `parallelism = 4` | How many subtasks run each operator. |
/// | `on_error = skip` | What a failed record leads to: `dead_letter`, `skip`, `restart`, `stop`, `escalate`, `retry` or `retry(attempts = 5, backoff = "200ms")`. |
/// | `restart = none` | When the flow is restarted after it has failed: `none`, `fixed_delay(3, delay = "10s")`, `failure_rate(3, per = "5m")` or `exponential_delay(delay = "1s", max = "5m")`. |
/// | `error_budget = count(100)` | How many dead letters the flow may have before it stops: `count(100)` or `ratio(0.01)`, each perhaps with `per = "1m"`. |
/// | `sla = "2s"` | Records that take longer from their source to the end of a stream are counted and reported. |
/// | `optional` | The flow may fail without failing the job. |
/// | `crate = "path"` | Where `jobflow` is, if it was renamed or re-exported. |
///
/// The macro sees no types. It follows streams from `env` through method chains, `let`, branches,
/// loops, and calls that take a stream, and leaves `Iterator::map` and its kin alone. Where it
/// takes something else for a stream, wrap that expression in `plain!(..)`; where it loses sight
/// of one, write its type: `let lines: Stream<_> = ..`.
#[proc_macro_attribute]
pub fn job_flow(arguments: TokenStream, item: TokenStream) -> TokenStream {
    flow::expand_job_flow(arguments.into(), item.into()).into()
}

/// Puts each operator closure of a helper function into a shell, and registers nothing.
///
/// The function may be generic, or a method. Streams are followed as in [`macro@job_flow`], from
/// each parameter whose type is `Env`, `Stream`, `KeyedStream` or `WindowedStream`; if there is
/// none, from a `self` taken by value. A parameter `job: &Job` becomes `&'static Job`, so that
/// closures may use it.
///
/// The only key is `crate = "path"`.
#[proc_macro_attribute]
pub fn operators(arguments: TokenStream, item: TokenStream) -> TokenStream {
    flow::expand_operators(arguments.into(), item.into()).into()
}

/// Makes a struct a job, whose fields are its settings.
///
/// A field's doc comment is its help. A `bool` is a flag, an `Option<T>` may be left out, a
/// `Vec<T>` may be given many times, and a `Duration` is written like `90s`. Any other type is
/// read with `FromStr`. A `Secret` is never printed.
///
/// | `#[job(..)]` on the struct | Meaning |
/// | --- | --- |
/// | `name = "payments"` | The job's name. The default is the struct's, in kebab case. |
/// | `supervision = all_for_one` | Restart all flows when one fails. The default is `one_for_one`. |
/// | `parallelism`, `on_error`, `restart`, `error_budget`, `crate` | As in [`macro@job_flow`], for all of the job's flows. |
///
/// | `#[job(..)]` on a field | Meaning |
/// | --- | --- |
/// | `default = "out"` | The value when none is given: a string, a number or a `bool`. |
/// | `skip` | Not a setting. It starts as `Default::default()`. |
#[proc_macro_derive(Job, attributes(job))]
pub fn derive_job(input: TokenStream) -> TokenStream {
    job::expand(&parse_macro_input!(input)).into()
}

/// Lets an error type say what becomes of a record that fails with it.
///
/// `#[domain(..)]` on a variant holds a directive: `dead_letter`, `skip`, `stop`, `retry` or
/// `retry(attempts = 5, backoff = "200ms")`. On the type it is the default for all variants, and
/// may also hold `crate = "path"`. A variant marked `#[error(transparent)]` that has no directive
/// of its own first asks the error it holds.
///
/// The directive is found behind `source()` chains, boxes and `anyhow` too.
#[proc_macro_derive(DomainError, attributes(domain))]
pub fn derive_domain_error(input: TokenStream) -> TokenStream {
    domain_error::expand(&parse_macro_input!(input)).into()
}

/// Makes a struct of aggregates an aggregate, which merges field by field.
///
/// The struct must also be `Clone`, `Serialize` and `Deserialize`. The only key is
/// `#[aggregate(crate = "path")]`.
#[proc_macro_derive(Aggregate, attributes(aggregate))]
pub fn derive_aggregate(input: TokenStream) -> TokenStream {
    aggregate::expand(&parse_macro_input!(input)).into()
}

/// Admits a struct or an enum as keyed state, after checking that it is cheap to clone.
///
/// State is cloned before each record so that a failure can be undone. Each field must therefore
/// be `State` itself: a plain value, a `String`, or a `List`, `Map` or `Set`, whose clones share
/// structure. `#[state(clone)]` on a field admits any other type, at the cost of its clone.
///
/// The type must also be `Clone`, `Serialize` and `Deserialize`. Its only key is
/// `#[state(crate = "path")]`.
#[proc_macro_derive(State, attributes(state))]
pub fn derive_state(input: TokenStream) -> TokenStream {
    state::expand(&parse_macro_input!(input)).into()
}
