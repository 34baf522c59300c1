//! The requests about dead letters.

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::indexer::Patience;
use super::reply::{Answer, Refusal, Reply};
use super::site::Shown;
use crate::letters::Selection;
use crate::letters::index::{Filter, Scope};
use crate::runtime::{Action, Order, StartError};

const MOST_GROUPS: usize = 200;
const MOST_LETTERS: usize = 500;
const USUAL_LETTERS: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Query {
    flow: String,
    group: String,
    search: String,
    /// Whether earlier runs count.
    all: bool,
    offset: usize,
    limit: Option<usize>,
}

/// A mistyped field is refused, as leaving it out would choose more letters.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Choice {
    flow: String,
    ids: Option<Vec<String>>,
    group: Option<String>,
    search: Option<String>,
    #[serde(default)]
    all: bool,
}

fn filter(flow: &str, group: &str) -> Result<Filter, Refusal> {
    let key = (!group.is_empty()).then(|| u64::from_str_radix(group, 16));
    let unfit = |_| Refusal::bad_request("`group` must be the `id` of a group");
    Ok(Filter {
        flow: (!flow.is_empty()).then(|| flow.to_owned()),
        group: key.transpose().map_err(unfit)?,
    })
}

impl Query {
    pub(super) fn parse(query: &str, shown: &Shown) -> Result<Self, Refusal> {
        let query: Query = serde_urlencoded::from_str(query).map_err(Refusal::bad_request)?;
        if !query.flow.is_empty() {
            shown.check_flow(&query.flow)?;
        }
        match query.limit {
            Some(limit) if limit > MOST_LETTERS => Err(Refusal::bad_request(format!(
                "`limit` must be at most {MOST_LETTERS}"
            ))),
            _ => Ok(query),
        }
    }

    pub(super) fn groups(&self, shown: &Shown) -> Answer {
        let (filter, scope) = (
            filter(&self.flow, &self.group)?,
            Scope::new(&self.search, self.all),
        );
        let (index, is_complete) = shown.indexer.consult(scope, Patience::Brief)?;
        let (groups, group_count, total) = index.summarize(&filter, MOST_GROUPS);
        Reply::json(&json!({
            "groups": groups,
            "group_count": group_count,
            "total": total,
            "is_complete": is_complete,
            "damage": index.damage(),
        }))
    }

    pub(super) fn page(&self, shown: &Shown) -> Answer {
        let (filter, scope) = (
            filter(&self.flow, &self.group)?,
            Scope::new(&self.search, self.all),
        );
        let (index, is_complete) = shown.indexer.consult(scope, Patience::Brief)?;
        let page = index.page(&filter, self.offset, self.limit.unwrap_or(USUAL_LETTERS));
        let (letters, total) = page.map_err(Refusal::failure)?;
        Reply::json(&json!({ "letters": letters, "total": total, "is_complete": is_complete }))
    }
}

impl Choice {
    pub(super) fn parse(body: &[u8], shown: &Shown) -> Result<Self, Refusal> {
        let choice: Choice = serde_json::from_slice(body).map_err(Refusal::bad_request)?;
        shown.check_flow(&choice.flow)?;
        let is_given = |text: &Option<String>| text.iter().any(|text| !text.trim().is_empty());
        match (
            &choice.ids,
            is_given(&choice.group) || is_given(&choice.search),
        ) {
            (Some(ids), false) if !ids.is_empty() => Ok(choice),
            (None, true) => Ok(choice),
            _ => Err(Refusal::bad_request(
                "give either some `ids`, or a `group`, a `search` or both",
            )),
        }
    }

    pub(super) fn resolve(&self, action: Action, shown: &Shown) -> Answer {
        let order = Order::new(&self.selection(shown)?, action, false);
        let run = || Ok::<_, StartError>(shown.job.run());
        let report = order.carry_out(&shown.store, &self.flow, run);
        shown.indexer.outdate();
        Reply::json(&report.map_err(Refusal::failure)?)
    }

    fn selection(&self, shown: &Shown) -> Result<Selection, Refusal> {
        let of_flow = Selection::new().flow(&self.flow);
        if let Some(ids) = &self.ids {
            return Ok(ids.iter().fold(of_flow, Selection::id));
        }
        let filter = filter(&self.flow, self.group.as_deref().unwrap_or_default())?;
        let scope = Scope::new(self.search.as_deref().unwrap_or_default(), self.all);
        let (index, _) = shown.indexer.consult(scope, Patience::Endless)?;
        match index.letters(&filter) {
            letters if letters.len() == 0 => {
                Err(Refusal::new(StatusCode::NOT_FOUND, "no dead letters match"))
            }
            letters if self.all => Ok(of_flow.earlier_runs().among(letters)),
            letters => Ok(of_flow.among(letters)),
        }
    }
}
