//! End-to-end tests, as one binary so that they link once.

mod letters;
mod macros;
mod operators;
mod runtime;
mod shell;
