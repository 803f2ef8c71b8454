//! Deleting files that the catalog no longer needs.
//!
//! A commit never deletes what it drops, since a question may still be reading it. It lists the
//! files as retired, and a later change deletes them.

use std::collections::HashSet;

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};

use super::files::Retired;
use super::{Catalog, Contents, Error, HISTORY, Result, SNAPSHOTS, TOTALS};

/// How long a question may go on reading files after a commit has dropped them.
pub(super) const GRACE: TimeDelta = TimeDelta::hours(1);
/// An id starts with the time at which work on its files began.
const ID_TIME: &str = "%Y%m%dT%H%M%SZ";
/// Unpublished files may belong to a refresh that still runs, and a scan can take days.
const ABANDONED_AFTER: TimeDelta = TimeDelta::days(14);
/// Allows for clocks that disagree.
const MARGIN: TimeDelta = TimeDelta::days(1);

pub(super) fn new_id() -> String {
    format!("{}-{:016x}", Utc::now().format(ID_TIME), rand::random::<u64>())
}

/// When work on a file began, if its name starts with one of our ids.
pub(super) fn began(name: &str) -> Option<DateTime<Utc>> {
    let (began, rest) = NaiveDateTime::parse_and_remainder(name, ID_TIME).ok()?;
    u64::from_str_radix(rest.strip_prefix('-')?.get(..16)?, 16).ok()?;
    Some(began.and_utc())
}

fn is_older(name: &str, age: TimeDelta) -> bool {
    began(name).is_some_and(|began| Utc::now() - began > age)
}

/// Refuses a snapshot that took so long that another refresh may have swept its files away.
pub(super) fn check_in_time(id: &str) -> Result<()> {
    let limit = ABANDONED_AFTER - MARGIN;
    if is_older(id, limit) {
        let days = limit.num_days();
        return Err(Error::Refused(format!("a refresh or scan may take at most {days} days")));
    }
    Ok(())
}

impl Contents {
    /// Lists as retired the files that `before` used and these contents do not.
    pub(super) fn retire_files_of(&mut self, before: &Self) {
        let (used, since) = (self.files(), Utc::now());
        self.retired.retain(|retired| !used.contains(&retired.path));
        let dropped = before.files().into_iter().filter(|path| !used.contains(path));
        self.retired.extend(dropped.map(|path| Retired { path, since }));
    }

    /// The files and folders that questions read, as [`Retired`] spells them.
    fn files(&self) -> HashSet<String> {
        let mut files = HashSet::new();
        for source in self.sources.iter().chain(self.pins.iter().map(|pin| &pin.source)) {
            files.extend(source.history.iter().map(|it| format!("{HISTORY}/{}", it.name)));
            for snapshot in &source.snapshots {
                files.extend(snapshot.indexed.then(|| format!("{SNAPSHOTS}/{}/", snapshot.id)));
                files.extend(snapshot.table_files.iter().map(|it| format!("{TOTALS}/{}", it.name)));
            }
        }
        files
    }
}

impl Catalog {
    /// Deletes the files of a snapshot that was never published. A failure is only logged.
    pub(super) fn discard(&self, id: &str) {
        let delete = || {
            let totals = self.root.join(TOTALS);
            for name in totals.names()?.iter().filter(|name| name.starts_with(id)) {
                totals.join(name).delete()?;
            }
            self.snapshot_folder(id).delete_folder()
        };
        if let Err(error) = delete() {
            tracing::warn!(%error, "cannot delete files that the catalog no longer needs");
        }
    }

    /// Deletes what was retired long enough ago, and what killed refreshes left.
    pub(super) fn sweep(&self) -> Result<()> {
        let contents = self.contents()?;
        let is_due = |retired: &&Retired| Utc::now() - retired.since >= self.grace;
        let due: HashSet<&String> =
            contents.retired.iter().filter(is_due).map(|retired| &retired.path).collect();
        self.in_parallel(due.iter(), |path| self.delete(path))?;
        if !due.is_empty() {
            self.update(|contents| {
                contents.retired.retain(|retired| !due.contains(&retired.path));
                Ok(())
            })?;
        }

        let mut known = contents.files();
        known.extend(contents.retired.iter().map(|retired| retired.path.clone()));
        let mut folders = vec![HISTORY, SNAPSHOTS];
        while let Some(folder) = folders.pop() {
            let names = self.root.join(folder).names()?;
            let old = names.iter().filter(|name| is_older(name, ABANDONED_AFTER));
            let mut abandoned: Vec<_> = old.map(|name| format!("{folder}/{name}")).collect();
            abandoned.retain(|path| !known.contains(path));
            // This folder grows for years, so it is listed only after signs of a killed refresh.
            if folder == SNAPSHOTS && !abandoned.is_empty() {
                folders.push(TOTALS);
            }
            self.in_parallel(abandoned.iter(), |path| self.delete(path))?;
        }
        Ok(())
    }

    fn delete(&self, path: &str) -> Result<()> {
        match path.strip_suffix('/') {
            Some(folder) => Ok(self.root.join(folder).delete_folder()?),
            None => Ok(self.root.join(path).delete()?),
        }
    }
}
