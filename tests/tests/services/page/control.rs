//! The buttons that change the job, and the token.

use super::*;

const SOURCE_RATE: &str = "document.querySelector('.operator .rate')?.textContent";

#[test]
fn a_job_is_paused_resumed_saved_and_stopped() {
    let mut job = Watched::job("notes");
    let page = job.view("");
    page.click("button", "Pause");
    page.sees("header", "paused");
    page.until(&format!("{SOURCE_RATE} == '0/s'"));
    page.click("button", "Resume");
    page.until(&format!("parseFloat({SOURCE_RATE}) > 0"));

    page.click("button", "Take a savepoint");
    page.sees(".notice", "The savepoint is taken");
    assert!(job.program.path(&page.sees(".notice p", "")).exists());
    page.click("header a", "Recovery");
    page.sees(".checkpoints tbody", "UTC");
    assert_eq!(page.errors(), NO_ERRORS);

    page.click("header button", "Stop");
    page.click("dialog[open] button", "Stop");
    wait_until(|| job.process.try_wait().unwrap().is_some());
    assert!(job.process.wait().unwrap().success());
    page.sees("header", "stopped");
    page.sees(".banner", "The job has ended");
    page.sees(".banner", "This is how it stood");
    assert_eq!(page.count("header button[aria-disabled=true]"), 2);
}

#[test]
fn the_token_is_asked_for_or_taken_from_the_address_and_a_lost_job_is_said_to_be() {
    let token = "a-long+enough/test-token=";
    let job = Watched::start(Program::new(WATCHED).job("notes"), token);
    let page = job.view("view=recovery");
    page.press("#token", "", &format!("a guess{ENTER}"));
    page.sees(".refused", "not the job's token");
    assert_eq!(page.count("header"), 0);
    page.press("#token", "", &format!("{token}{ENTER}"));
    page.sees(".checkpoints", "Checkpoints");

    page.eval("sessionStorage.clear()");
    page.sees("h1", "needs its token");
    page.open(&format!("{}#token={token}&operator=sort", job.url));
    page.sees(".panel h2", "sort");
    assert_eq!(page.eval("location.hash"), "#operator=sort");

    drop(job);
    page.sees(".banner", "cannot be reached");
    page.sees(".graph h3", "3 operators");
}
