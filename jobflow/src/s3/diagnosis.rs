//! Turning the client's errors into ours.
//!
//! Its own messages are not passed on: they hold the endpoint and the server's whole answer, which
//! can repeat a session token.

use std::env;

use object_store::RetryError;
use object_store::client::{HttpError, HttpErrorKind};

use super::error::causes;
use super::{S3Error, Trouble};

impl From<object_store::Error> for S3Error {
    fn from(error: object_store::Error) -> Self {
        let request = causes(&error).find_map(|cause| cause.downcast_ref::<RetryError>());
        if let Some((request, status)) = request.and_then(|it| Some((it, it.status()?))) {
            return of_answer(status.as_u16(), request.body().and_then(code_in));
        }
        let root = causes(&error).last().map(ToString::to_string);
        let root = root.unwrap_or_default();
        let http = causes(&error).find_map(|cause| cause.downcast_ref::<HttpError>());
        match (http.map(HttpError::kind), &error) {
            (Some(HttpErrorKind::InvalidRequest), _) => S3Error::new(
                Trouble::Lasting,
                "no request to S3 can be made; check AWS_ENDPOINT_URL and the other AWS_ variables",
            ),
            (Some(_), _) => S3Error::unreachable(&root),
            (None, object_store::Error::Precondition { .. }) => of_answer(412, None),
            (None, _) => S3Error::new(Trouble::Lasting, root),
        }
    }
}

impl S3Error {
    pub(crate) fn no_thread(error: impl std::fmt::Display) -> Self {
        S3Error::new(Trouble::Lasting, format!("cannot start a thread: {error}"))
    }

    pub(super) fn unreachable(cause: &str) -> Self {
        // With no keys, what did not answer may be the machine's own source of them.
        let advice = match env::var_os("AWS_ACCESS_KEY_ID") {
            Some(_) => "",
            None => {
                "; if this machine has no role, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            }
        };
        let reason = format!("S3 cannot be reached: {cause}{advice}");
        S3Error::new(Trouble::Outage, reason)
    }
}

/// The answer to a `HEAD` has no code.
fn of_answer(status: u16, code: Option<&str>) -> S3Error {
    use Trouble::{Changed, Lasting, Missing, Outage};
    let (trouble, what, advice) = match (status, code.unwrap_or_default()) {
        (_, "NoSuchBucket") => (
            Lasting,
            "the bucket does not exist",
            "; create it, or check its name and AWS_ENDPOINT_URL",
        ),
        (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken" | "InvalidToken") => (
            Lasting,
            "S3 refuses the credentials",
            "; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN",
        ),
        (_, "AuthorizationHeaderMalformed" | "PermanentRedirect") => (
            Lasting,
            "the bucket is in another region",
            "; set AWS_REGION",
        ),
        (_, "RequestTimeTooSkewed") => (Lasting, "S3 has another time", "; set the clock"),
        (401 | 403, _) => (
            Lasting,
            "S3 denies access",
            "; check the credentials, and what they are allowed in this bucket",
        ),
        (404, _) => (Missing, "there is no such object", ""),
        (304 | 412 | 416, _) => (Changed, "the object has changed", ""),
        (501, _) => (Lasting, "the server lacks a part of S3 that is needed", ""),
        // 409 is for two conditional writes at once, and neither need have won.
        (408 | 409 | 429 | 500.., _)
        | (_, "RequestTimeout" | "SlowDown" | "InternalError" | "ServiceUnavailable") => {
            (Outage, "S3 is unavailable", "")
        }
        _ => (Lasting, "S3 refuses the request", ""),
    };
    let code = code.map_or_else(|| format!("status {status}"), str::to_owned);
    S3Error::new(trouble, format!("{what} ({code}){advice}"))
}

fn code_in(body: &str) -> Option<&str> {
    let (code, _) = body.split_once("<Code>")?.1.split_once("</Code>")?;
    Some(code).filter(|code| code.len() <= 64 && code.chars().all(|c| c.is_ascii_alphanumeric()))
}
