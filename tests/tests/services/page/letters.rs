//! Finding, redriving and discarding dead letters.

use super::*;

#[test]
fn a_letter_is_found_and_redriven_and_the_rest_are_discarded() {
    let job = Watched::job("notes");
    let notes: String = (0..45).map(|n| format!("hats: order-{n:02}\n")).collect();
    job.post(&format!("{notes}shoes: one pair"));
    let page = job.view("");
    page.sees(".finding", "sort failed on 46 of");
    page.click("header a", "Dead letters");
    page.sees(".found", "46 letters in 2 groups");
    page.sees(".detail .source", r#"reject!("no desk for {topic}")"#);
    page.click(".pager a", "Oldest");
    page.sees(".pager", "41–45 of 45");
    page.sees(".letter:last-child", "order-00");

    page.press("[type=search]", "", &format!("order-17{ENTER}"));
    page.sees(".found", "1 letter in 1 group");
    page.sees(".pager", "1–1 of 1");
    page.sees(
        ".letter",
        r#"{"id":18446744073709551615,"text":"hats: order-17"}"#,
    );
    job.program.write("mended", "");
    page.click(".letter button", "Redrive");
    page.sees(".notice", "1 letter redriven");
    let passed = fs::read_to_string(job.program.path("passed")).unwrap();
    assert_eq!(passed, "hats: order-17");
    page.sees("main", "No dead letter matches");

    page.click("header a", "Dead letters");
    page.sees(".found", "45 letters");
    page.click("button", "Discard all");
    page.click("dialog[open] button", "Cancel");
    page.click("button", "Discard all");
    page.sees("dialog[open]", "Discard 44 letters of sort?");
    assert_eq!(job.program.letters("").len(), 45);
    page.click("dialog[open] button", "Discard all");
    page.sees(".notice", "44 letters discarded");
    page.sees(".letter", "shoes: one pair");
    assert_eq!(job.program.letters("").len(), 1);
    assert_eq!(page.errors(), NO_ERRORS);
}

#[test]
fn markup_and_escapes_in_a_record_show_as_text() {
    let markup = "<img src=x onerror=window.ran=1><script>window.ran=1</script><b>bold</b>";
    let job = Watched::job("notes");
    job.post(&format!("{markup}\u{1b}[31m\u{9b}2J\u{202e}txt.exe: hello"));
    let page = job.view("");
    for (view, part) in [
        ("", ".finding"),
        ("operator=sort", ".panel"),
        ("view=letters", ".letter"),
    ] {
        page.open(&format!("{}#{view}", job.url));
        let error = format!(r"no desk for {markup}\u{{1b}}[31m\u{{9b}}2J\u{{202e}}txt.exe");
        page.sees(&format!("{part} .message"), &error);
        let record = format!(r"{markup}\u001b[31m\u{{9b}}2J\u{{202e}}txt.exe: hello");
        page.sees(&format!("{part} .record"), &record);
        assert_eq!(page.count("main img, main script, main b"), 0);
        let is_clean = r"!window.ran && !/[\x1b\x9b\u202e]/.test(document.body.outerHTML)";
        assert_eq!(page.eval(is_clean), true);
    }
    assert_eq!(page.errors(), NO_ERRORS);
}
