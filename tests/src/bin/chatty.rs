//! A job that logs and fails in many ways, for the tests of logs and masking.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

/// Run one flow at a time.
#[derive(Job)]
struct Chatty {
    /// What closures log.
    #[job(default = "hello")]
    say: String,
    /// Whether `pay` stops at its first failure.
    strict: bool,
}

#[job_flow(Chatty)]
fn talk(env: &Env, job: &Chatty) {
    env.from_iter([1_u64])
        .inspect(|n| {
            let _own = tracing::info_span!("own", n).entered();
            tracing::info!(text = job.say, level = "forged", "{}", job.say);
        })
        .map_async(Call::new(), async |n| {
            tokio::task::yield_now().await;
            tracing::info!("awaited");
            *n
        })
        .map_blocking(Call::new(), |_| tracing::info!("blocked"))
        .for_each(|()| tracing::debug!("ended"));
}

#[job_flow(Chatty)]
fn stumble(env: &Env) {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let twice = |counter: &AtomicU32, what: &str| match counter.fetch_add(1, SeqCst) {
        0 => Err(format!("{what} at first")),
        1 => Err(format!("{what} again")),
        _ => Ok(()),
    };
    env.source(Generator::new(1, |n| n))
        .inspect(move |_| twice(&RUNS, "broken")?)
        .on_error(Directive::Escalate)
        .map_blocking(
            Call::new().breaker(Breaker::after(1).pause(millis(1))),
            move |_| twice(&CALLS, "away")?,
        )
        .on_error(Directive::Wait)
        .for_each(|()| ());
}

#[derive(Debug, Serialize, Deserialize)]
struct Payment {
    id: u64,
    card: Masked<String>,
    pin: Option<Masked<u32>>,
}

#[job_flow(Chatty)]
fn pay(env: &Env, job: &Chatty) {
    env.source(Files::json_lines::<Payment>("in"))
        .inspect(|payment| {
            tracing::info!(?payment, "paying");
            assert!(payment.id != 2, "declined {}", payment.card.expose());
        })
        .on_error(match job.strict {
            true => Directive::Stop,
            false => Directive::DeadLetter,
        })
        .sink(Files::json_lines("out"));
    env.dead_letters().print();
}

fn main() -> ExitCode {
    if std::env::var_os("OWN_SUBSCRIBER").is_some() {
        tracing_subscriber::fmt().init();
    }
    jobflow::main()
}
