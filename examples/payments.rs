//! A first job. Five of the sample's payments are bad, and each costs only itself.
//!
//! ```text
//! cargo run --example payments
//! cargo run --example payments -- dead-letters list
//! ```

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Totals card payments by customer.
#[derive(Job)]
struct Payments {
    /// A JSON Lines file, a folder or a glob.
    #[job(default = "examples/data/payments.jsonl")]
    input: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Payment {
    id: u64,
    customer: String,
    cents: i64,
    currency: String,
    card: Option<Card>,
}

#[derive(Serialize, Deserialize)]
struct Card {
    last4: String,
    active: bool,
}

#[derive(Clone, Serialize, Deserialize, Aggregate)]
struct Total {
    payments: Count,
    euro_cents: Sum<i64>,
}

#[derive(Debug, thiserror::Error, DomainError)]
enum PaymentError {
    // With no attribute, the payment is kept as a dead letter.
    #[error("no rate for {0}")]
    UnknownCurrency(String),
    #[error("the amount is too large")]
    TooLarge,
    #[error("test card")]
    #[domain(skip)]
    TestCard,
}

#[job_flow(Payments)]
fn totals(env: &Env, job: &Payments) {
    env.source(Files::json_lines::<Payment>(&job.input))
        // A bug: not every payment has a card. The panic costs that one record.
        .filter(|payment| payment.card.as_ref().unwrap().active)
        .map(|payment| (payment.customer.clone(), in_euro_cents(payment)?))
        .key_by_ref(|(customer, _)| customer)
        .aggregate(|&(_, cents)| Total {
            payments: Count(1),
            euro_cents: Sum(cents),
        })
        .print();
}

fn in_euro_cents(payment: &Payment) -> Result<i64, PaymentError> {
    if matches!(&payment.card, Some(card) if card.last4 == "4242") {
        return Err(PaymentError::TestCard);
    }
    let percent = match payment.currency.as_str() {
        "EUR" => 100,
        "GBP" => 115,
        "USD" => 90,
        other => return Err(PaymentError::UnknownCurrency(other.to_owned())),
    };
    let scaled = payment.cents.checked_mul(percent);
    Ok(scaled.ok_or(PaymentError::TooLarge)? / 100)
}

fn main() -> ExitCode {
    jobflow::main()
}
