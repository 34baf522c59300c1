//! Many letters, with more arriving. `JOBFLOW_TEST_LETTERS` says how many, and `--nocapture` shows
//! what the requests cost.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use super::*;

/// Of this process, where the system tells.
fn memory() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let resident = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    resident.unwrap_or("unknown").trim().to_owned()
}

/// Asks as the page does, until the answer is complete.
fn measure(api: &Api, path: &str) -> Value {
    let (start, mut times) = (Instant::now(), Vec::<Duration>::new());
    let mut ask = || {
        let asked = Instant::now();
        let answer = api.get(path);
        times.push(asked.elapsed());
        answer
    };
    while ask()["is_complete"] == false {
        thread::sleep(millis(100));
    }
    let (complete, answer) = (start.elapsed(), ask());
    let (slowest, last, memory) = (
        times.iter().max().unwrap(),
        times[times.len() - 1],
        memory(),
    );
    println!(
        "{path}: complete in {complete:.1?}, slowest {slowest:.1?}, then {last:.1?}; {memory}"
    );
    answer
}

#[test]
fn the_index_agrees_with_the_store_while_more_arrive() {
    let count: u64 = env::var("JOBFLOW_TEST_LETTERS").map_or(20_000, |it| it.parse().unwrap());
    let state = tempfile::tempdir().unwrap();
    let (sender, trickle) = Channel::<u8>::bounded(64);
    thread::spawn(move || {
        while sender.send(0).is_ok() {
            thread::sleep(millis(1));
        }
    });
    let runner = runner(&state, move |env| {
        let order = |n: u64| json!({ "id": n, "customer": format!("c-{n}-"), "cents": n % 9000 });
        env.source(Generator::new(count, order))
            .try_for_each(|order| match order["id"].as_u64().unwrap() {
                n if n % 1000 == 0 => Err("no card".into()),
                n => Err(format!("order {n} is too low").into()),
            })
            .name("flood");
        env.source(trickle.clone())
            .try_for_each(|_| Err("still arriving".into()));
    });
    let job = runner
        .parallelism(2)
        .checkpoint_interval(millis(200))
        .start()
        .unwrap();
    let api = Api::of(&job);
    while job.report().flows[0].operator("flood").unwrap().counts.dead < count {
        assert!(!job.wait_for(millis(20)));
    }
    // One that began after the flood has all its letters in the store.
    let flooded = job.report().flows[0].checkpoints.count;
    wait_until(|| job.report().flows[0].checkpoints.count > flooded + 1);
    println!("{count} letters, before the first request: {}", memory());

    let groups = measure(&api, "letters/groups")["groups"].take();
    let group = |error: &str| {
        let found = items(&groups).find(|it| it["error"].as_str().unwrap().contains(error));
        found.unwrap()["id"].as_str().unwrap()
    };
    let (common, rare) = (group("too low"), group("no card"));
    let (rares, commons) = (count.div_ceil(1000), count - count.div_ceil(1000));
    assert_eq!(
        measure(&api, &format!("letters?group={common}"))["total"],
        commons
    );
    assert_eq!(
        measure(&api, &format!("letters?group={rare}"))["total"],
        rares
    );
    let last = measure(
        &api,
        &format!("letters?group={common}&offset={}", commons - 10),
    );
    let times = items(&last["letters"]).map(|it| it["time"].as_str().unwrap().parse().unwrap());
    let times: Vec<jiff::Timestamp> = times.collect();
    assert!(times.len() == 10 && times.is_sorted_by(|a, b| a >= b));
    let found = measure(&api, "letters?search=c-777-");
    assert_eq!(
        (
            &found["total"],
            &found["letters"][0]["record"]["value"]["id"]
        ),
        (&json!(1), &json!(777))
    );

    let start = Instant::now();
    let report = api.post(
        "letters/discard",
        json!({ "flow": "flow", "group": common }),
    );
    println!("discarding the large group: {:.1?}", start.elapsed());
    assert_eq!(report["resolved"], commons);
    assert_eq!(
        measure(&api, &format!("letters?group={common}"))["total"],
        0
    );
    assert_eq!(
        measure(&api, &format!("letters?group={rare}"))["total"],
        rares
    );
}
