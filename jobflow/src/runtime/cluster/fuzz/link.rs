//! The handshake, and the traffic after it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{io, iter, thread};

use fastrand::Rng;
use timely::communication::networking::MessageHeader;

use super::{TIMEOUT, sockets};
use crate::fuzz::{mutate, rounds};
use crate::runtime::cluster::frames::Frames;
use crate::runtime::cluster::link::{Link, Side};

/// The length of each of the handshake's two messages.
const HELLO_BYTES: usize = 56;
const FULL_CHUNK: usize = 65_519;

fn shake_hands(socket: TcpStream, side: Side) -> io::Result<Link> {
    Link::shake_hands(socket, side, &[7; 32], TIMEOUT)
}

fn hello_from(socket: &mut TcpStream) -> [u8; HELLO_BYTES] {
    let mut hello = [0; HELLO_BYTES];
    socket.read_exact(&mut hello).unwrap();
    hello
}

/// The caller and the one who is called, each with the socket that it talks to.
fn tapped_links() -> [(Link, TcpStream); 2] {
    let ((caller, mut near), (mut far, called)) = (sockets(), sockets());
    let caller = thread::spawn(|| shake_hands(caller, Side::Caller).unwrap());
    far.write_all(&hello_from(&mut near)).unwrap();
    let called = shake_hands(called, Side::Called).unwrap();
    near.write_all(&hello_from(&mut far)).unwrap();
    [(caller.join().unwrap(), near), (called, far)]
}

/// Returns the link that they arrive at, after which it loses its peer.
fn deliver(messages: Vec<Vec<u8>>, on_the_way: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Link {
    let [(caller, mut near), (called, mut far)] = tapped_links();
    thread::spawn(move || {
        messages
            .iter()
            .for_each(|it| caller.send_bytes(it).unwrap())
    });
    let mut wire = Vec::new();
    near.read_to_end(&mut wire).unwrap();
    let wire = on_the_way(wire);
    // The link may be closed before it has read all.
    thread::spawn(move || far.write_all(&wire));
    called
}

#[test]
fn a_damaged_hello_is_refused_without_a_word() {
    let (caller, mut near) = sockets();
    thread::spawn(|| shake_hands(caller, Side::Caller).is_ok());
    let sound = hello_from(&mut near);
    rounds(200, |random| {
        let (hello, (mut caller, called)) = (mutate(&sound, random), sockets());
        caller.write_all(&hello).unwrap();
        caller.shutdown(Shutdown::Write).unwrap();
        let is_taken = shake_hands(called, Side::Called).is_ok();
        assert_eq!(is_taken, hello.starts_with(&sound));
        assert!(is_taken || caller.read(&mut [0]).unwrap_or(0) == 0);
    });
}

#[test]
fn damaged_traffic_gives_only_what_was_sent_and_in_order() {
    let message = |random: &mut Rng| {
        let length = match random.u8(..16) {
            0 => FULL_CHUNK + random.usize(..3) - 1,
            _ => random.usize(..30),
        };
        vec![random.u8(..); length]
    };
    rounds(50, |random| {
        let mut sent = Vec::from_iter(iter::repeat_with(|| message(random)).take(5));
        let is_damaged = random.u8(..4) > 0;
        let link = deliver(sent.clone(), |wire| match is_damaged {
            true => mutate(&wire, random),
            false => wire,
        });
        let received = Vec::from_iter(iter::from_fn(|| {
            let mut bytes = Vec::new();
            link.receive_bytes(&mut bytes).ok().map(|()| bytes)
        }));
        // Those are heartbeats.
        sent.retain(|message| !message.is_empty());
        assert!(sent.starts_with(&received) && (is_damaged || sent == received));
    });
}

#[test]
fn timely_gets_whole_frames_and_a_goodbye_wherever_a_peer_is_lost() {
    let frame = |length| {
        let header = MessageHeader {
            channel: 0,
            source: 0,
            target_lower: 0,
            target_upper: 0,
            length,
            seqno: 0,
        };
        let mut bytes = Vec::new();
        header.write_to(&mut bytes).unwrap();
        [bytes, vec![1; length]].concat()
    };
    rounds(50, |random| {
        let frames = Vec::from_iter((0..6).map(|_| frame(random.usize(1..100))));
        let (mut sent, mut expected) = (frames.concat(), Vec::new());
        sent.truncate(random.usize(..=sent.len()));
        for frame in frames.iter() {
            if expected.len() + frame.len() > sent.len() {
                break;
            }
            expected.extend(frame);
        }
        expected.extend(frame(0));

        let messages = sent.chunks(random.usize(1..200)).map(<[u8]>::to_vec);
        let link = deliver(messages.collect(), |wire| wire);
        let is_lost = Arc::new(AtomicBool::new(false));
        let (told, mut read) = (is_lost.clone(), Vec::new());
        let mut frames = Frames::new(link.into(), Arc::new(move |_| told.store(true, SeqCst)));
        frames.read_to_end(&mut read).unwrap();
        assert_eq!((read, is_lost.load(SeqCst)), (expected, true));
    });
}
