//! Turns what users type (sources, times, prefixes, names) into what the catalog stores.

use chrono::{DateTime, Utc};
use globset::{GlobBuilder, GlobMatcher};
use itertools::Itertools;

use super::ErrorKind::{Empty, Invalid, NotFound};
use super::{Result, Service, When};
use crate::storage::{Catalog, Contents, Folder, Snapshot, Source};

/// The catalog as it was when the question was asked.
pub(super) struct View<'a> {
    pub catalog: &'a Catalog,
    pub service: &'a Service,
    pub now: DateTime<Utc>,
    contents: Contents,
}

/// One snapshot, with the source that it belongs to.
#[derive(Clone, Copy)]
pub(super) struct Moment<'a> {
    pub source: &'a Source,
    pub snapshot: &'a Snapshot,
    /// The source's snapshots before it, oldest first.
    pub earlier: &'a [Snapshot],
}

/// A dataset or folder that a request named.
#[derive(Clone)]
pub(super) struct Target<'a> {
    pub moment: Moment<'a>,
    pub name: String,
    pub folder: Folder,
}

impl<'a> View<'a> {
    pub fn open(service: &'a Service) -> Result<Self> {
        let mut contents = service.catalog.contents()?;
        contents.sources.retain(|source| !source.snapshots.is_empty());
        if contents.sources.is_empty() {
            return Err(Empty.because(
                "the catalog is empty: run `dandori catalog refresh LOCATION` on an inventory, \
                 or `dandori catalog scan LOCATION` on a folder or bucket",
            ));
        }
        Ok(Self { catalog: &service.catalog, service, now: Utc::now(), contents })
    }

    /// The source of that name, else those of that bucket; all of them without a name.
    pub fn sources(&self, name: Option<&str>) -> Result<Vec<&Source>> {
        let all = self.contents.sources.iter();
        let Some(name) = name else { return Ok(all.collect()) };

        let mut found = all.clone().filter(|source| source.name == name).collect_vec();
        if found.is_empty() {
            let name = name.trim_start_matches("s3://").trim_end_matches('/');
            found.extend(all.clone().filter(|source| goes_by(source, name)));
            // A bucket's name means its inventory before any scan of a part of it.
            if found.iter().any(|source| source.name == name) {
                found.retain(|source| source.name == name);
            }
        }
        if found.is_empty() {
            let known = all.map(|source| &source.name).join(", ");
            return Err(
                NotFound.because(format!("no source is named {name:?}; known are: {known}"))
            );
        }
        Ok(found)
    }

    /// The one source that a prefix is in, and the prefix without any `s3://bucket/`.
    pub fn place(&self, prefix: Option<&str>, source: Option<&str>) -> Result<(&Source, String)> {
        let (bucket, prefix) = split_url(prefix.unwrap_or_default());
        let sources = self.sources(source.or(bucket))?;
        let [source] = sources[..] else {
            let known = sources.iter().map(|source| &source.name).join(", ");
            return Err(Invalid.because(format!(
                "several sources are known ({known}): write s3://BUCKET/PREFIX, or name the source"
            )));
        };
        match bucket {
            Some(bucket) if !goes_by(source, bucket) => {
                Err(Invalid.because(format!("source {} is not bucket {bucket}", source.name)))
            }
            _ => Ok((source, prefix.to_owned())),
        }
    }

    /// A source, and whatever follows its name and a slash. The name may hold slashes itself.
    pub fn source_and_prefix<'t>(&self, text: &'t str) -> Result<(&Source, Option<&'t str>)> {
        let cuts = text.rmatch_indices('/').map(|(at, _)| (&text[..at], Some(&text[at + 1..])));
        let whole = (!text.ends_with('/')).then_some((text, None));
        let (name, prefix) = whole
            .into_iter()
            .chain(cuts)
            .find(|(name, _)| self.sources(Some(name)).is_ok())
            .unwrap_or((text, None));
        Ok((self.place(None, Some(name))?.0, prefix))
    }

    /// The source's snapshot at that time; by default its newest.
    pub fn moment<'s>(&self, source: &'s Source, at: Option<When>) -> Result<Moment<'s>> {
        let (at, all) = (at.unwrap_or(When::Latest), &source.snapshots[..]);
        let count = match at.end(self.now) {
            Some(end) => all.partition_point(|snapshot| snapshot.time <= end),
            None => all.len().saturating_sub(usize::from(at == When::Previous)),
        };
        let (snapshot, earlier) = all[..count].split_last().ok_or_else(|| {
            let first = all.first().map(|first| When::Time(first.time)).unwrap_or(at);
            let name = &source.name;
            NotFound.because(format!("{name} has no snapshot at \"{at}\": its first is of {first}"))
        })?;
        Ok(Moment { source, snapshot, earlier })
    }

    /// The snapshot at that time of each source that had one by then. There is at least one.
    pub fn moments(&self, source: Option<&str>, at: Option<When>) -> Result<Vec<Moment<'_>>> {
        let moments = self.sources(source)?.into_iter().map(|source| self.moment(source, at));
        let (moments, mut missing): (Vec<_>, Vec<_>) = moments.partition_result();
        match missing.pop() {
            Some(error) if moments.is_empty() => Err(error),
            _ => Ok(moments),
        }
    }

    /// The time that an answer drawn from several snapshots carries.
    pub fn oldest<'m>(&self, moments: impl IntoIterator<Item = &'m Moment<'m>>) -> DateTime<Utc> {
        moments.into_iter().map(|moment| moment.snapshot.time).min().unwrap_or(self.now)
    }

    /// Every dataset of these snapshots.
    pub fn datasets<'m>(&self, moments: &[Moment<'m>]) -> Result<Vec<Target<'m>>> {
        let mut targets = Vec::new();
        for &moment in moments {
            let datasets = self.catalog.datasets(moment.snapshot)?.into_iter();
            targets.extend(datasets.map(|it| Target { moment, name: it.name, folder: it.folder }));
        }
        Ok(targets)
    }

    /// What each name means: a dataset by its name or its last part, a glob over those, or a folder.
    pub fn select<'m>(
        &self,
        names: &[String],
        moments: &[Moment<'m>],
        datasets: &[Target<'m>],
    ) -> Result<Vec<Target<'m>>> {
        let mut targets = Vec::new();
        for name in names {
            targets.extend(self.select_one(name, moments, datasets)?);
        }
        let identity = |it: &Target<'m>| (&it.moment.source.name, it.folder.path.clone());
        Ok(targets.into_iter().unique_by(identity).collect())
    }

    fn select_one<'m>(
        &self,
        written: &str,
        moments: &[Moment<'m>],
        datasets: &[Target<'m>],
    ) -> Result<Vec<Target<'m>>> {
        let (bucket, path) = split_url(written);
        let name = path.strip_suffix('/').unwrap_or(path);
        let in_bucket = |moment: &Moment| bucket.is_none_or(|it| goes_by(moment.source, it));
        let matching = |test: &dyn Fn(&str) -> bool| {
            let matches = |it: &&Target| in_bucket(&it.moment) && test(&it.name);
            datasets.iter().filter(matches).cloned().collect_vec()
        };

        let mut found = matching(&|dataset| dataset == name);
        if found.is_empty() {
            for &moment in moments.iter().filter(|it| in_bucket(it) && it.snapshot.indexed) {
                let folder = self.catalog.index(moment.snapshot)?.get(&as_folder(path))?;
                found.extend(folder.map(|folder| Target { moment, name: name.into(), folder }));
            }
        }
        if found.is_empty() {
            found = matching(&|dataset| last_part(dataset) == name);
        }
        if found.len() > 1 {
            let place = |it: &Target| format!("{} in {}", it.name, it.moment.source.name);
            let choices = found.iter().take(5).map(place).join(", ");
            return Err(Invalid.because(format!(
                "{written:?} could be {choices}: give its full name and its source"
            )));
        }
        if found.is_empty() && is_glob(name) {
            let glob = glob(name, false)?;
            found = matching(&|it| glob.is_match(it) || glob.is_match(last_part(it)));
        }
        if found.is_empty() {
            return Err(NotFound.because(format!("no dataset or folder is named {written:?}")));
        }
        Ok(found)
    }
}

impl Target<'_> {
    /// Its source's name and its path.
    pub fn place(&self) -> (&str, &str) {
        (&self.moment.source.name, &self.folder.path)
    }
}

/// For each source and path, whether no other one holds it. Only those may be added up.
pub(super) fn outermost<'a>(places: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<bool> {
    let sorted = places.zip(0..).sorted();
    let mut marks = vec![false; sorted.len()];
    let mut outer: Option<(&str, &str)> = None;
    for ((source, path), at) in sorted {
        if !outer.is_some_and(|outer| outer.0 == source && path.starts_with(outer.1)) {
            (marks[at], outer) = (true, Some((source, path)));
        }
    }
    marks
}

/// A prefix as the name of a folder: empty, or ending in a slash.
pub(super) fn as_folder(prefix: &str) -> String {
    let slash = if prefix.is_empty() || prefix.ends_with('/') { "" } else { "/" };
    format!("{prefix}{slash}")
}

pub(super) fn last_part(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}

pub(super) fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// A glob in which only `**` crosses a slash.
pub(super) fn glob(pattern: &str, any_case: bool) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).case_insensitive(any_case).build();
    Ok(glob.map_err(|error| Invalid.because(error))?.compile_matcher())
}

/// A percentage as a fraction.
pub(super) fn share(option: &str, percent: f64) -> Result<f64> {
    if !(0.0..=100.0).contains(&percent) {
        return Err(
            Invalid.because(format!("{option} is a percentage from 0 to 100, not {percent}"))
        );
    }
    Ok(percent / 100.0)
}

/// Whether a value is within the bounds that were given.
pub(super) fn within<T: PartialOrd>(value: T, min: Option<T>, max: Option<T>) -> bool {
    min.is_none_or(|min| value >= min) && max.is_none_or(|max| value <= max)
}

/// Refuses to work with a field that the report lacks, since the result would mislead.
pub(super) fn require(present: bool, snapshot: &Snapshot, field: &str) -> Result<()> {
    if present {
        return Ok(());
    }
    Err(Invalid.because(format!(
        "the report of {} has no {field} field: add it to the inventory's configuration",
        snapshot.source
    )))
}

/// The bucket of an `s3://` URL, if the text is one, and the rest.
pub(super) fn split_url(text: &str) -> (Option<&str>, &str) {
    let Some(rest) = text.strip_prefix("s3://") else { return (None, text) };
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    (Some(bucket), prefix)
}

/// A scanned folder is named by its path, and goes by that path's last part too.
fn goes_by(source: &Source, name: &str) -> bool {
    let own = source.name.trim_start_matches("s3://").trim_end_matches('/');
    own == name || last_part(own) == name || source.bucket.as_deref() == Some(name)
}

/// What goes in front of a source's keys in an `s3://` URL.
pub(super) fn bucket_of(source: &Source) -> &str {
    source.bucket.as_deref().unwrap_or(&source.name)
}
