//! `--processes`.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, kill_process, kill_process_group};

use super::*;

fn start(job: &Program) -> Live {
    let mut command = job.command(&format!(
        "--processes 3 --parallelism 1 --flow squares {OFTEN}"
    ));
    let mut parent = Live::of(job, command.process_group(0));
    parent.until(|_| published(job, "squares") > 0);
    parent
}

fn children_of(parent: &Live) -> Vec<u32> {
    let pid_of = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    let pids = fs::read_dir("/proc").unwrap().flatten().filter_map(pid_of);
    let is_child = |&pid: &u32| status_of(pid, "PPid") == Some(parent.child.id().to_string());
    let children = Vec::from_iter(pids.filter(is_child));
    assert_eq!(children.len(), 2);
    children
}

fn is_dead(pid: &u32) -> bool {
    status_of(*pid, "State").is_none_or(|state| state == "Z")
}

#[test]
fn a_killed_child_comes_back_and_ctrl_c_stops_all_in_order() {
    let job = crowd();
    let mut parent = start(&job);
    let child = Pid::from_raw(children_of(&parent)[0] as i32).unwrap();
    kill_process(child, Signal::KILL).unwrap();
    parent.until(|parent| parent.told().contains("is back"));
    let before = published(&job, "squares");
    parent.until(|_| published(&job, "squares") > before);
    let children = children_of(&parent);
    kill_process_group(Pid::from_child(&parent.child), Signal::INT).unwrap();
    let stopped = parent.wait().exits(0);
    assert_eq!(stopped.stderr.matches("Stopped").count(), 1);
    stopped.tells(&["a process was lost once", "Stopped squares"]);
    assert!(children.iter().all(is_dead));
    assert_squares(&job);
}

#[test]
fn no_child_outlives_a_parent_that_is_killed() {
    let job = crowd();
    let mut parent = start(&job);
    let children = children_of(&parent);
    parent.kill();
    wait_until(|| children.iter().all(is_dead));
}

#[test]
fn lines_that_the_processes_print_into_one_pipe_stay_whole() {
    let ran =
        Program::new(PROBE).run("--processes 3 --parallelism 1 --flow numbers --count 150000");
    let ran = ran.exits(0);
    let mut numbers = Vec::from_iter(ran.stdout.lines().map(|line| line.parse::<u64>().unwrap()));
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..150_000));
}
