//! Seeded faults in any of three processes.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jobflow::{millis, secs};

use super::network::Network;
use super::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    ShortFreeze,
    LongFreeze,
    CutOff,
    PairCut,
}

const FAULTS: [Fault; 5] = [
    Fault::Kill,
    Fault::ShortFreeze,
    Fault::LongFreeze,
    Fault::CutOff,
    Fault::PairCut,
];

struct Trial {
    /// Without one, the processes are on loopback and cannot be cut off.
    network: Option<Network>,
    timeout: Duration,
    /// What each record takes, which sets how long a job lasts.
    pause: Duration,
    random: Rng,
    /// How long it took from the end of each fault until there was a new checkpoint, by its kind and
    /// whether a process was given up. If none was, that includes the usual wait between checkpoints.
    recoveries: BTreeMap<(Fault, bool), Vec<Duration>>,
}

impl Trial {
    fn new(network: Option<Network>, timeout: Duration, pause: Duration) -> Self {
        let (random, recoveries) = (Rng::with_seed(timeout.as_millis() as u64), BTreeMap::new());
        Trial {
            network,
            timeout,
            pause,
            random,
            recoveries,
        }
    }

    /// Runs jobs until they have met so many faults. Each kind meets each process in turn.
    fn run(mut self, faults: usize) {
        let kinds = &FAULTS[..if self.network.is_some() { 5 } else { 3 }];
        let all = kinds
            .iter()
            .flat_map(|&kind| (0..3).map(move |process| (kind, process)));
        let mut left = Vec::from_iter(all.cycle().take(faults));
        self.random.shuffle(&mut left);
        let new = || Ledger::new(LEDGER, 300, 0);
        let (expected, mut jobs) = (new().unbroken(), 0);
        while !left.is_empty() {
            let ledger = new();
            self.run_job(&ledger, &mut left);
            ledger.assert_gives(&expected);
            jobs += 1;
        }
        let (timeout, sizes) = (self.timeout, Vec::from_iter(expected.iter().map(Vec::len)));
        println!("{faults} faults at a timeout of {timeout:?}, in {jobs} jobs of {sizes:?} lines");
        for ((fault, is_loss), times) in &mut self.recoveries {
            times.sort();
            let outcome = if *is_loss {
                "with a loss"
            } else {
                "ridden out"
            };
            let (count, median, most) =
                (times.len(), times[times.len() / 2], times[times.len() - 1]);
            println!(
                "  {count} of {fault:?}, {outcome}: a new checkpoint after {median:.2?} in the median, {most:.2?} at most"
            );
        }
    }

    fn run_job(&mut self, ledger: &Ledger, left: &mut Vec<(Fault, usize)>) {
        let network = self.network.as_ref();
        let peers = network
            .map_or_else(|| free_addresses(3), Network::peers)
            .join(",");
        let (timeout, pause) = (self.timeout, self.pause);
        let flags = format!(
            "--pause {pause:?} {OFTEN} --parallelism 1 --peer-timeout {timeout:?} --peers {peers}"
        );
        let mut members = Members::of(&ledger.program, 3, |process| {
            let arguments = ledger.arguments(&format!("{flags} --process {process}"));
            let mut command = ledger.program.command(&arguments);
            command.env("JOBFLOW_CLUSTER_SECRET", "known to these three");
            match network {
                Some(network) => network.inside(process, &command),
                None => command,
            }
        });
        members.until(|_| ledger.latest_checkpoint() > 0);
        let is_ending = |members: &mut Members<'_>| members.all.iter_mut().any(Live::is_over);
        let (mut published, mut killed) = (BTreeMap::new(), None);
        while !is_ending(&mut members)
            && let Some((fault, process)) = left.pop()
        {
            let short = timeout.mul_f64(self.random.f64() * 0.8);
            let long = timeout.mul_f64(1.1 + self.random.f64() * 0.6);
            let length = match fault {
                Fault::Kill => short.min(secs(1)),
                Fault::ShortFreeze => short,
                Fault::CutOff | Fault::PairCut if self.random.u8(..3) == 0 => short,
                _ => long,
            };
            let witness = (process + 1) % 3;
            let losses = |all: &[Live]| all[witness].told().matches("lost process").count();
            let earlier_losses = losses(&members.all);
            let others = [1, 2].map(|step| (process + step) % 3);
            match fault {
                Fault::Kill => members.all[process].kill(),
                Fault::ShortFreeze | Fault::LongFreeze => members.all[process].signal(Signal::STOP),
                Fault::CutOff => others
                    .iter()
                    .for_each(|&other| network.unwrap().cut(process, other)),
                Fault::PairCut => network.unwrap().cut(others[0], others[1]),
            }
            thread::sleep(length);
            let (mut before, since) = (ledger.latest_checkpoint(), Instant::now());
            match fault {
                Fault::Kill => members.restart(process),
                Fault::ShortFreeze | Fault::LongFreeze => members.all[process].signal(Signal::CONT),
                Fault::CutOff | Fault::PairCut => network.unwrap().heal(),
            }
            killed = (fault == Fault::Kill).then_some(process);
            // A leader that thaws may first store a checkpoint that it had in hand.
            if process == 0 && matches!(fault, Fault::ShortFreeze | Fault::LongFreeze) {
                thread::sleep(millis(50));
                before = ledger.latest_checkpoint();
            }
            wait_until(|| ledger.latest_checkpoint() > before || is_ending(&mut members));
            let time = since.elapsed();
            thread::sleep(millis(self.random.u64(100..400)));
            let is_loss = losses(&members.all) > earlier_losses;
            self.recoveries
                .entry((fault, is_loss))
                .or_default()
                .push(time);
            for (path, bytes) in std::mem::replace(&mut published, ledger.parts()) {
                assert!(published.get(&path) == Some(&bytes), "{path:?} has changed");
            }
        }
        // One that was killed when it already knew of the end has come back for a new run.
        let _killed = killed.map(|process| members.all.remove(process));
        for exited in members.exit(0) {
            exited.omits("restart");
        }
    }
}

#[test]
fn a_cluster_under_faults_gives_what_an_unbroken_run_gives() {
    Trial::new(None, millis(600), millis(4)).run(9);
}

#[test]
#[ignore = "it takes minutes, and needs root, `ip` and `nft`"]
fn so_does_one_in_network_namespaces_that_are_also_cut_apart() {
    thread::scope(|scope| {
        for (timeout, faults) in [(secs(1), 70), (secs(5), 30)] {
            scope.spawn(move || Trial::new(Some(Network::new()), timeout, millis(15)).run(faults));
        }
    });
}
