//! A connection to a server that a test can cut, while other tests go on using the server.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// Passes connections on from a port of its own on loopback, for as long as the process lives.
pub struct Link {
    address: SocketAddr,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    is_cut: bool,
    clients: Vec<TcpStream>,
}

impl Link {
    /// To this `HOST:PORT`.
    pub fn to(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Link {
            address: listener.local_addr().unwrap(),
            shared: Arc::default(),
        };
        let shared = link.shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut shared = shared.lock().unwrap();
                if !shared.is_cut
                    && let Ok(server) = TcpStream::connect(&server)
                {
                    pass_on(&client, &server);
                    pass_on(&server, &client);
                    shared.clients.push(client);
                }
            }
        });
        link
    }

    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Closes all connections, and each new one. A request may get through and lose its answer.
    pub fn cut(&self) {
        let mut shared = self.shared.lock().unwrap();
        shared.is_cut = true;
        for client in shared.clients.drain(..) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    /// Ends a [`cut`](Self::cut).
    pub fn mend(&self) {
        self.shared.lock().unwrap().is_cut = false;
    }
}

fn pass_on(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    });
}
