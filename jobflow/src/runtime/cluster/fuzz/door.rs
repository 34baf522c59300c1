//! What a caller says of itself once it has proved the secret.

use std::cell::Cell;
use std::sync::Arc;
use std::thread;

use super::{TIMEOUT, sockets};
use crate::fixtures::runner;
use crate::fuzz::{mutate_encoded, rounds};
use crate::record::codec;
use crate::runtime::cluster::door::Purpose;
use crate::runtime::cluster::facts::Facts;
use crate::runtime::cluster::link::{Link, Side};
use crate::runtime::cluster::{Cluster, Door};

/// Its facts, who it is and whom it calls.
type Introduction = (Vec<(String, String, bool)>, usize, usize);

/// That of process 0, which calls nobody, and how process 1 would introduce itself.
fn door() -> (Arc<Door>, Introduction) {
    let cluster = Cluster::new(["127.0.0.1:1", "127.0.0.1:2"], 0).listen("127.0.0.1:0");
    let run = runner("unused".as_ref(), |env| {
        drop(env.from_iter([1]).for_each(|_| ()))
    })
    .run;
    let plans = run.plans().unwrap();
    let sound = codec::encode(&(Facts::of(&cluster, &run, &plans).unwrap(), 1, 0)).unwrap();
    (
        Door::open(&cluster, &run, &plans).unwrap(),
        codec::decode(&sound).unwrap(),
    )
}

fn is_served(door: &Door, introduction: &[u8]) -> bool {
    let ((caller, called), key) = (sockets(), door.cluster.key().unwrap());
    let is_served = Cell::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let link = Link::shake_hands(caller, Side::Caller, &key, TIMEOUT).unwrap();
            // The door hangs up on what it cannot read, and otherwise when it is done.
            let _ = (link.send_bytes(introduction)).and_then(|()| link.send(&Purpose::Join));
            while link.receive_bytes(&mut Vec::new()).is_ok() {}
        });
        let _ = door.admit(Arc::new(called), &|_, _| is_served.set(true));
    });
    is_served.get()
}

#[test]
fn only_the_same_program_is_served() {
    let (door, introduction) = door();
    let sound = codec::encode(&introduction).unwrap();
    assert!(is_served(&door, &sound));
    rounds(100, |random| {
        let bytes = mutate_encoded(&sound, random);
        let is_same = codec::decode(&bytes).is_ok_and(|it: Introduction| it == introduction);
        assert_eq!(is_served(&door, &bytes), is_same);
    });
}

#[test]
fn a_caller_that_leaves_facts_out_is_refused() {
    let (door, mut introduction) = door();
    introduction.0.pop();
    assert!(!is_served(&door, &codec::encode(&introduction).unwrap()));
}
