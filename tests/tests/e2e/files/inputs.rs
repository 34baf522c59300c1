//! What a path stands for, and the ways in which the same text is saved.

use super::*;

#[test]
fn a_path_is_a_file_a_folder_or_a_glob() {
    let scratch = Scratch::new();
    scratch.write("in/a.txt", "a\n");
    scratch.write("in/b[1].txt", "b\n");
    scratch.write("in/deep/c.txt", "c\n");
    scratch.write("in/d.gz", gzip("d\n"));
    scratch.write("in/empty.txt", "");
    scratch.write("in/.hidden.txt", "hidden\n");
    scratch.write("in/.git/e.txt", "hidden\n");
    for (path, expected) in [
        ("in/a.txt", "a"),
        ("in/b[1].txt", "b"),
        ("in/empty.txt", ""),
        ("in", "abcd"),
        ("in/*", "abcd"),
        ("in/*.txt", "ab"),
        ("in/**/*.txt", "abc"),
        ("in/**/*", "abcd"),
    ] {
        for parallelism in [1, 3] {
            let ran = read(parallelism, Files::lines(scratch.path(path)));
            assert_eq!(ran.sorted().concat(), expected, "{path}");
        }
    }
}

#[test]
fn many_files_are_each_read_once() {
    let scratch = Scratch::new();
    for number in 0..300 {
        scratch.write(&format!("in/{number}"), number.to_string());
    }
    let ran = read(3, Files::json_lines::<u32>(scratch.path("in")));
    assert_eq!(ran.sorted(), Vec::from_iter(0..300));
}

#[test]
fn one_subtask_reads_files_in_order_of_name() {
    let scratch = Scratch::new();
    for number in 0..300 {
        scratch.write(&format!("in/{number:03}"), number.to_string());
    }
    let ran = read(1, Files::json_lines::<u32>(scratch.path("in")));
    assert_eq!(ran.output, Vec::from_iter(0..300));
}

#[test]
fn no_file_makes_the_records_of_another_late() {
    let scratch = Scratch::new();
    for number in 0..300 {
        scratch.write(&format!("in/{number:03}"), "5\n15\n25\n");
    }
    for parallelism in [1, 3] {
        let source = Files::json_lines::<i64>(scratch.path("in"));
        let ran = run(parallelism, move |env| {
            let times = env.source(source.clone()).event_time(|time| *time);
            let windows = times
                .out_of_order(millis(0))
                .window(Tumbling::of(millis(10)));
            windows.count().map(|result| result.value)
        });
        assert_eq!(ran.output, [300; 3]);
    }
}

#[test]
fn state_sees_the_records_of_a_key_in_the_order_of_the_files() {
    let scratch = Scratch::new();
    for number in 0..40 {
        scratch.write(&format!("in/{number:02}"), number.to_string());
    }
    let source = Files::json_lines::<u32>(scratch.path("in"));
    let ran = run(3, move |env| {
        let numbers = env.source(source.clone()).key_by(|_| ());
        numbers.map_with_state(|last: &mut u32, number| number - std::mem::replace(last, *number))
    });
    assert_eq!(ran.sorted(), [&[0][..], &[1; 39]].concat());
}

/// The text, which ends in a newline, in every form that must read as it does.
fn forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let (front, back) = text.as_bytes().split_at(text.len() / 2);
    vec![
        ("clean", text.into()),
        ("no last newline", text.trim_end().into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("mark", format!("\u{feff}{text}").into()),
        ("UTF-16LE", utf16(text, u16::to_le_bytes)),
        ("UTF-16BE", utf16(text, u16::to_be_bytes)),
        ("gzip", gzip(text)),
        ("gzip members", [gzip(front), gzip(back)].concat()),
        ("gzip of UTF-16", gzip(utf16(text, u16::to_le_bytes))),
        ("zstd", zstd(text)),
        ("zstd frames", [zstd(front), zstd(back)].concat()),
    ]
}

#[test]
fn every_form_of_a_file_gives_the_same_records_and_lines() {
    let items = [item("é", 1), item("😀", 2)];
    for (form, bytes) in forms("é\n\n 😀\n") {
        assert_eq!(
            read_bytes(bytes, Files::lines).output,
            ["é", "", " 😀"],
            "{form}"
        );
    }
    let json = "{\"item_name\":\"é\",\"count\":1}\n \nbad\n{\"item_name\":\"😀\",\"count\":2}\n";
    for (form, bytes) in forms(json) {
        let ran = read_bytes(bytes, Files::json_lines::<Item>);
        assert_eq!(ran.output, items, "{form}");
        assert_eq!(letters(&ran), [(3, text("bad"))], "{form}");
    }
    for (form, bytes) in forms("item_name,count\né,1\n\nbad\n😀,\"2\"\n") {
        let ran = read_bytes(bytes, Files::csv::<Item>);
        assert_eq!(ran.output, items, "{form}");
        assert_eq!(letters(&ran), [(4, text("bad"))], "{form}");
    }
}

#[test]
fn another_encoding_is_named_and_a_mark_overrules_it() {
    let latin = |path| Files::lines(path).encoding("windows-1252");
    assert_eq!(read_bytes(b"caf\xE9\n", latin).output, ["café"]);
    assert_eq!(read_bytes("\u{feff}café\n", latin).output, ["café"]);
    assert_has(
        &refusal(Files::lines("any").encoding("klingon")),
        "\"klingon\"",
    );
}

#[test]
fn missing_input_is_refused() {
    let scratch = Scratch::new();
    let missing = refusal(Files::lines(scratch.path("gone.txt")));
    assert_has(&missing, "gone.txt: there is no such file");
    let unmatched = refusal(Files::lines(scratch.path("*.txt")));
    assert_has(&unmatched, "*.txt: no file matches");
}

#[test]
fn one_unfit_file_is_found_before_any_record_flows() {
    let scratch = Scratch::new();
    scratch.write("in/1.csv", "item_name,count\na,1\n");
    scratch.write("in/2.csv.gz", gzip("item_name,total\nb,2\n"));
    let (input, output) = (scratch.path("in"), Collect::<Item>::new());
    let sink = output.clone();
    let flow = move |env: &Env| drop(env.source(Files::csv(&input)).sink(sink.clone()));
    assert_has(
        &refused(scratch.runner(flow)),
        "2.csv.gz: it has no column `count`",
    );
    assert_eq!(output.take(), []);
}

#[cfg(not(feature = "s3"))]
#[test]
fn an_s3_path_names_the_feature_that_it_needs() {
    assert_has(&refusal(Files::lines("s3://bucket/key")), "feature `s3`");
}
