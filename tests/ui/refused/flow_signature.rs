#![allow(unused_variables)]

use jobflow::prelude::*;

#[derive(Job)]
struct Orders;

#[job_flow(Orders)]
fn no_parameters() {} // mistake

#[job_flow(Orders)]
fn swapped(job: &Orders, env: &Env) {} // mistake

#[job_flow(Orders)]
fn owned_job(env: &Env, job: Orders) {} // mistake

#[job_flow(Orders)]
fn third_parameter(env: &Env, job: &Orders, limit: usize) {} // mistake

#[job_flow(Orders)]
fn generic<T>(env: &Env) {} // mistake

// The body is still rewritten, so its `?` is no second error.
#[job_flow(Orders)]
async fn asynchronous(env: &Env) { // mistake
    env.from_iter(["1".to_owned()]).map(|text| text.parse::<u8>()?).for_each(|_| ());
}

#[job_flow(Orders)]
unsafe fn not_safe(env: &Env) {} // mistake

impl Orders {
    #[job_flow(Orders)]
    fn method(&self, env: &Env) {} // mistake
}

#[job_flow(Orders)]
struct NotAFunction; // mistake

fn main() {}
