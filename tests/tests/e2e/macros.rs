//! What the macros generate, on the real engine. What they refuse is in `compile.rs`.

mod closures;
mod derives;
mod following;
mod registry;
mod sites;

/// The number of the line of `source` that ends in `// mark`.
fn line_marked(source: &str, mark: &str) -> u32 {
    let comment = format!("// {mark}");
    let mut lines = (1..).zip(source.lines());
    let (number, _) = lines.find(|(_, line)| line.ends_with(&comment)).unwrap();
    number
}
