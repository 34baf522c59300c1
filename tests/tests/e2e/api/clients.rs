//! Clients that are slow or silent.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;

const HEADERS: &str = "HTTP/1.1\r\nHost: localhost\r\nX-Jobflow: 1\r\n";

/// They stop before a request, within its head, within its body, and before reading the answer.
fn idlers(api: &Api, count: usize) -> Vec<TcpStream> {
    let starts = [
        String::new(),
        "GET /api/sta".to_owned(),
        format!("POST /api/stop {HEADERS}Content-Length: 9\r\n\r\n{{"),
        format!("GET /api/status {HEADERS}\r\n"),
    ];
    let open = |start: &String| {
        let mut stream = TcpStream::connect(api.0).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    };
    starts.iter().cycle().take(count).map(open).collect()
}

fn is_open(mut stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let outcome = stream.read_to_end(&mut Vec::new());
    outcome.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
}

#[test]
fn they_keep_neither_the_job_nor_other_clients_nor_the_exit_waiting() {
    check(|rig| {
        let idlers = idlers(&rig.api, 240);
        rig.send(["a"; 1000]);
        wait_until(|| rig.api.flow()["operators"][2]["ok"] == 1000);
        // Room was made at once, not by a time limit, which would have ended the last ones too.
        assert!(!is_open(&idlers[0]) && is_open(&idlers[236]));
        assert!(idlers.iter().filter(|it| is_open(it)).count() <= 128);

        drop(rig.job);
        wait_until(|| !idlers.iter().any(is_open));
    });
}

#[test]
fn they_are_sent_away_in_the_end_even_if_they_trickle() {
    check(|rig| {
        let idlers = idlers(&rig.api, 3);
        wait_until(|| {
            let _ = (&idlers[1]).write(b"t");
            !idlers.iter().any(is_open)
        });
        assert_eq!(rig.api.flow()["phase"], "running");
    });
}
