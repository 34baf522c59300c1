//! Where a dead letter says that its operator and its error are.

use jobflow::prelude::*;
use jobflow::{DeadLetter, Kind};
use jobflow_tests::run;

const SOURCE: &str = include_str!("sites.rs");

fn line_marked(mark: &str) -> u32 {
    super::line_marked(SOURCE, mark)
}

fn sixth(n: &u32) -> u32 {
    6 / (n - 3) // division
}

#[rustfmt::skip]
#[operators]
fn flow(env: &Env) -> Stream<u32> {
    env.from_iter(0..5_u32)
        .name("größe").filter(|n|  n.checked_sub(1).ok_or("zero")? < 9) // short
        .map(|n| { // long
            if *n == 1 {
                reject!("one"); // reject
            }
            n.checked_sub(3)
                .ok_or("two")? // question mark
                + 3
        })
        .map(sixth) // by name
}

fn letter_with(error: &str) -> DeadLetter {
    let mut letters = run(1, flow).letters.into_iter();
    letters
        .find(|letter| letter.failure.error.contains(error))
        .unwrap()
}

#[test]
fn a_site_has_the_closures_place_and_its_text_as_written() {
    let site = letter_with("zero").site;
    assert_eq!(site.file, file!());
    // Columns count characters, as rustc's do.
    assert_eq!((site.line, site.column), (line_marked("short"), 31));
    assert_eq!(site.prefix, r#"        .name("größe").filter("#);
    assert_eq!(site.text, r#"|n|  n.checked_sub(1).ok_or("zero")? < 9"#);
}

#[test]
fn a_closure_of_many_lines_is_quoted_whole() {
    let site = letter_with("one").site;
    assert_eq!((site.line, site.column), (line_marked("long"), 14));
    let lines: Vec<_> = SOURCE
        .lines()
        .skip(site.line as usize - 1)
        .take(8)
        .collect();
    assert_eq!(format!("{}{})", site.prefix, site.text), lines.join("\n"));
}

#[test]
fn a_function_given_by_name_is_quoted_with_its_operator() {
    let letter = letter_with("divide");
    assert_eq!(letter.failure.kind, Kind::Panic);
    assert_eq!(letter.site.line, line_marked("by name"));
    assert_eq!(letter.site.text, "map(sixth)");
}

#[test]
fn a_letter_has_the_line_that_raised_its_error() {
    for (error, mark) in [
        ("one", "reject"),
        ("two", "question mark"),
        ("divide", "division"),
    ] {
        let place = letter_with(error).failure.raised_at.unwrap();
        assert_eq!((&*place.file, place.line), (file!(), line_marked(mark)));
    }
}
