//! Where tumbling and sliding windows start and end.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::Window;

/// Window `n` starts at `n * slide + offset` and is `size` long, on the zone's clock if there is one.
#[derive(Clone, Debug)]
pub(crate) struct Grid {
    pub(super) size: i64,
    pub(super) slide: i64,
    pub(super) offset: i64,
    pub(super) zone: Option<TimeZone>,
}

/// A stretch of time in which no window starts or ends, so that all of it is in the same windows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pane {
    pub(crate) start: i64,
    pub(crate) end: i64,
    /// The end of the earliest window that it is in.
    pub(crate) first_end: i64,
    /// The end of the latest. It is before `first_end` if the pane lies between two windows.
    pub(crate) last_end: i64,
}

impl Pane {
    #[inline]
    pub(crate) fn holds(&self, time: i64) -> bool {
        (self.start <= time) & (time < self.end)
    }

    pub(crate) fn is_in_no_window(&self) -> bool {
        self.last_end < self.first_end
    }
}

impl Grid {
    /// The most windows that one time is in.
    pub(crate) fn overlap(&self) -> i64 {
        (self.size + self.slide - 1) / self.slide
    }

    /// The earliest window that ends after `time`.
    pub(crate) fn first_ending_after(&self, time: i64) -> Window {
        self.window(self.last_edge(time, self.size) + 1)
    }

    pub(crate) fn pane_of(&self, time: i64) -> Pane {
        let (started, ended) = (self.last_edge(time, 0), self.last_edge(time, self.size));
        let (last, first) = (self.window(started), self.window(ended + 1));
        Pane {
            start: last.start.max(self.edge(ended, self.size)),
            end: first.end.min(self.edge(started + 1, 0)),
            first_end: first.end,
            last_end: last.end,
        }
    }

    fn window(&self, number: i64) -> Window {
        Window {
            start: self.edge(number, 0),
            end: self.edge(number, self.size),
        }
    }

    /// The time that lies `within` into a window.
    fn edge(&self, number: i64, within: i64) -> i64 {
        let local = number * self.slide + self.offset + within;
        let zoned = self.zone.as_ref().and_then(|zone| {
            let clock = Offset::UTC.to_datetime(Timestamp::from_millisecond(local).ok()?);
            zone.to_timestamp(clock).ok()
        });
        zoned.map_or(local, Timestamp::as_millisecond)
    }

    /// The number of the last window whose edge is at or before `time`.
    fn last_edge(&self, time: i64, within: i64) -> i64 {
        let mut number = (time - self.offset - within).div_euclid(self.slide);
        // A zone's clock is less than a slide away from UTC's, so these take a step or two.
        if self.zone.is_some() {
            while self.edge(number, within) > time {
                number -= 1;
            }
            while self.edge(number + 1, within) <= time {
                number += 1;
            }
        }
        number
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pane_is_the_longest_stretch_in_the_same_windows() {
        for (size, slide, offset) in [(10, 10, 0), (10, 4, 3), (3, 7, 1)] {
            let zone = None;
            let grid = Grid {
                size,
                slide,
                offset,
                zone,
            };
            let ends_of = |time: i64| -> Vec<i64> {
                let starts = (-20..20).map(|n| n * slide + offset);
                let holding = starts.filter(|start| (*start..start + size).contains(&time));
                holding.map(|start| start + size).collect()
            };
            for time in -25..25 {
                let (pane, ends) = (grid.pane_of(time), ends_of(time));
                assert!(pane.holds(time));
                assert!((pane.start..pane.end).all(|other| ends_of(other) == ends));
                assert!(ends_of(pane.start - 1) != ends && ends_of(pane.end) != ends);
                assert_eq!(pane.is_in_no_window(), ends.is_empty());
                if let (Some(&first), Some(&last)) = (ends.first(), ends.last()) {
                    assert_eq!((pane.first_end, pane.last_end), (first, last));
                }
            }
        }
    }
}
