//! However a followed file is rotated, each record is read once.

use std::{env, thread};

use fastrand::Rng;

use super::live::{Live, age, append};
use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Rename,
    /// Into a subfolder.
    Archive,
    CopyAndTruncate,
    RenameAndCompress,
    CopyTruncateAndCompress,
}

const WAYS: [Way; 5] = [
    Way::Rename,
    Way::Archive,
    Way::CopyAndTruncate,
    Way::RenameAndCompress,
    Way::CopyTruncateAndCompress,
];

/// What the job is doing with the file when it is rotated.
#[derive(Clone, Copy, Debug, PartialEq)]
enum When {
    Open,
    Closed,
    Down,
}

/// A program that writes numbered rows to `app.log`, under a header and a first row that never change.
struct Logger {
    scratch: Scratch,
    looks_quiet: bool,
    written: Vec<Item>,
    rotations: u64,
}

impl Logger {
    fn new(looks_quiet: bool) -> Self {
        Logger {
            scratch: Scratch::new(),
            looks_quiet,
            written: Vec::new(),
            rotations: 0,
        }
    }

    fn follow(&self, input: &str) -> Live<Item> {
        Live::of(
            Files::csv(self.scratch.path(input))
                .follow()
                .quiet_after(secs(30)),
        )
    }

    fn write(&mut self, rows: usize) {
        let path = self.scratch.path("app.log");
        let mut text = String::new();
        if path.metadata().map_or(0, |metadata| metadata.len()) == 0 {
            text += "item_name,count\nstarting,0\n";
            self.written.push(item("starting", 0));
        }
        for _ in 0..rows {
            let count = self.written.len() as u64;
            text += &format!("\"two\nlines\",{count}\n");
            self.written.push(item("two\nlines", count));
        }
        append(&path, text);
        self.touched(&path);
    }

    fn touched(&self, path: &Path) {
        if self.looks_quiet {
            age(path);
        }
        // The system's clock for files is coarse, and rotated files are told apart by it.
        let time = |path: &Path| path.metadata().unwrap().modified().unwrap();
        let clock = || time(&self.scratch.write(".clock", "tick"));
        let now = clock();
        jobflow_tests::wait_until(|| clock() > now);
    }

    fn rotate(&mut self, way: Way) {
        self.rotations += 1;
        let folder = if way == Way::Archive { "old/" } else { "" };
        let log = self.scratch.path("app.log");
        let rotated = self
            .scratch
            .path(&format!("{folder}app.log.{}", self.rotations));
        fs::create_dir_all(rotated.parent().unwrap()).unwrap();
        if matches!(way, Way::CopyAndTruncate | Way::CopyTruncateAndCompress) {
            fs::copy(&log, &rotated).unwrap();
            self.touched(&rotated);
            fs::write(&log, "").unwrap();
        } else {
            fs::rename(&log, &rotated).unwrap();
        }
        if matches!(way, Way::RenameAndCompress | Way::CopyTruncateAndCompress) {
            let packed = rotated.with_added_extension("gz");
            fs::write(&packed, gzip(fs::read(&rotated).unwrap())).unwrap();
            self.touched(&packed);
            fs::remove_file(&rotated).unwrap();
        }
    }

    #[track_caller]
    fn is_read_by(&self, live: &mut Live<Item>) {
        let (mut read, mut written) = (live.output(self.written.len()), self.written.clone());
        read.sort();
        written.sort();
        assert_eq!(read, written);
    }
}

fn check(input: &str, way: Way, when: When) {
    let mut logger = Logger::new(when == When::Closed);
    logger.write(5);
    let mut live = logger.follow(input);
    for _ in 0..2 {
        logger.is_read_by(&mut live);
        if when == When::Down {
            live.stop();
        }
        logger.write(5);
        logger.rotate(way);
        // More than the last file had, so that its length does not give a truncation away.
        logger.write(logger.written.len() + 1);
        if when == When::Down {
            live.start();
        }
    }
    logger.is_read_by(&mut live);
    live.restart();
    logger.write(1);
    logger.is_read_by(&mut live);
    live.ends_without_letters();
}

fn check_all(input: &str) {
    thread::scope(|scope| {
        for way in WAYS {
            for when in [When::Open, When::Closed, When::Down] {
                let thread = thread::Builder::new().name(format!("{way:?} when {when:?}"));
                thread
                    .spawn_scoped(scope, move || check(input, way, when))
                    .unwrap();
            }
        }
    });
}

#[test]
fn rotated_files_stay_in_the_input() {
    check_all("");
}

#[test]
fn rotated_files_leave_the_input() {
    check_all("*.log");
}

#[test]
fn a_renamed_file_is_read_before_the_new_one() {
    let mut logger = Logger::new(false);
    logger.write(1);
    let mut live = logger.follow("app.log");
    live.gives(&logger.written);
    logger.write(5);
    logger.rotate(Way::Rename);
    logger.write(5);
    live.gives(&logger.written);
}

#[test]
fn a_file_that_came_and_went_between_two_runs_is_read() {
    for way in WAYS {
        let mut logger = Logger::new(false);
        age(&logger
            .scratch
            .write("app.log.99", "item_name,count\nlong ago,1\n"));
        logger
            .scratch
            .write("app.log.lock", "item_name,count\nno log,1\n");
        logger.write(1);
        let mut live = logger.follow("app.log");
        live.gives(&logger.written);
        live.stop();
        for _ in 0..3 {
            logger.write(2);
            logger.rotate(way);
        }
        logger.write(2);
        live.start();
        live.gives(&logger.written);
        live.ends_without_letters();
    }
}

#[test]
fn a_file_is_deleted_and_made_again() {
    for looks_quiet in [false, true] {
        let mut logger = Logger::new(looks_quiet);
        let mut live = logger.follow("app.log");
        for (round, rows) in [3, 3, 1, 9].into_iter().enumerate() {
            logger.write(rows);
            if round == 2 {
                live.start();
            }
            live.gives(&logger.written);
            if round == 1 {
                live.stop();
            }
            fs::remove_file(logger.scratch.path("app.log")).unwrap();
        }
        live.ends_without_letters();
    }
}

#[test]
fn a_copy_waits_for_its_original_to_be_truncated_or_deleted() {
    let scratch = Scratch::new();
    let (log, other) = (scratch.write("app.log", "1\n2\n"), scratch.path("other"));
    let mut live = Live::of(
        Files::lines(scratch.path(""))
            .follow()
            .quiet_after(secs(30)),
    );
    live.gives(&["1", "2"]);
    let copy = scratch.write("app.log.1", "1\n2\n");
    append(&log, "3\n");
    live.gives(&["1", "2", "3"]);
    append(&other, "a\n");
    live.gives(&["1", "2", "3", "a"]);
    fs::write(&log, "4\n").unwrap();
    live.gives(&["1", "2", "3", "a", "4"]);

    let (packed, bytes) = (scratch.path("app.log.1.gz"), gzip("1\n2\n"));
    append(&packed, &bytes[..11]);
    scratch.write("second", "b\n");
    live.gives(&["1", "2", "3", "a", "4", "b"]);
    append(&packed, &bytes[11..]);
    fs::remove_file(copy).unwrap();
    live.restart();
    scratch.write("third", "c\n");
    live.gives(&["1", "2", "3", "a", "4", "b", "c"]);
    live.ends_without_letters();
}

#[test]
fn a_copy_that_stays_beside_its_original_is_read() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "1\n");
    let mut live = Live::of(
        Files::lines(scratch.path(""))
            .follow()
            .quiet_after(millis(100)),
    );
    live.gives(&["1"]);
    scratch.write("a.txt.again", "1\n");
    live.gives(&["1", "1"]);
    live.stop();
    fs::remove_file(scratch.path("a.txt")).unwrap();
    scratch.write("b.txt", "1\n");
    live.start();
    live.gives(&["1", "1", "1"]);
}

#[test]
fn a_file_that_is_replaced_by_a_longer_version_goes_on() {
    let scratch = Scratch::new();
    let path = scratch.write("in", "1\n2\n");
    let mut live = Live::of(Files::lines(&path).follow());
    live.gives(&["1", "2"]);
    fs::rename(scratch.write(".new", "1\n2\n3\n"), &path).unwrap();
    live.gives(&["1", "2", "3"]);
}

/// `JOBFLOW_ROTATION_SEEDS` asks for more runs.
#[test]
fn any_mix_of_writes_rotations_and_restarts() {
    let seeds = env::var("JOBFLOW_ROTATION_SEEDS").map_or(4, |count| count.parse().unwrap());
    let run = |seed: u64| {
        let mut random = Rng::with_seed(seed);
        let mut logger = Logger::new(random.bool());
        let mut live = logger.follow(if seed.is_multiple_of(2) {
            ""
        } else {
            "app.log"
        });
        for _ in 0..8 {
            logger.write(random.usize(1..400));
            logger.is_read_by(&mut live);
            let is_down = random.u8(..3) == 0;
            logger.write(random.usize(..3000));
            if is_down {
                live.stop();
            }
            logger.rotate(random.choice(WAYS).unwrap());
            if random.bool() {
                logger.write(random.usize(1..3000));
            }
            match is_down {
                true => live.start(),
                false if random.bool() => live.restart(),
                false => {}
            }
        }
        logger.write(1);
        logger.is_read_by(&mut live);
        live.ends_without_letters();
    };
    for seeds in Vec::from_iter(0..seeds).chunks(8) {
        thread::scope(|scope| {
            for &seed in seeds {
                let thread = thread::Builder::new().name(format!("seed {seed}"));
                thread.spawn_scoped(scope, move || run(seed)).unwrap();
            }
        });
    }
}
