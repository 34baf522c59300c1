//! Lines from TCP connections. Each has a thread, which cuts them as a file's are cut.

mod connection;
mod reader;

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::connector::{ConnectorError, DecodeAgain, Source, Subtask};
use crate::files::read::feed::Feed;
use crate::files::read::{check, decode_again_with};
use crate::files::{Format, JsonLines, Lines, Options, input_options};
use crate::sync::lock;
use connection::Sockets;
use reader::TcpReader;

/// A process often has only 1,024 handles.
const MAX_CONNECTIONS: usize = 256;

/// A source that reads lines from a TCP server, or from any number of clients. It never ends.
///
/// Limits and dead letters are those of [`Files`](crate::Files). A line that its connection cuts off
/// is a dead letter. Nothing is acknowledged to a sender, so what is on its way when the job stops is
/// lost.
///
/// ```no_run
/// # jobflow::__doc_flow!(|env| {
/// env.source(Tcp::lines("127.0.0.1:9000").listen()).map(|line| line.to_uppercase()).print();
/// # });
/// ```
#[derive(Clone)]
pub struct Tcp<F = Lines> {
    address: String,
    listens: bool,
    max_connections: usize,
    options: Options<F>,
    sockets: Arc<Mutex<Option<Arc<Sockets>>>>,
}

impl Tcp {
    /// Text with a record on each line, from the server at `HOST:PORT`. It connects again whenever
    /// the connection ends.
    pub fn lines(address: impl ToString) -> Tcp<Lines> {
        Tcp::new(address.to_string(), Lines)
    }

    /// A JSON value on each line.
    pub fn json_lines<T>(address: impl ToString) -> Tcp<JsonLines<T>> {
        Tcp::new(address.to_string(), JsonLines::new())
    }
}

impl<F> Tcp<F> {
    fn new(address: String, format: F) -> Self {
        Tcp {
            address,
            listens: false,
            max_connections: MAX_CONNECTIONS,
            options: Options::new(format),
            sockets: Arc::default(),
        }
    }

    /// Listens at the address, and reads whoever connects. There is no authentication.
    pub fn listen(mut self) -> Self {
        self.listens = true;
        self
    }

    /// How many clients are read at once, by default 256. Others wait until one has left.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.max_connections = count.max(1);
        self
    }

    /// Where it or a clone of it is listening now, which tells the port if that was given as 0.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        lock(&self.sockets).as_ref()?.local_addr()
    }

    fn bind(&self) -> io::Result<TcpListener> {
        let listener = TcpListener::bind(&self.address)?;
        listener.set_nonblocking(true)?;
        Ok(listener)
    }

    fn connect(&self) -> Result<TcpStream, ConnectorError> {
        connection::connect(&self.address).map_err(|error| {
            let message = format!("cannot connect to {}: {error}", self.address);
            match error.kind() {
                io::ErrorKind::InvalidInput => format!("{message}; it must be HOST:PORT").into(),
                _ => ConnectorError::Unavailable(
                    format!("{message}; to be the server there, add `.listen()`").into(),
                ),
            }
        })
    }
}

input_options!(Tcp, text);

impl<F: Format> Source for Tcp<F> {
    type Record = F::Record;
    /// A connection cannot be read again, so it has no position.
    type Split = ();
    type Reader = TcpReader<F::Decoder>;

    fn describe(&self) -> String {
        let role = if self.listens {
            "clients of"
        } else {
            "the server"
        };
        format!("{} from {role} tcp://{}", F::NAME, self.address)
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn max_parallelism(&self) -> usize {
        1
    }

    fn splits(&self, _: usize) -> Result<Vec<()>, ConnectorError> {
        check(&self.options)?;
        if lock(&self.sockets).is_some() {
            return Err(
                "a `Tcp` can feed only one source; `clone` the stream to read it twice".into(),
            );
        }
        let sockets = if self.listens {
            let cannot = |error| format!("cannot listen at {}: {error}", self.address);
            Sockets::listening(self.bind().map_err(cannot)?)
        } else {
            Sockets::connected(self.connect()?)
        };
        *lock(&self.sockets) = Some(Arc::new(sockets));
        Ok(vec![()])
    }

    fn replays(&self, (): &()) -> bool {
        false
    }

    fn open(&self, (): (), subtask: &Subtask) -> Result<Self::Reader, ConnectorError> {
        let sockets = lock(&self.sockets).clone().ok_or("the source is closed")?;
        let (source, own) = (self.clone(), subtask.clone());
        let feed = Feed::spawn(&subtask.waker, move |outbox| match source.listens {
            true => connection::accept_all(&source, &sockets, &own, outbox),
            false => connection::stay_connected(&source, &sockets, &own, outbox),
        })?;
        Ok(TcpReader::new(feed))
    }

    fn decode_again(&self, _: Vec<()>) -> Option<DecodeAgain<'_, F::Record>> {
        let no_header = |_: &str| Err("the header of its input cannot be read again".to_owned());
        Some(decode_again_with(&self.options, no_header))
    }

    fn close(&self) {
        if let Some(sockets) = lock(&self.sockets).take() {
            sockets.close();
        }
    }
}
