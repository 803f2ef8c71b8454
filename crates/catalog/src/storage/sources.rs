//! The standing of sources: which are copies, which is the default, and which are forgotten.

use std::collections::HashSet;

use super::contents::Role;
use super::{Catalog, Contents, Dataset, Error, Result, Source, SourceKind};

impl Contents {
    /// The role that `source` was given. Without one, a folder on disk is a copy if any source is a bucket.
    pub fn role(&self, source: &Source) -> Role {
        let is_original_bucket =
            |other: &Source| other.bucket.is_some() && other.role != Some(Role::Copy);
        let seems_copy = source.bucket.is_none() && self.sources.iter().any(is_original_bucket);
        source.role.unwrap_or(if seems_copy { Role::Copy } else { Role::Original })
    }

    /// The sources that are not copies, or all if there are only copies.
    pub fn originals(&self) -> Vec<&Source> {
        let originals = self.sources.iter().filter(|source| self.role(source) == Role::Original);
        let originals: Vec<_> = originals.collect();
        if originals.is_empty() { self.sources.iter().collect() } else { originals }
    }

    /// The source that is meant when several could be: the chosen one, or else the only original.
    pub fn default_source(&self) -> Option<&Source> {
        match (&self.chosen_source, &self.originals()[..]) {
            (Some(name), _) => self.source(name),
            (None, [only]) => Some(only),
            (None, _) => None,
        }
    }
}

impl Catalog {
    /// Gives the source `name` a role. A copy cannot be the default source.
    pub fn set_role(&self, name: &str, role: Role) -> Result<()> {
        self.update(|contents| {
            contents.source_mut(name).ok_or_else(|| gone(name))?.role = Some(role);
            contents.chosen_source.take_if(|chosen| chosen == name && role == Role::Copy);
            Ok(())
        })
    }

    /// Makes `name` the default source, and so an original.
    pub fn set_default_source(&self, name: &str) -> Result<()> {
        self.update(|contents| {
            contents.source_mut(name).ok_or_else(|| gone(name))?.role = Some(Role::Original);
            contents.chosen_source = Some(name.to_owned());
            Ok(())
        })
    }

    /// Removes the source `name` with its history, and leaves its pins. Returns what upkeep could not do.
    pub fn forget(&self, name: &str) -> Result<Vec<String>> {
        self.update(|contents| {
            contents.sources.retain(|source| source.name != name);
            contents.chosen_source.take_if(|chosen| chosen == name);
            Ok(())
        })?;
        self.checks(name).clear()?;
        Ok(self.upkeep())
    }

    /// Marks the scan `name` as a copy if it has no role yet, and one of its datasets has the name,
    /// count and size of one in a report or an older scan.
    pub(super) fn recognize_copy(&self, name: &str) -> Result<()> {
        let contents = self.contents()?;
        let undecided = |it: &&Source| it.role.is_none() && contents.role(it) == Role::Original;
        let Some(scan) = contents.source(name).filter(undecided) else { return Ok(()) };
        let first_refresh = |source: &Source| source.snapshots.iter().map(|it| it.refreshed).min();
        let mut origins = contents.originals();
        origins.retain(|it| it.kind != SourceKind::Scan || first_refresh(it) < first_refresh(scan));
        if origins.is_empty() {
            return Ok(());
        }
        let own = self.fingerprints(scan)?;
        for origin in origins {
            if !self.fingerprints(origin)?.is_disjoint(&own) {
                return self.set_role(name, Role::Copy);
            }
        }
        Ok(())
    }

    /// The last part of the name, the count and the size of each dataset that holds anything.
    fn fingerprints(&self, source: &Source) -> Result<HashSet<(String, u64, u64)>> {
        let Some(latest) = source.latest() else { return Ok(HashSet::new()) };
        let fingerprint = |Dataset { name, folder }| {
            let bytes = folder.totals.bytes().filter(|bytes| *bytes > 0)?;
            Some((name.rsplit('/').next()?.to_owned(), folder.totals.objects(), bytes))
        };
        Ok(self.datasets(latest)?.into_iter().filter_map(fingerprint).collect())
    }
}

fn gone(name: &str) -> Error {
    Error::Refused(format!("the source {name} has just been forgotten"))
}
