//! Following files that grow, come and go.

use jobflow::Selection;
use jobflow::testing::check_source;
use jobflow_tests::wait_until;
use serde_json::{Value, json};

use super::live::{Live, age, append};
use super::sharing::Sample;
use super::*;

#[test]
fn it_keeps_the_contract_of_a_source() {
    let (scratch, sample) = (Scratch::new(), Sample::csv(4, 2000));
    scratch.write("plain", &sample.content);
    age(&scratch.write("packed", gzip(&sample.content)));
    age(&scratch.write("wide", utf16(&sample.content, u16::to_be_bytes)));
    let expected = [&sample.items[..]; 3].concat();
    check_source(|| Files::csv::<Item>(scratch.path("")).follow(), &expected);
}

#[test]
fn half_a_line_waits_through_a_restart() {
    let scratch = Scratch::new();
    let path = scratch.write("in", "{\"a\":");
    age(&path);
    let source = Files::json_lines::<Value>(scratch.path("")).follow();
    let mut live = Live::new(move |env| env.source(source.clone()).map(|json| json.to_string()));
    scratch.write("later", "0\n");
    live.gives(&["0"]);
    live.restart();
    append(&path, "1}\n");
    live.gives(&["0".to_owned(), json!({"a": 1}).to_string()]);
    live.ends_without_letters();
}

#[test]
fn a_file_that_is_written_in_pieces_gives_what_the_whole_would() {
    let forms: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(text, u16::to_le_bytes),
        |text| gzip(text),
        |text| zstd(text),
    ];
    let sample = Sample::csv(3, 3000);
    for (seed, form) in (0..).zip(forms) {
        let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(seed));
        let mut live = Live::of(Files::csv::<Item>(scratch.path("")).follow());
        let (bytes, mut at) = (form(&sample.content), 0);
        let mut ends = vec![1, 9, 20, bytes.len()];
        ends.extend((0..5).map(|_| random.usize(20..bytes.len())));
        ends.sort();
        for (round, &end) in ends.iter().enumerate() {
            append(
                &scratch.path("in"),
                &bytes[std::mem::replace(&mut at, end)..end],
            );
            if random.bool() {
                live.restart();
            }
            let sync = item(&round.to_string(), 0);
            scratch.write(&sync.item_name, format!("item_name,count\n{round},0\n"));
            wait_until(|| live.output(0).contains(&sync));
        }
        let mut output = live.output(sample.items.len() + ends.len());
        output.retain(|item| item.count > 0);
        assert_eq!(output, sample.items);
        let letters = live.letters(sample.bad.len()).into_iter();
        let letters = letters.map(|letter| (letter.origin.unwrap().line.unwrap(), letter.record));
        let mut letters = Vec::from_iter(letters);
        letters.sort_by_key(|(line, _)| *line);
        assert_eq!(letters, sample.bad);
    }
}

#[test]
fn a_path_may_appear_later_as_a_file_or_a_folder() {
    for (input, file) in [("in", "in"), ("in", "in/a/b"), ("*/*.txt", "a/b.txt")] {
        let scratch = Scratch::new();
        let mut live = Live::of(Files::lines(scratch.path(input)).follow());
        scratch.write("a/.hidden.txt", "hidden\n");
        scratch.write(file, "1\n");
        live.gives(&["1"]);
    }
}

#[test]
fn what_cannot_be_followed_is_refused() {
    let scratch = Scratch::new();
    let refusal_of = |path: &str| refusal(Files::csv::<Item>(scratch.path(path)).follow());
    assert_has(&refusal_of("nowhere/*.csv"), "there is no folder");
    assert_has(&refusal_of("nowhere/in.csv"), "there is no folder");
    age(&scratch.write("in.csv", "item_name,amount\na,1\n"));
    assert_has(&refusal_of("*.csv"), "in.csv: it has no column `count`");
    assert_has(
        &refusal(Files::lines("s3://bucket/logs").follow()),
        "for files on a disk",
    );
}

#[test]
fn a_job_may_not_write_where_it_follows() {
    for input in ["out", "**/*.txt"] {
        let scratch = Scratch::new();
        let (source, out) = (
            Files::lines(scratch.path(input)).follow(),
            scratch.path("out"),
        );
        let flow = move |env: &Env| drop(env.source(source.clone()).sink(Files::lines(&out)));
        assert_has(&refused(scratch.runner(flow)), input);
    }
}

#[test]
fn a_new_file_that_does_not_fit_costs_a_letter_and_is_read_once_it_is_mended() {
    let scratch = Scratch::new();
    let mut live = Live::of(Files::csv::<Item>(scratch.path("")).follow());
    let path = scratch.write("a.csv", "item_name,amount\na,1\n");
    age(&path);
    assert_has(
        &live.letters(1)[0].failure.error,
        "a.csv: it has no column `count`",
    );
    age(&scratch.write("b.csv.gz", &gzip("item_name,count\nb,2\n")[..12]));
    assert_has(
        &live.letters(2)[1].failure.error,
        "b.csv.gz: it is cut short",
    );
    live.restart();
    fs::write(&path, "item_name,count\na,1\n").unwrap();
    live.gives(&[item("a", 1)]);
    live.letters(2);
}

#[test]
fn a_line_that_is_never_ended_is_a_letter_when_its_file_goes() {
    let scratch = Scratch::new();
    let path = scratch.write("in", "1\n23");
    age(&path);
    let mut live = Live::of(Files::lines(&path).follow());
    live.gives(&["1"]);
    fs::remove_file(&path).unwrap();
    let letter = live.letters(1).remove(0);
    assert_has(&letter.failure.error, "finished_after");
    assert_eq!(
        (letter.origin.unwrap().line, letter.record),
        (Some(2), text("23"))
    );
}

#[test]
fn finished_after_reads_a_last_line_with_no_ending() {
    for quiet_after in [millis(1), secs(30)] {
        let scratch = Scratch::new();
        let source = Files::lines(scratch.write("in", "1\n2")).follow();
        let mut live = Live::of(source.quiet_after(quiet_after).finished_after(millis(300)));
        live.gives(&["1", "2"]);
        live.ends_without_letters();
    }
}

#[test]
fn a_line_that_is_too_long_costs_one_letter_through_a_restart() {
    let scratch = Scratch::new();
    let path = scratch.write("in", format!("1\n{}", "x".repeat(50_000)));
    let mut live = Live::of(Files::lines(&path).follow().max_record_bytes(100));
    live.gives(&["1"]);
    live.restart();
    append(&path, "x\n");
    assert_has(&live.letters(1)[0].failure.error, "50001 bytes long");
    live.restart();
    append(&path, "2\n");
    live.gives(&["1", "2"]);
    live.letters(1);
}

#[test]
fn many_files_are_read_oldest_first_and_forgotten_when_deleted() {
    let scratch = Scratch::new();
    let lines = Vec::from_iter((100..400).map(|number| number.to_string()));
    for line in &lines {
        scratch.write(line, format!("{line}\n"));
    }
    let mut live = Live::of(Files::lines(scratch.path("")).follow());
    live.gives(&lines);
    wait_until(|| live.report().checkpoints.bytes > 30_000);
    for line in &lines {
        fs::remove_file(scratch.path(line)).unwrap();
    }
    let mut count = lines.len();
    // A flow with no new records makes no checkpoints.
    wait_until(|| {
        append(&scratch.path("more"), "more\n");
        count += 1;
        live.output(count);
        live.report().checkpoints.bytes < 3000
    });
    live.ends_without_letters();
}

fn counts_by_second(source: jobflow::Follow<jobflow::JsonLines<i64>>) -> Live<(i64, u64)> {
    Live::new(move |env| {
        let times = env.source(source.clone()).event_time(|time| *time);
        let windows = times.out_of_order(secs(0)).window(Tumbling::of(secs(1)));
        windows
            .count()
            .map(|count| (count.window.start, count.value))
    })
}

#[test]
fn no_file_makes_the_records_of_another_late() {
    let scratch = Scratch::new();
    for file in 0..200 {
        age(&scratch.write(&file.to_string(), format!("{file}\n1{file:03}\n2000\n")));
    }
    let mut live = counts_by_second(Files::json_lines(scratch.path("")).follow());
    live.gives(&[(0, 200), (1000, 200)]);
    live.ends_without_letters();
}

#[test]
fn a_file_holds_the_watermark_until_it_is_quiet() {
    let scratch = Scratch::new();
    let slow = scratch.write("slow", "1\n");
    scratch.write("quick", "2\n5000\n");
    let source = Files::json_lines(scratch.path("")).follow();
    let mut live = counts_by_second(source.quiet_after(secs(600)));
    let is_held = || {
        let watermark = live.report().watermark;
        watermark.is_some_and(|it| it.time == Some(0) && it.held_back_by[0].ends_with("slow"))
    };
    wait_until(is_held);
    append(&slow, "3\n");
    age(&slow);
    live.gives(&[(0, 3)]);
    live.ends_without_letters();
}

#[test]
fn a_table_has_all_that_was_there_before_it_is_looked_up() {
    let scratch = Scratch::new();
    for file in 0..100 {
        scratch.write(&file.to_string(), format!("{file}\n"));
    }
    let source = Files::lines(scratch.path("")).follow();
    let ran = run(1, move |env| {
        let table = env.source(source.clone()).table(|line| line.clone());
        env.from_iter([0]).lookup(&table, |_, table| table.len())
    });
    assert_eq!(ran.output, [(0, 100)]);
}

#[test]
fn a_folder_that_goes_away_is_waited_for() {
    let scratch = Scratch::new();
    age(&scratch.write("logs/in", "1\n"));
    let mut live = Live::of(Files::lines(scratch.path("logs/*")).follow());
    live.gives(&["1"]);
    fs::rename(scratch.path("logs"), scratch.path("away")).unwrap();
    wait_until(|| !live.report().outages.is_empty());
    append(&scratch.path("away/in"), "2\n");
    fs::rename(scratch.path("away"), scratch.path("logs")).unwrap();
    live.gives(&["1", "2"]);
    wait_until(|| live.report().outages.is_empty());
}

#[test]
fn a_row_is_redriven_under_its_header() {
    let scratch = Scratch::new();
    let path = scratch.write("in", "count;item_name\n1,0;a\n");
    let mut live = Live::of(Files::csv::<Item>(&path).follow());
    live.letters(1);
    live.stop();
    let output = Collect::new();
    let (source, sink) = (
        Files::csv::<Item>(&path).follow().decimal(','),
        output.clone(),
    );
    let runner = live
        .state
        .runner(move |env| drop(env.source(source.clone()).sink(sink.clone())));
    runner.redrive(&Selection::new()).unwrap();
    assert_eq!(output.take(), [item("a", 1)]);
}
