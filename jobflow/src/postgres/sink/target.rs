//! The table that a sink is meant for, and the checks before it starts.

use std::sync::{Arc, OnceLock};

use super::session::{TableSession, provide_commits};
use super::statement::Statements;
use super::table::Table;
use crate::Secret;
use crate::connector::ConnectorError;
use crate::postgres::error::explain;
use crate::postgres::link::{HangUp, Link};
use crate::postgres::server::{Purpose, Server};
use crate::record::Shape;
use crate::write_ahead::{Destination, Guarantee};

/// A long wait for a lock counts as an outage, so it shows. A commit must outlast a crash of the
/// server, since the next checkpoint no longer holds its rows.
const SETTINGS: &str = "SET lock_timeout = '5s'; \
    SELECT set_config('synchronous_commit', 'on', false) \
    WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Clone)]
pub(super) struct Target {
    pub(super) url: Secret,
    pub(super) name: String,
    /// The columns to upsert by.
    pub(super) key: Option<Vec<String>>,
    pub(super) hang_up: HangUp,
    found: Arc<OnceLock<Arc<Table>>>,
}

impl Target {
    pub(super) fn new(url: Secret, name: String) -> Self {
        Target {
            url,
            name,
            key: None,
            hang_up: HangUp::default(),
            found: Arc::default(),
        }
    }

    /// The table as it was when it was first looked up.
    pub(super) fn table(&self) -> Result<Arc<Table>, ConnectorError> {
        match self.found.get() {
            Some(table) => Ok(table.clone()),
            None => self.find(&self.link()?),
        }
    }

    /// Checks that records of this shape can go in.
    pub(super) fn check(&self, shape: &Shape, guarantee: Guarantee) -> Result<(), ConnectorError> {
        if self.key.as_ref().is_some_and(Vec::is_empty) {
            return Err("`upsert` needs at least one column".into());
        }
        let link = self.link()?;
        let (table, refuse) = (&*self.find(&link)?, |reason: String| {
            link.server.refusal(&reason)
        });
        let columns = table.fit(shape).map_err(refuse)?;
        let rehearsal = Statements { table, columns }.rehearsal();
        link.attempt(link.client.batch_execute(&rehearsal))?
            .map_err(|it| refuse(format!("cannot write to {}: {}", table.name, explain(&it))))?;
        match guarantee {
            Guarantee::ExactlyOnce => provide_commits(&link, table),
            Guarantee::AtLeastOnce => Ok(()),
        }
    }

    fn link(&self) -> Result<Link, ConnectorError> {
        Link::open(
            &Server::new(&self.url, Purpose::Write)?,
            SETTINGS,
            &self.hang_up,
        )
    }

    fn find(&self, link: &Link) -> Result<Arc<Table>, ConnectorError> {
        let table = Table::find(link, &self.name, self.key.as_deref().unwrap_or_default())?;
        Ok(self.found.get_or_init(|| Arc::new(table)).clone())
    }
}

impl Destination for Target {
    type Session = TableSession;

    fn connect(&self, key: Option<&str>) -> Result<TableSession, ConnectorError> {
        TableSession::new(self.link()?, self.table()?, key)
    }
}
