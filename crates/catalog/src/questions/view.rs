//! Turns what users type (sources, times, pins) into what the catalog stores.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use globset::{GlobBuilder, GlobMatcher};
use itertools::Itertools;

use super::ErrorKind::{Empty, Invalid, NotFound};
use super::spelling::closest;
use super::{Result, Service, When};
use crate::storage::{Catalog, Contents, Folder, Pin, Snapshot, Source};

/// The catalog as it was when the question was asked.
pub(super) struct View<'a> {
    pub catalog: &'a Catalog,
    pub service: &'a Service,
    pub now: DateTime<Utc>,
    pub contents: Arc<Contents>,
    /// The pinned folder, if the question is about a pin. Its source is then the only one.
    pub pinned: Option<String>,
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
        let view = Self::open_even_if_empty(service)?;
        if view.contents.sources.is_empty() {
            return Err(Empty.because(
                "the catalog is empty: run `dandori catalog refresh LOCATION` on an inventory, \
                 or `dandori catalog scan LOCATION` on a folder or bucket",
            ));
        }
        Ok(view)
    }

    /// Pins outlive their sources.
    pub fn open_even_if_empty(service: &'a Service) -> Result<Self> {
        let contents = service.catalog.contents()?;
        Ok(Self { catalog: &service.catalog, service, now: Utc::now(), contents, pinned: None })
    }

    /// The catalog, or else a catalog that holds nothing but the pin `name`.
    pub fn open_at(service: &'a Service, pin: Option<&str>, at: Option<When>) -> Result<Self> {
        let Some(name) = pin else { return Self::open(service) };
        if at.is_some() {
            return Err(Invalid.because("a pin is of one snapshot: give a pin or a time, not both"));
        }
        let view = Self::open_even_if_empty(service)?;
        let pin = pin_named(&view.contents, name)?.clone();
        Ok(Self { contents: Arc::new(Contents::of(pin.source)), pinned: Some(pin.prefix), ..view })
    }

    /// The source of that name, else those of that bucket. Without a name, all but the copies.
    pub fn sources(&self, name: Option<&str>) -> Result<Vec<&Source>> {
        let Some(name) = name else { return Ok(self.contents.originals()) };
        let all = self.contents.sources.iter();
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

    /// The one source that `name` means.
    pub fn source(&self, name: &str) -> Result<&Source> {
        let sources = self.sources(Some(name))?;
        Ok(sources[self.one_of(&sources)?])
    }

    /// The names of the sources that questions leave out unless they name them.
    pub fn copies(&self) -> Vec<String> {
        let originals = self.contents.originals();
        let names = self.contents.sources.iter().map(|source| source.name.clone());
        names.filter(|name| originals.iter().all(|original| original.name != *name)).collect()
    }

    /// The only one of these snapshots, or that of the default source.
    pub fn choose<'m>(&self, moments: &[Moment<'m>]) -> Result<Moment<'m>> {
        Ok(moments[self.one_of(&moments.iter().map(|moment| moment.source).collect_vec())?])
    }

    fn one_of(&self, sources: &[&Source]) -> Result<usize> {
        let default = self.contents.default_source().map(|source| &source.name);
        let is_meant = |source: &&Source| sources.len() == 1 || Some(&source.name) == default;
        sources.iter().position(is_meant).ok_or_else(|| {
            let known = sources.iter().map(|source| &source.name).join(", ");
            Invalid.because(format!(
                "several sources could be meant ({known}): write s3://BUCKET/PREFIX, name the \
                 source, or choose one for good with `dandori catalog mark SOURCE default`"
            ))
        })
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
        Ok((self.source(name)?, prefix))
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

    /// The snapshot at that time of each of [`Self::sources`] that had one by then. There is at least one.
    pub fn moments(&self, source: Option<&str>, at: Option<When>) -> Result<Vec<Moment<'_>>> {
        self.moments_of(self.sources(source)?, at)
    }

    /// The same, with the copies if no source is named.
    pub fn all_moments(&self, source: Option<&str>, at: Option<When>) -> Result<Vec<Moment<'_>>> {
        match source {
            Some(_) => self.moments(source, at),
            None => self.moments_of(self.contents.sources.iter().collect(), at),
        }
    }

    /// The snapshots in which to look up `written`, which may start with `s3://bucket/`.
    pub fn moments_for(
        &self,
        written: &str,
        source: Option<&str>,
        at: Option<When>,
    ) -> Result<Vec<Moment<'_>>> {
        let bucket = split_url(written).0;
        let sources = self.sources(source.or(bucket))?;
        if let Some(bucket) = bucket
            && let Some(other) = sources.iter().find(|source| !goes_by(source, bucket))
        {
            return Err(Invalid.because(format!("source {} is not bucket {bucket}", other.name)));
        }
        self.moments_of(sources, at)
    }

    fn moments_of<'s>(
        &self,
        sources: Vec<&'s Source>,
        at: Option<When>,
    ) -> Result<Vec<Moment<'s>>> {
        let moments = sources.into_iter().map(|source| self.moment(source, at));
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
        let all =
            self.catalog.in_parallel(moments.iter(), |it| self.catalog.datasets(it.snapshot))?;
        let mut targets = Vec::new();
        for (&moment, datasets) in moments.iter().zip(all) {
            let datasets = datasets.into_iter();
            targets.extend(datasets.map(|it| Target { moment, name: it.name, folder: it.folder }));
        }
        Ok(targets)
    }
}

pub(super) fn pin_named<'a>(contents: &'a Contents, name: &str) -> Result<&'a Pin> {
    contents.pin(name).ok_or_else(|| {
        let advice = match closest(name, contents.pins.iter().map(|pin| pin.name.as_str())) {
            Some(likely) => format!("did you mean {likely:?}?"),
            None => "`dandori catalog pins` lists them".to_owned(),
        };
        NotFound.because(format!("no pin is named {name:?}; {advice}"))
    })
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
pub(super) fn goes_by(source: &Source, name: &str) -> bool {
    let own = source.name.trim_start_matches("s3://").trim_end_matches('/');
    own == name || last_part(own) == name || source.bucket.as_deref() == Some(name)
}

/// What goes in front of a source's keys in an `s3://` URL.
pub(super) fn bucket_of(source: &Source) -> &str {
    source.bucket.as_deref().unwrap_or(&source.name)
}
