//! The statements that put rows in a table.

use hashbrown::HashSet;

use super::row::Row;
use super::table::Table;
use crate::connector::ConnectorError;
use crate::postgres::text::{NULL, push_constant};

/// The server needs some kilobytes of memory for each row of an `INSERT`.
const ROWS_PER_INSERT: usize = 1000;

/// The statements for rows that fill these columns.
pub(super) struct Statements<'a> {
    pub(super) table: &'a Table,
    pub(super) columns: Vec<usize>,
}

impl<'a> Statements<'a> {
    pub(super) fn like(row: &Row<'_>, table: &'a Table) -> Result<Self, ConnectorError> {
        let columns = row.columns(table)?;
        Ok(Statements { table, columns })
    }

    pub(super) fn copy(&self) -> String {
        let (name, columns) = (&self.table.name, self.table.list(&self.columns));
        format!("COPY {name} ({columns}) FROM STDIN")
    }

    /// Has the server check the privileges and the key, and changes nothing.
    pub(super) fn rehearsal(&self) -> String {
        if self.columns.is_empty() {
            return format!("EXPLAIN INSERT INTO {} DEFAULT VALUES", self.table.name);
        }
        let values = vec!["DEFAULT"; self.columns.len()].join(",");
        format!("EXPLAIN {}({values}){}", self.head(), self.tail(true))
    }

    /// Statements that come to the same as one for each row, in order. Each ends in a semicolon.
    pub(super) fn inserts(&self, rows: &[Row<'_>]) -> Result<Vec<String>, ConnectorError> {
        let (tail, mut keys) = (self.tail(true), HashSet::new());
        if self.table.key.is_empty() {
            return self.values(rows, &tail);
        }
        // A statement may not update a row twice.
        if self.table.judges_rows_alone {
            // Each update of a row slows the transaction's next, so those that a later one would
            // replace are only checked.
            let (mut last, mut replaced) = (Vec::new(), Vec::new());
            for row in rows.iter().rev() {
                match self.key(row)?.is_none_or(|key| keys.insert(key)) {
                    true => last.push(*row),
                    false => replaced.push(*row),
                }
            }
            last.reverse();
            let mut statements = self.values(&last, &tail)?;
            statements.extend(self.values(&replaced, &self.tail(false))?);
            return Ok(statements);
        }
        let (mut statements, mut start) = (Vec::new(), 0);
        for (at, row) in rows.iter().enumerate() {
            let Some(key) = self.key(row)? else { continue };
            if keys.contains(&key) {
                statements.extend(self.values(&rows[start..at], &tail)?);
                (keys, start) = (HashSet::new(), at);
            }
            keys.insert(key);
        }
        statements.extend(self.values(&rows[start..], &tail)?);
        Ok(statements)
    }

    /// A key with a NULL equals no other.
    fn key<'r>(&self, row: &Row<'r>) -> Result<Option<Vec<&'r str>>, ConnectorError> {
        let cells = row.cells()?.zip(&self.columns);
        let key = cells.filter_map(|(cell, at)| self.table.key.contains(at).then_some(cell));
        let key = Vec::from_iter(key.filter(|&cell| cell != NULL));
        Ok((key.len() == self.table.key.len()).then_some(key))
    }

    fn values(&self, rows: &[Row<'_>], tail: &str) -> Result<Vec<String>, ConnectorError> {
        let insert = |rows: &[Row<'_>]| {
            let mut sql = self.head();
            for row in rows {
                sql.push('(');
                for cell in row.cells()? {
                    push_constant(&mut sql, cell);
                    sql.push(',');
                }
                sql.pop();
                sql.push_str("),");
            }
            sql.pop();
            Ok(sql + tail)
        };
        rows.chunks(ROWS_PER_INSERT).map(insert).collect()
    }

    /// As with `COPY`, a record's value goes into an identity column.
    fn head(&self) -> String {
        let (name, columns) = (&self.table.name, self.table.list(&self.columns));
        format!("INSERT INTO {name} ({columns}) OVERRIDING SYSTEM VALUE VALUES ")
    }

    fn tail(&self, replaces: bool) -> String {
        let Table { key, .. } = self.table;
        if key.is_empty() {
            return ";".to_owned();
        }
        let others = self.columns.iter().filter(|at| !key.contains(at));
        let names = others.map(|&at| self.table.list(&[at]));
        let updates = Vec::from_iter(names.map(|name| format!("{name} = EXCLUDED.{name}")));
        let action = match updates.is_empty() || !replaces {
            true => "NOTHING".to_owned(),
            false => format!("UPDATE SET {}", updates.join(", ")),
        };
        format!(" ON CONFLICT ({}) DO {action};", self.table.list(key))
    }
}
