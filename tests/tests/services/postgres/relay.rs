//! A relay in front of the test's server, whose line can be cut or frozen.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use jobflow_tests::POSTGRES;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Line {
    #[default]
    Clear,
    /// Connections stay open, and nothing passes.
    Frozen,
    /// The next `COMMIT` arrives, but its answer does not. The line is then clear.
    LosesCommitAnswer,
    /// A connection is cut when the server has sent this many bytes. The line is then down.
    CutsAfter(usize),
    Down,
}

#[derive(Clone)]
pub(super) struct Relay {
    pub(super) url: String,
    line: Arc<Mutex<Line>>,
}

impl Relay {
    pub(super) fn before(url: &str) -> Self {
        let server = format!("127.0.0.1:{}", POSTGRES.setting("port"));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
        let relay = Relay {
            url: format!("{url}?sslmode=disable&connect_timeout=2"),
            line: Arc::default(),
        };
        let shared = relay.clone();
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let Ok(server) = TcpStream::connect(&server) else {
                    continue;
                };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let relay = shared.clone();
                    thread::spawn(move || relay.pass(from, to));
                }
            }
        });
        relay
    }

    pub(super) fn set(&self, line: Line) {
        *self.line.lock().unwrap() = line;
    }

    pub(super) fn line(&self) -> Line {
        *self.line.lock().unwrap()
    }

    fn pass(&self, mut from: TcpStream, mut to: TcpStream) {
        let (mut buffer, mut passed) = ([0; 8192], 0);
        let _ = to.set_nodelay(true);
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let bytes = &buffer[..length];
            passed += length;
            match self.line() {
                Line::Frozen => continue,
                Line::Down => break,
                Line::CutsAfter(most) if passed > most => {
                    self.set(Line::Down);
                    break;
                }
                Line::LosesCommitAnswer if bytes.ends_with(COMMITTED) => {
                    self.set(Line::Clear);
                    break;
                }
                _ if to.write_all(bytes).is_err() => break,
                _ => {}
            }
        }
        if self.line() != Line::Frozen {
            let _ = to.shutdown(Shutdown::Both);
        }
    }
}

/// How the server's answer to a commit ends.
const COMMITTED: &[u8] = b"COMMIT\0Z\0\0\0\x05I";
