//! Which rows of a batch go to which subtask: worked out once, and applied to each column.

use wide::{CmpEq, i16x8};

use super::selection::write_rows;
use super::{KeyGroup, column_for, owner_of};

/// Up to this many subtasks, picking out the rows of each is quicker than sorting the rows.
const FEW_SUBTASKS: usize = 16;

pub(super) struct Deal {
    /// Every row exactly once, those of the first subtask first.
    order: Vec<u32>,
    /// Where each subtask's rows end in `order`.
    ends: Vec<usize>,
}

impl Deal {
    pub(super) fn new(mut groups: Vec<KeyGroup>, subtasks: usize) -> Self {
        assert!(u32::try_from(groups.len() + 8).is_ok());
        groups
            .iter_mut()
            .for_each(|group| *group = owner_of(*group, subtasks));
        match subtasks <= FEW_SUBTASKS {
            true => Deal::picked(&groups, subtasks),
            false => Deal::sorted(&groups, subtasks),
        }
    }

    fn picked(owners: &[u16], subtasks: usize) -> Self {
        let (mut order, mut end) = (vec![0; owners.len() + 8], 0);
        let pick = |subtask: i16| {
            let is_own = |owners: [u16; 8]| {
                let owners = i16x8::new(owners.map(u16::cast_signed));
                owners.cmp_eq(i16x8::splat(subtask)).move_mask() as u8
            };
            end += write_rows(owners, is_own, &mut order[end..]);
            end
        };
        let ends = (0..subtasks as i16).map(pick).collect();
        order.truncate(end);
        Deal { order, ends }
    }

    fn sorted(owners: &[u16], subtasks: usize) -> Self {
        let mut order = vec![0; owners.len()];
        // A counting sort: each subtask's size, then its start, which its rows move to its end.
        let mut ends = vec![0; subtasks];
        for &owner in owners {
            ends[usize::from(owner)] += 1;
        }
        let mut start = 0;
        for place in &mut ends {
            start += std::mem::replace(place, start);
        }
        for (row, &owner) in (0..).zip(owners) {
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
            let mut part = column_for(rows.len());
            part.extend(rows.iter().map(take));
            part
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
        for (length, subtasks) in [
            (0, 2),
            (1, 3),
            (100, 2),
            (100, 7),
            (99, 17),
            (5, KEY_GROUPS),
        ] {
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
