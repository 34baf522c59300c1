//! What the user says about the page.

use std::net::{SocketAddr, ToSocketAddrs};

use super::server::Server;
use crate::job::{Job, Secret};
use crate::runtime::{Run, Runner, StartError};

pub(crate) const DEFAULT_ADDRESS: &str = "127.0.0.1:7171";
pub(super) const TOKEN_VARIABLE: &str = "JOBFLOW_UI_TOKEN";

/// Nothing limits how often a token may be guessed.
const SHORTEST_TOKEN: usize = 16;

/// Where a job serves its live page, its API and its metrics, for [`Runner::ui`].
///
/// ```no_run
/// # use jobflow::prelude::*;
/// # #[derive(Job)]
/// # struct Payments;
/// use jobflow::Ui;
///
/// let running = Runner::new(Payments).ui(Ui::new().address("9000")).start()?;
/// # Ok::<(), jobflow::StartError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Ui {
    pub(super) address: String,
    token: Option<Secret>,
}

impl Default for Ui {
    fn default() -> Self {
        let token = std::env::var_os(TOKEN_VARIABLE).filter(|token| !token.is_empty());
        Ui {
            address: DEFAULT_ADDRESS.to_owned(),
            token: token.map(|token| Secret::new(token.to_string_lossy())),
        }
    }
}

impl Ui {
    /// On `127.0.0.1:7171`.
    pub fn new() -> Self {
        Ui::default()
    }

    /// `HOST:PORT`, or a port alone for loopback. Any host but loopback needs a [token](Self::token).
    pub fn address(mut self, address: impl Into<String>) -> Self {
        self.address = address.into();
        if self.address.parse::<u16>().is_ok() {
            self.address.insert_str(0, "127.0.0.1:");
        }
        self
    }

    /// What clients must send, of at least 16 characters. The default is the environment variable
    /// `JOBFLOW_UI_TOKEN`.
    pub fn token(mut self, token: Secret) -> Self {
        self.token = Some(token);
        self
    }

    pub(crate) fn attach(self, run: &mut Run) {
        run.frontend = Some(Box::new(move || match Server::open(&self) {
            Ok(server) => Ok(Box::new(server)),
            Err(reason) => Err(StartError::Ui(reason)),
        }));
    }

    pub(super) fn resolve(&self) -> Result<Vec<SocketAddr>, String> {
        let address = &self.address;
        let found = address.to_socket_addrs().map(Iterator::collect);
        found.map_err(|error| format!("{address:?} is not a PORT or a HOST:PORT: {error}"))
    }

    pub(super) fn checked_token(&self) -> Result<Option<Secret>, String> {
        let token = self.token.as_ref().map(|token| token.expose().trim());
        let is_fit =
            |it: &str| it.len() >= SHORTEST_TOKEN && it.chars().all(|c| c.is_ascii_graphic());
        match token {
            Some(token) if !is_fit(token) => Err(format!(
                "the page's token must be at least {SHORTEST_TOKEN} ASCII characters with no \
                 space; {}",
                advice()
            )),
            token => Ok(token.map(Secret::new)),
        }
    }
}

pub(super) fn advice() -> String {
    format!("set {TOKEN_VARIABLE}, as from `openssl rand -hex 32`")
}

impl<J: Job> Runner<J> {
    /// Serves the job's live page, its API and its metrics, until the [`Running`](crate::Running)
    /// is dropped. In a cluster each process that serves shows the whole job.
    pub fn ui(mut self, ui: Ui) -> Self {
        ui.attach(&mut self.run);
        self
    }
}
