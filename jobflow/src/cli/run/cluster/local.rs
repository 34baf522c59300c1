//! `--processes`: this process leads, and runs the others as its children.

use std::net::{Ipv4Addr, TcpListener};
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use super::MEMBER_FLAG;
use crate::cli::Exit;
use crate::job::Secret;
use crate::runtime::{Cluster, SECRET_VARIABLE, new_secret};

/// Long enough to see the others wait for a child that has been killed.
const PAUSE: Duration = Duration::from_secs(1);

pub(in crate::cli::run) struct Crew {
    peers: Vec<String>,
    secret: Secret,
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

    /// A child that dies is started again, as a service manager would do.
    pub(in crate::cli::run) fn start(self) -> io::Result<()> {
        for process in 1..self.peers.len() {
            let mut command = Command::new(env::current_exe()?);
            command
                .args(env::args_os().skip(1))
                .arg(format!("--{MEMBER_FLAG}={}", self.peers.join(",")))
                .arg(format!("--process={process}"))
                .env(SECRET_VARIABLE, self.secret.expose())
                .stdin(Stdio::piped());
            let mut child = command.spawn()?;
            let mind = move || -> io::Result<()> {
                loop {
                    // `wait` would close it.
                    let _lifeline = child.stdin.take();
                    if child.wait()?.code() == Some(Exit::Refused as i32) {
                        process::exit(Exit::Refused as i32);
                    }
                    thread::sleep(PAUSE);
                    child = command.spawn()?;
                }
            };
            thread::Builder::new().name("crew".to_owned()).spawn(mind)?;
        }
        Ok(())
    }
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
