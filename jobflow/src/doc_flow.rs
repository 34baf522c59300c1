//! The scaffolding that lets an example in these docs be just its flow.

/// Runs the block as a flow at parallelism 2 and, if a list follows, compares it with the sorted
/// records of the stream that the block returns.
#[doc(hidden)]
#[macro_export]
macro_rules! __doc_flow {
    (|$env:ident| $body:block) => {
        $crate::__doc_flow!(|$env| { $body; $env.from_iter([0]) } => [0]);
    };
    (|$env:ident| $body:block => $expected:expr) => {
        use $crate::prelude::*;

        #[derive(Job)]
        struct Example;

        #[operators]
        fn flow($env: &Env, check: &std::sync::mpsc::Sender<Box<dyn FnOnce() + Send>>) {
            let results = Collect::new();
            let stream = $body;
            stream.sink(results.clone());
            let compare = move || {
                let mut results = results.take();
                results.sort_by_cached_key(|result| format!("{result:?}"));
                let mut expected = Vec::from($expected);
                expected.sort_by_cached_key(|result| format!("{result:?}"));
                assert_eq!(results, expected);
            };
            check.send(Box::new(compare)).unwrap();
        }

        let (check, checks) = std::sync::mpsc::channel();
        let state = tempfile::tempdir().unwrap();
        let runner = Runner::new(Example).parallelism(2).state(state.path());
        let report = runner.with_flow("example", move |env, _| flow(env, &check)).run().unwrap();
        assert_ne!(report.outcome, Outcome::Failed, "{report:#?}");
        checks.recv().unwrap()();
    };
}
