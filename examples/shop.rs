//! A job that runs until it is stopped, at a gentle rate, to try the live page on.
//!
//! A few of its orders are bad, and it calls a slow service. That service now and then turns an
//! order away and takes it when asked again, so those are the letters to redrive.
//!
//! ```text
//! cargo run --example shop -- --ui
//! ```

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jiff::Timestamp;
use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Prices orders, has them approved, and sums them up by country and by customer.
#[derive(Job)]
struct Shop {
    /// About how many orders come in a second.
    #[job(default = "100")]
    rate: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    id: u64,
    time: i64,
    customer: u64,
    country: String,
    amount: String,
    currency: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    order: u64,
    customer: u64,
    country: String,
    euros: f64,
}

#[derive(Clone, Default, State, Serialize, Deserialize)]
struct Account {
    orders: u64,
}

#[job_flow(Shop)]
fn sales(env: &Env, job: &Shop) {
    let rates = env
        .from_iter(
            [("EUR", 1.0), ("USD", 0.92), ("GBP", 1.17)]
                .map(|(name, rate)| (name.to_owned(), rate)),
        )
        .name("rates")
        .table(|(currency, _)| currency.clone());
    let approved = env
        .source(Poll::every(millis(250), |_, _| new_orders(job.rate / 4)))
        .name("orders")
        .event_time(|order| order.time)
        .out_of_order(secs(2))
        .lookup(&rates, |order, rates| {
            let (_, rate) = rates.get(&order.currency).unwrap();
            order.amount.parse::<f64>()? * rate
        })
        .name("to_euros")
        .map_async(Call::new().concurrency(64), async |priced| {
            approve(priced).await?
        })
        .name("approve");
    approved
        .clone()
        .key_by_ref(|sale| &sale.country)
        .window(Tumbling::of(secs(10)))
        .aggregate(|sale| Sum(sale.euros))
        .name("revenue")
        .map(|sum| format!("{}: €{:.2}", sum.key, sum.value.0))
        .print();
    approved
        .key_by(|sale| sale.customer)
        .map_with_state(|account: &mut Account, sale| {
            account.orders += 1;
            (sale.customer, account.orders)
        })
        .name("accounts")
        .for_each(|(customer, orders)| {
            if orders % 1000 == 0 {
                println!("customer {customer} has made {orders} orders");
            }
        })
        .name("thank");
}

fn new_orders(mean: u64) -> Vec<Order> {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let time = Timestamp::now().as_millisecond();
    let tide = 1.0 + 0.3 * (time as f64 / 9000.0).sin();
    let order = |_| {
        let id = NEXT.fetch_add(1, Relaxed);
        let point = if id.is_multiple_of(173) { ',' } else { '.' };
        let (country, currency) = match id % 10 {
            _ if id.is_multiple_of(419) => ("CH", "CHF"),
            0..5 => ("DE", "EUR"),
            5..7 => ("FR", "EUR"),
            7..9 => ("US", "USD"),
            _ => ("GB", "GBP"),
        };
        Order {
            id,
            time,
            customer: id * id % 4999,
            country: country.to_owned(),
            amount: format!("{}{point}99", id % 89),
            currency: currency.to_owned(),
        }
    };
    (0..(mean as f64 * tide) as u64).map(order).collect()
}

/// Stands for a service on the network.
async fn approve((order, euros): &(Order, f64)) -> Result<Sale, &'static str> {
    static CALLS: AtomicU64 = AtomicU64::new(1);
    let call = CALLS.fetch_add(1, Relaxed);
    tokio::time::sleep(millis(20 + call % 60)).await;
    match call % 601 {
        0 => Err("the bank could not decide"),
        _ => Ok(Sale {
            order: order.id,
            customer: order.customer,
            country: order.country.clone(),
            euros: *euros,
        }),
    }
}

fn main() -> ExitCode {
    jobflow::main()
}
