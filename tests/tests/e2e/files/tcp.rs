//! Lines from TCP, on loopback.

use std::io::{ErrorKind, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, RwLock};
use std::thread;

use jobflow_tests::wait_until;

use super::live::Live;
use super::*;

const ANY_PORT: &str = "127.0.0.1:0";

fn send<F>(source: &Tcp<F>, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut client = TcpStream::connect(source.local_addr().unwrap()).unwrap();
    client.write_all(bytes.as_ref()).unwrap();
    client
}

#[test]
fn the_lines_of_many_clients_do_not_mix() {
    let source = Tcp::json_lines::<(u64, u64)>(ANY_PORT).listen();
    let mut live = Live::of(source.clone());
    let mut clients = Vec::from_iter((0..20).map(|client| send(&source, format!("[{client},"))));
    for (number, client) in clients.iter_mut().enumerate() {
        let rest = String::from_iter((1..500).map(|line| format!("[{number},{line}]\r\n")));
        write!(client, "0]\n{rest}").unwrap();
    }
    let mut output = live.output(10_000);
    output.sort_by_key(|(client, _)| *client);
    assert!(
        output
            .into_iter()
            .eq((0..10_000).map(|n| (n / 500, n % 500)))
    );
    live.ends_without_letters();
    assert_eq!(clients[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn bad_long_and_cut_lines_are_letters() {
    let source = Tcp::json_lines::<u64>(ANY_PORT)
        .listen()
        .max_record_bytes(10);
    let mut live = Live::of(source.clone());
    let bytes = [b"1\n\xFF\xFE\x00\n", &[b'7'; 100_000][..], b"\n2\n34"].concat();
    let client = send(&source, bytes).local_addr().unwrap();
    live.gives(&[1, 2]);
    let letters = live.letters(3);
    let origins = letters
        .iter()
        .map(|letter| letter.origin.as_ref().unwrap().to_string());
    assert!(origins.eq([2, 3, 5].map(|line| format!("tcp://{client}:{line}"))));
    assert_has(&letters[0].failure.error, "not valid UTF-8");
    assert_has(&letters[1].failure.error, "100000 bytes long");
    assert_has(
        &letters[2].failure.error,
        "the connection ended before this line did",
    );
    assert_eq!(letters[2].record, text("34"));
    send(&source, "5");
    assert_eq!(live.letters(4)[3].record, text("5"));
}

#[test]
fn a_client_over_the_limit_waits_its_turn() {
    let source = Tcp::lines(ANY_PORT).listen().max_connections(1);
    let mut live = Live::of(source.clone());
    let (mut first, _second) = (send(&source, ""), send(&source, "last\n"));
    let mut lines = Vec::from_iter((0..50).map(|number| number.to_string()));
    for (sent, line) in lines.iter().enumerate() {
        writeln!(first, "{line}").unwrap();
        live.gives(&lines[..=sent]);
    }
    drop(first);
    lines.push("last".to_owned());
    live.gives(&lines);
}

#[test]
fn a_slow_flow_holds_the_sender_up() {
    let (source, gate) = (Tcp::lines(ANY_PORT).listen(), Arc::new(RwLock::new(())));
    let (own, own_gate) = (source.clone(), gate.clone());
    let mut live = Live::new(move |env| {
        let gate = own_gate.clone();
        env.source(own.clone())
            .map(move |line| gate.read().map(|_| line.len()).unwrap())
    });
    let closed = gate.write().unwrap();
    let (mut client, line, mut sent) = (send(&source, ""), "x".repeat(9_999) + "\n", 0);
    client.set_write_timeout(Some(millis(300))).unwrap();
    loop {
        match client.write(&line.as_bytes()[sent % line.len()..]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            written => sent += written.unwrap(),
        }
        assert!(sent < 64 << 20, "it takes all that is sent");
    }
    drop(closed);
    live.gives(&vec![9_999; sent / line.len()]);
}

#[test]
fn it_connects_again_when_the_server_hangs_up() {
    let server = TcpListener::bind(ANY_PORT).unwrap();
    let mut live = Live::of(Tcp::lines(server.local_addr().unwrap()));
    let serving = thread::spawn(move || {
        for text in ["1\nhal", "f\n2\n"] {
            server
                .accept()
                .unwrap()
                .0
                .write_all(text.as_bytes())
                .unwrap();
        }
        server
    });
    live.gives(&["1", "f", "2"]);
    assert_eq!(live.letters(1)[0].record, text("hal"));
    let _server = serving.join().unwrap();
    live.stop();
}

#[test]
fn a_server_that_goes_away_is_waited_for() {
    // A socket that is bound and not listening refuses connections, and keeps its port from others.
    let port = || {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.set_reuseport(true).unwrap();
        socket
    };
    let held = port();
    held.bind(ANY_PORT.parse().unwrap()).unwrap();
    let address = held.local_addr().unwrap();
    assert_has(&refusal(Tcp::lines(address)), "cannot connect to 127.0.0.1");

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()
        .unwrap();
    let _context = runtime.enter();
    let listen = || {
        let socket = port();
        socket.bind(address).unwrap();
        let listener = socket.listen(1).unwrap().into_std().unwrap();
        listener.set_nonblocking(false).unwrap();
        listener
    };
    let serve = |server: TcpListener, line: &[u8]| {
        let (mut client, _) = server.accept().unwrap();
        drop(server);
        client.write_all(line).unwrap();
    };
    let server = listen();
    let mut live = Live::of(Tcp::lines(address));
    serve(server, b"1\n");
    wait_until(|| !live.report().outages.is_empty());
    serve(listen(), b"2\n");
    live.gives(&["1", "2"]);
    live.ends_without_letters();
}

#[test]
fn an_address_that_cannot_be_used_is_refused() {
    let taken = TcpListener::bind(ANY_PORT).unwrap();
    assert_has(
        &refusal(Tcp::lines(taken.local_addr().unwrap()).listen()),
        "cannot listen at",
    );
    assert_has(&refusal(Tcp::lines("no port")), "HOST:PORT");
}
