//! Types that only a self-describing codec brings back, and types that nothing does.

use jobflow::testing::TestJob;
use jobflow::{Key, Payload};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
enum Either {
    Number(i64),
    Text(String),
    Pair { left: u8, right: Option<u8> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Awkward {
    either: Either,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Rest {
    any: Value,
}

#[test]
fn awkward_types_come_back_as_keys_state_and_letters() {
    let (left, right) = (1, None);
    let values = [
        (
            Either::Number(-1),
            json!({"a": [1, 2.5, null], "b": u64::MAX}),
        ),
        (Either::Text("1".into()), json!(null)),
        (Either::Pair { left, right }, json!("é")),
    ];
    let values = values.map(|(either, any)| Awkward {
        either,
        rest: Rest { any },
    });
    let test = TestJob::with_flow(|env| {
        let values = env.source(Channel::<Awkward>::default());
        values.clone().for_each(|_| panic!("a letter"));
        (values.key_by(Awkward::clone))
            .map_with_state(|last: &mut Option<Arc<Awkward>>, value| {
                last.replace(value.clone().into())
            })
            .filter_map(|last| last.as_deref().cloned())
            .print();
    });
    let (input, output) = (test.source("source"), test.sink::<Awkward>("print"));
    input.push(values.clone());
    test.rescale(3);
    for (value, letter) in values.iter().zip(test.dead_letters()) {
        assert_eq!(letter.record, Payload::Value(json!(value)));
        input.push([value.clone()]);
        assert_eq!(output.take(), std::slice::from_ref(value));
    }
}

#[track_caller]
fn fails_by_the_first_checkpoint<K: Key, S: Record + Sync>(key: fn() -> K, state: fn() -> S) {
    let site = Site::new();
    let visit = site.visit((1, Then::Stop), move |env, numbers, site| {
        let keyed = numbers.key_by(move |_| key());
        let kept = keyed.map_with_state(move |kept: &mut Option<Arc<S>>, &n| {
            *kept = Some(state().into());
            n
        });
        copy(env, kept.name("keeper"), site);
    });
    let cause = visit.try_run().unwrap().flows.remove(0).failure.unwrap();
    assert_eq!(cause.operator.as_deref(), Some("keeper"));
    assert!(cause.failure.error.contains("read back"), "{cause:#?}");
}

#[test]
fn state_that_cannot_be_read_back_fails_by_the_first_checkpoint() {
    #[derive(Serialize, Deserialize)]
    struct OneWay {
        #[serde(rename(serialize = "other"))]
        field: u8,
    }
    fails_by_the_first_checkpoint(|| 0_u8, || OneWay { field: 1 });
}

#[test]
fn a_key_that_comes_back_as_another_fails_by_the_first_checkpoint() {
    fails_by_the_first_checkpoint(|| Some(None::<u8>), || 0_u8);
}
