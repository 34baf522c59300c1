//! Readying an attempt at a flow, for any host. Nothing is changed until the inputs, the state and
//! the outputs of all flows that start together have been checked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use super::basis::{Basis, Origin, id_of, new_id};
use super::connectors::ask;
use super::redrive::{Standing, mark_redriven};
use super::{Connectors, Coordinator, History, Home, ResumeReport, Run, StartError, events};
use crate::checkpoint::{Checkpoint, Inheritance, SavedState, Stage, Thoroughness};
use crate::connector::{ConnectorError, SinkStart};
use crate::operator::Fatal;
use crate::operator::source::Split;
use crate::plan::{Plan, Work};
use crate::record::stable_hash;
use crate::shell::crash::{Footing, Inquiry, Witness};
use crate::task::{FlowRun, Inputs};

/// A flow that has been checked.
pub(crate) struct Opening {
    pub(super) plan: Plan,
    pub(super) basis: Basis,
    inheritance: Inheritance,
    pub(super) splits: Vec<Vec<Split>>,
    /// By their names.
    sink_ids: BTreeMap<String, String>,
    /// That of the last checkpoint in the store, once the flow is open.
    number: u64,
    overwrite: bool,
    attempt: String,
    /// It is resumed only to redrive letters, and reads nothing but its tables.
    is_errand: bool,
}

/// A flow that is ready for its tasks.
pub(crate) struct Attempt {
    pub(crate) flow: Arc<FlowRun>,
    pub(crate) coordinator: Coordinator,
    /// What each sink was told.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "for clusters"))]
    pub(super) sink_starts: Vec<SinkStart>,
}

impl Opening {
    /// For the flows of a job that starts.
    pub(super) fn all(
        run: &Run,
        plans: Vec<Plan>,
        homes: &[Home],
    ) -> Result<Vec<Self>, StartError> {
        let named: Vec<(&str, &Home)> = plans.iter().map(|plan| &*plan.flow).zip(homes).collect();
        let bases = Basis::choose(run, &named)?;
        // Inputs first, so that a mistyped path leaves no output folder behind.
        let open = |((plan, basis), home)| Opening::with_inputs(run, plan, basis, home, false);
        let openings: Vec<Self> = plans
            .into_iter()
            .zip(bases)
            .zip(homes)
            .map(open)
            .collect::<Result<_, _>>()?;
        openings.iter().try_for_each(Opening::start_sinks)?;
        Ok(openings)
    }

    /// For one flow, from its last checkpoint if it has one. It is the caller that retires the
    /// connectors, or hands them over.
    pub(crate) fn one(
        run: &Run,
        plan: Plan,
        home: &Home,
    ) -> (Result<Self, StartError>, Connectors) {
        let connectors = Connectors::of(&plan);
        let open = || {
            let basis = Basis::latest(run, &plan.flow, home)?;
            let opening = Opening::with_inputs(run, plan, basis, home, false)?;
            opening.start_sinks().map(|()| opening)
        };
        (open(), connectors)
    }

    pub(super) fn with_inputs(
        run: &Run,
        plan: Plan,
        basis: Basis,
        home: &Home,
        is_errand: bool,
    ) -> Result<Self, StartError> {
        let saved = &basis.checkpoint;
        // Only a misfit is dropped, and it may show in a single key.
        let thoroughness = match run.dropped_states.is_empty() {
            true => Thoroughness::SAMPLE,
            false => Thoroughness::FULL,
        };
        let inheritance = Inheritance::of(&saved.operators, &plan, thoroughness);
        let sink_id = |(operator, _): (usize, _)| {
            let state = inheritance.states[operator].as_ref();
            let id = state.and_then(|(name, _)| saved.sinks.get(name).cloned());
            let name = plan.operators[operator].name.clone();
            // The same in each attempt, so that a new sink finds what an earlier one left open.
            let first_id = || id_of(stable_hash(&(&saved.lineage, saved.time, &name)));
            (name.clone(), id.unwrap_or_else(first_id))
        };
        let listed = home.checkpoints.list()?;
        let highest = listed.first().map_or(0, |listed| listed.number);
        let mut opening = Opening {
            sink_ids: plan.sinks().map(sink_id).collect(),
            number: saved.number.max(highest) + u64::from(basis.origin != Origin::Store),
            inheritance,
            splits: vec![Vec::new(); plan.nodes.len()],
            overwrite: run.overwrite,
            attempt: new_id(),
            is_errand,
            plan,
            basis,
        };
        for node in 0..opening.plan.nodes.len() {
            opening.splits[node] = opening.find_splits(node)?;
        }
        let misfits = std::mem::take(&mut opening.inheritance.misfits).into_iter();
        let (dropped, misfits): (Vec<_>, Vec<_>) =
            misfits.partition(|misfit| run.dropped_states.contains(&misfit.operator));
        if !misfits.is_empty() {
            let flow = opening.plan.flow;
            return Err(StartError::State { flow, misfits });
        }
        let notes = dropped
            .iter()
            .map(|misfit| format!("dropped the state of {misfit}"));
        opening.basis.notes.extend(notes);
        Ok(opening)
    }

    fn find_splits(&mut self, node: usize) -> Result<Vec<Split>, StartError> {
        let operator = self.plan.nodes[node].operator;
        let Work::Source(source) = &self.plan.nodes[node].work else {
            return Ok(Vec::new());
        };
        if let Some((_, state)) = &self.inheritance.states[operator] {
            let resume = || {
                let mut splits = Split::all_in(&state.parts)?;
                let is_read = self.plan.setups[node].feeds_a_table
                    && splits.iter().any(|split| !split.has_ended);
                if self.is_errand && !is_read {
                    return Ok(splits);
                }
                // Where nothing can be read again, there are no positions to keep to.
                match splits.iter().any(|split| split.replays) {
                    true => source.resume(&mut splits).map(|()| splits),
                    false => source.splits(self.plan.parallelism_of(node)),
                }
            };
            match ask(resume) {
                Ok(splits) => return Ok(splits),
                Err(fatal @ Fatal::Unavailable(_)) => return Err(self.refusal(operator, fatal)),
                Err(fatal) => {
                    let reason = fatal.into_failure().describe().to_string();
                    self.inheritance.refuse(operator, reason);
                }
            }
        }
        self.ask(operator, || source.splits(self.plan.parallelism_of(node)))
    }

    fn sink_start(&self, operator: usize) -> SinkStart {
        let (checkpoint, state) = (&self.basis.checkpoint, &self.inheritance.states[operator]);
        SinkStart {
            overwrite: self.overwrite,
            lineage: checkpoint.lineage.clone(),
            id: self.sink_ids[&self.plan.operators[operator].name].clone(),
            attempt: self.attempt.clone(),
            is_new: state.is_none(),
            checkpoint: (checkpoint.stage != Stage::Started).then_some(checkpoint.number),
            next_checkpoint: self.number + 1,
            is_savepoint: self.basis.origin == Origin::Savepoint,
        }
    }

    pub(super) fn start_sinks(&self) -> Result<(), StartError> {
        let mut sinks = self.plan.sinks();
        sinks.try_for_each(|(operator, sink)| {
            self.ask(operator, || sink.start(&self.sink_start(operator)))
        })
    }

    fn ask<R>(
        &self,
        operator: usize,
        call: impl FnOnce() -> Result<R, ConnectorError>,
    ) -> Result<R, StartError> {
        ask(call).map_err(|fatal| self.refusal(operator, fatal))
    }

    fn refusal(&self, operator: usize, fatal: Fatal) -> StartError {
        StartError::Connector {
            flow: self.plan.flow.clone(),
            site: Box::new(self.plan.operators[operator].site.clone()),
            is_outage: matches!(fatal, Fatal::Unavailable(_)),
            failure: Box::new(fatal.into_failure().describe()),
        }
    }

    pub(super) fn standings(&self) -> Vec<Standing> {
        let states = self.inheritance.states.iter();
        Standing::of_all(&self.plan, states.map(|state| Some(&state.as_ref()?.1)))
    }

    pub(crate) fn workers(&self) -> usize {
        self.plan.threads()
    }

    /// Brings the sinks and the letters back to the checkpoint.
    pub(crate) fn open(
        mut self,
        run: &Run,
        home: &Home,
        history: &History,
        wakers: Vec<Waker>,
    ) -> Result<Attempt, StartError> {
        for (operator, sink) in self.plan.sinks() {
            let state = self.inheritance.states[operator].as_ref();
            let prepared = state.map_or(&[][..], |(_, state)| &state.prepared);
            self.ask(operator, || {
                sink.recover(&self.sink_start(operator), prepared)
            })?;
        }
        let sinks = self.plan.sinks();
        let sink_starts = sinks
            .map(|(operator, _)| self.sink_start(operator))
            .collect();
        let (origin, checkpoint) = (self.basis.origin, &mut self.basis.checkpoint);
        let letters = home.letters.run(&self.plan.flow, checkpoint.run.clone());
        letters.start()?;
        // A letter whose record will not be read again is all that is left of it.
        let is_read_again = origin == Origin::Store && checkpoint.cuts_later_letters();
        checkpoint.letters = letters.rewind(is_read_again.then_some(&checkpoint.letters))?;
        let resumed = (checkpoint.stage != Stage::Started)
            .then(|| ResumeReport::of(checkpoint, origin == Origin::Savepoint));
        let notes = history.note_start(resumed.clone(), std::mem::take(&mut self.basis.notes));
        let checkpoint = self.store_start(home)?;
        letters.forget_empty_runs()?;
        home.take_up()?;
        history.events().can_resume = checkpoint.can_resume;
        mark_redriven(&checkpoint, &letters)?;
        let standings = self.standings();

        let parts = |state: Option<_>| {
            state.map_or_else(Vec::new, |(_, state): (String, SavedState)| state.parts)
        };
        self.plan.belongs_to(&checkpoint.lineage);
        let latencies = history.events().latencies.clone();
        let inputs = Inputs {
            latencies,
            inquiry: (run.witness).map(|witness| self.inquiry(witness, &checkpoint)),
            sla: history.events().sla.clone(),
            segments: letters.segments_to_write(),
            splits: self.splits,
            counts: self.inheritance.counts,
            tallies: self.inheritance.tallies,
            states: self.inheritance.states.into_iter().map(parts).collect(),
        };
        history.note_states(inputs.states.iter().map(Vec::as_slice));
        let (notify, notices) = crossbeam_channel::unbounded();
        let flow = Arc::new(FlowRun::new(
            run.info.name,
            self.plan,
            inputs,
            letters,
            wakers,
            notify,
        ));
        events::started(&flow, resumed.as_ref());
        notes.iter().for_each(|note| events::noted(&flow, note));
        recall_examples(&flow);
        if !checkpoint.inherited_letters.is_empty() {
            flow.board.note_letter();
        }
        let coordinator = Coordinator::new(
            flow.clone(),
            notices,
            (checkpoint, standings),
            home.checkpoints.clone(),
            history.clone(),
            run.stop_deadline,
        );
        Ok(Attempt {
            flow,
            coordinator,
            sink_starts,
        })
    }

    fn inquiry(&self, witness: &'static Witness, checkpoint: &Checkpoint) -> Arc<Inquiry> {
        let footing = Footing {
            start: self.plan.records_read(&self.inheritance.counts),
            is_bounded: self.plan.is_bounded(),
            can_resume: checkpoint.can_resume,
            replays: checkpoint.replays,
            ..Footing::default()
        };
        Inquiry::open(witness, &self.plan.flow, footing)
    }

    /// Stores the first checkpoint of a new run. Returns the last one, without its state.
    fn store_start(&mut self, home: &Home) -> Result<Checkpoint, StartError> {
        let (plan, checkpoint) = (&self.plan, &mut self.basis.checkpoint);
        let replays = |node: usize| self.splits[node].iter().all(|split| split.replays);
        checkpoint.replays = plan.sources().all(replays);
        checkpoint.can_resume = plan
            .sources()
            .all(|node| replays(node) || plan.setups[node].is_endless);
        checkpoint.number = self.number;
        if self.basis.origin != Origin::Store {
            if self.basis.origin == Origin::Savepoint && checkpoint.stage == Stage::Finished {
                checkpoint.stage = Stage::Running;
            }
            // The sinks have just committed these.
            checkpoint.forget_commits();
            // What is before it belongs to another run, and cannot stand in for it.
            home.checkpoints.write(checkpoint, true)?;
            home.checkpoints.remove_all_but(1)?;
        }
        checkpoint.operators = Vec::new();
        checkpoint.sinks = self.sink_ids.clone();
        Ok(checkpoint.clone())
    }
}

/// Finds, among the letters from before this attempt, one to show for each operator.
fn recall_examples(flow: &FlowRun) {
    // There may be millions, and a report is complete without an example.
    const MOST_READ: usize = 2000;
    if flow.earlier_counts.iter().any(|counts| counts.dead > 0) {
        for letter in flow.letters.at_a_glance().take(MOST_READ) {
            if let Some(operator) = flow
                .labels
                .iter()
                .position(|label| label.name == letter.operator)
            {
                flow.examples[operator].get_or_init(|| letter);
            }
        }
    }
}
