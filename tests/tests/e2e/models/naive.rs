//! Windows done the slow and obvious way: each keeps its own events, and the watermark is looked at
//! before every event.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jobflow::Window;

use super::feed::{Arrival, Event, Stage};
use super::{Expected, Loss};

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Grid {
        size: i64,
        slide: i64,
        offset: i64,
    },
    /// One starts on each day.
    Days {
        size: i64,
        zone: &'static str,
    },
    Sessions {
        gap: i64,
    },
    Records {
        size: i64,
        slide: i64,
    },
}

/// One firing of a window.
#[derive(Clone)]
pub(super) struct Group {
    pub(super) key: u8,
    pub(super) window: Window,
    /// In the order of their arrival, but for sessions that have merged.
    pub(super) events: Vec<Event>,
}

pub(super) struct Model<'a> {
    pub(super) shape: Shape,
    pub(super) lateness: i64,
    /// Whether the operator has a closure that each event goes through.
    pub(super) lifts: bool,
    pub(super) expected: &'a mut Expected,
}

impl Model<'_> {
    pub(super) fn groups(mut self, arrivals: &[Arrival]) -> Vec<Group> {
        match self.shape {
            Shape::Records { size, slide } => self.by_number(arrivals, size, slide),
            _ => self.by_time(arrivals),
        }
    }

    /// Gives an event its outcome, and says whether it goes into its windows.
    fn admit(&mut self, event: &Event, is_in_a_window: bool, is_late: bool) -> bool {
        let id = event.id;
        if !is_in_a_window {
            self.expected.filtered += 1;
        } else if is_late {
            self.expected.losses.push(Loss::Late { id });
        } else if self.lifts && event.fails_in == Some(Stage::Closure) {
            self.expected.losses.push(Loss::Failed { id });
        } else {
            self.expected.ok += 1;
            return true;
        }
        false
    }

    fn by_time(&mut self, arrivals: &[Arrival]) -> Vec<Group> {
        let (shape, lateness) = (self.shape, self.lateness);
        // With whether each has an event that it has not fired for.
        let mut open = BTreeMap::<(u8, Window), (Vec<Event>, bool)>::new();
        let mut fired = Vec::new();
        let mut advance = |open: &mut BTreeMap<_, (Vec<Event>, bool)>, watermark| {
            open.retain(|&(key, window), (events, is_new)| {
                if shape.due(window) <= watermark && std::mem::take(is_new) {
                    let events = events.clone();
                    fired.push(Group {
                        key,
                        window,
                        events,
                    });
                }
                shape.due(window) + lateness > watermark
            });
        };
        let mut reached = i64::MIN;
        for &Arrival { event, watermark } in arrivals {
            if watermark > reached {
                advance(&mut open, watermark);
                reached = watermark;
            }
            let mut windows = shape.windows_of(event.time);
            let mut merged = Vec::new();
            if let Shape::Sessions { .. } = shape {
                let own = windows[0];
                for &(key, other) in open.keys() {
                    if key == event.key && other.start <= own.end && own.start <= other.end {
                        windows[0].start = windows[0].start.min(other.start);
                        windows[0].end = windows[0].end.max(other.end);
                        merged.push((key, other));
                    }
                }
            }
            let is_in_a_window = !windows.is_empty();
            windows.retain(|&window| shape.due(window) + lateness > watermark);
            if !self.admit(&event, is_in_a_window, windows.is_empty()) {
                continue;
            }
            let earlier = Vec::from_iter(merged.iter().flat_map(|old| open.remove(old).unwrap().0));
            for &window in &windows {
                let (events, is_new) = open.entry((event.key, window)).or_default();
                events.extend(earlier.iter().chain([&event]));
                *is_new = true;
            }
            if windows.iter().any(|&window| shape.due(window) <= watermark) {
                advance(&mut open, watermark);
            }
        }
        advance(&mut open, i64::MAX);
        fired
    }

    fn by_number(&mut self, arrivals: &[Arrival], size: i64, slide: i64) -> Vec<Group> {
        let mut by_key = BTreeMap::<u8, Vec<Event>>::new();
        for &Arrival { event, .. } in arrivals {
            let events = by_key.entry(event.key).or_default();
            // Between two windows an event only takes its number, and meets no closure.
            let is_between = slide - events.len() as i64 % slide > size;
            self.expected.ok += u64::from(is_between);
            if is_between || self.admit(&event, true, false) {
                events.push(event);
            }
        }
        let mut fired = Vec::new();
        for (key, events) in by_key {
            let count = events.len() as i64;
            for full_end in (slide..count + slide).step_by(slide as usize) {
                let (start, end) = ((full_end - size).max(0), full_end.min(count));
                if start < end {
                    let window = Window { start, end };
                    let events = events[start as usize..end as usize].to_vec();
                    fired.push(Group {
                        key,
                        window,
                        events,
                    });
                }
            }
        }
        fired
    }
}

impl Shape {
    /// The watermark that fires a window. An event at a session's very end still joins it.
    fn due(self, window: Window) -> i64 {
        match self {
            Shape::Sessions { .. } => window.end,
            _ => window.end - 1,
        }
    }

    fn windows_of(self, time: i64) -> Vec<Window> {
        let from = |start, size| Window {
            start,
            end: start + size,
        };
        match self {
            Shape::Grid {
                size,
                slide,
                offset,
            } => (time - size + 1..=time)
                .filter(|start| (start - offset) % slide == 0)
                .map(|start| from(start, size))
                .collect(),
            Shape::Days { size, zone } => {
                let local = Timestamp::from_millisecond(time)
                    .unwrap()
                    .in_tz(zone)
                    .unwrap();
                let midnight = |days_on: i64| {
                    let date = local.date() + jiff::Span::new().days(days_on);
                    date.in_tz(zone).unwrap().timestamp().as_millisecond()
                };
                let window = |back: i64| Window {
                    start: midnight(-back),
                    end: midnight(size - back),
                };
                (0..size).map(window).collect()
            }
            Shape::Sessions { gap } => vec![from(time, gap)],
            Shape::Records { .. } => unreachable!("they do not go by time"),
        }
    }
}
