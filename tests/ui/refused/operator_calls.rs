use jobflow::prelude::*;

#[operators]
fn zero_parallelism(numbers: Stream<u32>) {
    numbers.map(|n| n + 1).parallelism(0).for_each(|_| ()); // mistake
}

#[operators]
fn assigns_to_a_capture(numbers: Stream<u32>) {
    let mut total = 0;
    numbers.inspect(|n| total += n).for_each(|_| ()); // mistake
}

#[operators]
fn pushes_to_a_capture(numbers: Stream<u32>) {
    let mut seen: Vec<u32> = Vec::new();
    numbers.for_each(|n| seen.push(*n)); // mistake
}

#[operators]
fn ends_in_ok(lines: Stream<String>) {
    lines.map(|line| Ok(line.parse::<u32>()?)).filter(|n| n.is_power_of_two()).for_each(|_| ()); // mistake
}

#[operators]
fn gives_a_borrow(pairs: Stream<(String, u32)>) {
    pairs.map(|pair| &pair.0).filter(|name| name.is_empty()).for_each(|_| ()); // mistake
}

fn main() {}
