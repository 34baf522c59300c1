//! Tests against real servers. Each feature adds its own; run them under `tests/with-services`.

#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "ui-tools")]
mod page;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "ui-tools")]
mod promtool;
#[cfg(feature = "s3")]
mod s3_input;
#[cfg(feature = "s3")]
mod s3_sink;
#[cfg(feature = "s3")]
mod s3_state;
