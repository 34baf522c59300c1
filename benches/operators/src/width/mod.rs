//! Each operator, source and sink beside the loop that one would write without a framework.

mod case;
mod cases;
mod input;
mod output;
mod sales;

use std::time::Duration;

use anyhow::{Context, Result};

use crate::measure::scaled;
use case::{Case, Times, time_empty_flow};

pub(crate) fn bench(names: &[String], scale: f64) -> Result<()> {
    let cases = chosen(names)?;
    let overhead = time_empty_flow()?.as_secs_f64() * 1e3;
    println!(
        "Nanoseconds a record, on a tenth of the records and on all. Growth is the second over the first."
    );
    println!(
        "jobflow's times include its start and end, which take {overhead:.1} ms for an empty flow.\n"
    );
    println!(
        "| Case | Records | Loop, tenth | jobflow, tenth | Ratio | Loop | jobflow | Ratio | Loop's growth | jobflow's growth |"
    );
    println!("| --- |{}", " ---: |".repeat(9));
    for case in cases {
        let (name, records) = (case.name, scaled(case.records, scale)?);
        let cost = |records: u64| -> Result<[f64; 2]> {
            let context = || format!("`{name}` on {records} records");
            let Times { plain, flow } = case.compare(records).with_context(context)?;
            Ok([plain, flow].map(|time: Duration| time.as_nanos() as f64 / records as f64))
        };
        let (small, large) = (cost(records / 10)?, cost(records)?);
        let cells =
            |[plain, flow]: [f64; 2]| format!("{plain:.1} | {flow:.1} | {:.2}", flow / plain);
        let growth = format!("{:.2} | {:.2}", large[0] / small[0], large[1] / small[1]);
        println!(
            "| `{name}` | {records} | {} | {} | {growth} |",
            cells(small),
            cells(large)
        );
    }
    Ok(())
}

fn chosen(names: &[String]) -> Result<Vec<&'static Case>> {
    if names.is_empty() {
        return Ok(cases::all().collect());
    }
    let known = Vec::from_iter(cases::all().map(|case| case.name)).join(", ");
    let find = |name: &String| {
        let case = cases::all().find(|case| case.name == name);
        case.with_context(|| format!("there is no case `{name}`; there are {known}"))
    };
    names.iter().map(find).collect()
}
