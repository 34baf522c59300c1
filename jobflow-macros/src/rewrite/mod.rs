//! Rewrites the body of a flow or helper so that each operator has a site, and each operator
//! closure can fail.
//!
//! [`follow`] finds the method calls whose receiver is a stream, keeping what it knows in
//! [`scope`]. [`call`] rewrites one such call as [`table`] says, with [`closure`] for its closure
//! and [`site`] for its source text. [`mistakes`] words the errors that rustc would word badly.

mod arguments;
mod call;
mod closure;
mod follow;
mod mistakes;
mod scope;
mod site;
mod table;

pub(crate) use follow::function;
pub(crate) use site::place_of;
