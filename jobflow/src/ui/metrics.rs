//! A report as Prometheus text. Every label's value is a name from the program or a subtask's number.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{
    DescriptorEncoder, EncodeMetric, MetricEncoder, NoLabelSet, prometheus_text,
};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::reply::{Answer, Refusal, Reply};
use crate::runtime::{
    FlowReport, LatencyReport, LoadReport, OperatorReport, Phase, Report, SubtaskReport,
};
use crate::shell::BreakerState;

type Labels = Vec<(&'static str, String)>;

/// Things of one kind, each with the labels that tell it from the others.
type Rows<T> = Vec<(Labels, T)>;

pub(super) fn answer(report: Report) -> Answer {
    let (mut registry, mut text) = (Registry::with_prefix("jobflow"), String::new());
    registry.register_collector(Box::new(Metrics(report)));
    prometheus_text::encode(&mut text, &registry).map_err(Refusal::failure)?;
    Ok(Reply::new("text/plain; version=0.0.4; charset=utf-8", text))
}

#[derive(Debug)]
struct Metrics(Report);

impl Collector for Metrics {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let (out, report) = (&mut Page(encoder), &self.0);
        let job = vec![(Labels::new(), report)];
        // Prometheus gives each series a `job` of its own.
        let named = within(&job, "name", |job| [(&job.job, ())]);
        out.gauge(&named, "job_info", "The job's name", |()| Some(1u64))?;
        let flows = within(&job, "flow", |job| {
            job.flows.iter().map(|it| (&it.name, it))
        });
        out.flows(&flows)?;
        out.checkpoints(&flows)?;
        let operators = within(&flows, "operator", |flow| {
            flow.operators.iter().map(|it| (&it.name, it))
        });
        out.operators(&operators)?;
        out.subtasks(&within(&operators, "subtask", |it| {
            it.subtasks.iter().enumerate()
        }))?;
        let chains = within(&flows, "chain", |flow| {
            flow.chains
                .iter()
                .enumerate()
                .map(move |(index, it)| (index, (flow, it)))
        });
        let chains = within(&chains, "operator", |(flow, chain)| {
            (chain.operators.first()).map(|&head| (&flow.operators[head].name, chain))
        });
        out.loads(&within(&chains, "subtask", |it| {
            it.subtasks.iter().enumerate()
        }))
    }
}

/// The parts of each row, with one more label.
fn within<T: Copy, N: ToString, U, I: IntoIterator<Item = (N, U)>>(
    rows: &Rows<T>,
    label: &'static str,
    parts: impl Fn(T) -> I,
) -> Rows<U> {
    let parts = rows.iter().flat_map(|(labels, row)| {
        let labelled = move |(name, part): (N, U)| {
            ([&labels[..], &[(label, name.to_string())]].concat(), part)
        };
        parts(*row).into_iter().map(labelled)
    });
    parts.collect()
}

fn seconds(millis: i64) -> f64 {
    millis as f64 / 1000.0
}

struct Page<'a>(DescriptorEncoder<'a>);

#[rustfmt::skip] // A line for each metric.
impl Page<'_> {
    fn flows(&mut self, all: &Rows<&FlowReport>) -> fmt::Result {
        self.flag(all, "flow_healthy", "Whether the flow is healthy", |it| it.health.is_healthy)?;
        self.flag(all, "flow_running", "Whether it is at work, idle or paused", |it| it.phase == Phase::Running)?;
        self.flag(all, "flow_paused", "Whether it is paused", |it| it.is_paused)?;
        self.gauge(all, "flow_outages", "Servers that it waits for", |it| Some(it.outages.len()))?;
        self.gauge(all, "flow_progress_ratio", "The share of its input that it has read", |it| it.progress)?;
        self.gauge(all, "flow_watermark_timestamp_seconds", "Its least watermark", |it| it.watermark.as_ref()?.time.map(seconds))?;
        self.counter(all, "flow_restarts", "Restarts after a failure", |it| Some(it.restarts.last().map_or(0, |last| last.number)))?;
        self.counter(all, "flow_sla_records", "Records measured against its SLA", |it| Some(it.sla?.records))?;
        self.counter(all, "flow_sla_breaches", "Records that took longer than its SLA", |it| Some(it.sla?.breaches))?;
        self.family(all, "flow_latency_seconds", "How long sampled records took to the end of a stream", |it| Some(Histogram(&it.latency)))
    }

    fn checkpoints(&mut self, all: &Rows<&FlowReport>) -> fmt::Result {
        self.counter(all, "checkpoints", "Checkpoints taken", |it| Some(it.checkpoints.count))?;
        self.counter(all, "checkpoint_seconds", "Time spent on checkpoints", |it| Some(it.checkpoints.seconds))?;
        self.gauge(all, "last_checkpoint_timestamp_seconds", "When the last was taken", |it| it.checkpoints.latest_time.map(seconds))?;
        self.gauge(all, "last_checkpoint_duration_seconds", "Time spent on the last", |it| Some(it.checkpoints.recent.last()?.seconds))?;
        self.gauge(all, "last_checkpoint_size_bytes", "The size of the last", |it| Some(it.checkpoints.recent.last()?.bytes))
    }

    fn operators(&mut self, all: &Rows<&OperatorReport>) -> fmt::Result {
        use BreakerState::{Closed, HalfOpen, Open};
        let outcomes = within(all, "outcome", |&OperatorReport { counts, .. }| {
            [("ok", counts.ok), ("filtered", counts.filtered), ("skipped", counts.skipped), ("dead", counts.dead)]
        });
        let breakers = within(all, "state", |it| {
            let states = |now: BreakerState| [("closed", now == Closed), ("half_open", now == HalfOpen), ("open", now == Open)];
            it.breaker.into_iter().flat_map(states)
        });
        let own = within(all, "name", |it| &it.counters);
        self.counter(all, "records_in", "Records that reached the operator", |it| Some(it.counts.input))?;
        self.counter(&outcomes, "records", "Records by their outcome", Some)?;
        self.gauge(all, "records_pending", "Records with no outcome yet", |it| Some(it.counts.pending))?;
        self.counter(all, "retries", "Calls that failed and were made again", |it| Some(it.counts.retries))?;
        self.counter(all, "fallbacks", "Records for which a fallback answered", |it| Some(it.counts.fallbacks))?;
        self.counter(all, "missed_ticks", "Ticks that a polling source left out", |it| Some(it.counts.missed_ticks))?;
        self.gauge(all, "state_size_bytes", "The size of its state in the last checkpoint", |it| Some(it.state_bytes))?;
        self.gauge(all, "state_keys", "The keys of its state in the last checkpoint", |it| Some(it.state_keys))?;
        self.gauge(all, "watermark_timestamp_seconds", "Its watermark", |it| it.watermark.map(seconds))?;
        self.flag(&breakers, "breaker_state", "Whether its breaker is in this state", |is_so| is_so)?;
        self.counter(&own, "user_events", "What its closures have counted", |&count| Some(count))
    }

    fn subtasks(&mut self, all: &Rows<&SubtaskReport>) -> fmt::Result {
        self.counter(all, "subtask_records_in", "Records that reached the subtask", |it| Some(it.input))
    }

    fn loads(&mut self, all: &Rows<&LoadReport>) -> fmt::Result {
        self.counter(all, "chain_busy_seconds", "Time at work", |it| Some(it.busy_seconds))?;
        self.counter(all, "chain_blocked_seconds", "Time under backpressure", |it| Some(it.blocked_seconds))
    }
}

impl Page<'_> {
    fn counter<T: Copy, N>(
        &mut self,
        rows: &Rows<T>,
        name: &str,
        help: &str,
        value: impl Fn(T) -> Option<N>,
    ) -> fmt::Result
    where
        ConstCounter<N>: EncodeMetric,
    {
        self.family(rows, name, help, |row| value(row).map(ConstCounter::new))
    }

    fn gauge<T: Copy, N>(
        &mut self,
        rows: &Rows<T>,
        name: &str,
        help: &str,
        value: impl Fn(T) -> Option<N>,
    ) -> fmt::Result
    where
        ConstGauge<N>: EncodeMetric,
    {
        self.family(rows, name, help, |row| value(row).map(ConstGauge::new))
    }

    fn flag<T: Copy>(
        &mut self,
        rows: &Rows<T>,
        name: &str,
        help: &str,
        is_so: impl Fn(T) -> bool,
    ) -> fmt::Result {
        self.gauge(rows, name, help, |row| Some(u64::from(is_so(row))))
    }

    /// One with no series is left out.
    fn family<T: Copy, M: EncodeMetric>(
        &mut self,
        rows: &Rows<T>,
        name: &str,
        help: &str,
        metric: impl Fn(T) -> Option<M>,
    ) -> fmt::Result {
        let mut series = (rows
            .iter()
            .filter_map(|(labels, row)| Some((labels, metric(*row)?))))
        .peekable();
        let Some(kind) = series.peek().map(|(_, metric)| metric.metric_type()) else {
            return Ok(());
        };
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        series.try_for_each(|(labels, metric)| metric.encode(family.encode_family(labels)?))
    }
}

struct Histogram<'a>(&'a LatencyReport);

impl EncodeMetric for Histogram<'_> {
    fn encode(&self, mut encoder: MetricEncoder<'_>) -> fmt::Result {
        let (latency, mut below) = (self.0, 0);
        let totals = (latency.buckets.iter().copied()).chain([(f64::INFINITY, latency.count)]);
        // The encoder adds them up again.
        let alone = |(limit, total)| (limit, total - std::mem::replace(&mut below, total));
        let buckets: Vec<(f64, u64)> = totals.map(alone).collect();
        encoder.encode_histogram::<NoLabelSet>(latency.sum_seconds, latency.count, &buckets, None)
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}
