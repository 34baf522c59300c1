//! The macros of jobflow.
