//! Killing the program `sorter`, whether it writes to a disk or to a bucket.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use fastrand::Rng;

use crate::{Program, wait_until};

/// Where sinks write, as a reader sees it.
pub trait Shelf {
    /// The path that a sink takes for this name.
    fn address(&self, name: &str) -> String;
    /// All files below this name, sorted.
    fn files(&self, name: &str) -> Vec<String>;
    /// The bytes of one.
    fn read(&self, name: &str) -> Vec<u8>;
    /// Takes one away.
    fn take_away(&self, name: &str);

    /// The files that readers see.
    fn published(&self, name: &str) -> Vec<String> {
        let files = self.files(name).into_iter();
        files.filter(|file| !file.contains("/.")).collect()
    }

    /// The others, but for markers.
    fn hidden(&self, name: &str) -> Vec<String> {
        let files = self.files(name).into_iter();
        files.filter(|file| file.contains("/.part-")).collect()
    }

    /// The lines of a part, which `gzip` or `zstd` unpacks and checks if need be.
    fn lines(&self, name: &str) -> Vec<String> {
        let mut bytes = self.read(name);
        for (suffix, tool) in [(".gz", "gzip"), (".zst", "zstd")] {
            if name.ends_with(suffix) {
                let mut packed = tempfile::tempfile().unwrap();
                packed
                    .write_all(&bytes)
                    .and_then(|()| packed.rewind())
                    .unwrap();
                let unpacked = Command::new(tool)
                    .arg("-dc")
                    .stdin(packed)
                    .output()
                    .unwrap();
                assert!(unpacked.status.success(), "{name}: {unpacked:?}");
                bytes = unpacked.stdout;
            }
        }
        let text = String::from_utf8(bytes).unwrap();
        assert!(text.ends_with('\n'), "{name} is cut short");
        text.lines().map(String::from).collect()
    }

    /// The numbers that have been published below this name, sorted.
    fn numbers(&self, name: &str) -> Vec<u64> {
        let lines = self
            .published(name)
            .into_iter()
            .flat_map(|part| self.lines(&part));
        let mut numbers = Vec::from_iter(lines.map(|line| number_in(&line)));
        numbers.sort_unstable();
        numbers
    }
}

fn number_in(line: &str) -> u64 {
    line.split(' ').next().unwrap().parse().unwrap()
}

impl Shelf for PathBuf {
    fn address(&self, name: &str) -> String {
        self.join(name).display().to_string()
    }

    fn files(&self, name: &str) -> Vec<String> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.join(name))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = format!("{name}/{}", entry.file_name().display());
            match entry.file_type().unwrap().is_dir() {
                true => files.extend(self.files(&name)),
                false => files.push(name),
            }
        }
        files.sort();
        files
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.join(name)).unwrap()
    }

    fn take_away(&self, name: &str) {
        fs::remove_file(self.join(name)).unwrap();
    }
}

#[cfg(feature = "s3")]
impl Shelf for crate::Prefix {
    fn address(&self, name: &str) -> String {
        self.url(name)
    }

    fn files(&self, name: &str) -> Vec<String> {
        self.names(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        self.get(name)
    }

    fn take_away(&self, name: &str) {
        self.delete(name);
    }
}

const COUNT: u64 = 2000;

/// The numbers in each part that has been seen.
type Seen = BTreeMap<String, Vec<u64>>;

/// Runs jobs until so many kills, or `KILLS`, have met a run that had stored a checkpoint. After each,
/// a reader takes parts away. In the end it must have had each number once from each sink.
pub fn kill_again_and_again(binary: &'static str, shelf: &dyn Shelf, kills: u64, width: usize) {
    let wanted = env::var("KILLS").map_or(kills, |text| text.parse().unwrap());
    let mut random = Rng::with_seed(wanted);
    let (mut counted, mut others, mut jobs) = (0, 0, 0);
    while counted < wanted {
        let (program, job, mut seen) = (Program::new(binary), format!("job{jobs}"), Seen::new());
        let output = shelf.address(&job);
        let run = format!("run --state state --count {COUNT} --width {width} --output {output}");
        let checkpoints = program.path("state/sorter/sort/checkpoints");
        let exited = loop {
            if counted == wanted {
                break program.command(&run).output().unwrap();
            }
            let before = latest_in(&checkpoints);
            let (subtasks, interval) = (random.u8(1..=3), random.u16(1..100));
            let more = format!("--parallelism {subtasks} --checkpoint-interval {interval}ms");
            let mut command = program.command(&format!("{run} --pause 1ms {more}"));
            let mut child = command.stdout(Stdio::null()).spawn().unwrap();
            // Some kills are to meet a recovery, and some the commit that follows a checkpoint.
            if before == 0 || random.u8(..4) > 0 {
                let wanted = before + random.u64(1..=4);
                wait_until(|| {
                    latest_in(&checkpoints) >= wanted || child.try_wait().unwrap().is_some()
                });
            }
            let most = random.choice([1_000, 30_000, 300_000]).unwrap();
            thread::sleep(Duration::from_micros(random.u64(..most)));
            child.kill().unwrap();
            let output = child.wait_with_output().unwrap();
            read_parts(shelf, &job, &mut seen);
            match output.status.code() {
                None if latest_in(&checkpoints) > before => counted += 1,
                None => others += 1,
                Some(_) => break output,
            }
        };
        // A kill after the last checkpoint leaves a job that has finished.
        let said = String::from_utf8_lossy(&exited.stderr);
        assert!(
            exited.status.success() || said.contains("an earlier run"),
            "{said}"
        );
        read_parts(shelf, &job, &mut seen);
        check(&job, &seen);
        assert_eq!(shelf.hidden(&job), [""; 0]);
        shelf
            .published(&job)
            .iter()
            .for_each(|part| shelf.take_away(part));
        jobs += 1;
    }
    println!("{counted} kills and {others} earlier ones, in {jobs} jobs");
}

fn latest_in(checkpoints: &Path) -> u64 {
    let number = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        name.strip_suffix(".checkpoint")?
            .split('.')
            .next()?
            .parse()
            .ok()
    };
    let entries = fs::read_dir(checkpoints).into_iter().flatten().flatten();
    entries.filter_map(number).max().unwrap_or(0)
}

/// Those of `gzip` stay, so that a job that has finished is not run anew.
fn read_parts(shelf: &dyn Shelf, job: &str, seen: &mut Seen) {
    for part in shelf.published(job) {
        let numbers = Vec::from_iter(shelf.lines(&part).iter().map(|line| number_in(line)));
        let earlier = seen.insert(part.clone(), numbers.clone());
        if part.ends_with(".gz") {
            assert!(earlier.is_none_or(|it| it == numbers), "{part} has changed");
        } else {
            assert!(earlier.is_none(), "{part} has been published again");
            shelf.take_away(&part);
        }
    }
}

fn check(job: &str, seen: &Seen) {
    let mut expected = Vec::new();
    for n in 0..COUNT {
        expected.push((format!("{job}/gzip/two={}/a%2F{}", n % 2, n % 3), n));
        expected.push((format!("{job}/zstd/{}", n % 2), n));
        expected.push((format!("{job}/wide"), n));
    }
    let mut actual = Vec::new();
    for (part, numbers) in seen {
        let (folder, _) = part.rsplit_once('/').unwrap();
        actual.extend(numbers.iter().map(|&n| (folder.to_owned(), n)));
    }
    expected.sort();
    actual.sort();
    let difference = actual.iter().zip(&expected).find(|(a, b)| a != b);
    assert_eq!((difference, actual.len()), (None, expected.len()));
}
