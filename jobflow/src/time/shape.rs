//! The shapes of windows, as flows write them.

use std::fmt;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::{Clock, Grid, days, span};
use crate::zone;

/// More windows for each record than this are a mistake in units: each gives a result for each key.
const MAX_OVERLAP: i64 = 1_000_000;

/// What `window` takes: a [`Tumbling`], a [`Sliding`] or a [`Session`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the shape of a window",
    note = "use `Tumbling::of(size)`, `Sliding::of(size).every(slide)` or `Session::gap(gap)`"
)]
pub trait WindowShape {
    #[doc(hidden)]
    fn outline(self) -> Outline;
}

/// A shape as it was written, not yet checked.
#[derive(Clone, Debug)]
pub struct Outline {
    size: Length,
    /// `None` for sessions.
    slide: Option<Length>,
    offset: Duration,
    zone: Option<String>,
    clock: Clock,
}

#[derive(Clone, Copy, Debug)]
enum Length {
    Time(Duration),
    Records(u64),
}

/// A shape that has been checked.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Grid(Grid, Clock),
    Sessions(i64, Clock),
    /// Its times are the numbers of a key's records.
    Counted(Grid),
}

/// Windows of one size that follow each other, so that each record is in one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Tumbling(Outline);

impl Tumbling {
    /// Windows of `size` in event time, aligned to the epoch.
    pub fn of(size: Duration) -> Self {
        Tumbling(Outline::new(Length::Time(size), Some(Length::Time(size))))
    }

    /// A window for every `count` records of a key. Its bounds are the numbers of those records,
    /// from 0. The last is shorter if the input ends first.
    pub fn records(count: u64) -> Self {
        let length = Length::Records(count);
        Tumbling(Outline::new(length, Some(length)))
    }
}

/// Windows of one size that start at a fixed interval, and so may overlap.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sliding(Outline);

/// The size of a [`Sliding`] window, which still needs its slide.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SlidingSize<Unit>(Unit);

impl Sliding {
    /// Windows of `size` in event time, aligned to the epoch.
    pub fn of(size: Duration) -> SlidingSize<Duration> {
        SlidingSize(size)
    }

    /// Windows over a key's last `count` records. Their bounds are the numbers of those records,
    /// from 0. The first ones are shorter, and so is the last if the input ends first.
    pub fn records(count: u64) -> SlidingSize<u64> {
        SlidingSize(count)
    }
}

impl SlidingSize<Duration> {
    /// Starts a window every `slide`.
    pub fn every(self, slide: Duration) -> Sliding {
        Sliding(Outline::new(
            Length::Time(self.0),
            Some(Length::Time(slide)),
        ))
    }
}

impl SlidingSize<u64> {
    /// Gives a result after every `slide` records of a key.
    pub fn every(self, slide: u64) -> Sliding {
        let slide = Some(Length::Records(slide));
        Sliding(Outline::new(Length::Records(self.0), slide))
    }
}

/// Windows that last for as long as a key's records keep coming.
#[derive(Clone, Debug)]
#[must_use]
pub struct Session(Outline);

impl Session {
    /// Records at most `gap` apart share a session. It runs from its first record to `gap` after
    /// its last.
    pub fn gap(gap: Duration) -> Self {
        Session(Outline::new(Length::Time(gap), None))
    }
}

macro_rules! shapes {
    ($($shape:ident),*) => {$(
        impl $shape {
            /// Goes by the time at which records arrive, and needs no `event_time`. The results
            /// then depend on how fast the job runs.
            pub fn wall_clock(mut self) -> Self {
                self.0.clock = Clock::Wall;
                self
            }
        }

        impl WindowShape for $shape {
            fn outline(self) -> Outline {
                self.0
            }
        }
    )*};
}

shapes!(Tumbling, Sliding, Session);

macro_rules! aligned_shapes {
    ($($shape:ident),*) => {$(
        impl $shape {
            /// Starts the windows this much later than the epoch would have them.
            pub fn offset(mut self, offset: Duration) -> Self {
                self.0.offset = offset;
                self
            }

            /// Counts in the calendar days of a time zone such as `"America/New_York"`, which may
            /// be 23 or 25 hours long. The size and the slide must be whole days.
            ///
            /// Days are counted from Thursday 1 January 1970, so weeks that start on Monday have
            /// an `offset` of 4 days.
            pub fn in_zone(mut self, zone: impl Into<String>) -> Self {
                self.0.zone = Some(zone.into());
                self
            }
        }
    )*};
}

aligned_shapes!(Tumbling, Sliding);

impl Outline {
    fn new(size: Length, slide: Option<Length>) -> Self {
        Outline {
            size,
            slide,
            offset: Duration::ZERO,
            zone: None,
            clock: Clock::Event,
        }
    }

    /// The shape, or what is wrong with it.
    pub(crate) fn check(self) -> Result<Shape, String> {
        let size = self.size.units()?;
        let Some(slide) = self.slide else {
            return Ok(Shape::Sessions(size, self.clock));
        };
        let slide = slide.units()?;
        let mut grid = Grid {
            size,
            slide,
            offset: span(self.offset) % slide,
            zone: None,
        };
        if grid.overlap() > MAX_OVERLAP {
            return Err(format!(
                "each record would be in {} windows, and the limit is {MAX_OVERLAP}; slide further",
                grid.overlap()
            ));
        }
        if let Length::Records(_) = self.size {
            if !self.offset.is_zero() || self.zone.is_some() || self.clock == Clock::Wall {
                return Err(
                    "a window of records has no `offset`, `in_zone` or `wall_clock`".into(),
                );
            }
            // So that a window ends after each slide.
            grid.offset = (-size).rem_euclid(slide);
            return Ok(Shape::Counted(grid));
        }
        if let Some(name) = self.zone {
            if size % span(days(1)) != 0 || slide % span(days(1)) != 0 {
                return Err(
                    "`in_zone` is for whole days; shift shorter windows with `offset`".into(),
                );
            }
            grid.zone = Some(zone::named(&name)?);
        }
        Ok(Shape::Grid(grid, self.clock))
    }
}

impl Length {
    fn units(self) -> Result<i64, String> {
        match self {
            Length::Records(0) => Err("a window's size and slide must be at least 1 record".into()),
            Length::Records(count) => Ok(span(Duration::from_millis(count))),
            Length::Time(time) if time.is_zero() || time.subsec_nanos() % 1_000_000 != 0 => Err(
                format!("a window is measured in whole milliseconds, from 1, and not as {time:?}"),
            ),
            Length::Time(time) => Ok(span(time)),
        }
    }
}

impl Shape {
    /// `None` if it counts records.
    pub(crate) fn clock(&self) -> Option<Clock> {
        match self {
            Shape::Grid(_, clock) | Shape::Sessions(_, clock) => Some(*clock),
            Shape::Counted(_) => None,
        }
    }
}

/// Checkpoints hold this text and compare it, so its wording is fixed.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Shape::Sessions(gap, _) => write!(f, "sessions with a gap of {gap} ms")?,
            Shape::Counted(grid) => {
                write!(f, "windows of {} records every {}", grid.size, grid.slide)?
            }
            Shape::Grid(grid, _) => {
                write!(f, "windows of {} ms every {} ms", grid.size, grid.slide)?;
                if grid.offset != 0 {
                    write!(f, ", offset by {} ms", grid.offset)?;
                }
                if let Some(zone) = grid.zone.as_ref().and_then(TimeZone::iana_name) {
                    write!(f, " in {zone}")?;
                }
            }
        }
        match self.clock() {
            Some(Clock::Wall) => f.write_str(" on the wall clock"),
            _ => Ok(()),
        }
    }
}
