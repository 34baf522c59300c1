//! `table` and `lookup`.

use jobflow::prelude::*;
use jobflow::testing::TestJob;

use super::{Counted, by_tens};
use crate::testing::endless;

type Price = (char, u32);

fn priced(prices: fn(&Env) -> Stream<Price>) -> TestJob {
    let test = TestJob::with_flow(move |env| {
        let prices = prices(env).table(|price| price.0);
        let items = env.from_iter(['?']).name("items").rebalance();
        let price = |item: &char, prices: &jobflow::Rows<char, Price>| prices.get(item).unwrap().1;
        items.lookup(&prices, price).print();
    });
    test.parallelism(3)
}

#[test]
fn the_main_input_waits_until_a_bounded_table_has_ended() {
    let test = priced(|env| env.from_iter([]).name("prices"));
    let (prices, items) = (test.source::<Price>("prices"), test.source("items"));
    items.push(['a']);
    prices.push([('a', 1), ('a', 2)]);
    assert_eq!(test.counts("items").input, 0);
    prices.end();
    assert_eq!(test.sink::<Price>("print").take(), [('a', 2)]);
}

#[test]
fn the_main_input_waits_for_the_backlog_of_an_endless_table() {
    let tables: [fn(&Env) -> Stream<Price>; 2] = [
        |env| endless(env, "prices"),
        |env| (endless::<Price>(env, "prices").batch(7000, hours(1))).flat_map(|all| all.clone()),
    ];
    for table in tables {
        let test = priced(table);
        let (prices, items) = (test.source::<Price>("prices"), test.source("items"));
        prices.enqueue((1..=5000).map(|price| ('a', price)));
        items.push(['a']);
        assert_eq!(test.sink::<Price>("print").take(), [('a', 5000)]);
    }
}

#[test]
fn later_changes_reach_every_subtask() {
    let test = priced(|env| endless(env, "prices"));
    let (prices, items) = (test.source::<Price>("prices"), test.source("items"));
    for price in [1, 2] {
        prices.push([('a', price)]);
        items.push(['a'; 30]);
        assert_eq!(test.sink::<Price>("print").take(), [('a', price); 30]);
    }
    items.push(['b']);
    let counts = test.counts("lookup");
    assert_eq!((counts.input, counts.ok, counts.dead), (61, 60, 1));
}

#[test]
fn an_endless_table_stops_when_the_main_input_ends() {
    let test = priced(|env| endless(env, "prices"));
    let (prices, items) = (test.source::<Price>("prices"), test.source("items"));
    prices.push([('a', 1)]);
    items.push(['a']);
    assert_eq!(test.report().outcome, Outcome::Running);
    items.end();
    assert_eq!(test.report().outcome, Outcome::Finished);
}

#[test]
fn a_table_does_not_hold_the_watermark_back() {
    let test = TestJob::with_flow(|env| {
        let rows = endless::<i64>(env, "rows").event_time(|time| *time);
        let table = rows.table(|row| *row);
        let times = endless::<i64>(env, "times").event_time(|time| *time);
        by_tens(
            times
                .lookup(&table, |_, rows| rows.len())
                .map(|pair| pair.0),
        )
        .print();
    })
    .parallelism(2);
    let (rows, times) = (test.source::<i64>("rows"), test.source::<i64>("times"));
    rows.push([0]);
    times.push([1, 10]);
    assert_eq!(test.sink::<Counted>("print").take(), [(0, 10, 1)]);
    let watermark = test.report().watermark.unwrap();
    assert_eq!(watermark.held_back_by, ["times: split 0"]);
}

#[test]
fn a_subtask_whose_input_has_ended_does_not_hold_the_table_up() {
    let test = TestJob::with_flow(|env| {
        let prices = endless::<Price>(env, "prices").table(|price| price.0);
        let items = endless::<char>(env, "items");
        (items.lookup(&prices, |item, prices| prices.get(item).unwrap().1)).print();
    })
    .parallelism(2);
    let (prices, items) = (test.source::<Price>("prices"), test.source("items"));
    for price in 1..=200 {
        prices.push([('a', price)]);
    }
    items.push(['a']);
    assert_eq!(test.sink::<Price>("print").take(), [('a', 200)]);
    items.end();
    assert_eq!(test.report().outcome, Outcome::Finished);
}
