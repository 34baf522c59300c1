//! Accepting connections, so that no client can hold on to one, keep others out or delay the exit.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::routes::Call;
use super::site::Site;
use crate::sync::lock;
use crate::time::{millis, secs};

/// Each takes a file descriptor that the job may need.
const MOST: usize = 128;
/// For a client to send its request, and again to take the answer.
const PATIENCE: Duration = secs(10);
/// For answers that are under way at the end, above all that to `stop`.
const LAST_WORDS: Duration = millis(200);
const HEAD_BYTES: usize = 32 << 10;

/// A connection has one request.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Asking(Instant),
    Working,
    Taking(Instant),
}

struct Open {
    stage: Arc<Mutex<Stage>>,
    task: JoinHandle<()>,
}

/// The oldest first.
#[derive(Clone, Default)]
pub(super) struct Connections(Arc<Mutex<VecDeque<Open>>>);

impl Connections {
    pub(super) async fn accept(self, listener: TcpListener, site: Arc<Site>) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => self.admit(stream, site.clone()),
                // The process may be out of descriptors for a while.
                Err(_) => sleep(millis(100)).await,
            }
            // The newcomer reads its request before the next can push it out.
            tokio::task::yield_now().await;
        }
    }

    /// When there is no room, the client that has kept the server waiting longest makes some.
    fn admit(&self, stream: TcpStream, site: Arc<Site>) {
        let mut all = lock(&self.0);
        all.retain(|open| !open.task.is_finished());
        if all.len() >= MOST {
            let idle = all
                .iter()
                .position(|open| *lock(&open.stage) != Stage::Working);
            all.remove(idle.unwrap_or(0))
                .inspect(|open| open.task.abort());
        }
        let stage = Arc::new(Mutex::new(Stage::Asking(Instant::now())));
        let task = tokio::spawn(converse(stream, site, stage.clone()));
        all.push_back(Open { stage, task });
    }

    pub(super) async fn drain(self) {
        let (all, deadline) = (
            std::mem::take(&mut *lock(&self.0)),
            Instant::now() + LAST_WORDS,
        );
        for open in all {
            if !matches!(*lock(&open.stage), Stage::Asking(_)) {
                let _ = timeout_at(deadline, open.task).await;
            }
        }
    }
}

async fn converse(stream: TcpStream, site: Arc<Site>, stage: Arc<Mutex<Stage>>) {
    let (site, stage) = (&site, &*stage);
    let service = service_fn(|request| async move {
        let reply = match Call::receive(request, site).await {
            Ok(call) => {
                *lock(stage) = Stage::Working;
                call.answer(site).await
            }
            Err(refusal) => Err(refusal),
        };
        *lock(stage) = Stage::Taking(Instant::now());
        Ok::<_, Infallible>(reply.unwrap_or_else(Into::into).into_response())
    });
    let mut builder = http1::Builder::new();
    builder.keep_alive(false).max_buf_size(HEAD_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    loop {
        let rest = match *lock(stage) {
            Stage::Working => PATIENCE,
            Stage::Asking(since) | Stage::Taking(since) => PATIENCE.saturating_sub(since.elapsed()),
        };
        if rest.is_zero() || timeout(rest, &mut connection).await.is_ok() {
            return;
        }
    }
}
