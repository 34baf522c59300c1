//! Which process runs which subtask.

/// Subtasks are dealt to the processes in turn, so that an operator with few still spreads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spread {
    /// This one.
    pub(crate) process: usize,
    pub(crate) processes: usize,
}

impl Spread {
    pub(crate) const ALONE: Spread = Spread {
        process: 0,
        processes: 1,
    };

    pub(crate) fn is_local(self, subtask: usize) -> bool {
        subtask % self.processes == self.process
    }

    /// How many of an operator's subtasks run here.
    pub(crate) fn count_local(self, subtasks: usize) -> usize {
        subtasks
            .saturating_sub(self.process)
            .div_ceil(self.processes)
    }

    /// The processes that have any of an operator's subtasks.
    pub(crate) fn among(self, subtasks: usize) -> Spread {
        let processes = self.processes.min(subtasks);
        Spread { processes, ..self }
    }

    pub(crate) fn is_cluster(self) -> bool {
        self.processes > 1
    }
}

impl Default for Spread {
    fn default() -> Self {
        Spread::ALONE
    }
}
