//! State and timers for each card, rules that change while the job runs, and unit tests of it all.
//!
//! ```text
//! cargo run --example fraud
//! cargo test --example fraud
//! ```

use std::collections::BTreeSet;

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Flags payments over their limit, and cards that are used at many merchants within a minute.
#[derive(Job)]
struct Fraud {
    /// Payments, as JSON Lines.
    #[job(default = "examples/data/card_payments.jsonl")]
    payments: PathBuf,
    /// The limit for each category of merchant, as JSON Lines.
    #[job(default = "examples/data/rules.jsonl")]
    rules: PathBuf,
    /// This many merchants within a minute are a spree.
    #[job(default = 3)]
    merchants: usize,
    /// An application that embeds the job keeps the sender, and overrules the file at any time.
    #[job(skip)]
    changes: Channel<Rule>,
}

#[derive(Serialize, Deserialize)]
struct Payment {
    id: u64,
    /// Milliseconds since the epoch.
    time: i64,
    card: String,
    merchant: String,
    category: String,
    cents: u64,
}

#[derive(Serialize, Deserialize)]
struct Rule {
    category: String,
    max_cents: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "alert", rename_all = "snake_case")]
enum Alert {
    OverLimit { payment: u64, limit: u64 },
    Spree { card: String, merchants: usize },
}

#[derive(Clone, Default, State, Serialize, Deserialize)]
struct Card {
    /// The merchant of each payment, by time and id, as payments arrive a little out of order.
    recent: Map<(i64, u64), String>,
}

const MINUTE: i64 = 60_000;

#[job_flow(Fraud)]
fn alerts(env: &Env, job: &Fraud) {
    let rules = env.source(Files::json_lines::<Rule>(&job.rules));
    let rules = rules.name("rules").table(|rule| rule.category.clone());
    let changes = env.source(job.changes.clone());
    let changes = changes.name("changes").table(|rule| rule.category.clone());

    env.source(Files::json_lines::<Payment>(&job.payments))
        .name("payments")
        .event_time(|payment| payment.time)
        .out_of_order(secs(5))
        .lookup(&changes, |payment, changes| {
            changes.get(&payment.category).map(|rule| rule.max_cents)
        })
        .lookup(&rules, |(payment, changed), rules| {
            let standing = rules.get(&payment.category).map(|rule| rule.max_cents);
            changed.or(standing).ok_or("no rule for this category")?
        })
        .name("limit")
        .key_by_ref(|((payment, _), _)| &payment.card)
        .with_timers()
        .process(|card: &mut Card, &((ref payment, _), limit), cx| {
            if payment.cents > limit {
                let payment = payment.id;
                cx.emit(Alert::OverLimit { payment, limit });
            }
            let merchant = payment.merchant.clone();
            card.recent.insert((payment.time, payment.id), merchant);
            cx.set_timer(payment.time + MINUTE);
        })
        // All of the minute's payments are here by now, and perhaps some later ones.
        .on_timer(|card, timer, cx| {
            let merchants = card.merchants_until(timer.time);
            if merchants >= job.merchants {
                card.forget_until(timer.time);
                let card = cx.key().clone();
                cx.emit(Alert::Spree { card, merchants });
            }
            card.forget_until(timer.time - MINUTE);
            if card.recent.is_empty() {
                cx.clear_state();
            }
        })
        .name("cards")
        .print()
        .name("alerts");
}

impl Card {
    fn merchants_until(&self, time: i64) -> usize {
        let payments = self.recent.range(..=(time, u64::MAX));
        let merchants: BTreeSet<_> = payments.map(|(_, merchant)| merchant).collect();
        merchants.len()
    }

    fn forget_until(&mut self, time: i64) {
        while self.recent.first().is_some_and(|(key, _)| key.0 <= time) {
            self.recent.pop_first();
        }
    }
}

fn main() -> ExitCode {
    jobflow::main()
}

#[cfg(test)]
mod tests {
    use jobflow::testing::{TestJob, TestSink, TestSource};

    use super::*;

    fn job() -> Fraud {
        Fraud {
            payments: "data/card_payments.jsonl".into(),
            rules: "data/rules.jsonl".into(),
            merchants: 3,
            changes: Channel::default(),
        }
    }

    struct Setup {
        test: TestJob,
        payments: TestSource<Payment>,
        changes: TestSource<Rule>,
        alerts: TestSink<Alert>,
    }

    /// Games have a limit of 100.
    fn setup() -> Setup {
        let test = TestJob::new(job(), "alerts").parallelism(3);
        let rules = test.source("rules");
        let setup = Setup {
            payments: test.source("payments"),
            changes: test.source("changes"),
            alerts: test.sink("alerts"),
            test,
        };
        rules.push([rule("games", 100)]);
        rules.end();
        setup
    }

    fn rule(category: &str, max_cents: u64) -> Rule {
        let category = category.to_owned();
        Rule {
            category,
            max_cents,
        }
    }

    /// Its id is its second.
    fn game(second: u64, merchant: &str, cents: u64) -> Payment {
        Payment {
            id: second,
            time: second as i64 * 1000,
            card: "1111".to_owned(),
            merchant: merchant.to_owned(),
            category: "games".to_owned(),
            cents,
        }
    }

    fn over(payment: u64, limit: u64) -> Alert {
        Alert::OverLimit { payment, limit }
    }

    fn spree(card: &str, merchants: usize) -> Alert {
        let card = card.to_owned();
        Alert::Spree { card, merchants }
    }

    #[test]
    fn a_changed_rule_applies_from_then_on() {
        let t = setup();
        t.payments.push([game(1, "a", 80), game(2, "a", 101)]);
        assert_eq!(t.alerts.take(), [over(2, 100)]);
        t.changes.push([rule("games", 50)]);
        t.payments.push([game(3, "a", 80)]);
        assert_eq!(t.alerts.take(), [over(3, 50)]);
    }

    #[test]
    fn a_spree_is_told_once_when_its_minute_is_over() {
        let t = setup();
        (t.payments).push([game(2, "a", 1), game(0, "b", 1), game(30, "c", 1)]);
        t.payments.advance_watermark(MINUTE - 1);
        assert_eq!(t.alerts.take(), []);
        t.payments.advance_watermark(MINUTE);
        assert_eq!(t.alerts.take(), [spree("1111", 3)]);
        t.test.finish();
        assert_eq!(t.alerts.take(), []);
    }

    #[test]
    fn payments_further_apart_are_no_spree() {
        let t = setup();
        (t.payments).push([game(0, "a", 1), game(30, "b", 1), game(61, "c", 1)]);
        t.test.finish();
        assert_eq!(t.alerts.take(), []);
        assert_eq!(t.test.counts("cards").ok, 3);
    }

    #[test]
    fn the_sample_has_two_alerts_and_a_payment_with_no_rule() {
        let test = TestJob::new(job(), "alerts");
        test.source::<Rule>("changes");
        assert_eq!(test.finish().outcome, Outcome::Finished);
        let alerts = test.sink::<Alert>("alerts").take();
        assert_eq!(alerts, [over(6, 20_000), spree("9023", 3)]);
        let [letter] = &test.dead_letters()[..] else {
            panic!("one payment has no rule");
        };
        assert_eq!(letter.operator, "limit");
    }
}
