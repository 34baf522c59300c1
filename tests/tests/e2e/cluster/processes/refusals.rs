//! A process that is not like the leader.

use std::process::{Command, Stdio};

use super::*;

#[test]
fn other_settings_or_another_program_are_refused_with_the_difference() {
    let (job, peers) = (Program::new(PROBE), free_addresses(2).join(","));
    let flags = |process| format!("--parallelism 1 --peers {peers} --process {process}");
    let same = |process| format!("--token hunter2 --output out {}", flags(process));
    let mut leader = Live::of(&job, &mut job.command(&same(0)));

    // Another process writes the copy, which cannot be run while any has it open for writing.
    let mut rebuilt = Command::new("sh");
    let script = format!(
        "cp \"$0\" rebuilt && echo >> rebuilt && exec ./rebuilt {}",
        same(1)
    );
    rebuilt
        .args(["-c", &script, PROBE])
        .current_dir(job.path(""));
    rebuilt.stdin(Stdio::piped()).stderr(Stdio::piped());
    let other_job = crowd();
    for (mut command, difference) in [
        (
            job.command(&format!("{} --fail-below 3", same(1))),
            "the setting `fail_below` is \"0\" in process 0, and \"3\" in process 1",
        ),
        (
            job.command(&same(1).replace("hunter2", "hunter3")),
            "the setting `token` is not the same in processes 0 and 1",
        ),
        (
            job.command(&format!("{} --flow echo", same(1))),
            "the list of flows is echo,numbers in process 0, and echo in process 1",
        ),
        (
            other_job.command(&flags(1)),
            "the job is probe in process 0, and crowd in process 1",
        ),
        (rebuilt, "the SHA-256 of the program's file is"),
    ] {
        let refused = Exited::of(&mut command, "").exits(2).omits("hunter");
        refused.tells(&[
            "error: process 0 at",
            "cannot work with process 1:",
            difference,
        ]);
        leader.until(|leader| leader.told().contains(difference));
    }
    job.run(&same(1)).exits(0);
    leader
        .wait()
        .exits(0)
        .omits("hunter")
        .tells(&["process 1 at", "has joined"]);
    assert_eq!(job.output("out").len(), 10);
}
