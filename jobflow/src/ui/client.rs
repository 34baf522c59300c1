//! The API from the other end, for the commands.

use std::error::Error;
use std::io;
use std::path::Path;
use std::time::Duration;

use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper::header::{AUTHORIZATION, HOST};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::net::TcpStream;
use tokio::runtime::Builder;

use super::Ui;
use super::card::Card;
use super::guard::REQUIRED_HEADER;
use super::history::History;
use super::settings::TOKEN_VARIABLE;
use super::site::Status;
use crate::time::secs;

const PATIENCE: Duration = secs(15);
const ANSWER_BYTES: usize = 256 << 20;

type AnyError = Box<dyn Error + Send + Sync>;

pub(crate) struct Client(Ui);

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClientError {
    #[error("{0}")]
    Unfit(String),
    #[error("no job answers at {0}")]
    Away(String, #[source] AnyError),
    #[error("the job at {0} has not answered within {PATIENCE:?}")]
    Silent(String),
    #[error("the job at {0} needs its token; set {TOKEN_VARIABLE} as the job has it")]
    Token(String),
    #[error("what answers at {0} is not a job of this version of jobflow")]
    Strange(String, #[source] serde_json::Error),
    #[error("{0}")]
    Refused(String),
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

impl Client {
    pub(crate) fn at(address: &str) -> Self {
        Client(Ui::new().address(address))
    }

    /// One for each process that runs the job on this state and serves its page.
    pub(crate) fn beside(state: &Path, job: &str) -> io::Result<Vec<Self>> {
        Ok(Vec::from_iter(
            Card::addresses(state, job)?.iter().map(|it| Client::at(it)),
        ))
    }

    pub(crate) fn address(&self) -> &str {
        &self.0.address
    }

    pub(crate) fn status(&self) -> Result<Status, ClientError> {
        self.ask(Method::GET, "status")
    }

    pub(crate) fn history(&self) -> Result<History, ClientError> {
        self.ask(Method::GET, "history")
    }

    pub(crate) fn post(&self, path: &str) -> Result<(), ClientError> {
        self.ask::<IgnoredAny>(Method::POST, path).map(drop)
    }

    fn ask<T: DeserializeOwned>(&self, method: Method, path: &str) -> Result<T, ClientError> {
        let address = || self.address().to_owned();
        let found = self.0.resolve().map_err(ClientError::Unfit)?;
        let mut request = (Request::builder()
            .method(method)
            .uri(format!("/api/{path}")))
        .header(HOST, self.address())
        .header(REQUIRED_HEADER, "1");
        if let Some(token) = self.0.checked_token().map_err(ClientError::Unfit)? {
            request = request.header(AUTHORIZATION, format!("Bearer {}", token.expose()));
        }
        let exchange = async {
            let stream = TcpStream::connect(&found[..]).await?;
            let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
            tokio::spawn(connection);
            let response = sender.send_request(request.body(Empty::<Bytes>::new())?);
            let (head, body) = response.await?.into_parts();
            let body = Limited::new(body, ANSWER_BYTES).collect().await?;
            Ok::<_, AnyError>((head.status, body.to_bytes()))
        };
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| ClientError::Unfit(error.to_string()))?;
        let outcome = runtime.block_on(async { tokio::time::timeout(PATIENCE, exchange).await });
        let outcome = outcome.map_err(|_| ClientError::Silent(address()))?;
        let (status, body) = outcome.map_err(|error| ClientError::Away(address(), error))?;
        let strange = |error| ClientError::Strange(address(), error);
        match status {
            StatusCode::OK => serde_json::from_slice(&body).map_err(strange),
            StatusCode::UNAUTHORIZED => Err(ClientError::Token(address())),
            _ => {
                let refusal: Refusal = serde_json::from_slice(&body).map_err(strange)?;
                Err(ClientError::Refused(refusal.error))
            }
        }
    }
}
