//! Into a job that is running, or has been stopped.

use jobflow::{ChannelSender, Running};

use super::*;

/// Counts times in windows of 10 ms. Those that end in 5 fail before they have their event time,
/// and those that end in 7 after.
struct Windows {
    rig: Rig,
    sender: ChannelSender<i64>,
    times: Channel<i64>,
    counts: Collect<(i64, u64)>,
}

impl Windows {
    fn new() -> Self {
        let (sender, times) = Channel::bounded(100);
        let (rig, counts) = (Rig::new(), Collect::new());
        Windows {
            rig,
            sender,
            times,
            counts,
        }
    }

    fn runner(&self) -> Runner<Blank> {
        let (times, counts) = (self.times.clone(), self.counts.clone());
        let runner = self.rig.runner(move |env, rig| {
            let (before, after) = (rig.bug(), rig.bug());
            env.source(times.clone())
                .try_inspect(move |time| before(time % 10 == 5))
                .event_time(|&time| time)
                .try_inspect(move |time| after(time % 10 == 7))
                .key_by(|_| 0)
                .window(Tumbling::of(millis(10)))
                .count()
                .name("tens")
                .map(|counted| (counted.window.start, counted.value))
                .sink(counts.clone());
        });
        runner.checkpoint_interval(None)
    }

    fn send(&self, times: &[i64]) {
        times
            .iter()
            .for_each(|&time| self.sender.send(time).unwrap());
    }

    /// The first window has closed, the second is open, and there are four letters.
    fn start(&self) -> Running {
        let running = self.runner().start().unwrap();
        self.send(&[1, 7, 11, 15, 17, 95]);
        assert_eq!(self.counts.take_at_least(1, PATIENCE), [(0, 1)]);
        self.rig.await_letters(4);
        self.rig.fix();
        running
    }

    /// The record at 95 has not closed the second window, and the others have not held it open.
    fn finish(&self) {
        self.send(&[19, 21]);
        assert_eq!(self.counts.take_at_least(1, PATIENCE), [(10, 4)]);
        assert_eq!(self.rig.letters().len(), 1);
    }
}

#[test]
fn a_running_job_takes_letters_into_windows_that_are_open() {
    in_time(|| {
        let job = Windows::new();
        let running = job.start();
        let closed = [(StayReason::Closed("tens".into()), 1)];
        check(
            &only(job.runner().preview_redrive(&Selection::new()).unwrap()),
            3,
            &closed,
        );
        assert_eq!(job.rig.letters().len(), 4);
        let report = only(running.redrive(&Selection::new()).unwrap());
        check(&report, 3, &closed);
        assert!(report.was_running);
        job.finish();
    });
}

#[test]
fn a_stopped_job_takes_letters_into_windows_that_are_open() {
    in_time(|| {
        let mut job = Windows::new();
        drop(job.start());
        (job.sender, job.times) = Channel::bounded(100);
        let report = redrive(job.runner().parallelism(3));
        check(&report, 3, &[(StayReason::Closed("tens".into()), 1)]);
        assert!(!report.was_running);
        assert_eq!(job.counts.take(), []);
        let _running = job.runner().start().unwrap();
        job.finish();
    });
}

fn endless(env: &Env, rig: &Rig) {
    let bug = rig.bug();
    env.source(Generator::endless(|n| n))
        .parallelism(1)
        .filter(|n| n % 1000 == 0)
        .map(|n| n / 1000)
        .try_inspect(move |&n| bug(n < 50 && n % 5 == 0))
        .sink(Files::json_lines(rig.path("out")));
}

fn is_unbroken(numbers: &[u64]) -> bool {
    numbers.len() > 45 && numbers == up_to(numbers.len() as u64)
}

#[test]
fn a_stopped_job_reads_no_input_and_goes_on_afterwards() {
    in_time(|| {
        let rig = Rig::new();
        let running = rig.runner(endless).start().unwrap();
        rig.await_letters(10);
        drop(running);
        let written = rig.numbers("out").len();
        rig.fix();
        check(&redrive(rig.runner(endless)), 10, &[]);
        assert_eq!(rig.numbers("out").len(), written + 10);
        let running = rig.runner(endless).start().unwrap();
        assert!(running.report().flows[0].resumed.is_some());
        drop(running);
        assert!(is_unbroken(&rig.numbers("out")));
    });
}

#[test]
fn commands_at_the_same_time_redrive_a_letter_once_into_a_busy_job() {
    in_time(|| {
        let rig = Rig::new();
        let running = rig
            .runner(endless)
            .checkpoint_interval(millis(5))
            .start()
            .unwrap();
        rig.await_letters(10);
        rig.fix();
        let ask = || running.redrive(&Selection::new()).unwrap();
        let reports = std::thread::scope(|scope| {
            [scope.spawn(ask), scope.spawn(ask)].map(|asker| asker.join().unwrap())
        });
        assert_eq!(
            reports
                .iter()
                .flatten()
                .map(|report| report.resolved)
                .sum::<u64>(),
            10
        );
        drop(running);
        assert!(is_unbroken(&rig.numbers("out")));
    });
}

#[test]
fn a_part_of_a_running_flow_that_has_ended_takes_none() {
    in_time(|| {
        let (rig, sums) = (Rig::new(), Collect::new());
        let (_sender, silent) = Channel::<u64>::bounded(1);
        let sink = sums.clone();
        let runner = rig.runner(move |env, rig| {
            let bug = rig.bug();
            env.source(silent.clone()).for_each(|_| ());
            env.from_iter(0..3_u64)
                .try_inspect(move |&n| bug(n == 1))
                .sink(sink.clone());
        });
        let running = runner.start().unwrap();
        rig.await_letters(1);
        rig.fix();
        check(
            &only(running.redrive(&Selection::new()).unwrap()),
            0,
            &[(StayReason::Ended, 1)],
        );
        running.stop();
        assert!(running.wait_for(PATIENCE));
        check(&only(running.redrive(&Selection::new()).unwrap()), 1, &[]);
        assert_eq!(sorted(sums.take()), [0, 1, 2]);
    });
}

#[test]
fn a_final_aggregate_is_still_written_after_a_resume() {
    in_time(|| {
        let (rig, counts) = (Rig::new(), Collect::new());
        let flow = |sink: Collect<(u64, u64)>| {
            move |env: &Env, rig: &Rig| {
                let (counted, other) = (rig.bug(), rig.bug());
                env.from_iter(0..3_u64)
                    .try_inspect(move |&n| counted(n == 1))
                    .key_by(|_| 0_u64)
                    .count()
                    .sink(sink.clone());
                env.source(Generator::endless(|n| n))
                    .try_for_each(move |&n| other(n < 2));
            }
        };
        let running = rig.runner(flow(counts.clone())).start().unwrap();
        assert_eq!(counts.take_at_least(1, PATIENCE), [(0, 2)]);
        rig.await_letters(3);
        drop(running);
        rig.fix();
        // The first redrive halts the flow before the end has reached the aggregate again.
        let written = [(StayReason::Written("count".into()), 1)];
        check(&redrive(rig.runner(flow(counts.clone()))), 2, &written);
        check(&redrive(rig.runner(flow(counts.clone()))), 0, &written);
        assert_eq!(counts.take(), []);
    });
}

#[test]
fn a_running_job_discards() {
    in_time(|| {
        let job = Windows::new();
        let _running = job.start();
        let report = only(
            job.rig
                .store()
                .discard(&Selection::new().operator("inspect"))
                .unwrap(),
        );
        check(&report, 2, &[]);
        assert!(report.was_running);
        let left: Vec<String> = job
            .rig
            .letters()
            .into_iter()
            .map(|letter| letter.operator)
            .collect();
        assert_eq!(left, ["inspect#2", "inspect#2"]);
    });
}
