//! Who is let in.

use super::*;

fn is_paused(rig: &Rig) -> bool {
    rig.job.report().flows[0].is_paused
}

const PAUSE: &str = "POST /api/flows/flow/pause";

#[test]
fn it_listens_on_loopback_unless_it_has_a_token() {
    check(|rig| {
        assert!(rig.job.ui_address().unwrap().ip().is_loopback());
        let refusal = |ui| {
            let state = tempfile::tempdir().unwrap();
            let runner = runner(&state, |env| drop(env.from_iter(0..1).print()));
            let error = runner.ui(ui).start().err().unwrap().to_string();
            assert_eq!(
                std::fs::read_dir(&state).unwrap().count(),
                0,
                "it has started"
            );
            error
        };
        for address in ["0.0.0.0:0", "[::]:0"] {
            assert!(refusal(Ui::new().address(address)).contains("needs a token"));
        }
        let weak = refusal(on_any_port().token("hunter2".into()));
        assert!(
            weak.contains("at least 16") && !weak.contains("hunter2"),
            "{weak}"
        );
        let taken = refusal(Ui::new().address(rig.api.0.to_string()));
        assert!(taken.contains("give another address"), "{taken}");
        assert!(refusal(Ui::new().address("soon")).contains("HOST:PORT"));
    });
}

#[test]
fn with_a_token_only_the_page_itself_and_the_probes_are_open() {
    in_time(|| {
        let ui = Ui::new().address("0.0.0.0:0").token(TOKEN.into());
        assert!(!format!("{ui:?}").contains(TOKEN));
        let rig = Rig::with(ui);
        let status = |request, authorization: &str| {
            let authorization = format!("Authorization: {authorization}");
            let headers = ["Host: job.example", "X-Jobflow: 1", &authorization];
            let reply = rig.api.send(request, &headers, "");
            assert!(!reply.body.contains(TOKEN) && !reply.head.contains(TOKEN));
            reply.status
        };
        let wrong = [
            "",
            "Bearer",
            &format!("Bearer {}", &TOKEN[..16]),
            &format!("Bearer {TOKEN}0"),
            TOKEN,
        ];
        let guarded = ["GET /api/status", "GET /api/letters", PAUSE];
        for request in guarded {
            wrong
                .iter()
                .for_each(|it| assert_eq!(status(request, it), 401, "{request} {it}"));
        }
        assert!(!is_paused(&rig));
        for request in guarded {
            assert_eq!(
                status(request, &format!("Bearer {TOKEN}")),
                200,
                "{request}"
            );
        }
        for request in ["GET /", "GET /healthz", "GET /readyz"] {
            assert_eq!(status(request, ""), 200, "{request}");
        }
    });
}

#[test]
fn another_site_can_neither_read_nor_press() {
    check(|rig| {
        let (own, marked) = ("Host: localhost:7171", "X-Jobflow: 1");
        let cases: [(&[&str], u16); 8] = [
            // Its name has been made to lead here.
            (&["Host: other.example:7171", marked], 403),
            (&["Host: localhost.other.example", marked], 403),
            (&["Host: 127.0.0.1.other.example", marked], 403),
            (&[marked], 400),
            // A form, an image or a script.
            (&[own], 403),
            (&[own, marked, "Origin: https://other.example"], 403),
            (&[own, marked, "Origin: http://localhost:3000"], 403),
            (&[own, marked, "Origin: null"], 403),
        ];
        for (headers, status) in cases {
            for request in ["GET /api/status", PAUSE, "OPTIONS /api/stop"] {
                let reply = rig.api.send(request, headers, "");
                assert_eq!(reply.status, status, "{request} {headers:?}");
                assert!(!reply.head.contains("access-control"));
            }
        }
        assert_eq!(rig.api.send("GET /metrics", cases[0].0, "").status, 403);
        assert_eq!(rig.api.ask("GET /api/flows/flow/pause", "").status, 405);
        assert!(!is_paused(&rig));

        for host in ["localhost:9000", "127.0.0.1:9000", "[::1]:9000"] {
            let headers = [
                &*format!("Host: {host}"),
                marked,
                &format!("Origin: http://{host}"),
            ];
            assert_eq!(rig.api.send(PAUSE, &headers, "").status, 200, "{host}");
        }
        assert!(is_paused(&rig));
    });
}

#[test]
fn every_answer_tells_the_browser_to_keep_it_to_itself() {
    check(|rig| {
        for request in ["GET /", "GET /main.js", "GET /api/status", "GET /none"] {
            let head = rig.api.ask(request, "").head;
            for expected in [
                "default-src 'none'; script-src 'self'; style-src 'self';",
                "frame-ancestors 'none'",
                "x-frame-options: deny",
                "x-content-type-options: nosniff",
                "cross-origin-resource-policy: same-origin",
                "cache-control: no-store",
            ] {
                assert!(head.contains(expected), "{request}: {head}");
            }
        }
    });
}

#[test]
fn a_flow_s_name_is_never_taken_for_a_path() {
    check(|rig| {
        let outside = rig.state.path().join("outside");
        for flow in ["../outside", outside.to_str().unwrap()] {
            let body = json!({ "flow": flow, "ids": ["a-1"] }).to_string();
            assert_eq!(rig.api.ask("POST /api/letters/discard", &body).status, 404);
        }
        assert!(!outside.exists());
    });
}

#[test]
fn requests_over_the_limits_are_refused() {
    check(|rig| {
        assert_eq!(rig.api.ask(PAUSE, &" ".repeat(300_000)).status, 413);
        let long = format!("Cookie: {}", "a".repeat(100_000));
        assert_eq!(
            rig.api
                .send("GET /", &["Host: localhost", &long], "")
                .status,
            431
        );
        assert_eq!(rig.api.ask("GET /api/letters?limit=501", "").status, 400);
        assert!(!is_paused(&rig));
    });
}
