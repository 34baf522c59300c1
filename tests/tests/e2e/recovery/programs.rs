//! Resuming with a program that has changed.

use serde::{Deserialize, Serialize};

use super::Then::*;
use super::*;

/// Gives each number's place among its key's numbers.
#[operators]
fn rank(numbers: Stream<u64>) -> Stream<u64> {
    numbers
        .key_by(|n| n % 2)
        .map_with_state(|seen: &mut u64, _| {
            *seen += 1;
            *seen
        })
}

fn ranks(env: &Env, numbers: Stream<u64>, site: &Site) {
    copy(env, rank(numbers), site);
}

/// After a first run with 4 numbers, checks that 2 more find their keys' state.
#[track_caller]
fn keeps_ranks(before: fn(&Env, Stream<u64>, &Site), after: fn(&Env, Stream<u64>, &Site)) {
    let site = Site::new();
    site.visit((4, Stop), before).run();
    (site
        .visit((6, End), after)
        .with(|run, _| run.parallelism(3)))
    .run();
    assert_eq!(site.output::<u64>("out"), [1, 1, 2, 2, 3, 3]);
}

#[test]
fn stateless_operators_may_come_and_lines_may_move() {
    #[operators]
    fn moved(env: &Env, numbers: Stream<u64>, site: &Site) {
        let ranks = (numbers.map(|n| n + 2).rebalance().key_by(|n| n % 2)).map_with_state(
            |count: &mut u64, _| {
                *count += 1;
                *count
            },
        );
        copy(env, ranks.filter(|&rank| rank > 0), site);
    }
    keeps_ranks(ranks, moved);
}

#[test]
fn state_may_gain_a_field_that_has_a_default() {
    #[derive(Clone, Default, jobflow::State, Serialize, Deserialize)]
    struct Old {
        seen: u64,
    }
    #[derive(Clone, Default, jobflow::State, Serialize, Deserialize)]
    struct New {
        #[serde(default)]
        last: u64,
        seen: u64,
    }
    keeps_ranks(
        |env, numbers, site| {
            let ranks = numbers
                .key_by(|n| n % 2)
                .map_with_state(|old: &mut Old, _| {
                    old.seen += 1;
                    old.seen
                });
            copy(env, ranks, site);
        },
        |env, numbers, site| {
            let ranks = numbers
                .key_by(|n| n % 2)
                .map_with_state(|new: &mut New, &n| {
                    (new.last, new.seen) = (n, new.seen + 1);
                    new.seen
                });
            copy(env, ranks, site);
        },
    );
}

#[test]
fn state_may_gain_or_lose_a_lifetime() {
    fn expiring(env: &Env, numbers: Stream<u64>, site: &Site) {
        copy(env, rank(numbers).state_ttl(hours(1)), site);
    }
    keeps_ranks(ranks, expiring);
    keeps_ranks(expiring, ranks);
}

/// Two counts that only their keys tell apart, one of which feeds more state.
fn siblings(
    is_swapped: bool,
    is_filtered: bool,
) -> impl Fn(&Env, Stream<u64>, &Site) + Send + Sync {
    #[operators]
    fn halves(numbers: Stream<u64>, site: &Site) {
        let counts = numbers.key_by(|n| n % 2).count();
        (counts.key_by(|pair| *pair).dedup()).sink(site.sink("halves"));
    }
    #[operators]
    fn thirds(numbers: Stream<u64>, site: &Site) {
        numbers.key_by(|n| n % 3).count().sink(site.sink("thirds"));
    }
    #[operators]
    fn filtered(numbers: Stream<u64>) -> Stream<u64> {
        numbers.filter(|&n| n < 100)
    }
    move |_, mut numbers, site| {
        if is_filtered {
            numbers = filtered(numbers);
        }
        let mut branches = [halves, thirds];
        branches.rotate_left(is_swapped.into());
        branches.iter().for_each(|add| add(numbers.clone(), site));
    }
}

#[test]
fn unnamed_siblings_may_swap_places() {
    for is_filtered in [false, true] {
        let site = Site::new();
        site.visit((6, Stop), siblings(false, false)).run();
        site.visit((12, End), siblings(true, is_filtered)).run();
        assert_eq!(site.output::<(u64, u64)>("halves"), [(0, 6), (1, 6)]);
        assert_eq!(
            site.output::<(u64, u64)>("thirds"),
            [(0, 4), (1, 4), (2, 4)]
        );
    }
}

#[test]
fn state_that_nothing_claims_is_refused_unless_it_is_dropped() {
    let site = Site::new();
    site.visit((4, Stop), ranks).run();
    (site.visit((6, End), copy)).refuses(&["`map_with_state`: no operator claims"]);
    (site
        .visit((6, End), copy)
        .with(|run, _| run.drop_state("map_with_state")))
    .run();
    assert_eq!(site.output::<u64>("out"), [1, 1, 2, 2, 4, 5]);
}

#[test]
fn unnamed_state_needs_its_name_once_more_state_is_added() {
    let site = Site::new();
    site.visit((4, Stop), ranks).run();
    let added = |name: Option<&'static str>| {
        move |env: &Env, numbers: Stream<u64>, site: &Site| {
            let mut ranks = rank(numbers.key_by(|&n| n).dedup());
            if let Some(name) = name {
                ranks = ranks.name(name);
            }
            copy(env, ranks, site);
        }
    };
    (site.visit((6, End), added(None))).refuses(&[r#".name("map_with_state")"#]);
    site.visit((6, End), added(Some("map_with_state"))).run();
    assert_eq!(site.output::<u64>("out"), [1, 1, 2, 2, 3, 3]);
}

#[test]
fn another_key_type_is_refused() {
    let site = Site::new();
    site.visit((4, Stop), ranks).run();
    let by_text = |env: &Env, numbers: Stream<u64>, site: &Site| {
        let keyed = numbers.key_by(|n| n.to_string());
        copy(env, keyed.map_with_state(|seen: &mut u64, _| *seen), site);
    };
    (site.visit((6, End), by_text)).refuses(&["`map_with_state`", "key"]);
}

fn windows(size: u64, lateness: u64) -> impl Fn(&Env, Stream<u64>, &Site) + Send + Sync {
    move |env, numbers, site| {
        let mut windows = numbers
            .event_time(|&n| n as i64)
            .window(Tumbling::of(millis(size)));
        if lateness > 0 {
            windows = windows.allowed_lateness(millis(lateness));
        }
        let counts = windows.count().name("counts");
        copy(env, counts.map(|count| count.value), site);
    }
}

#[test]
fn another_window_is_refused_unless_its_state_is_dropped() {
    let site = Site::new();
    site.visit((4, Stop), windows(10, 0)).run();
    (site.visit((6, End), windows(20, 0))).refuses(&["`counts`: it had", "10 ms", "20 ms"]);
    (site
        .visit((6, End), windows(20, 0))
        .with(|run, _| run.drop_state("counts")))
    .run();
    assert_eq!(site.output::<u64>("out"), [2]);
}

#[test]
fn a_window_may_gain_or_lose_its_lateness() {
    for (before, after) in [(0, 5), (5, 0)] {
        let site = Site::new();
        site.visit((4, Stop), windows(10, before)).run();
        site.visit((6, End), windows(10, after)).run();
        assert_eq!(site.output::<u64>("out"), [6]);
    }
}
