//! Which rows of a batch go to which subtask: worked out once, and applied to each column.

use super::{KeyGroup, owner_of};

pub(super) struct Deal {
    /// Every row exactly once, those of the first subtask first.
    order: Vec<u32>,
    /// Where each subtask's rows end in `order`.
    ends: Vec<usize>,
}

impl Deal {
    pub(super) fn new(mut groups: Vec<KeyGroup>, subtasks: usize) -> Self {
        let mut order = vec![0; groups.len()];
        let rows = 0..u32::try_from(groups.len()).expect("a batch is far below 2^32 rows");
        groups
            .iter_mut()
            .for_each(|group| *group = owner_of(*group, subtasks));
        // A counting sort: each subtask's size, then its start, which its rows move to its end.
        let mut ends = vec![0; subtasks];
        for &owner in &groups {
            ends[usize::from(owner)] += 1;
        }
        let mut start = 0;
        for place in &mut ends {
            start += std::mem::replace(place, start);
        }
        for (row, &owner) in rows.zip(&groups) {
            let place = &mut ends[usize::from(owner)];
            order[*place] = row;
            *place += 1;
        }
        Deal { order, ends }
    }

    /// A part for each subtask. Those of an empty side column are empty.
    pub(super) fn apply<T>(&self, mut rows: Vec<T>) -> Vec<Vec<T>> {
        if rows.is_empty() {
            return self.ends.iter().map(|_| Vec::new()).collect();
        }
        assert_eq!(rows.len(), self.order.len());
        // Against pushing each row to its part, this gains 7% on the `keyed` benchmark.
        // SAFETY: a shorter length is always valid. From here on a panic can only leak rows.
        unsafe { rows.set_len(0) };
        let all = rows.as_ptr();
        // SAFETY: `order` holds each index below the former length once, so each row is moved once.
        let take = |&row: &u32| unsafe { all.add(row as usize).read() };
        let mut start = 0;
        let part = |&end: &usize| {
            let rows = &self.order[std::mem::replace(&mut start, end)..end];
            rows.iter().map(take).collect()
        };
        self.ends.iter().map(part).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::KEY_GROUPS;

    #[test]
    fn each_row_goes_to_its_owner_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for (length, subtasks) in [(0, 2), (1, 3), (100, 2), (100, 7), (5, KEY_GROUPS)] {
            let groups: Vec<_> = (0..length).map(|_| random.u16(..1024)).collect();
            let mut expected = vec![Vec::new(); subtasks];
            for (row, &group) in groups.iter().enumerate() {
                expected[usize::from(owner_of(group, subtasks))].push(row.to_string());
            }
            let rows = (0..length).map(|row| row.to_string()).collect();
            assert_eq!(Deal::new(groups, subtasks).apply(rows), expected);
        }
    }
}
