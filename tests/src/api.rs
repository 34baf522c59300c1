//! Calling a job that serves its page. Requests are written out, so that tests choose every header.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};

use jobflow::Running;
use serde_json::Value;

use crate::{PATIENCE, wait_until};

/// The API of a job that the test has started.
pub struct Api(pub SocketAddr);

/// An answer.
#[derive(Debug)]
pub struct Reply {
    /// Its status code.
    pub status: u16,
    /// Its headers, in lower case.
    pub head: String,
    /// Its body.
    pub body: String,
}

impl Api {
    /// On loopback, also if the job listens on every address.
    pub fn of(job: &Running) -> Self {
        Api((Ipv4Addr::LOCALHOST, job.ui_address().unwrap().port()).into())
    }

    /// `request` is a method and a path. It has just these headers, and the body's length.
    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        let headers: String = headers.iter().map(|it| format!("{it}\r\n")).collect();
        let length = body.len();
        let whole =
            format!("{request} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
        let (mut stream, mut answer) = (TcpStream::connect(self.0).unwrap(), String::new());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        // A server that refuses early closes the connection, but its answer is still there to read.
        let _ = stream.write_all(whole.as_bytes());
        let _ = stream.read_to_string(&mut answer);
        let (head, body) = answer.split_once("\r\n\r\n").expect("there is no answer");
        Reply {
            status: head[9..12].parse().unwrap(),
            head: head.to_lowercase(),
            body: body.to_owned(),
        }
    }

    /// With the headers that the API requires.
    pub fn ask(&self, request: &str, body: &str) -> Reply {
        self.send(request, &["Host: localhost", "X-Jobflow: 1"], body)
    }

    /// What is at this path below `/api/`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ask(&format!("GET /api/{path}"), "").json()
    }

    /// Posts to this path below `/api/`, and expects success.
    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.ask(&format!("POST /api/{path}"), &body.to_string())
            .json()
    }

    /// The first flow's report.
    pub fn flow(&self) -> Value {
        self.get("status")["report"]["flows"][0].take()
    }

    /// Asks about letters until the answer is complete and has this total.
    #[track_caller]
    pub fn once_there_are(&self, total: u64, path: &str) -> Value {
        let mut answer = Value::Null;
        wait_until(|| {
            answer = self.get(path);
            answer["is_complete"] == true && answer["total"] == total
        });
        answer
    }
}

impl Reply {
    /// The body of a success.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}
