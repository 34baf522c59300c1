//! Subfolders and compressed parts.

use std::collections::BTreeSet;

use jobflow::testing::{Delivery, TestJob, check_sink};
use jobflow::{JsonLines, Record};
use jobflow_tests::sorting::{Shelf, kill_again_and_again};

use super::*;

impl Scratch {
    fn shelf(&self) -> PathBuf {
        self.0.path().to_owned()
    }

    fn numbers(&self, name: &str) -> Files<JsonLines<u64>> {
        Files::json_lines(self.path(name))
    }

    fn writes(&self, below: u64, sink: Files<JsonLines<u64>>) -> Runner<Blank> {
        self.runner(move |env| drop(env.from_iter(0..below).sink(sink.clone())))
    }
}

fn stepped<T: Record, S: jobflow::connector::Sink<T> + Clone>(sink: S) -> TestJob {
    let flow = move |env: &Env| drop(env.source(Channel::<T>::default()).sink(sink.clone()));
    TestJob::with_flow(flow).keep_sink("sink")
}

fn folder_of(part: &str) -> &str {
    part.rsplit_once('/').unwrap().0
}

#[test]
fn any_text_makes_one_level_of_its_own() {
    let cases = [
        ("NO", "NO"),
        ("day=2027-01-04", "day=2027-01-04"),
        ("Zürich_1.5", "Zürich_1.5"),
        (".", "%2E"),
        ("..", "%2E%2E"),
        ("../up", "%2E.%2Fup"),
        ("/etc", "%2Fetc"),
        ("a/b", "a%2Fb"),
        ("a%2Fb", "a%252Fb"),
        ("c:\\d", "c%3A%5Cd"),
        (".jobflow-lock", "%2Ejobflow-lock"),
        ("_SUCCESS", "%5FSUCCESS"),
        ("", "%empty"),
        ("%empty", "%25empty"),
        (" \0\n\u{202e}*", "%20%00%0A%E2%80%AE%2A"),
        ("part-00000", "%70art-00000"),
        (&"x".repeat(255), &"x".repeat(255)),
    ];
    let scratch = Scratch::new();
    let test = stepped::<String, _>(
        Files::json_lines::<String>(scratch.path("out")).partition_by(String::clone),
    );
    let texts = test.source::<String>("source");
    texts.push(cases.iter().map(|(text, _)| text.to_string()));
    texts.push(["x".repeat(256), "/".repeat(86), "x".repeat(1 << 20)]);
    test.finish();
    for (text, folder) in cases {
        let parts = scratch.shelf().published(&format!("out/{folder}"));
        assert_eq!(
            scratch.shelf().lines(&parts[0]),
            [serde_json::to_string(text).unwrap()]
        );
    }
    assert_eq!(names_in(&scratch.path("")), ["out"]);
    assert_eq!(names_in(&scratch.path("out")).len(), cases.len() + 1);
    let read_back = read(1, Files::json_lines::<String>(scratch.path("out")));
    assert_eq!(read_back.output.len(), cases.len());
    assert_eq!(test.dead_letters().len(), 3);
    assert_has(&test.dead_letters()[2].failure.error, "too long");
}

#[test]
fn columns_are_named_as_hive_does_and_each_part_has_its_header() {
    let scratch = Scratch::new();
    let test = stepped::<Item, _>(
        Files::csv::<Item>(scratch.path("out")).partition_by(|item| {
            Subfolder::new()
                .column("count", item.count)
                .column("name", &item.item_name)
        }),
    );
    let items = [
        item("", 1),
        item("__HIVE_DEFAULT_PARTITION__", 1),
        item("a=b", 2),
    ];
    test.source::<Item>("source")
        .push([items.clone(), items].concat());
    test.finish();
    let parts = scratch.shelf().published("out");
    assert_eq!(
        Vec::from_iter(parts.iter().map(|part| folder_of(part))),
        [
            "out/count=1/name=%5F_HIVE_DEFAULT_PARTITION__",
            "out/count=1/name=__HIVE_DEFAULT_PARTITION__",
            "out/count=2/name=a%3Db"
        ]
    );
    assert_eq!(
        scratch.shelf().lines(&parts[2]),
        ["item_name,count", "a=b,2", "a=b,2"]
    );
}

#[test]
fn a_subfolder_that_cannot_be_had_costs_its_record() {
    let scratch = Scratch::new();
    scratch.write("out/2", "mine");
    let sink = scratch.numbers("out").try_partition_by(|&n| match n {
        0 => Err("it failed".into()),
        1 => panic!("it panicked"),
        _ => Ok(n),
    });
    let report = scratch.writes(4, sink).run().unwrap();
    let errors = Vec::from_iter(
        report
            .dead_letters()
            .map(|letter| letter.unwrap().failure.error),
    );
    assert_eq!(errors.len(), 3);
    for (error, piece) in errors.iter().zip(["it failed", "it panicked", "is a file"]) {
        assert_has(error, piece);
    }
    assert_eq!(scratch.shelf().numbers("out/3"), [3]);
    assert_eq!(scratch.shelf().published("out").len(), 2);
}

#[test]
fn refusals_and_overwriting_reach_into_subfolders() {
    let scratch = Scratch::new();
    let by = |n: u64| {
        (scratch.numbers("out")).partition_by(move |it| Subfolder::from(it % n).level("x"))
    };
    scratch.writes(6, by(3)).run().unwrap();
    assert_has(&refused(scratch.writes(6, by(2))), "`--overwrite`");
    assert_has(
        &refused(scratch.writes(6, scratch.numbers("out"))),
        "`--overwrite`",
    );
    let (source, sink) = (scratch.numbers("out/1"), by(2));
    let circle = scratch.runner(move |env| drop(env.source(source.clone()).sink(sink.clone())));
    assert_has(&refused(circle.overwrite(true)), "its own output");

    scratch.write("out/1/notes.md", "7\n");
    (scratch
        .writes(2, scratch.numbers("out"))
        .overwrite(true)
        .run())
    .unwrap();
    assert_eq!(scratch.shelf().numbers("out"), [0, 1, 7]);
    assert!(!scratch.path("out/0").exists() && !scratch.path("out/1/x").exists());

    scratch.write("out/1/part-00000", "theirs");
    assert_has(
        &refused(scratch.writes(6, by(2)).overwrite(true)),
        "1/part-00000, which",
    );
}

#[test]
fn only_a_sink_without_partitions_shares_its_subfolders() {
    let scratch = Scratch::new();
    scratch
        .writes(2, scratch.numbers("out/inner"))
        .run()
        .unwrap();
    (scratch
        .writes(1, scratch.numbers("out"))
        .overwrite(true)
        .run())
    .unwrap();
    let outer = scratch.writes(1, scratch.numbers("out").partition_by(|&n| n));
    assert_has(&refused(outer.overwrite(true)), "inner is another sink's");
    assert_eq!(scratch.shelf().numbers("out"), [0, 0, 1]);
}

/// `PARTITIONS=100000` gives the long form.
#[test]
fn many_partitions_get_a_part_each_and_idle_ones_leave_the_checkpoint() {
    let many = std::env::var("PARTITIONS").map_or(1500, |text| text.parse().unwrap());
    let scratch = Scratch::new();
    let test = stepped::<u64, _>(scratch.numbers("out").partition_by(move |n| n % many));
    test.source::<u64>("source").push(0..3 * many);
    test.checkpoint();
    assert_eq!(scratch.shelf().hidden("out").len() as u64, many);
    #[cfg(target_os = "linux")]
    {
        let open = fs::read_dir("/proc/self/fd").unwrap().flatten();
        let open = open.filter_map(|handle| fs::read_link(handle.path()).ok());
        assert_eq!(
            open.filter(|file| file.starts_with(scratch.path("out")))
                .count(),
            1
        );
    }
    test.checkpoint();
    assert_eq!(scratch.shelf().hidden("out").len(), 1024);
    test.crash_and_restore();
    test.finish();
    let parts = scratch.shelf().published("out");
    let folders = BTreeSet::from_iter(parts.iter().map(|part| folder_of(part)));
    assert_eq!((parts.len() as u64, folders.len() as u64), (many, many));
    assert_eq!(scratch.shelf().numbers("out"), Vec::from_iter(0..3 * many));
}

#[test]
fn a_compressed_part_that_is_cut_back_is_whole() {
    for compress in [Files::gzip, Files::zstd] {
        let scratch = Scratch::new();
        let (shelf, out) = (scratch.shelf(), scratch.path("out"));
        let lines = Vec::from_iter((0..60).map(|n| format!("{} {n:999}", n % 2)));
        let published = || {
            let parts = shelf.published("out");
            parts.iter().flat_map(|part| shelf.lines(part)).collect()
        };
        let sink = || compress(Files::lines(&out)).partition_by(|line| line[..1].to_owned());
        check_sink(sink, Delivery::ExactlyOnce, &lines, published);
        let parts = shelf.published("out");
        assert!(parts.iter().all(|part| shelf.read(part).len() < 999));
        let read_back = read(1, Files::lines(&out)).output;
        assert_eq!(read_back.len(), lines.len());
        assert!(BTreeSet::from_iter(read_back) == BTreeSet::from_iter(lines));
    }
}

#[test]
#[cfg(unix)]
fn each_record_is_published_once_however_often_the_job_is_killed() {
    let scratch = Scratch::new();
    kill_again_and_again(env!("CARGO_BIN_EXE_sorter"), &scratch.shelf(), 8, 1000);
}

#[test]
#[cfg(not(feature = "s3"))]
fn a_bucket_needs_its_feature() {
    // It names no bucket, so that no build could send a request.
    let sink = Files::json_lines("s3:///out");
    assert_has(&refused(Scratch::new().writes(1, sink)), "feature `s3`");
}
