use jobflow::prelude::*;

#[derive(Job)]
struct Orders;

#[derive(Job)]
#[job(supervision = all)] // mistake
struct UnknownSupervision;

#[derive(Job)]
#[job(optional)] // mistake
struct OptionalJob;

#[derive(Job)]
struct Collides {
    drop_state: bool, // mistake
}

#[job_flow(Orders, supervision = all_for_one)] // mistake
fn key_of_a_job(_: &Env) {}

#[job_flow(Orders, optional = true)] // mistake
fn value_for_optional(_: &Env) {}

#[job_flow(Orders, restart = always)] // mistake
fn unknown_strategy(_: &Env) {}

#[job_flow(Orders, restart = none(1))] // mistake
fn arguments_to_none(_: &Env) {}

#[job_flow(Orders, restart = fixed_delay)] // mistake
fn no_arguments(_: &Env) {}

#[job_flow(Orders, restart = fixed_delay(delay = "10s"))] // mistake
fn no_number(_: &Env) {}

#[job_flow(Orders, restart = fixed_delay(-1))] // mistake
fn negative_restarts(_: &Env) {}

#[job_flow(Orders, restart = fixed_delay(3, per = "5m"))] // mistake
fn key_of_another_strategy(_: &Env) {}

#[job_flow(Orders, restart = failure_rate(3))] // mistake
fn no_period(_: &Env) {}

#[job_flow(Orders, restart = exponential_delay(max = "soon"))] // mistake
fn bad_duration(_: &Env) {}

#[job_flow(Orders, error_budget = 100)] // mistake
fn bare_number(_: &Env) {}

#[job_flow(Orders, error_budget = count(0.5))] // mistake
fn count_is_a_share(_: &Env) {}

#[job_flow(Orders, error_budget = ratio(5))] // mistake
fn ratio_is_a_percentage(_: &Env) {}

#[job_flow(Orders, error_budget = count(5, per = "0s"))] // mistake
fn zero_period(_: &Env) {}

fn main() {}
