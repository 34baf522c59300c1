//! Stream processing.
