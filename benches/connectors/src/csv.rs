//! The CSV source on one subtask, beside a loop over `csv::Reader::deserialize`.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use jobflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{compare, run, timed};

#[derive(Serialize, Deserialize)]
struct Order {
    id: u64,
    placed_at: String,
    customer: String,
    status: Status,
    quantity: u32,
    unit_price: f64,
    discount: Option<f64>,
    is_gift: bool,
    note: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Status {
    Open,
    Shipped,
    Returned,
}

impl Order {
    /// A tenth of the names are quoted. So are a few notes, some with a quote or a line break.
    fn random(id: u64, random: &mut fastrand::Rng) -> Self {
        let (day, hour, minute) = (random.u8(1..29), random.u8(..24), random.u8(..60));
        let suffix = if random.u8(..10) == 0 { ", Inc." } else { "" };
        let note = match random.u8(..100) {
            0 => "Ring twice.\nThe bell is broken.",
            1 => "Engrave \"for Zoë\" on the back",
            2..10 => "If nobody is in, leave it with a neighbour",
            10..30 => "Deliver after five",
            _ => "",
        };
        Order {
            id,
            placed_at: format!("2026-03-{day:02}T{hour:02}:{minute:02}:00Z"),
            customer: format!("Customer {}{suffix}", random.u32(..200_000)),
            status: [Status::Open, Status::Shipped, Status::Returned][random.usize(..3)],
            quantity: random.u32(1..40),
            unit_price: f64::from(random.u32(50..90_000)) / 100.0,
            discount: random.bool().then(|| f64::from(random.u8(1..50)) / 100.0),
            is_gift: random.u8(..8) == 0,
            note: note.to_owned(),
        }
    }

    fn checksum(&self) -> u64 {
        let text = self.placed_at.len() + self.customer.len() + self.note.len();
        let cents = (self.unit_price + self.discount.unwrap_or(0.0)) * 100.0;
        let codes = self.status as u64 + u64::from(self.is_gift) + u64::from(self.quantity);
        self.id + text as u64 + cents as u64 + codes
    }
}

pub(crate) fn bench(records: u64) -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let (mut writer, mut random) = (csv::Writer::from_path(&file)?, fastrand::Rng::with_seed(1));
    for id in 0..records {
        writer.serialize(Order::random(id, &mut random))?;
    }
    writer.flush()?;
    let path = file.path();
    compare(records, || timed(|| bare(path)), || timed(|| source(path)))
}

fn bare(path: &Path) -> Result<u64> {
    let mut sum = 0;
    for order in csv::Reader::from_path(path)?.deserialize::<Order>() {
        sum += order?.checksum();
    }
    Ok(sum)
}

fn source(path: &Path) -> Result<u64> {
    let (path, sum) = (path.to_owned(), Arc::new(AtomicU64::new(0)));
    let total = sum.clone();
    run(1, move |env| {
        let sum = sum.clone();
        env.source(Files::csv::<Order>(&path))
            .for_each(move |order| {
                // There is one subtask, so this need cost no more than the bare loop's sum.
                sum.store(sum.load(Relaxed) + order.checksum(), Relaxed);
            });
    })?;
    Ok(total.load(Relaxed))
}
