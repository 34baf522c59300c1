use jobflow::prelude::*;

#[operators]
fn mutates_a_capture(numbers: Stream<u32>, mut ids: std::ops::Range<u32>) {
    numbers.enrich(|_| ids.next()).for_each(|_| ()); // mistake
}

#[operators]
fn question_mark_on_an_option(lines: Stream<String>) {
    lines.map(|line| line.chars().next()?).for_each(|_| ()); // mistake
}

#[operators]
fn question_mark_on_no_error(numbers: Stream<u32>) {
    numbers.map(|n| [1, 2].binary_search(n)?).for_each(|_| ()); // mistake
}

#[operators]
fn filter_gives_no_bool(numbers: Stream<u32>) {
    numbers.filter(|n| n.count_ones()).for_each(|_| ()); // mistake
}

#[operators]
fn value_differs_from_written_type(numbers: Stream<u32>) {
    numbers.map(|n| -> String { n.count_ones() > 1 }).for_each(|_| ()); // mistake
}

fn limit(_: &Env) -> Option<u32> {
    None
}

#[operators]
fn taken_for_a_stream(env: &Env) {
    env.from_iter(limit(env).map(|n| n * 2).filter(|n| *n > 2)).for_each(|_| ()); // mistake
}

fn main() {}
