//! One connection, for a thread that may block. It notices a server that has stopped answering.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Error, Row, SimpleQueryMessage};

use super::server::Server;
use crate::connector::ConnectorError;
use crate::{millis, secs};

/// A slow request and a frozen server look alike, so after this long a second connection asks.
const SUSPICION: Duration = secs(2);

/// The longest time between two such questions.
const LONGEST_TRUST: Duration = secs(10);

/// How long a link that is no longer needed waits to tell the server so.
const GOODBYE: Duration = millis(200);

/// Transactions stay open while the flow waits, but not after its machine has vanished.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = 0; SET tcp_keepalives_idle = 30; \
    SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3";

pub(super) struct Link {
    /// It is dropped before the driver, which can then say goodbye.
    pub(super) client: Client,
    driver: Driver,
    pub(super) server: Server,
    /// The server's process for this connection.
    process: Option<i32>,
    hang_up: HangUp,
}

/// Has links give up what they wait for, with `Closed`, when their flow is over.
#[derive(Clone, Default)]
pub(super) struct HangUp(watch::Sender<bool>);

impl HangUp {
    pub(super) fn ask(&self) {
        self.0.send_replace(true);
    }

    /// The result of `work`, unless it is given up.
    async fn unless_asked<R>(&self, work: impl Future<Output = R>) -> Result<R, ConnectorError> {
        let mut asked = self.0.subscribe();
        match select(pin!(work), pin!(asked.wait_for(|&is_asked| is_asked))).await {
            Either::Left((result, _)) => Ok(result),
            Either::Right(_) => Err(ConnectorError::Closed),
        }
    }
}

struct Driver {
    runtime: Runtime,
    connection: Connection,
}

impl Link {
    /// `settings` are statements for the start of the session.
    pub(super) fn open(
        server: &Server,
        settings: &str,
        hang_up: &HangUp,
    ) -> Result<Self, ConnectorError> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let connected = runtime.block_on(hang_up.unless_asked(connect(server)));
        let explained =
            |error: Option<Error>| error.map_or_else(|| silence(server), |it| server.blame(&it));
        let (client, connection) = match connected.and_then(|it| it.map_err(explained)) {
            Ok(connected) => connected,
            Err(error) => {
                // A lookup of the host's name may still be under way.
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let mut link = Link {
            client,
            driver: Driver {
                runtime,
                connection,
            },
            server: server.clone(),
            process: None,
            hang_up: hang_up.clone(),
        };
        let process = link.text(&format!("SELECT pg_backend_pid(); {SETTINGS}; {settings}"))?;
        link.process = process.and_then(|text| text.parse().ok());
        Ok(link)
    }

    /// Waits for a request for as long as the server lives. The inner error is its answer, and no outage.
    pub(super) fn attempt<R>(
        &self,
        request: impl Future<Output = Result<R, Error>>,
    ) -> Result<Result<R, Error>, ConnectorError> {
        self.driver.runtime.block_on(async {
            match select(pin!(request), pin!(self.watch())).await {
                Either::Left((Err(error), _)) if self.server.is_outage(&error) => {
                    Err(self.server.blame(&error))
                }
                Either::Left((answer, _)) => Ok(answer),
                Either::Right((outage, _)) => Err(outage),
            }
        })
    }

    pub(super) fn wait<R>(
        &self,
        request: impl Future<Output = Result<R, Error>>,
    ) -> Result<R, ConnectorError> {
        self.attempt(request)?
            .map_err(|error| self.server.blame(&error))
    }

    pub(super) fn execute(&self, statements: &str) -> Result<(), ConnectorError> {
        self.wait(self.client.batch_execute(statements))
    }

    pub(super) fn query(
        &self,
        query: &str,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<Row>, ConnectorError> {
        self.wait(self.client.query(query, parameters))
    }

    /// The first value that these statements give, unless it is NULL.
    pub(super) fn text(&self, statements: &str) -> Result<Option<String>, ConnectorError> {
        let messages = self.wait(self.client.simple_query(statements))?;
        let first = messages.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row.get(0).map(String::from)),
            _ => None,
        });
        Ok(first.flatten())
    }

    pub(super) fn holds(&self, condition: &str) -> Result<bool, ConnectorError> {
        Ok(self.text(&format!("SELECT {condition}"))?.as_deref() == Some("t"))
    }

    /// Ends when there is no use in waiting any longer.
    async fn watch(&self) -> ConnectorError {
        match self.hang_up.unless_asked(self.await_silence()).await {
            Ok(outage) => outage,
            Err(closed) => {
                // Or the server would go on with it until it next writes to the connection.
                let token = self.client.cancel_token();
                let _ = timeout(GOODBYE, token.cancel_query(self.server.tls.clone())).await;
                closed
            }
        }
    }

    async fn await_silence(&self) -> ConnectorError {
        let mut trust = self.process.map_or(self.server.patience(), |_| SUSPICION);
        loop {
            sleep(trust).await;
            trust = LONGEST_TRUST.min(trust * 2);
            if timeout(self.server.patience(), self.is_alive()).await != Ok(true) {
                return silence(&self.server);
            }
        }
    }

    async fn is_alive(&self) -> bool {
        // A process that has long been waiting for us will never answer: the request was lost.
        const BUSY: &str = "SELECT FROM pg_stat_activity WHERE pid = $1 \
            AND (state LIKE 'idle%' AND state_change < now() - interval '30 s') IS NOT TRUE";
        match (connect(&self.server).await, self.process) {
            (Ok((client, _)), Some(process)) => {
                (client.query(BUSY, &[&process]).await).is_ok_and(|rows| !rows.is_empty())
            }
            (Ok(_), None) => false,
            // A refusal, such as for too many connections, is a sign of life.
            (Err(error), _) => error.is_some_and(|error| error.code().is_some()),
        }
    }
}

type Connection = JoinHandle<Result<(), Error>>;

/// The error is `None` if there was no answer in time.
async fn connect(server: &Server) -> Result<(Client, Connection), Option<Error>> {
    let connecting = timeout(server.patience(), server.config.connect(server.tls.clone()));
    let (client, connection) = connecting.await.map_err(|_| None)??;
    Ok((client, tokio::spawn(connection)))
}

fn silence(server: &Server) -> ConnectorError {
    server.outage("it does not answer")
}

impl Drop for Driver {
    fn drop(&mut self) {
        let goodbye = async { timeout(GOODBYE, &mut self.connection).await };
        let _ = self.runtime.block_on(goodbye);
    }
}
