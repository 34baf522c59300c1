//! Answers, and the headers that all of them carry.

use std::error::Error;
use std::fmt::Display;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Response, StatusCode};
use serde::Serialize;

use crate::shell::Description;

/// The page runs only its own scripts, talks only to its job, and is part of no other page.
const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) type Answer = Result<Reply, Refusal>;

pub(super) struct Reply {
    status: StatusCode,
    kind: &'static str,
    body: Bytes,
}

pub(super) struct Refusal {
    status: StatusCode,
    error: String,
}

impl Reply {
    pub(super) fn new(kind: &'static str, body: impl Into<Bytes>) -> Self {
        Reply {
            status: StatusCode::OK,
            kind,
            body: body.into(),
        }
    }

    pub(super) fn json(value: &impl Serialize) -> Answer {
        let json = serde_json::to_vec(value).map_err(Refusal::failure)?;
        Ok(Reply::new("application/json", json))
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Reply { status, ..self }
    }

    pub(super) fn into_response(self) -> Response<Full<Bytes>> {
        let mut response = Response::new(Full::new(self.body));
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(self.kind));
        for (name, value) in HEADERS {
            headers.insert(name, HeaderValue::from_static(value));
        }
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl Refusal {
    pub(super) fn new(status: StatusCode, error: impl Display) -> Self {
        let error = error.to_string();
        Refusal { status, error }
    }

    pub(super) fn bad_request(error: impl Display) -> Self {
        Refusal::new(StatusCode::BAD_REQUEST, error)
    }

    pub(super) fn unavailable(error: impl Display) -> Self {
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }

    pub(super) fn failure(error: impl Error) -> Self {
        Refusal::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            Description::text_of(&error),
        )
    }
}

impl From<Refusal> for Reply {
    fn from(Refusal { status, error }: Refusal) -> Self {
        let json = serde_json::json!({ "error": error }).to_string();
        Reply::new("application/json", json).with_status(status)
    }
}
