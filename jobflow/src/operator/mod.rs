//! What runs at each step of a chain: typed inside, and erased at its edges.
//!
//! An operator knows nothing of threads, channels or its neighbours. It is handed a batch or a
//! signal, puts what it makes in its [`Context`], and says how far it got.

pub(crate) mod batch;
mod board;
#[cfg(feature = "calls")]
pub(crate) mod call;
pub(crate) mod combine;
mod context;
pub(crate) mod event_time;
pub(crate) mod fan_out;
pub(crate) mod filter;
pub(crate) mod finale;
pub(crate) mod flat_map;
pub(crate) mod fold;
pub(crate) mod interval_join;
pub(crate) mod join;
pub(crate) mod key_by;
pub(crate) mod lookup;
pub(crate) mod map;
mod setup;
pub(crate) mod sink;
pub(crate) mod source;
mod spread;
pub(crate) mod stateful;
mod totals;
pub(crate) mod window;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[cfg(feature = "cluster")]
pub(crate) use board::Gossip;
pub(crate) use board::{Board, NO_SPLIT, SplitId};
pub(crate) use context::{Context, Output};
pub(crate) use setup::{Options, Setup, Wants};
pub(crate) use spread::Spread;

use crate::connector::ConnectorError;
use crate::record::Batch;
use crate::shell::{Failure, Hold, Kind, Subject};
use crate::state::{Restore, Saved, StateError};
use crate::time::Progress;

/// What travels from one operator to the next, in order.
pub(crate) enum Event {
    Records(Batch),
    Signal(Signal),
    #[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "for clusters"))]
    Casualty(Box<Casualty>),
}

/// A record that has not survived the way from another process. It fails at the operator it was for.
pub(crate) struct Casualty {
    pub(crate) failure: Failure,
    pub(crate) subject: Subject,
    /// Results would be wrong without it, so the flow fails.
    pub(crate) is_vital: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Signal {
    /// To a source: read up to this many records.
    Pull(usize),
    /// The time that this operator asked to be woken at has come.
    Tick,
    /// No more is coming for now: pass on what is buffered only for the sake of speed.
    Flush,
    /// No more records are expected with this event time or an earlier one.
    Watermark(i64),
    /// Do not wait for this stream's watermark until it sends one.
    Idle,
    /// From a source to an `event_time`, about the split in this lane.
    Split(u64, SplitNews),
    /// The sources have given all that existed when they started.
    CaughtUp,
    /// The checkpoint with this number holds all that came before, and nothing that comes after.
    Barrier(u64),
    /// The input is complete.
    End,
    /// The input stops here, incomplete. Nothing that waits for its end may be emitted.
    Halt,
}

impl Signal {
    /// Whether the state is saved after this, so that what is not state must be passed on first.
    pub(crate) fn precedes_save(self) -> bool {
        matches!(self, Signal::Barrier(_) | Signal::End | Signal::Halt)
    }
}

/// A stream starts with the one lane 0, which stands for splits that have not been announced. A
/// source's lanes are its splits' ids, and a gate puts the channel's number in the bits above.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SplitNews {
    Exists,
    /// It has had nothing to give for this many more milliseconds.
    Drained(i64),
    /// Its reader promises this watermark.
    Reached(i64),
    /// Its reader says that it is not to be waited for.
    Idle,
    Ended,
}

impl From<Progress> for Signal {
    fn from(progress: Progress) -> Self {
        match progress {
            Progress::Watermark(time) => Signal::Watermark(time),
            Progress::Idle => Signal::Idle,
        }
    }
}

/// How far an operator got with an event. Unless it is `Done` or `Idle`, it gets the event again,
/// and of a batch the records that it has left in it.
pub(crate) enum Step {
    Done,
    /// Done, and there was nothing to do.
    Idle,
    /// There is more to emit, once what has been emitted has moved on.
    Again,
    /// It cannot go on until something wakes the task.
    Blocked,
    Hold(Hold),
}

/// A failure that no record is to blame for.
pub(crate) enum Fatal {
    Failed(Failure),
    /// It would fail in the same way after a restart.
    Lasting(Failure),
    /// A server is away.
    Unavailable(Failure),
    /// The output is no longer wanted.
    Closed,
}

impl From<ConnectorError> for Fatal {
    fn from(error: ConnectorError) -> Self {
        match error {
            ConnectorError::Failed(error) => {
                Fatal::Failed(Failure::of_kind(Kind::Infrastructure, error))
            }
            ConnectorError::Lasting(error) => {
                Fatal::Lasting(Failure::of_kind(Kind::Infrastructure, error))
            }
            ConnectorError::Unavailable(error) => {
                Fatal::Unavailable(Failure::of_kind(Kind::Infrastructure, error))
            }
            ConnectorError::Closed => Fatal::Closed,
        }
    }
}

impl Fatal {
    pub(crate) fn into_failure(self) -> Failure {
        match self {
            Fatal::Failed(failure) | Fatal::Lasting(failure) | Fatal::Unavailable(failure) => {
                failure
            }
            Fatal::Closed => Failure::of_kind(Kind::Infrastructure, "the output is closed"),
        }
    }
}

impl From<StateError> for Fatal {
    fn from(error: StateError) -> Self {
        Fatal::Lasting(Failure::of_kind(Kind::Infrastructure, error.to_string()))
    }
}

pub(crate) type Outcome = Result<Step, Fatal>;

pub(crate) trait Operator {
    /// Takes records from the front of `batch` and deals with them.
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome;

    /// Acts on a signal and, once done with it, forwards it.
    fn signal(&mut self, signal: Signal, cx: &mut Context) -> Outcome {
        cx.forward(signal)
    }

    /// Called after a barrier or the end of the input, and then between events until it gives the
    /// state as it was at that first call. No end of the input comes in between.
    fn save(&mut self, _cx: &Context) -> Result<Option<Saved>, StateError> {
        Ok(Some(Saved::default()))
    }

    /// Called before any event, with what this operator saved. A [`Signal::Tick`] follows.
    fn restore(&mut self, _saved: &Restore<'_>) -> Result<(), StateError> {
        Ok(())
    }
}

/// Makes an operator's instance for one subtask, on the thread that will run it.
pub(crate) type Factory = Arc<dyn Fn(&Setup) -> Result<Box<dyn Operator>, Fatal> + Send + Sync>;

pub(crate) fn factory<O: Operator + 'static>(
    make: impl Fn(&Setup) -> O + Send + Sync + 'static,
) -> Factory {
    Arc::new(move |setup| Ok(Box::new(make(setup))))
}

/// An operator that keeps nothing between batches, and emits the batch that `process` returns.
fn transform<F>(process: F) -> Factory
where
    F: Fn(&mut Batch, &mut Context) -> (Batch, Step) + Send + Sync + 'static,
{
    Transform(Arc::new(process)).into_factory()
}

type Process = dyn Fn(&mut Batch, &mut Context) -> (Batch, Step) + Send + Sync;

#[derive(Clone)]
struct Transform(Arc<Process>);

impl Transform {
    fn into_factory(self) -> Factory {
        factory(move |_| self.clone())
    }
}

impl Operator for Transform {
    fn process(&mut self, batch: &mut Batch, cx: &mut Context) -> Outcome {
        let (output, step) = self.0(batch, cx);
        cx.emit(output);
        Ok(step)
    }
}

/// Passes records on as they are, where streams meet.
pub(crate) fn identity() -> Factory {
    transform(|batch, cx| {
        cx.count_ok(batch.len());
        (batch.take(), Step::Done)
    })
}

impl Step {
    /// The step after a pass that has left `rest` of its batch.
    fn after(pass: crate::shell::Pass, rest: &Batch) -> Self {
        match pass.hold {
            Some(hold) => Step::Hold(hold),
            None if rest.is_empty() => Step::Done,
            None => Step::Again,
        }
    }
}
