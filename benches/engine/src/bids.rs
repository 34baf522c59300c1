//! The workloads on generated bids.

use std::hint::select_unpredictable;
use std::time::Duration;

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Bench;
use crate::digest::{mix, row};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Bid {
    auction: u64,
    bidder: u64,
    price: u64,
    time: u64,
}

/// The contract's `a` and `b` for each index.
pub(crate) fn draws(job: &Bench) -> impl Fn(u64) -> (u64, u64) + use<> {
    let base = mix(job.seed);
    move |i| {
        let x = base.wrapping_add(i.wrapping_mul(2));
        (mix(x), mix(x.wrapping_add(1)))
    }
}

/// The fields that `keep` takes of each bid. The peers' sources, too, make only those that are used.
#[operators]
fn bids<T: jobflow::Record>(
    env: &Env,
    job: &Bench,
    keep: impl Fn(Bid) -> T + Send + Sync + 'static,
) -> Stream<T> {
    let (draw, all) = (draws(job), job.keys);
    let (hot, bidders) = (all / 100, all.wrapping_mul(100));
    env.source(Generator::new(job.records, move |i| {
        let (a, b) = draw(i);
        keep(Bid {
            auction: (a >> 1) % select_unpredictable(a & 1 == 1, all, hot).max(1),
            bidder: (b >> 24) % bidders.max(1),
            price: 1 + (b & 0xFFFF),
            time: 60_000 + i / 100 + (a >> 56),
        })
    }))
}

#[job_flow(Bench)]
fn chain(env: &Env, job: &Bench) {
    bids(env, job, |bid| bid)
        .filter(|bid| bid.auction % 10 != 3)
        .map(|bid| Bid {
            price: bid.price * 908 / 1000,
            ..*bid
        })
        .filter(|bid| bid.price > 100)
        .map(|bid| Bid {
            bidder: bid.bidder ^ bid.auction,
            ..*bid
        })
        .filter(|bid| bid.bidder % 7 != 0)
        .map(|bid| row([bid.auction, bid.bidder, bid.price]))
        .sink(job.digest.clone());
}

/// How far bids are out of order.
const DISORDER: Duration = millis(256);

#[job_flow(Bench)]
fn keyed(env: &Env, job: &Bench) {
    bids(env, job, |bid| bid.bidder)
        .key_by(|bidder| *bidder)
        .map_with_state(|count: &mut u64, bidder| {
            *count += 1;
            row([*bidder, *count])
        })
        .sink(job.digest.clone());
}

#[job_flow(Bench)]
fn tumbling(env: &Env, job: &Bench) {
    bids(env, job, |bid| (bid.auction, bid.price, bid.time))
        .event_time(|&(_, _, time)| time)
        .out_of_order(DISORDER)
        .key_by(|&(auction, _, _)| auction)
        .window(Tumbling::of(secs(10)))
        .aggregate(|&(_, price, _)| (Count(1), Sum(price)))
        .map(|total| {
            let (Count(count), Sum(sum)) = total.value;
            row([total.key, total.window.start as u64, count, sum])
        })
        .sink(job.digest.clone());
}

#[job_flow(Bench)]
fn sliding(env: &Env, job: &Bench) {
    counts_per_slide(env, job, 10);
}

#[operators]
fn counts_per_slide(env: &Env, job: &Bench, window_seconds: u64) {
    bids(env, job, |bid| (bid.auction, bid.time))
        .event_time(|&(_, time)| time)
        .out_of_order(DISORDER)
        .key_by(|&(auction, _)| auction)
        .window(Sliding::of(secs(window_seconds)).every(secs(2)))
        .count()
        .map(|count| row([count.key, count.window.start as u64, count.value]))
        .sink(job.digest.clone());
}

#[job_flow(Bench)]
fn session(env: &Env, job: &Bench) {
    bids(env, job, |bid| (bid.bidder, bid.time))
        .event_time(|&(_, time)| time)
        .out_of_order(DISORDER)
        .map(|&(bidder, _)| bidder)
        .key_by(|bidder| *bidder)
        .window(Session::gap(secs(10)))
        .count()
        .map(|count| row([count.key, count.window.start as u64, count.value]))
        .sink(job.digest.clone());
}

/// `sliding` with 500 panes to a window, in place of 5.
#[job_flow(Bench)]
fn sliding_long(env: &Env, job: &Bench) {
    counts_per_slide(env, job, 1000);
}

/// What a slow call costs when its answer is ready at once.
#[job_flow(Bench)]
fn ready_calls(env: &Env, job: &Bench) {
    bids(env, job, |bid| bid)
        .map_async(Call::new().concurrency(job.concurrency), async |bid| {
            row([bid.auction, bid.price])
        })
        .sink(job.digest.clone());
}
