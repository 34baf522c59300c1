//! The server's life: binding, its thread, and its end.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use tokio::runtime::Builder;
use tokio::sync::oneshot;

use super::card::{Card, Posted};
use super::connections::Connections;
use super::guard::Guard;
use super::settings::{Ui, advice};
use super::site::{Shown, Site};
use crate::runtime::{Frontend, Steering};

pub(super) struct Server {
    address: SocketAddr,
    site: Arc<Site>,
    card: Option<Posted>,
    /// The thread ends when the sender is dropped.
    thread: Option<(oneshot::Sender<()>, JoinHandle<io::Result<()>>)>,
}

impl Server {
    pub(super) fn open(ui: &Ui) -> Result<Self, String> {
        let (addresses, token) = (ui.resolve()?, ui.checked_token()?);
        let name = &ui.address;
        if token.is_none() && !addresses.iter().all(|it| it.ip().is_loopback()) {
            let advice = advice();
            return Err(format!(
                "{name} is not on loopback, so the page needs a token; {advice}"
            ));
        }
        let listener = TcpListener::bind(&addresses[..]).map_err(|error| {
            format!(
                "cannot serve the page on {name}: {error}; give another address, or port 0 for any"
            )
        })?;
        Server::start(listener, Guard { token })
            .map_err(|error| format!("cannot serve the page: {error}"))
    }

    fn start(listener: TcpListener, guard: Guard) -> io::Result<Self> {
        let address = listener.local_addr()?;
        listener.set_nonblocking(true)?;
        let site = Arc::new(Site::new(guard));
        let (closer, closed) = oneshot::channel();
        let (tell, told) = crossbeam_channel::bounded(1);
        let served = site.clone();
        // The runtime is made on its thread, as one must not be dropped inside the user's.
        let serve = move || -> io::Result<()> {
            let runtime = Builder::new_current_thread()
                .thread_name("ui")
                .enable_all()
                .build()?;
            let listener =
                runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
            let _ = tell.send(());
            let connections = Connections::default();
            runtime.spawn(served.clone().keep_history());
            let accepting = runtime.spawn(connections.clone().accept(listener, served.clone()));
            runtime.block_on(async {
                let _ = closed.await;
                if let Some(shown) = served.shown.get() {
                    shown.await_last_look().await;
                }
                accepting.abort();
                let _ = accepting.await;
                connections.drain().await;
            });
            runtime.shutdown_background();
            Ok(())
        };
        let thread = thread::Builder::new().name("ui".to_owned()).spawn(serve)?;
        if told.recv().is_err() {
            let outcome = thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            return Err(outcome.err().unwrap_or_else(|| io::ErrorKind::Other.into()));
        }
        Ok(Server {
            address,
            site,
            card: None,
            thread: Some((closer, thread)),
        })
    }
}

impl Frontend for Server {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn show(&mut self, job: Arc<dyn Steering>) {
        let shown = self.site.shown.get_or_init(|| Arc::new(Shown::new(job)));
        // A folder that cannot be written is no reason to stop a job whose state is on S3.
        match Card::post(shown.job.run(), self.address) {
            Ok(card) => self.card = Some(card),
            Err(error) => tracing::warn!(%error, "commands will need `--ui` to find this job"),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.card = None;
        if let Some((closer, thread)) = self.thread.take() {
            drop(closer);
            let _ = thread.join();
        }
    }
}
