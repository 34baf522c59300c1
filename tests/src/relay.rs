//! A way to a server that a test can cut or freeze, while other tests go on using the server.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// What a [`Relay`] does with the bytes that it gets.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Line {
    /// It passes them on.
    #[default]
    Clear,
    /// Connections stay open, and nothing passes.
    Frozen,
    /// A connection is cut in place of the next bytes that end in these. The line is then clear.
    Loses(&'static [u8]),
    /// The line goes down when a connection has carried this many bytes in one direction.
    CutsAfter(usize),
    /// All connections are closed, and so is each new one. A request may get through and lose its answer.
    Down,
}

/// Passes connections on from a port of its own on loopback, for as long as the process lives.
#[derive(Clone)]
pub struct Relay {
    address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    line: Line,
    clients: Vec<TcpStream>,
}

impl Relay {
    /// To this `HOST:PORT`.
    pub fn to(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Relay {
            address: listener.local_addr().unwrap(),
            shared: Arc::default(),
        };
        let serving = relay.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                serving.connect(client, &server);
            }
        });
        relay
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What it does from now on.
    pub fn set(&self, line: Line) {
        let mut shared = self.shared.lock().unwrap();
        shared.line = line;
        if line == Line::Down {
            shared.clients.drain(..).for_each(|client| close(&client));
        }
    }

    /// What it does now.
    pub fn line(&self) -> Line {
        self.shared.lock().unwrap().line
    }

    fn connect(&self, client: TcpStream, server: &str) {
        let mut shared = self.shared.lock().unwrap();
        if shared.line != Line::Down
            && let Ok(server) = TcpStream::connect(server)
        {
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                let relay = self.clone();
                thread::spawn(move || relay.pass(from, to));
            }
            shared.clients.push(client);
        }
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
                Line::Loses(ending) if bytes.ends_with(ending) => {
                    self.set(Line::Clear);
                    break;
                }
                _ if to.write_all(bytes).is_err() => break,
                _ => {}
            }
        }
        if self.line() != Line::Frozen {
            close(&from);
            close(&to);
        }
    }
}

fn close(socket: &TcpStream) {
    // It may be closed already.
    let _ = socket.shutdown(Shutdown::Both);
}
