//! Which rows of a report a request selects.

use std::sync::Arc;

use dandori_inventory::{Batch, Columns, State, file_name};

use super::pattern::Pattern;
use crate::questions::values::UNKNOWN_CLASS;
use crate::questions::view::{Moment, View, require, within};
use crate::questions::{Result, Size, When};
use crate::storage::{Class, Sieve, below};

/// The options by which `find` and `sync` choose objects.
pub struct Filters {
    pub glob: Option<String>,
    pub min_size: Option<Size>,
    pub max_size: Option<Size>,
    pub newer_than: Option<When>,
    pub older_than: Option<When>,
    pub class: Vec<String>,
    pub archived: bool,
}

impl Filters {
    /// What [`Self::sieve`] looks at.
    pub(super) fn columns(&self) -> Columns {
        Columns {
            modified: self.newer_than.or(self.older_than).is_some(),
            class: !self.class.is_empty() || self.archived,
            without_sizes: self.min_size.or(self.max_size).is_none(),
            ..Columns::default()
        }
    }

    /// `prefixes` are in order. If there is only one, the caller keeps to its range.
    pub(super) fn sieve(
        &self,
        view: &View,
        Moment { source, snapshot, .. }: Moment,
        prefixes: &[String],
    ) -> Result<impl Sieve + use<>> {
        let (min_size, max_size, archived) = (self.min_size, self.max_size, self.archived);
        let classes = view.classes(&self.class)?;
        let instant = |when: Option<When>| -> Result<_> {
            match when.map(|when| when.start(view.now)) {
                Some(None) => Ok(Some(view.moment(source, when)?.snapshot.time)),
                time => Ok(time.flatten()),
            }
        };
        let milliseconds = |when| instant(when).map(|time| time.map(|it| it.timestamp_millis()));
        let (newer, older) = (milliseconds(self.newer_than)?, milliseconds(self.older_than)?);
        require(snapshot.has_sizes || min_size.or(max_size).is_none(), snapshot, "Size")?;
        require(snapshot.has_classes || classes.is_empty() && !archived, snapshot, "StorageClass")?;
        if newer.or(older).is_some() {
            let dated = view.catalog.report(snapshot)?.has_column("last_modified_date");
            require(dated, snapshot, "LastModifiedDate")?;
        }
        let whole_path = self.glob.as_ref().is_some_and(|pattern| pattern.contains('/'));
        let glob = self.glob.as_deref().map(Pattern::new).transpose()?;
        let prefixes: Arc<[String]> = prefixes.into();

        Ok(move |batch: &Batch, rows: &mut Vec<usize>| {
            if let Some(glob) = &glob {
                rows.retain(|&row| glob.may_match(batch.keys.value(row)));
            }
            if batch.has_versions() {
                rows.retain(|&row| batch.state(row) == State::Current);
            }
            if min_size.or(max_size).is_some() {
                rows.retain(|&row| within(Size(batch.size(row).unwrap_or(0)), min_size, max_size));
            }
            if let Some(time) = newer {
                rows.retain(|&row| batch.modified_ms(row).is_some_and(|own| own >= time));
            }
            if let Some(time) = older {
                rows.retain(|&row| batch.modified_ms(row).is_some_and(|own| own < time));
            }
            if !classes.is_empty() {
                rows.retain(|&row| {
                    let own = batch.class(row).0.unwrap_or(UNKNOWN_CLASS);
                    classes.iter().any(|class| class == own)
                });
            }
            if archived {
                rows.retain(|&row| {
                    let (class, tier) = batch.class(row);
                    Class::is_archive(class, tier)
                });
            }
            if prefixes.len() > 1 {
                rows.retain(|&row| below(&prefixes, batch.keys.value(row)).is_some());
            }
            if let Some(glob) = &glob {
                rows.retain(|&row| {
                    let key = batch.keys.value(row);
                    if !whole_path {
                        return glob.matches(file_name(key));
                    }
                    let rest = below(&prefixes, key).unwrap_or_default();
                    glob.matches(rest.strip_prefix(b"/").unwrap_or(rest))
                });
            }
        })
    }
}
