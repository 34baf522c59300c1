//! Which request gets which answer.

use std::sync::Arc;
use std::time::Instant;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::http::request::Parts;
use hyper::{Method, Request, StatusCode};
use serde_json::json;

use super::reply::{Answer, Refusal, Reply};
use super::site::{Shown, Site};
use super::{assets, letters};
use crate::letters::new_run_name;
use crate::runtime::{Action, Outcome};
use crate::shell::Description;
use crate::sync::lock;

/// Enough for some 15,000 ids.
const BODY_BYTES: usize = 256 << 10;

/// A whole request that the guard has let in.
pub(super) struct Call {
    head: Parts,
    body: Bytes,
}

impl Call {
    pub(super) async fn receive(request: Request<Incoming>, site: &Site) -> Result<Self, Refusal> {
        let (head, body) = request.into_parts();
        site.guard.check_site(&head.headers)?;
        if !head.uri.path().starts_with("/api/") {
            let body = Bytes::new();
            return Ok(Call { head, body });
        }
        site.guard.check_api(&head.headers)?;
        let body = Limited::new(body, BODY_BYTES).collect().await;
        let body = body.map_err(|error| match error.is::<LengthLimitError>() {
            true => Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the request is over {BODY_BYTES} bytes"),
            ),
            false => Refusal::bad_request(error),
        })?;
        let body = body.to_bytes();
        Ok(Call { head, body })
    }

    pub(super) async fn answer(self, site: &Site) -> Answer {
        let path = self.head.uri.path().strip_prefix('/').unwrap_or_default();
        if let Some(path) = path.strip_prefix("api/") {
            return self.answer_api(path, site.shown()?).await;
        }
        self.expect(Method::GET)?;
        let report = || site.shown.get().map(|shown| shown.job.report());
        match path {
            "healthz" => self.probe(site, report().and_then(|report| report.health().reason)),
            "readyz" => match report() {
                Some(report) => self.probe(site, report.readiness().err()),
                None => self.probe(site, Some("the job is starting".to_owned())),
            },
            "metrics" => {
                site.guard.check_token(&self.head.headers)?;
                super::metrics::answer(site.shown()?.job.report())
            }
            name => assets::find(name).ok_or_else(not_found),
        }
    }

    async fn answer_api(&self, path: &str, shown: &Arc<Shown>) -> Answer {
        let query = self.head.uri.query().unwrap_or_default();
        let steps: Vec<&str> = path.split('/').collect();
        let (get, post) = (self.expect(Method::GET), self.expect(Method::POST));
        match steps[..] {
            ["status"] => get.and_then(|()| {
                if query == "watching=true" {
                    *lock(&shown.watched) = Some(Instant::now());
                }
                Reply::json(&shown.status())
            }),
            ["history"] => get.and_then(|()| Reply::json(&*lock(&shown.history))),
            ["letters"] => {
                let query = get.and_then(|()| letters::Query::parse(query, shown))?;
                shown
                    .work(&shown.reading, move |shown| query.page(shown))
                    .await
            }
            ["letters", "groups"] => {
                let query = get.and_then(|()| letters::Query::parse(query, shown))?;
                shown
                    .work(&shown.reading, move |shown| query.groups(shown))
                    .await
            }
            ["letters", verb @ ("redrive" | "discard")] => {
                let choice = post.and_then(|()| letters::Choice::parse(&self.body, shown))?;
                let action = if verb == "redrive" {
                    Action::Redrive
                } else {
                    Action::Discard
                };
                shown
                    .work(&shown.writing, move |shown| choice.resolve(action, shown))
                    .await
            }
            ["flows", flow, verb @ ("pause" | "resume")] => {
                post.and_then(|()| shown.check_flow(flow))?;
                let (flow, is_paused) = (flow.to_owned(), verb == "pause");
                shown
                    .work(&shown.steering, move |shown| {
                        set_paused(shown, &flow, is_paused)
                    })
                    .await
            }
            ["savepoint"] => {
                post?;
                shown.work(&shown.writing, save).await
            }
            ["stop"] => {
                post?;
                shown.work(&shown.steering, stop).await
            }
            _ => Err(not_found()),
        }
    }

    fn expect(&self, method: Method) -> Result<(), Refusal> {
        let given = &self.head.method;
        match *given == method || (given == Method::HEAD && method == Method::GET) {
            true => Ok(()),
            false => Err(Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                format!("this takes {method}"),
            )),
        }
    }

    /// A prober needs no token. A reason may quote a record, so that does.
    fn probe(&self, site: &Site, trouble: Option<String>) -> Answer {
        let Some(reason) = trouble else {
            return Reply::json(&json!({ "is_ok": true }));
        };
        let reason = site
            .guard
            .check_token(&self.head.headers)
            .ok()
            .map(|()| reason);
        let reply = Reply::json(&json!({ "is_ok": false, "reason": reason }))?;
        Ok(reply.with_status(StatusCode::SERVICE_UNAVAILABLE))
    }
}

fn not_found() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "there is nothing at this path")
}

fn out_of_reach() -> Refusal {
    Refusal::unavailable("the first process of the cluster is out of reach")
}

fn set_paused(shown: &Shown, flow: &str, is_paused: bool) -> Answer {
    if (shown.job.report().flow(flow)).is_some_and(|it| it.outcome != Outcome::Running) {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            format!("flow `{flow}` is over"),
        ));
    }
    match shown.job.set_paused(flow, is_paused) {
        true => Reply::json(&json!({ "flow": flow, "is_paused": is_paused })),
        false => Err(out_of_reach()),
    }
}

/// The place is never the client's choice.
fn save(shown: &Shown) -> Answer {
    let (state, job) = (&shown.store.state, &shown.store.job);
    let path = state.join(format!("{job}.savepoints")).join(new_run_name());
    let refuse = |error| Refusal::new(StatusCode::CONFLICT, Description::text_of(&error));
    shown.job.save(&path).map_err(refuse)?;
    Reply::json(&json!({ "path": path.to_string_lossy() }))
}

fn stop(shown: &Shown) -> Answer {
    match shown.job.stop_everywhere() || shown.job.report().outcome != Outcome::Running {
        true => Reply::json(&json!({ "is_stopping": true })),
        false => Err(out_of_reach()),
    }
}
