//! Stream processing in which one bad record costs one record, never the job.
//!
//! A job is a set of flows. [`job_flow`] registers each, and wraps every operator closure in a shell
//! that catches its errors and panics on the subtask where they happen. By default the record is
//! then kept, with its error, as a dead letter, and the flow goes on.
//!
//! ```
//! use jobflow::prelude::*;
//!
//! #[derive(Job)]
//! struct Numbers;
//!
//! #[job_flow(Numbers)]
//! fn parse(env: &Env) {
//!     env.from_iter(["1", "two", "3"].map(String::from))
//!         .map(|text| text.parse::<u32>()?) // "two" becomes a dead letter
//!         .print();
//! }
//!
//! let state = tempfile::tempdir()?;
//! let report = Runner::new(Numbers).state(state.path()).run()?;
//! assert_eq!(report.outcome, Outcome::Finished);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Flow authors need the [`prelude`]; start at [`Env`] and [`Stream`]. Authors of sources and sinks
//! need [`connector`]. Unit tests of flows need [`testing`].

// The derives name the crate, and unit tests use them.
#[cfg(test)]
extern crate self as jobflow;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod aggregate;
mod checkpoint;
#[cfg(feature = "cli")]
mod cli;
pub mod connector;
mod disk;
mod doc_flow;
mod files;
#[cfg(test)]
mod fixtures;
#[cfg(test)]
mod fuzz;
mod job;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(test)]
mod layers;
mod letters;
mod logs;
mod memory;
mod operator;
mod place;
mod plan;
mod poll;
#[cfg(feature = "postgres")]
mod postgres;
mod record;
mod runtime;
mod s3;
mod shell;
mod state;
mod stdio;
mod stream;
mod sync;
mod task;
mod tcp;
pub mod testing;
mod threads;
mod time;
#[cfg(feature = "ui")]
mod ui;
mod version;
#[cfg(any(feature = "kafka", feature = "postgres"))]
mod write_ahead;
mod zone;

pub use jobflow_macros::{Aggregate, DomainError, Job, State, job_flow, operators};

pub use aggregate::{Aggregate, Count, Distinct, Max, Mean, Min, Sum, Summand, Top};
pub use checkpoint::{CheckpointError, Misfit};
#[cfg(feature = "cli")]
pub use cli::main;
pub use files::{Csv, Files, Follow, JsonLines, Lines, Subfolder};
pub use job::{Job, Secret};
#[cfg(feature = "kafka")]
pub use kafka::{Kafka, KafkaBrokers, KafkaMessage};
pub use letters::{DeadLetter, LetterRun, LetterStore, Payload, Selection, StoreError};
pub use memory::{Channel, ChannelClosed, ChannelSender, Collect, Generator};
#[cfg(feature = "calls")]
pub use operator::call::{Breaker, Call, Fallback, MaybeFallback, NoFallback, idempotency_key};
pub use operator::flat_map::Collector;
pub use operator::lookup::Rows;
pub use operator::stateful::{EventTimers, NoTimers, ProcessContext, SideOutput, WallTimers};
pub use poll::Poll;
#[cfg(feature = "postgres")]
pub use postgres::{Postgres, PostgresQuery, PostgresTable};
pub use record::{Key, Masked, Origin, Record};
#[cfg(feature = "cluster")]
pub use runtime::Cluster;
pub use runtime::{
    ChainReport, CheckpointReport, ClusterReport, EdgeReport, EdgeRoute, FlowFailure, FlowReport,
    Health, LatencyReport, LoadReport, OperatorReport, OutageReport, Outcome, OverdueReport,
    PeerChange, PeerEvent, Phase, RecentCheckpoint, RedriveReport, Report, RestartReport,
    RestartStrategy, ResumeReport, Runner, Running, SlaReport, StallCause, StallReport, StartError,
    StayReason, StayedLetters, SubtaskReport, Supervision, WatermarkReport,
};
pub use shell::{
    BreakerState, CodeSpan, Counter, Counts, Description, Directive, DomainError, ErrorBudget,
    ErrorHandler, Failure, Fault, Kind, Location, Retry,
};
pub use state::{List, Map, Set, State};
pub use stdio::Stdin;
pub use stream::{
    AwaitsTimer, Env, KeyedStream, Stream, Table, Terminal, WindowedStream, WithTimers,
};
pub use tcp::Tcp;
pub use time::{
    Clock, EventTime, Session, Sliding, SlidingSize, Timer, Tumbling, Window, WindowShape,
    Windowed, days, hours, millis, mins, secs,
};
#[cfg(feature = "ui")]
pub use ui::Ui;

/// What flows are written with: `use jobflow::prelude::*;`.
pub mod prelude {
    pub use std::path::PathBuf;
    pub use std::process::ExitCode;

    #[cfg(feature = "postgres")]
    pub use crate::Postgres;
    pub use crate::{
        Aggregate, Channel, Collect, Count, Directive, Distinct, DomainError, Env, ErrorBudget,
        Failure, Fault, Files, Generator, Job, KeyedStream, List, Map, Masked, Max, Mean, Min,
        Outcome, Poll, RestartStrategy, Retry, Runner, Secret, Session, Set, Sliding, State, Stdin,
        Stream, Subfolder, Sum, Supervision, Tcp, Top, Tumbling, Window, Windowed, counter, days,
        hours, job_flow, millis, mins, operators, plain, reject, secs,
    };
    #[cfg(feature = "calls")]
    pub use crate::{Breaker, Call, idempotency_key};
    #[cfg(feature = "kafka")]
    pub use crate::{Kafka, KafkaBrokers, KafkaMessage};
}
