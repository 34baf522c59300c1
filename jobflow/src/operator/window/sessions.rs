//! Windows that last for as long as a key's records keep coming.

use super::{Arrival, Layout, late};
use crate::operator::fold::Fold;
use crate::shell::Failure;
use crate::time::{Timeline, Window};

#[derive(Clone)]
pub(super) struct Sessions {
    pub(super) gap: i64,
    pub(super) lateness: i64,
}

impl<F: Fold> Layout<F> for Sessions {
    /// The end and the value of each session, by its start. No two touch.
    type Slot = Timeline<(i64, F::Value)>;

    /// A record at a session's very end still joins it.
    const DELAY: i64 = 1;

    #[inline(always)]
    fn add(
        &mut self,
        fold: &F,
        slot: &mut Self::Slot,
        arrival: Arrival<'_, F::Input>,
        mut emit: impl FnMut(Window, F::Value),
    ) -> Result<Option<i64>, Failure> {
        let (time, watermark) = (arrival.time, arrival.watermark);
        let (mut start, mut end) = (time, time + self.gap);
        // A session is at least a gap long, so a record touches at most two.
        let touched = |before: i64| {
            let (start, &(end, _)) = slot.last_before(before)?;
            (end >= time).then_some((start, end))
        };
        let later = touched(end + 1);
        let earlier = later.and_then(|(start, _)| touched(start));
        end = later.map_or(end, |later| later.1.max(end));
        if end + self.lateness <= watermark {
            return Err(late(time, watermark));
        }
        let first = earlier.or(later).map(|session| session.0);
        match first.and_then(|first| Some((first, slot.get_mut(first)?))) {
            None => slot.insert(start, (end, fold.start(arrival.record, time)?)),
            Some((first, session)) => {
                fold.add(&mut session.1, arrival.record, time)?;
                session.0 = end;
                start = start.min(first);
                if (start < first || earlier.is_some())
                    && let Some((_, mut value)) = slot.remove(first)
                {
                    if let Some((_, bridged)) = later.and_then(|later| slot.remove(later.0)) {
                        fold.merge(&mut value, bridged);
                    }
                    slot.insert(start, (end, value));
                }
            }
        }
        if end > watermark {
            return Ok(Some(end));
        }
        if let Some((_, value)) = slot.get_mut(start) {
            emit(Window { start, end }, value.clone());
        }
        Ok(Some(end + self.lateness))
    }

    #[inline(always)]
    fn fire(
        &mut self,
        _: &F,
        slot: &mut Self::Slot,
        time: i64,
        mut emit: impl FnMut(Window, F::Value),
    ) {
        if self.lateness > 0
            && let Some((start, (end, value))) = slot.last_before(time)
            && *end == time
        {
            emit(Window { start, end: time }, value.clone());
        }
        while let Some((start, &(end, _))) = slot.first()
            && end + self.lateness <= time
            && let Some((_, value)) = slot.pop_first()
        {
            if end == time {
                emit(Window { start, end }, value);
            }
        }
    }

    #[inline(always)]
    fn due_after(&mut self, slot: &Self::Slot, time: i64) -> Option<i64> {
        let (_, &(first_end, _)) = slot.first()?;
        if first_end > time {
            return Some(first_end);
        }
        let open = slot
            .last_before(time + 1)
            .filter(|(_, (end, _))| *end > time);
        let firing = open.or_else(|| slot.first_from(time + 1));
        let firing = firing.map_or(i64::MAX, |(_, (end, _))| *end);
        Some(firing.min(first_end + self.lateness))
    }
}
