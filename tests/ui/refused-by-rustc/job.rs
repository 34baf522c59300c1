use jobflow::prelude::*;

struct NotAJob;

#[job_flow(NotAJob)] // mistake
fn not_a_job(_: &Env, _: &NotAJob) {}

#[derive(Job)]
struct Orders;

#[derive(Job)]
struct Refunds;

#[job_flow(Orders)]
fn another_job(_: &Env, _: &Refunds) {} // mistake

#[job_flow(Orders)]
fn returns_a_stream(env: &Env) -> Stream<u32> { // mistake
    env.from_iter([1])
}

struct Region;

#[derive(Job)]
struct Unreadable {
    region: Option<Region>, // mistake
}

fn main() {}
