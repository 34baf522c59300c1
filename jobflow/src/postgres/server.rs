//! Where a server is and how to log in, as a URL says.

use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::error::explain;
use super::tls::TlsOptions;
use crate::connector::ConnectorError;
use crate::{Secret, secs};

/// How long a host has to let a client in, unless the URL sets `connect_timeout`.
const CONNECT_TIMEOUT: Duration = secs(5);

/// What a connection is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Read,
    Write,
}

impl Purpose {
    pub(super) fn application_name(self) -> &'static str {
        match self {
            Purpose::Read => "jobflow source",
            Purpose::Write => "jobflow sink",
        }
    }
}

/// It is shown as its hosts and its database, and has no `Debug`.
#[derive(Clone)]
pub(super) struct Server {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    pub(super) purpose: Purpose,
}

impl Server {
    pub(super) fn new(url: &Secret, purpose: Purpose) -> Result<Self, ConnectorError> {
        let unfit = |reason| {
            ConnectorError::Lasting(format!("the PostgreSQL URL is unfit: {reason}").into())
        };
        let (mut config, tls) = parse(url.expose()).map_err(unfit)?;
        let (mode, tls) = tls.build().map_err(unfit)?;
        config.ssl_mode(mode);
        if config.get_application_name().is_none() {
            config.application_name(purpose.application_name());
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if purpose == Purpose::Write {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        Ok(Server {
            config,
            tls,
            purpose,
        })
    }

    /// How long logging in may take, with every host tried.
    pub(super) fn patience(&self) -> Duration {
        let each = self.config.get_connect_timeout();
        *each.unwrap_or(&CONNECT_TIMEOUT) * self.config.get_hosts().len() as u32
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name_of(&self.config))
    }
}

/// Names the server with no secret, and without reading any file.
pub(super) fn describe(url: &Secret) -> String {
    parse(url.expose()).map_or_else(|_| "PostgreSQL".to_owned(), |(config, _)| name_of(&config))
}

fn name_of(config: &Config) -> String {
    let ports = config.get_ports();
    let address = |(index, host): (usize, &Host)| match host {
        Host::Tcp(name) => {
            let port = ports.get(index).or(ports.first());
            format!("{name}:{}", port.unwrap_or(&5432))
        }
        #[cfg(unix)]
        Host::Unix(folder) => folder.display().to_string(),
    };
    let hosts = Vec::from_iter(config.get_hosts().iter().enumerate().map(address));
    let database = config.get_dbname().or(config.get_user());
    format!(
        "PostgreSQL at {}/{}",
        hosts.join(","),
        database.unwrap_or_default()
    )
}

fn parse(url: &str) -> Result<(Config, TlsOptions), String> {
    const FORM: &str = "write it as `postgres://USER:PASSWORD@HOST:PORT/DATABASE`";
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(FORM.to_owned());
    }
    // Otherwise a part of the password would be taken for a host or an option, and be shown.
    if (url.rsplit_once('@')).is_some_and(|(login, _)| login.contains(['@', '?'])) {
        return Err("in a name or a password, write `@` as `%40` and `?` as `%3F`".to_owned());
    }
    let (address, options) = url.split_once('?').unwrap_or((url, ""));
    let (mut tls, mut others) = (TlsOptions::default(), Vec::new());
    for option in options.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').ok_or("an option has no `=`")?;
        match tls.option(name) {
            Some(slot) => *slot = Some(percent_decode_str(value).decode_utf8_lossy().into_owned()),
            None => others.push(option),
        }
    }
    // The client's own default is two hours. Of two values, the later holds.
    let url = format!("{address}?keepalives_idle=30&{}", others.join("&"));
    let config: Config = url.parse().map_err(|error| explain(&error))?;
    if config.get_hosts().is_empty() {
        return Err(format!("it has no host; {FORM}"));
    }
    Ok((config, tls))
}
