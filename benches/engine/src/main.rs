//! The benchmark engine.
fn main() {}
