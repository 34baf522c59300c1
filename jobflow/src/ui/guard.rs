//! Who may ask. A token keeps other machines out, and the rest keeps out other sites that are open
//! in the user's browser.

use std::net::IpAddr;

use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HOST, HeaderMap, ORIGIN};
use hyper::http::uri::Authority;
use subtle::ConstantTimeEq;

use super::reply::Refusal;
use super::settings::TOKEN_VARIABLE;
use crate::job::Secret;

/// Another site's script cannot send it without asking first, and is never given leave.
pub(super) const REQUIRED_HEADER: &str = "x-jobflow";

pub(super) struct Guard {
    pub(super) token: Option<Secret>,
}

impl Guard {
    /// For every request.
    pub(super) fn check_site(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let host = headers.get(HOST).and_then(|host| host.to_str().ok());
        let host = host.ok_or_else(|| Refusal::bad_request("the request has no `Host`"))?;
        // A site can have its own name lead here. It still lacks the token, if there is one.
        if self.token.is_none() && !is_loopback(host) {
            return Err(forbidden(format!(
                "with no token this job answers only as `localhost` or at a loopback address; to \
                 reach it by another name, set {TOKEN_VARIABLE}"
            )));
        }
        let is_own = |origin: &[u8]| {
            let rest = (origin.strip_prefix(b"http://")).or(origin.strip_prefix(b"https://"));
            rest.is_some_and(|rest| rest.eq_ignore_ascii_case(host.as_bytes()))
        };
        match headers
            .get_all(ORIGIN)
            .iter()
            .all(|it| is_own(it.as_bytes()))
        {
            true => Ok(()),
            false => Err(forbidden(
                "the request comes from another site; a proxy must pass `Host` on as it is",
            )),
        }
    }

    pub(super) fn check_token(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let Some(token) = &self.token else {
            return Ok(());
        };
        let given = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
        let reason = match given.and_then(|given| given.split_once(' ')) {
            Some((scheme, given)) if scheme.eq_ignore_ascii_case("bearer") => {
                if given.as_bytes().ct_eq(token.expose().as_bytes()).into() {
                    return Ok(());
                }
                "the token is wrong"
            }
            _ => "this job needs its token, as `Authorization: Bearer TOKEN`",
        };
        Err(Refusal::new(StatusCode::UNAUTHORIZED, reason))
    }

    pub(super) fn check_api(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        match headers.get(REQUIRED_HEADER).is_some_and(|it| it == "1") {
            true => self.check_token(headers),
            false => Err(forbidden("the API needs the header `X-Jobflow: 1`")),
        }
    }
}

fn forbidden(reason: impl std::fmt::Display) -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, reason)
}

/// On any port, as a tunnel may lead here from another.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
    })
}
