//! What the others say and do while a process is away.

use std::time::Instant;

use jobflow::{millis, secs};

use super::*;

fn all_have_said(members: &[Live], words: &str, times: usize) -> bool {
    members
        .iter()
        .all(|it| it.told().matches(words).count() >= times)
}

fn has_thread(member: &Live, name: &str) -> bool {
    let threads = fs::read_dir(format!("/proc/{}/task", member.child.id())).unwrap();
    let mut names = threads
        .flatten()
        .flat_map(|it| fs::read_to_string(it.path().join("comm")));
    names.any(|found| found.trim() == name)
}

#[test]
fn each_survivor_says_once_whom_it_has_lost_and_a_finished_flow_stays_so() {
    let job = crowd();
    let flows = "--flow squares --flow checked --flow short";
    let mut members = Members::start(&job, 3, &format!("{flows} {OFTEN}"));
    members.until(|_| published(&job, "squares") > 0 && published(&job, "short") > 0);
    for (lost, others) in [(2, [0, 1]), (0, [1, 2])] {
        let seen = others.map(|it| members.all[it].told().len());
        let news = |all: &[Live]| [0, 1].map(|it| all[others[it]].told().split_off(seen[it]));
        members.all[lost].kill();
        wait_until(|| {
            news(&members.all)
                .iter()
                .all(|it| it.contains("lost process"))
        });
        members.restart(lost);
        members.until(|all| news(all).iter().all(|it| it.contains("is back")));
        let before = published(&job, "squares");
        members.until(|_| published(&job, "squares") > before);
        for news in news(&members.all) {
            let once = format!("lost process {lost} at 127.");
            assert_eq!(news.matches("lost process").count(), 1, "{news}");
            assert!(
                news.contains(&once) && news.contains("it has closed the connection"),
                "{news}"
            );
        }
    }
    let survivor = members
        .stop(0)
        .remove(1)
        .omits("restart")
        .omits("flow `squares` failed");
    survivor.tells(&[
        "a process was lost 2 times",
        "last cause: lost process 0",
        "Finished short 9 read",
    ]);
    assert_eq!(job.output("short").len(), 9);
    assert_squares(&job);
}

#[test]
fn a_leader_that_was_frozen_blames_no_other() {
    let job = crowd();
    let mut members = Members::start(
        &job,
        3,
        &format!("--flow squares --peer-timeout 1500ms {OFTEN}"),
    );
    members.until(|_| published(&job, "squares") > 0);
    members.all[0].signal(Signal::STOP);
    members.until(|all| all_have_said(&all[1..], "it has been silent for 1s 500ms", 1));
    // Each link has its own timeout, and those of the attempt are to run out too.
    members.until(|all| all[1..].iter().all(|it| !has_thread(it, "deputy")));
    members.all[0].signal(Signal::CONT);
    members.until(|all| all_have_said(all, "is back", 1));
    let exited = members.stop(0).into_iter();
    let mut exited = exited.map(|it| it.omits("lost process 1").omits("lost process 2"));
    exited
        .next()
        .unwrap()
        .tells(&["this process was frozen for"]);
    exited.for_each(|it| drop(it.tells(&["lost process 0"])));
    assert_squares(&job);
}

#[test]
fn a_frozen_peer_does_not_make_memory_grow() {
    let job = crowd();
    let mut members = Members::start(&job, 3, &format!("--flow flood --peer-timeout 1m {OFTEN}"));
    members.until(|_| job.run("checkpoints list").stdout.contains("under way"));
    let megabytes = |it: &Live| {
        status_of(it.child.id(), "VmRSS")
            .unwrap()
            .parse::<u64>()
            .unwrap()
            >> 10
    };
    members.all[2].signal(Signal::STOP);
    let (before, since) = ([0, 1].map(|it| megabytes(&members.all[it])), Instant::now());
    while since.elapsed() < secs(2) {
        std::thread::sleep(millis(50));
        let now = [0, 1].map(|it| megabytes(&members.all[it]));
        assert!(
            now[0] < before[0] + 50 && now[1] < before[1] + 50,
            "{before:?} {now:?}"
        );
    }
    members.all[2].signal(Signal::CONT);
    members.stop(0).remove(0).omits("lost");
}

/// `REJOINS=200` gives the long form.
#[test]
fn rejoins_leave_no_thread_or_descriptor_behind() {
    let rejoins = std::env::var("REJOINS").map_or(8, |text| text.parse().unwrap());
    let job = crowd();
    let mut members = Members::start(&job, 3, &format!("--flow checked {OFTEN}"));
    members.until(|_| published(&job, "checked") == 6);
    let held = |all: &[Live]| {
        let places = [(0, "task"), (0, "fd"), (1, "task"), (1, "fd")];
        places.map(|(process, kind)| {
            let folder = format!("/proc/{}/{kind}", all[process].child.id());
            fs::read_dir(folder).unwrap().count()
        })
    };
    let before = held(&members.all);
    for round in 1..=rejoins {
        members.restart(2);
        members.until(|all| all_have_said(&all[..2], "is back", round));
    }
    members.until(|all| {
        held(all)
            .iter()
            .zip(before)
            .all(|(&now, before)| now <= before)
    });
    println!(
        "threads and descriptors: {before:?}, then {:?}",
        held(&members.all)
    );
    members.stop(0);
}

#[test]
fn a_leader_that_dies_after_its_last_commit_ends_the_job_when_it_is_back() {
    let (job, peers) = (Program::new(PROBE), free_addresses(3).join(","));
    let command = |process| {
        let flags = "--flow numbers --output out --parallelism 1 --stop-deadline 3s";
        job.command(&format!("{flags} --peers {peers} --process {process}"))
    };
    let untold = ".jobflow/probe/numbers/untold";
    let mut first = Members::of(&job, 2, command);
    first.until(|_| job.path(untold).exists());
    first.all.push(Live::of(&job, &mut command(2)));
    first.exit(0);
    assert!(!job.path(untold).exists());

    // As if it had told process 2 of the end, and died before it could tell process 1.
    job.write(untold, "");
    for exited in Members::of(&job, 2, command).exit(0) {
        exited.tells(&["Finished numbers 10 read"]);
    }
    assert_eq!(job.output("out").len(), 10);
    let anew = Exited::of(&mut command(0), "");
    anew.exits(2).tells(&["an earlier run"]);
}
