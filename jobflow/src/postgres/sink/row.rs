//! A row as checkpoints store it: a line for `COPY`, and which columns that fills. A later program
//! can so write it, though its record or the table has changed.

use super::table::Table;
use crate::connector::ConnectorError;

const VERSION: u8 = 1;

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    /// Its cells, with a tab between them and a line feed at the end.
    pub(super) line: &'a [u8],
    /// The tag of each cell's column.
    pub(super) tags: &'a [[u8; 4]],
}

impl<'a> Row<'a> {
    /// Completes a row whose line has been appended.
    #[inline]
    pub(super) fn finish(row: &mut Vec<u8>, tags: &[[u8; 4]]) {
        let [low, high] = (tags.len() as u16).to_le_bytes();
        row.extend_from_slice(tags.as_flattened());
        row.extend_from_slice(&[low, high, VERSION]);
    }

    #[inline]
    pub(super) fn read(row: &'a [u8]) -> Result<Self, ConnectorError> {
        if let [rest @ .., low, high, VERSION] = row
            && let count = usize::from(u16::from_le_bytes([*low, *high]))
            && let Some(end) = rest.len().checked_sub(4 * count)
        {
            let (line, tags) = (&rest[..end], rest[end..].as_chunks().0);
            return Ok(Row { line, tags });
        }
        let reason = "the checkpoint holds rows for PostgreSQL in an unknown format";
        Err(ConnectorError::Lasting(reason.into()))
    }

    pub(super) fn columns(&self, table: &Table) -> Result<Vec<usize>, ConnectorError> {
        let position = |tag| table.columns.iter().position(|column| column.tag == tag);
        let found: Option<_> = self.tags.iter().copied().map(position).collect();
        found.ok_or_else(|| {
            let name = &table.name;
            format!("the checkpoint holds rows with a column that {name} has lost; put it back")
                .into()
        })
    }

    pub(super) fn cells(&self) -> Result<impl Iterator<Item = &'a str> + use<'a>, ConnectorError> {
        let line = str::from_utf8(self.line)?;
        Ok(line.trim_end_matches('\n').split('\t'))
    }
}
