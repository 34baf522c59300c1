//! A list that grows a page at a time, so that growing never moves much, or holds much in reserve.

use std::hint::select_unpredictable;
use std::mem;

use crate::record::prefetch;

/// A place in [`Pages`].
pub(crate) type Id = u32;

/// A place that never holds anything.
pub(crate) const NOWHERE: Id = Id::MAX;

pub(crate) const PAGE: usize = 4096;

pub(crate) struct Pages<T> {
    /// There is always one, and the last is never full.
    pages: Vec<Vec<T>>,
    /// Those before this one have been dropped.
    first: usize,
    /// The memory of one of those, for the next page.
    spare: Vec<T>,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Pages {
            pages: vec![Vec::new()],
            first: 0,
            spare: Vec::new(),
        }
    }
}

impl<T> Pages<T> {
    /// The first place that has not been dropped.
    #[inline(always)]
    pub(crate) fn start(&self) -> Id {
        (self.first * PAGE) as Id
    }

    /// The place that is filled next.
    #[inline(always)]
    pub(crate) fn end(&self) -> Id {
        let last = self.pages.len() - 1;
        (last * PAGE + self.pages[last].len()) as Id
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: Id) -> Option<&T> {
        self.pages.get(id as usize / PAGE)?.get(id as usize % PAGE)
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        let page = self.pages.get_mut(id as usize / PAGE)?;
        page.get_mut(id as usize % PAGE)
    }

    /// For prefetching. It takes any place, with no branch to guess.
    #[inline(always)]
    pub(crate) fn address(&self, id: Id) -> *const T {
        let number = id as usize / PAGE;
        let number = select_unpredictable(number < self.pages.len(), number, 0);
        self.pages[number].as_ptr().wrapping_add(id as usize % PAGE)
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, id: Id) {
        prefetch(self.address(id));
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, value: T) -> Id {
        let last = self.pages.len() - 1;
        let page = &mut self.pages[last];
        let id = (last * PAGE + page.len()) as Id;
        page.push(value);
        if page.len() == PAGE {
            self.add_page(PAGE);
        }
        id
    }

    #[cold]
    fn add_page(&mut self, capacity: usize) {
        let fits = self.pages.len() < NOWHERE as usize / PAGE;
        assert!(fits, "one subtask cannot keep more than 2^32 entries");
        self.spare.reserve_exact(capacity);
        self.pages.push(mem::take(&mut self.spare));
    }

    /// Drops the first page. If that is not full, its other places are never used.
    pub(crate) fn drop_page(&mut self) {
        self.spare = mem::take(&mut self.pages[self.first]);
        self.spare.clear();
        self.first += 1;
        if self.first == self.pages.len() {
            self.add_page(0);
        }
    }

    pub(crate) fn into_pages(self) -> impl Iterator<Item = Vec<T>> {
        self.pages.into_iter().skip(self.first)
    }
}
