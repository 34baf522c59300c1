//! Whose fault an error is: an outage's, a row's, or the set-up's.

use std::error::Error as _;
use std::io;

use tokio_postgres::Error;
use tokio_postgres::error::{DbError, ErrorPosition};

use super::server::{Purpose, Server};
use crate::connector::ConnectorError;

/// The error in one line.
pub(super) fn explain(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(answer), _) => {
            let parts = [Some(answer.message()), answer.detail(), answer.hint()];
            Vec::from_iter(parts.into_iter().flatten()).join("; ")
        }
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl Server {
    pub(super) fn blame(&self, error: &Error) -> ConnectorError {
        match self.is_outage(error) {
            true => self.outage(&explain(error)),
            false => self.refusal(&explain(error)),
        }
    }

    pub(super) fn outage(&self, reason: &str) -> ConnectorError {
        ConnectorError::Unavailable(format!("{self}: {reason}").into())
    }

    pub(super) fn refusal(&self, reason: &str) -> ConnectorError {
        ConnectorError::Failed(format!("{self}: {reason}").into())
    }

    /// Whether the same request may pass later, with nobody changing the job or the schema.
    pub(super) fn is_outage(&self, error: &Error) -> bool {
        let Some(code) = error.code().map(|state| state.code()) else {
            let cause = error.source().and_then(|it| it.downcast_ref::<io::Error>());
            // That kind is how TLS refuses a certificate.
            let is_network = cause.is_some_and(|it| it.kind() != io::ErrorKind::InvalidData);
            return is_network || error.is_closed();
        };
        match code {
            // A lock was not granted in time, or the session was idle for too long.
            "55P03" | "25P03" | "25P04" => true,
            // The primary has become a standby.
            "25006" => self.purpose == Purpose::Write,
            // The connection, a deadlock, resources, an operator, the operating system.
            _ => matches!(code.get(..2), Some("08" | "40" | "53" | "57" | "58")),
        }
    }
}

/// Whether the values of the one row that a statement inserts have caused this, which is no outage.
pub(super) fn is_fault_of_row(error: &DbError) -> bool {
    let code = error.code().code();
    match (code, error.routine()) {
        // A sequence, or the server's transaction numbers, have run out.
        ("2200H", _) | (_, Some("GetNewTransactionId")) => false,
        // A trigger's `RAISE`, or a policy for rows.
        (_, Some("exec_stmt_raise" | "ExecWithCheckOptions")) => true,
        // Some types, such as `tsvector`, call a bad value a syntax error.
        ("42601", _) => matches!(error.position(), Some(ErrorPosition::Original(_))),
        // A value, a constraint, a limit of size, a trigger's assertion.
        _ => matches!(code.get(..2), Some("22" | "23" | "54" | "P0")),
    }
}
