// Every macro works when `jobflow` has another name, with no prelude, and under denied lints.

#![no_implicit_prelude]
#![forbid(unsafe_code)]
#![deny(warnings, unused, future_incompatible, nonstandard_style, rust_2018_idioms)]
#![deny(trivial_casts, trivial_numeric_casts, unreachable_pub, unused_qualifications)]
#![deny(unused_import_braces, unused_lifetimes, single_use_lifetimes, redundant_imports)]

// From here on, `::jobflow` leads nowhere.
#[allow(unused_extern_crates)]
extern crate core as jobflow;

mod vendor {
    pub(crate) extern crate jobflow as streams;
}

use crate::vendor::streams::{
    self, Aggregate, Count, Directive, DomainError, Env, Job, Stream, job_flow, operators, reject,
};

#[derive(Job)]
#[job(crate = "streams", on_error = retry(attempts = 2, backoff = "1ms"))]
struct Renamed {
    limit: u32,
}

#[derive(Job)]
#[job(crate = "streams")]
struct NoSettings;

#[derive(Debug, ::thiserror::Error, DomainError)]
#[domain(crate = "streams", skip)]
#[error("over the limit")]
struct OverLimit;

#[derive(Clone, ::serde::Serialize, ::serde::Deserialize, Aggregate)]
#[aggregate(crate = "streams")]
struct Tally(Count);

#[operators(crate = "crate::vendor::streams")]
fn checked(numbers: Stream<u32>, job: &Renamed) -> Stream<u32> {
    numbers.map(|n| {
        if *n > job.limit {
            reject!(OverLimit);
        }
        n.checked_mul(2).ok_or("too large")?
    })
}

#[job_flow(Renamed, crate = "streams", on_error = skip)]
fn tally(env: &Env, job: &Renamed) {
    checked(env.from_iter(0..9), job)
        .on_error(|_| Directive::Skip)
        .flat_map(|n| 0..*n)
        .filter_map(|n| n.checked_sub(n.checked_sub(1)?))
        .key_by(|n| n % 2)
        .aggregate(|_| Tally(Count(1)))
        .for_each(|_| {});
}

#[job_flow(NoSettings, crate = "streams")]
fn no_operators(_: &Env) {}

fn main() {
    let _ = Renamed { limit: 1 };
}
