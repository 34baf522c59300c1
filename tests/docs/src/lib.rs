//! Each `rust` block of the README and of `docs/*.md` is a doc test here, named after its page and
//! line. A new page needs no entry.
//!
//! A block is compiled, and not run, as the body of a flow that has `env` and `job`. It may hold
//! items, statements or both. The README's blocks see all of the `payments` example, the tutorial's
//! see its first block, and the others see `context.rs`. A block marked `rust,ignore` is left out.

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/blocks.rs"));
