use std::rc::Rc;

use jobflow::prelude::*;

struct Opaque {
    id: u32,
}

#[operators]
fn not_serializable(numbers: Stream<u32>) {
    numbers.map(|n| Opaque { id: *n }).name("wrap").map(|opaque| opaque.id).for_each(|_| ()); // mistake
}

#[operators]
fn not_send(numbers: Stream<u32>) {
    let shared = numbers.map(|n| Rc::new(*n)); // mistake
    shared.filter(|n| **n > 0).for_each(|_| ());
}

#[operators]
fn from_a_source(env: &Env) {
    env.from_iter([Opaque { id: 1 }]).map(|opaque| opaque.id).for_each(|_| ()); // mistake
}

#[operators]
fn from_flat_map(numbers: Stream<u32>) {
    numbers.flat_map(|n| [Opaque { id: *n }]).for_each(|_| ()); // mistake
}

#[operators]
fn forgotten_question_mark(lines: Stream<String>) {
    lines.map(|line| line.parse::<u32>()).for_each(|_| ()); // mistake
}

#[operators]
fn float_key(prices: Stream<f64>) {
    prices.key_by(|price| *price).count().for_each(|_| ()); // mistake
}

#[operators]
fn borrowed_float_key(prices: Stream<(f64, u32)>) {
    prices.key_by_ref(|price| &price.0).count().for_each(|_| ()); // mistake
}

#[operators]
fn not_an_aggregate(numbers: Stream<u32>) {
    numbers.key_by(|n| n % 2).aggregate(|n| *n).for_each(|_| ()); // mistake
}

fn main() {}
