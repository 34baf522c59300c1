//! `--processes`: this process leads, and runs the others as its children.

use std::convert::Infallible;
use std::env;
use std::io::{self, BufRead, BufReader, IsTerminal, PipeWriter, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::process::{self, Child, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::MEMBER_FLAG;
use crate::cli::Exit;
use crate::connector::claim_terminal;
use crate::job::Secret;
use crate::runtime::{Cluster, SECRET_VARIABLE, new_secret};

/// Long enough to see the others wait for a child that has been killed.
const PAUSE: Duration = Duration::from_secs(1);

pub(in crate::cli::run) struct Crew {
    peers: Vec<String>,
    secret: Secret,
}

/// Dropping this ends the children, and waits for the last that they have printed.
pub(in crate::cli::run) struct Children {
    lifeline: Option<(PipeWriter, Sender<Infallible>)>,
    minders: Vec<JoinHandle<io::Result<()>>>,
}

impl Crew {
    pub(super) fn new(count: usize) -> io::Result<Self> {
        let ports = (0..count).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let ports: Vec<TcpListener> = ports.collect::<Result<_, _>>()?;
        let peers = ports.iter().map(|port| Ok(port.local_addr()?.to_string()));
        Ok(Crew {
            peers: peers.collect::<io::Result<_>>()?,
            secret: Secret::new(new_secret().map_err(io::Error::other)?),
        })
    }

    pub(super) fn first(&self) -> Cluster {
        Cluster::new(&self.peers, 0).secret(self.secret.clone())
    }

    pub(in crate::cli::run) fn start(self) -> io::Result<Children> {
        let ((stdin, lifeline), (alive, over)) = (io::pipe()?, bounded(0));
        let mut children = Children {
            lifeline: Some((lifeline, alive)),
            minders: Vec::new(),
        };
        for process in 1..self.peers.len() {
            let mut command = Command::new(env::current_exe()?);
            command
                .args(env::args_os().skip(1))
                .arg(format!("--{MEMBER_FLAG}={}", self.peers.join(",")))
                .arg(format!("--process={process}"))
                .env(SECRET_VARIABLE, self.secret.expose())
                .stdin(stdin.try_clone()?);
            if !io::stdout().is_terminal() {
                command.stdout(Stdio::piped());
            }
            let (child, over) = (command.spawn()?, over.clone());
            let thread = thread::Builder::new().name("crew".to_owned());
            children
                .minders
                .push(thread.spawn(move || mind(child, command, &over))?);
        }
        Ok(children)
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        self.lifeline = None;
        self.minders
            .drain(..)
            .for_each(|minder| drop(minder.join()));
    }
}

/// A child that dies is started again, as a service manager would do.
fn mind(mut child: Child, mut command: Command, over: &Receiver<Infallible>) -> io::Result<()> {
    loop {
        // If our stdout is closed, the child now finds that of its own.
        let _ = child.stdout.take().map(relay);
        if child.wait()?.code() == Some(Exit::Refused as i32) {
            process::exit(Exit::Refused as i32);
        }
        if over.recv_timeout(PAUSE) == Err(RecvTimeoutError::Disconnected) {
            return Ok(());
        }
        child = command.spawn()?;
    }
}

/// Passes on whole lines, since a pipe mixes the long writes of several processes.
fn relay(stdout: ChildStdout) -> io::Result<()> {
    let (mut stdout, mut lines) = (BufReader::new(stdout), Vec::new());
    while stdout.read_until(b'\n', &mut lines)? > 0 && lines.ends_with(b"\n") {
        if !stdout.buffer().contains(&b'\n') {
            claim_terminal();
            io::stdout().write_all(&lines)?;
            lines.clear();
        }
    }
    Ok(())
}

/// A child's stdin ends when its parent does, however that ends.
pub(super) fn end_with_parent() -> io::Result<()> {
    let follow = || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(Exit::Failed as i32)
    };
    let thread = thread::Builder::new().name("parent".to_owned());
    thread.spawn(follow).map(drop)
}
