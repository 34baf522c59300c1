//! Finding letters, and resolving them.

use std::fs;
use std::sync::atomic::AtomicU64;

use super::*;

fn records(page: &Value) -> Vec<&str> {
    let records = items(&page["letters"]).map(|letter| &letter["record"]["value"]);
    records.map(|record| record.as_str().unwrap()).collect()
}

/// 150 letters of one error and 50 of another. Returns their groups' ids.
fn fill(rig: &Rig) -> [String; 2] {
    rig.send((0..200).map(|n| match n % 4 {
        3 => format!("no card!Zoë {n}"),
        _ => format!("{n} is too low!{n}"),
    }));
    let groups = rig.api.once_there_are(200, "letters/groups")["groups"].take();
    let shown = items(&groups).map(|it| json!([it["operator"], it["error"], it["count"]]));
    let expected = json!([["check", "0 is too low", 150], ["check", "no card", 50]]);
    assert_eq!(Value::from_iter(shown), expected);
    [0, 1].map(|at| groups[at]["id"].as_str().unwrap().to_owned())
}

#[test]
fn they_are_grouped_paged_newest_first_and_searched() {
    check(|rig| {
        let [_, cards] = fill(&rig);
        let page = rig
            .api
            .once_there_are(50, &format!("letters?group={cards}&offset=1&limit=2"));
        assert_eq!(records(&page), ["no card!Zoë 195", "no card!Zoë 191"]);
        let oldest = rig.api.once_there_are(200, "letters?offset=199");
        assert_eq!(records(&oldest), ["0 is too low!0"]);

        let found = rig
            .api
            .once_there_are(4, "letters?search=ZO%C3%8B+19&limit=1&flow=flow&offset=2");
        assert_eq!(records(&found), ["no card!Zoë 191"]);
        let groups = rig.api.once_there_are(50, "letters/groups?search=no+card");
        assert_eq!(groups["groups"][0]["id"], cards);
        let id = oldest["letters"][0]["id"].as_str().unwrap();
        rig.api.once_there_are(1, &format!("letters?search={id}"));
        rig.api.once_there_are(0, "letters?search=nowhere");
        rig.api.once_there_are(0, "letters?group=0");
        rig.send([r#"bad!say "hi" \o/"#]);
        rig.api.once_there_are(1, "letters?search=%22hi%22+%5Co");
    });
}

#[test]
fn one_letter_a_search_or_a_group_is_resolved_and_no_other() {
    check(|rig| {
        let [lows, cards] = fill(&rig);
        rig.is_fixed.store(true, SeqCst);
        let newest = rig.api.get("letters?limit=1")["letters"][0]["id"].take();
        let resolve = |verb: &str, choice| {
            rig.api.post(&format!("letters/{verb}"), choice)["resolved"].take()
        };
        assert_eq!(
            resolve("redrive", json!({ "flow": "flow", "ids": [newest] })),
            1
        );
        assert_eq!(rig.output.take(), ["no card!Zoë 199"]);
        let some = json!({ "flow": "flow", "group": lows, "search": "!19" });
        assert_eq!(resolve("discard", some), 7);
        assert_eq!(
            resolve("redrive", json!({ "flow": "flow", "group": cards })),
            49
        );
        assert_eq!(rig.output.take().len(), 49);
        let left = rig.api.once_there_are(143, "letters/groups");
        assert_eq!(
            (&left["group_count"], &left["groups"][0]["id"]),
            (&json!(1), &json!(lows))
        );

        // A command resolves one behind the server's back.
        let id = rig.api.get("letters")["letters"][0]["id"].take();
        let store = jobflow::LetterStore::new(&rig.state, "test");
        store
            .discard(&jobflow::Selection::new().id(id.as_str().unwrap()))
            .unwrap();
        assert_ne!(
            rig.api.once_there_are(142, "letters")["letters"][0]["id"],
            id
        );
    });
}

#[test]
fn a_choice_that_names_no_letters_is_not_taken_for_all() {
    check(|rig| {
        fill(&rig);
        for (choice, status) in [
            (json!({ "flow": "flow" }), 400),
            (json!({ "flow": "flow", "ids": [] }), 400),
            (json!({ "flow": "flow", "group": "", "search": " " }), 400),
            (
                json!({ "flow": "flow", "search": "low", "gruop": "0" }),
                400,
            ),
            (json!({ "flow": "flow", "group": "0" }), 404),
        ] {
            let reply = rig
                .api
                .ask("POST /api/letters/discard", &choice.to_string());
            assert_eq!(reply.status, status, "{choice}");
        }
        assert_eq!(rig.job.report().dead_letters().count(), 200);
    });
}

#[test]
fn every_error_differing_gives_a_bounded_list_and_an_exact_total() {
    check(|rig| {
        let word = |n: u32| String::from_iter(n.to_string().bytes().map(|it| char::from(it + 49)));
        rig.send((0..1500).map(|n| format!("{} is unknown!", word(n))));
        let answer = rig.api.once_there_are(1500, "letters/groups");
        let (groups, rest) = (items(&answer["groups"]).count(), &answer["groups"][0]);
        assert_eq!((groups, &answer["group_count"]), (200, &json!(1001)));
        assert_eq!(
            (&rest["count"], &rest["variety"]),
            (&json!(500), &json!("mixed"))
        );
    });
}

#[test]
fn a_page_of_large_letters_ends_early_and_the_next_goes_on_there() {
    check(|rig| {
        rig.send((0..5).map(|n| format!("large!{n}{}", " ".repeat(900_000))));
        let starts = |path| {
            let page = rig.api.once_there_are(5, path);
            Vec::from_iter(records(&page).iter().map(|it| it.trim().to_owned()))
        };
        assert_eq!(starts("letters"), ["large!4", "large!3"]);
        assert_eq!(starts("letters?offset=2"), ["large!2", "large!1"]);
    });
}

#[test]
fn a_search_does_not_find_what_is_masked_and_a_redrive_still_has_it() {
    in_time(|| {
        const CARD: &str = "visa4111111111111111";
        let (state, is_fixed) = (tempfile::tempdir().unwrap(), Arc::<AtomicBool>::default());
        let ((input, payments), cards) = (Channel::bounded(1), Collect::new());
        let (sink, fix) = (cards.clone(), is_fixed.clone());
        let runner = runner(&state, move |env| {
            let fix = fix.clone();
            env.source(payments.clone())
                .try_map(move |(_, card): &(String, jobflow::Masked<String>)| {
                    match fix.load(SeqCst) {
                        true => Ok(card.expose().clone()),
                        false => Err(format!("{} is declined", card.expose()).into()),
                    }
                })
                .sink(sink.clone());
        });
        let job = runner.start().unwrap();
        let api = Api::of(&job);
        input
            .send(("Annabel".to_owned(), jobflow::Masked::new(CARD.to_owned())))
            .unwrap();
        for path in ["letters", "letters/groups"] {
            let found = api.once_there_are(1, &format!("{path}?search=annabel"));
            assert!(!found.to_string().contains(CARD), "{found}");
            api.once_there_are(0, &format!("{path}?search={CARD}"));
            api.once_there_are(0, &format!("{path}?search=a4111"));
        }
        assert!(!api.get("status").to_string().contains(CARD));
        is_fixed.store(true, SeqCst);
        api.post(
            "letters/redrive",
            json!({ "flow": "flow", "search": "annabel" }),
        );
        assert_eq!(cards.take(), [CARD]);
    });
}

#[derive(Debug, thiserror::Error, DomainError)]
#[error("outage")]
#[domain(escalate)]
struct Outage;

#[test]
fn those_that_a_restart_cuts_off_are_forgotten() {
    in_time(|| {
        let state = tempfile::tempdir().unwrap();
        let (to_fail, escalates) = (Arc::new(AtomicU64::new(100)), Arc::<AtomicBool>::default());
        let shared = (to_fail.clone(), escalates.clone());
        let runner = runner(&state, move |env| {
            let (to_fail, escalates) = shared.clone();
            env.source(Generator::endless(|n| n))
                .try_for_each(move |_| {
                    match to_fail.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) {
                        Ok(_) => Err("the bug".into()),
                        Err(_) if escalates.swap(false, SeqCst) => Err(Outage.into()),
                        Err(_) => Ok(()),
                    }
                });
        });
        let job = runner.checkpoint_interval(None).start().unwrap();
        let api = Api::of(&job);
        let id = api.once_there_are(100, "letters")["letters"][1]["id"].take();
        // This takes the only checkpoint.
        api.post("letters/discard", json!({ "flow": "flow", "ids": [id] }));
        let kept = api.once_there_are(99, "letters")["letters"].take();
        // First a segment is shortened, and then the next attempt's is removed.
        for _ in 0..2 {
            to_fail.store(70, SeqCst);
            api.once_there_are(169, "letters/groups");
            escalates.store(true, SeqCst);
            assert_eq!(api.once_there_are(99, "letters")["letters"], kept);
        }
    });
}

#[test]
fn earlier_runs_are_shown_on_request_and_a_damaged_file_is_named() {
    in_time(|| {
        let state = tempfile::tempdir().unwrap();
        let flow = |env: &Env| drop(env.from_iter(0..9).try_for_each(|_| Err("the bug".into())));
        let run = runner(&state, flow).run().unwrap().flows.remove(0).run;
        let folder = fs::read_dir(state.path().join("test/flow/letters").join(run));
        let path = folder.unwrap().next().unwrap().unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(&path, bytes).unwrap();

        let job = runner(&state, flow).start().unwrap();
        let api = Api::of(&job);
        assert_eq!(api.once_there_are(9, "letters/groups")["damage"], json!([]));
        let damage = api.once_there_are(17, "letters/groups?all=true")["damage"].take();
        assert!(
            damage[0]
                .as_str()
                .unwrap()
                .contains("a checksum does not match")
        );
        assert_eq!(items(&api.get("letters?all=true")["letters"]).count(), 17);
    });
}
