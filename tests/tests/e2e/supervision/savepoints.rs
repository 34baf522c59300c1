//! Savepoints from inside an application.

use jobflow::prelude::*;
use jobflow_tests::{PATIENCE, in_time};

use super::blank;

#[test]
fn a_job_that_starts_from_a_saved_one_has_its_state() {
    in_time(|| {
        let folder = tempfile::tempdir().unwrap();
        let kept = folder.path().join("kept");
        for (state, expected) in [("first", 5), ("second", 10)] {
            let ((sender, input), output) = (Channel::<u64>::bounded(1), Collect::new());
            let sink = output.clone();
            let mut runner = blank().with_flow("flow", move |env, _| {
                let keyed = env.source(input.clone()).key_by(|_| ());
                let sums = keyed.map_with_state(|sum: &mut u64, n| {
                    *sum += n;
                    *sum
                });
                sums.sink(sink.clone());
            });
            let has_savepoint = kept.exists();
            if has_savepoint {
                runner = runner.savepoint(&kept);
            }
            let running = runner.state(folder.path().join(state)).start().unwrap();
            sender.send(5).unwrap();
            assert_eq!(output.take_at_least(1, PATIENCE), [expected]);
            running.stop();
            assert!(running.wait_for(PATIENCE));
            assert_eq!(running.save(&kept).is_err(), has_savepoint);
        }
    });
}
