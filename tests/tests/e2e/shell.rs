use jobflow::prelude::*;
use jobflow_tests::run;

#[test]
fn smoke() {
    #[operators]
    fn flow(env: &Env) -> Stream<(u64, u64)> {
        env.source(Generator::new(100_000, |i| i)).map(|n| 100_000 / n).key_by(|n| n % 2).count()
    }
    let ran = run(3, flow);
    assert_eq!(ran.output.iter().map(|row| row.1).sum::<u64>(), 99_999);
    assert_eq!(ran.only_letter().operator, "map");
}
