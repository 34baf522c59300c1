use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
struct NotDerived;

#[derive(Clone, Default, State, Serialize, Deserialize)]
struct Account {
    inner: NotDerived, // mistake
}

#[operators]
fn bare_vec(numbers: KeyedStream<u8, i64>) -> Stream<usize> {
    numbers.map_with_state(|seen: &mut Vec<i64>, _| seen.len()) // mistake
}

#[operators]
fn no_timers(numbers: KeyedStream<u8, i64>) -> Stream<i64> {
    numbers.process(|_: &mut (), n, cx| cx.set_wall_timer(*n)) // mistake
}

#[operators]
fn only_wall_timers(numbers: KeyedStream<u8, i64>) -> Stream<i64> {
    numbers
        .with_wall_timers()
        .process(|_: &mut (), n, cx| cx.set_timer(*n)) // mistake
        .on_timer(|_, timer, cx| cx.emit(timer.time))
}

fn main() {}
