//! The table that a sink writes to, as the server's catalog has it.

use xxhash_rust::xxh3::xxh3_64;

use crate::connector::ConnectorError;
use crate::postgres::kind::Kind;
use crate::postgres::link::Link;
use crate::postgres::text::identifier;
use crate::record::Shape;

pub(super) struct Table {
    /// Quoted, with its schema.
    pub(super) name: String,
    /// Quoted.
    pub(super) schema: String,
    /// Those that can be written.
    pub(super) columns: Vec<Column>,
    /// The columns by which rows are upserted. With none, they are inserted.
    pub(super) key: Vec<usize>,
    /// `COPY` refuses views and policies for rows, and ignores rules.
    pub(super) takes_copy: bool,
    /// Whether a row's own values decide if it is accepted, so that it can be checked unwritten.
    pub(super) judges_rows_alone: bool,
}

pub(super) struct Column {
    pub(super) name: String,
    /// Stands for the name in a stored row.
    pub(super) tag: [u8; 4],
    pub(super) kind: Kind,
    /// Whether it is NULL in a row that is inserted without it.
    pub(super) defaults_to_null: bool,
    /// Whether every row that lacks it would be rejected.
    is_required: bool,
}

const RELATION: &str = "SELECT c.oid, nspname::text, relname::text, \
        relkind IN ('r', 'p', 'f') AND NOT relhasrules AND NOT row_security_active(c.oid), \
        EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal), \
        relkind = 'r' AND NOT relhastriggers \
            AND (SELECT count(*) FROM pg_index \
                WHERE indrelid = c.oid AND (indisunique OR indisexclusion)) = 1 \
            AND NOT EXISTS (SELECT FROM pg_constraint \
                WHERE conrelid = c.oid AND contype = 'c' AND cardinality(conkey) > 1) \
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)";

const COLUMNS: &str = "SELECT attname::text, attnotnull, \
        atthasdef OR attidentity <> '' OR typdefault IS NOT NULL \
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid \
    WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum";

impl Table {
    pub(super) fn find(link: &Link, name: &str, key: &[String]) -> Result<Self, ConnectorError> {
        let wanted = Vec::from_iter(name.splitn(2, '.').map(identifier)).join(".");
        let Some(relation) = link.query(RELATION, &[&wanted])?.pop() else {
            let reason = format!("there is no table {wanted}; create it, or check the name's case");
            return Err(link.server.refusal(&reason));
        };
        let schema = identifier(relation.try_get(1)?);
        let name = format!("{schema}.{}", identifier(relation.try_get(2)?));
        let (takes_copy, has_triggers): (bool, bool) = (relation.try_get(3)?, relation.try_get(4)?);
        let all = link.wait(link.client.prepare(&format!("SELECT * FROM {name}")))?;
        let mut columns = Vec::new();
        for row in link.query(COLUMNS, &[&relation.try_get::<_, u32>(0)?])? {
            let name: String = row.try_get(0)?;
            let (is_not_null, has_default): (bool, bool) = (row.try_get(1)?, row.try_get(2)?);
            let typed = all.columns().iter().find(|column| column.name() == name);
            let typed = typed.ok_or_else(|| link.server.outage("the table is being altered"))?;
            columns.push(Column {
                tag: (xxh3_64(name.as_bytes()) as u32).to_le_bytes(),
                kind: Kind::of(typed.type_()),
                defaults_to_null: takes_copy && !has_default,
                is_required: is_not_null && !has_default && !has_triggers,
                name,
            });
        }
        let mut table = Table {
            name,
            schema,
            columns,
            key: Vec::new(),
            takes_copy,
            judges_rows_alone: takes_copy && relation.try_get(5)?,
        };
        let key: Result<_, _> = key.iter().map(|name| table.position(name)).collect();
        table.key = key.map_err(|reason| link.server.refusal(&reason))?;
        Ok(table)
    }

    pub(super) fn position(&self, name: &str) -> Result<usize, String> {
        let found = self.columns.iter().position(|column| column.name == name);
        found.ok_or_else(|| {
            let all = self.list(&Vec::from_iter(0..self.columns.len()));
            let (table, name) = (&self.name, identifier(name));
            format!("{table} has no column {name} that can be written; it has {all}")
        })
    }

    /// These columns' names, as SQL lists them.
    pub(super) fn list(&self, columns: &[usize]) -> String {
        let names = columns.iter().map(|&at| identifier(&self.columns[at].name));
        Vec::from_iter(names).join(", ")
    }

    /// The columns that records of this shape are known to fill, or why none of them would go in.
    pub(super) fn fit(&self, shape: &Shape) -> Result<Vec<usize>, String> {
        let mut tags = Vec::from_iter(self.columns.iter().map(|column| column.tag));
        tags.sort_unstable();
        if tags.windows(2).any(|pair| pair[0] == pair[1]) {
            let name = &self.name;
            return Err(format!("two column names of {name} hash alike; rename one"));
        }
        let filled: Vec<usize> = match shape {
            Shape::Open => return Ok(self.key.clone()),
            Shape::Tuple(length) if *length > self.columns.len() => {
                let name = &self.name;
                return Err(format!(
                    "{name} has fewer columns than the record's {length}"
                ));
            }
            Shape::Tuple(length) => (0..*length).collect(),
            Shape::Fields(fields) => {
                let advice = "; add it, or give the field `#[serde(rename)]` or `#[serde(skip)]`";
                let position = |names: &Vec<&str>| {
                    let found = names.iter().map(|name| self.position(name));
                    let found = found.reduce(Result::or).unwrap_or(Err(String::new()));
                    found.map_err(|reason| reason + advice)
                };
                fields.iter().map(position).collect::<Result<_, _>>()?
            }
        };
        let is_needed = |at: &usize| self.columns[*at].is_required || self.key.contains(at);
        let needed = (0..self.columns.len()).filter(is_needed);
        let missing = Vec::from_iter(needed.filter(|at| !filled.contains(at)));
        if !missing.is_empty() {
            let (name, missing) = (&self.name, self.list(&missing));
            return Err(format!("{name} needs {missing}, which the record lacks"));
        }
        Ok(filled)
    }
}
