use jobflow::prelude::*;

#[derive(Job)]
struct Orders;

#[job_flow] // mistake
fn no_job(_: &Env) {}

#[job_flow(name = "totals")] // mistake
fn key_in_place_of_job(_: &Env) {}

#[job_flow(Orders, paralelism = 2)] // mistake
fn unknown_key(_: &Env) {}

#[job_flow(Orders, name = "a", name = "b")] // mistake
fn repeated_key(_: &Env) {}

#[job_flow(Orders, parallelism)] // mistake
fn no_value(_: &Env) {}

#[job_flow(Orders, parallelism = 0)] // mistake
fn zero_parallelism(_: &Env) {}

#[job_flow(Orders, name = "../totals")] // mistake
fn name_is_a_path(_: &Env) {}

#[job_flow(Orders)]
fn größe(_: &Env) {} // mistake

#[job_flow(Orders, on_error = ignore)] // mistake
fn unknown_directive(_: &Env) {}

#[job_flow(Orders, on_error = skip(3))] // mistake
fn arguments_to_skip(_: &Env) {}

#[job_flow(Orders, on_error = retry(backoff = "200"))] // mistake
fn bad_duration(_: &Env) {}

#[job_flow(Orders, on_error = retry(attempts = 0))] // mistake
fn zero_attempts(_: &Env) {}

#[operators(name = "helper")] // mistake
fn key_of_a_flow(_: &Env) {}

fn main() {}
