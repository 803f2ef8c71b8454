//! Typed JSON documents, on which the registry and triggers keep their state.
//!
//! A field that is added later needs a default. One that this release does not know is written
//! back as it was read.

use dandori_interpreter::Timestamp;
use dandori_store::Session;
use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::access::AccessScope;
use crate::recent::RowChanges;
use crate::{Error, Result, names};

/// The store's documents, inside one [`crate::Engine::edit`] or [`crate::Engine::view`]. Those whose key
/// is an ARN outside the caller's scope are refused, and left out of listings.
pub struct Documents<'a> {
    pub(crate) db: &'a mut Session,
    now: Timestamp,
    /// The text of each document that was asked for, by kind and key.
    seen: HashMap<(String, String), String>,
    pub(crate) has_changed: bool,
    pub(crate) rows: RowChanges,
    pub(crate) scope: AccessScope,
    /// The ARN that was changed last, which the audit trail names.
    pub(crate) subject: Option<String>,
}

impl<'a> Documents<'a> {
    pub(crate) fn new(db: &'a mut Session, now: Timestamp) -> Self {
        let (seen, rows, scope) = Default::default();
        Self { db, now, seen, has_changed: false, rows, scope, subject: None }
    }

    pub(crate) fn within(self, scope: AccessScope) -> Self {
        Self { scope, ..self }
    }

    fn set(&mut self, kind: &str, key: &str, body: Option<&str>) -> Result<()> {
        self.scope.check_owned(key)?;
        self.has_changed = true;
        if key.starts_with("arn:") {
            self.subject = Some(key.to_owned());
        }
        Ok(self.db.set_document(kind, key, body)?)
    }

    /// The engine's time.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The document of this kind and key.
    pub fn get<T: DeserializeOwned>(&mut self, kind: &str, key: &str) -> Result<Option<T>> {
        self.scope.check(key)?;
        let Some(body) = self.db.document(kind, key)? else { return Ok(None) };
        let value = parse(&body)?;
        self.seen.insert((kind.to_owned(), key.to_owned()), body);
        Ok(Some(value))
    }

    /// Adds or replaces a document.
    pub fn put<T: Serialize>(&mut self, kind: &str, key: &str, value: &T) -> Result<()> {
        let mut value = serde_json::to_value(value).map_err(Error::damaged)?;
        let earlier = self.seen.get(&(kind.to_owned(), key.to_owned()));
        if let Some(Value::Object(earlier)) = earlier.map(|body| parse(body)).transpose()?
            && let Value::Object(fields) = &mut value
        {
            for (name, field) in earlier {
                fields.entry(name).or_insert(field);
            }
        }
        self.set(kind, key, Some(&value.to_string()))
    }

    /// Deletes a document, if it exists.
    pub fn delete(&mut self, kind: &str, key: &str) -> Result<()> {
        self.seen.remove(&(kind.to_owned(), key.to_owned()));
        self.set(kind, key, None)
    }

    /// The first documents, by key, whose keys have `prefix` and come after `after`. A damaged one
    /// is logged and passed over, so that it hides no other.
    pub fn list<T: DeserializeOwned>(
        &mut self,
        kind: &str,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, T)>> {
        self.scope.check(prefix)?;
        let (mut found, mut after) = (Vec::new(), after.map(str::to_owned));
        loop {
            let wanted = limit - found.len();
            let page = self.db.documents(kind, prefix, after.as_deref(), wanted)?;
            let is_last = page.len() < wanted;
            after = page.last().map(|(key, _)| key.clone());
            for (key, body) in page.into_iter().filter(|(key, _)| self.scope.owns(key)) {
                match body.map_err(Error::from).and_then(|body| parse(&body)) {
                    Ok(value) => found.push((key, value)),
                    Err(error) => tracing::error!(kind, key, %error, "left out of a listing"),
                }
            }
            if is_last || found.len() == limit {
                return Ok(found);
            }
        }
    }

    /// Frees the names of up to `limit` executions of a deleted machine, and their space soon.
    pub(crate) fn forget_executions(&mut self, machine_arn: &str, limit: usize) -> Result<()> {
        self.rows.has_deleted = true;
        Ok(self.db.forget_executions(names::machine_name(machine_arn), limit)?)
    }

    /// The keys of all documents that have `prefix`, damaged ones included.
    pub(crate) fn keys(&mut self, kind: &str, prefix: &str) -> Result<Vec<String>> {
        let all = self.db.documents(kind, prefix, None, usize::MAX)?;
        Ok(all.into_iter().map(|(key, _)| key).collect())
    }
}

fn parse<T: DeserializeOwned>(body: &str) -> Result<T> {
    serde_json::from_str(body).map_err(Error::damaged)
}
