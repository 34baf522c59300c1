//! Standard input as a source, and standard output as a sink.

mod print;
mod stdin;

pub use stdin::Stdin;
