//! One stream feeding several.

use super::{Factory, Step, transform};
use crate::record::Record;

/// Sends each record to `branches` ports. One whose `clone` panics goes to none.
pub(crate) fn fan_out<T: Record + Clone>(branches: usize) -> Factory {
    transform(move |batch, cx| {
        let mut copies: Vec<Vec<T>> = (1..branches)
            .map(|_| Vec::with_capacity(batch.len()))
            .collect();
        let mut cloned = 0;
        let pass = cx.shell.pass(batch, |_, record: &T| {
            for copy in &mut copies {
                // Drops what a record before this one left when it failed halfway.
                copy.truncate(cloned);
                copy.push(record.clone());
            }
            cloned += 1;
            Ok(true)
        });
        cx.count_ok(cloned);
        let passed = pass.take_passed(batch);
        for (port, mut copy) in (1..).zip(copies) {
            copy.truncate(cloned);
            cx.emit_to(port, passed.beside(copy));
        }
        (passed, Step::after(pass, batch))
    })
}
