//! Reads sales from Kafka, and writes each shop's takings by the minute to Kafka and to PostgreSQL.
//! Kill it at any time: the same command goes on, and both get every result exactly once.
//!
//! It needs the topics `sales` and `takings`, and this table:
//!
//! ```text
//! CREATE TABLE takings (shop text, minute bigint, sales bigint, cents bigint);
//!
//! cargo run --example takings --features kafka,postgres -- --database postgres://localhost/shops
//! echo '{"shop": "north", "cents": 250, "time": 1700000000000}' |
//!     kafka-console-producer.sh --bootstrap-server localhost:9092 --topic sales
//! ```
//!
//! A minute's result comes once each partition has a sale from five seconds after it.

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Totals each shop's sales by the minute.
#[derive(Job)]
struct Takings {
    /// Kafka's brokers.
    #[job(default = "localhost:9092")]
    brokers: String,
    /// The topic of sales.
    #[job(default = "sales")]
    input: String,
    /// The topic and the table for the results.
    #[job(default = "takings")]
    output: String,
    /// PostgreSQL's URL.
    database: Secret,
}

#[derive(Serialize, Deserialize)]
struct Sale {
    shop: String,
    cents: i64,
    /// Milliseconds since the epoch.
    time: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Minute {
    shop: String,
    /// Its start, in milliseconds since the epoch.
    minute: i64,
    sales: u64,
    cents: i64,
}

#[job_flow(Takings)]
fn by_minute(env: &Env, job: &Takings) {
    let minutes = env
        .source(Kafka::json::<Sale>(&job.brokers, &job.input).group("takings"))
        .event_time(|sale| sale.time)
        .out_of_order(secs(5))
        .key_by_ref(|sale| &sale.shop)
        .window(Tumbling::of(mins(1)))
        .aggregate(|sale| (Count(1), Sum(sale.cents)))
        .name("per_minute")
        .map(|result| {
            let (Count(sales), Sum(cents)) = result.value;
            Minute {
                shop: result.key.clone(),
                minute: result.window.start,
                sales,
                cents,
            }
        });
    let topic = Kafka::json::<Minute>(&job.brokers, &job.output).key(|minute| minute.shop.clone());
    minutes.clone().sink(topic).name("to_kafka");
    minutes
        .sink(Postgres::table(&job.database, &job.output))
        .name("to_postgres");
}

fn main() -> ExitCode {
    jobflow::main()
}
