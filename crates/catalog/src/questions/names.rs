//! What the name of a dataset or a folder means. Every question asks here.
//!
//! The first of these that matches anything decides:
//!
//! 1. The whole path of a dataset or a folder: `datasets/roads/v3`.
//! 2. The end of a dataset's name: `roads/v3` or `v3`.
//! 3. A glob over those: `roads/*`. Failing that, over the folders above datasets, or over whole paths.
//! 4. A folder above or below a dataset, written from any part of its name on: `roads`, `v3/night`.

use itertools::Itertools;

use super::ErrorKind::{Invalid, NotFound};
use super::spelling::{closest, tails};
use super::view::{Moment, Target, View, as_folder, glob, goes_by, is_glob, outermost, split_url};
use super::{Error, Result};
use crate::storage::{Folder, name_of};

/// How many other names an error offers.
const MAX_OFFERS: usize = 5;
/// How many of a folder's subfolders are looked at for a likely spelling.
const MAX_NEIGHBOURS: usize = 10_000;

/// The keys of one snapshot that a name stands for.
pub(super) struct Place<'a> {
    pub moment: Moment<'a>,
    /// In order, and none within another. There is at least one.
    pub prefixes: Vec<String>,
    /// The folder of each prefix; none if the prefix was not looked up.
    pub folders: Vec<Folder>,
}

impl<'a> Place<'a> {
    /// `targets` are all in `moment`, and there is at least one.
    pub fn of(moment: Moment<'a>, targets: Vec<Target>) -> Self {
        let marks = outermost(targets.iter().map(Target::place));
        let outer = targets.into_iter().zip(marks).filter(|(_, is_outer)| *is_outer);
        let mut folders = outer.map(|(target, _)| target.folder).collect_vec();
        folders.sort_by(|a, b| a.path.cmp(&b.path));
        let prefixes = folders.iter().map(|folder| folder.path.clone()).collect();
        Self { moment, prefixes, folders }
    }

    pub fn of_prefix(moment: Moment<'a>, prefix: String) -> Self {
        Self { moment, prefixes: vec![prefix], folders: Vec::new() }
    }

    /// The only prefix, or the deepest folder that holds them all.
    pub fn root(&self) -> String {
        common_folder(&self.prefixes)
    }

    /// The prefix, for a question that cannot be about several.
    pub fn only_folder(&self) -> Result<String> {
        let [first, second, ..] = &self.prefixes[..] else { return Ok(self.root()) };
        Err(Invalid.because(format!("only one folder can be meant here, not {first} and {second}")))
    }

    /// The prefixes, if [`Self::root`] does not say it all.
    pub fn matched(&self) -> Vec<String> {
        if self.prefixes.len() > 1 { self.prefixes.clone() } else { Vec::new() }
    }
}

/// The only one of these ordered prefixes, or the deepest folder that holds them all.
pub(super) fn common_folder(prefixes: &[String]) -> String {
    let [first, .., last] = prefixes else { return prefixes.concat() };
    let shared = first.split_inclusive('/').zip(last.split_inclusive('/'));
    shared.take_while(|(a, b)| a == b).map(|(part, _)| part).collect()
}

impl View<'_> {
    /// What `written` means in one of these snapshots. Nothing means all that there is.
    pub fn place<'m>(&self, written: &str, moments: &[Moment<'m>]) -> Result<Place<'m>> {
        let path = split_url(written).1;
        if path.is_empty() {
            let everything = self.pinned.clone().unwrap_or_default();
            return Ok(Place::of_prefix(self.choose(moments)?, everything));
        }
        // A whole path is found without reading every dataset.
        let dataset = |moment: Moment| self.catalog.dataset(moment.snapshot, &as_folder(path));
        let mut targets = self.targets_in(moments, path, dataset)?;
        if targets.is_empty() {
            targets = self.folders_at(moments, path)?;
        }
        if targets.is_empty() {
            targets = self.by_part_or_glob(written, moments, &self.datasets(moments)?)?;
        }
        let candidates = targets.iter().map(|it| it.moment).unique_by(|it| &it.source.name);
        let moment = self.choose(&candidates.collect_vec())?;
        targets.retain(|target| target.moment.source.name == moment.source.name);
        Ok(Place::of(moment, targets))
    }

    /// Like [`Self::place`], but text that names nothing, or any text if `literally`, is the start of keys.
    /// The error is the one to give should no key start so.
    pub fn place_or_prefix<'m>(
        &self,
        written: &str,
        moments: &[Moment<'m>],
        literally: bool,
    ) -> Result<(Place<'m>, Option<Error>)> {
        let as_prefix = || Ok(Place::of_prefix(self.choose(moments)?, split_url(written).1.into()));
        if literally {
            return Ok((as_prefix()?, None));
        }
        match self.place(written, moments) {
            Err(unknown) if unknown.kind() == NotFound => match as_prefix() {
                Ok(place) => Ok((place, Some(unknown))),
                Err::<_, Error>(_) => Err(unknown),
            },
            place => Ok((place?, None)),
        }
    }

    /// What each name means among `datasets` and the folders of these snapshots.
    pub fn select<'m>(
        &self,
        names: &[String],
        moments: &[Moment<'m>],
        datasets: &[Target<'m>],
    ) -> Result<Vec<Target<'m>>> {
        let mut targets = Vec::new();
        for written in names {
            let (bucket, path) = split_url(written);
            // A source's own name means it alone, though others are of the same bucket.
            let own = split_qualified_name(written).map(|(source, _)| source);
            let own = own.filter(|own| moments.iter().any(|it| it.source.name == *own));
            let in_bucket = |moment: &Moment| match &own {
                Some(own) => moment.source.name == *own,
                None => bucket.is_none_or(|it| goes_by(moment.source, it)),
            };
            let moments = moments.iter().copied().filter(in_bucket).collect_vec();
            let is_named = |it: &&Target| it.name == name_of(path) && in_bucket(&it.moment);
            let mut found = datasets.iter().filter(is_named).cloned().collect_vec();
            if found.is_empty() {
                found = self.folders_at(&moments, path)?;
            }
            targets.extend(match found.is_empty() {
                true => self.by_part_or_glob(written, &moments, datasets)?,
                false => self.only_one(written, found)?,
            });
        }
        let identity = |it: &Target<'m>| (&it.moment.source.name, it.folder.path.clone());
        Ok(targets.into_iter().unique_by(identity).collect())
    }

    /// Steps 2 to 4. Finding nothing is an error.
    fn by_part_or_glob<'m>(
        &self,
        written: &str,
        moments: &[Moment<'m>],
        datasets: &[Target<'m>],
    ) -> Result<Vec<Target<'m>>> {
        let name = name_of(split_url(written).1);
        let is_asked =
            |it: &&Target| moments.iter().any(|moment| moment.source.name == it.moment.source.name);
        let datasets = datasets.iter().filter(is_asked).collect_vec();
        let matching = |test: &dyn Fn(&str) -> bool| {
            datasets.iter().filter(|it| test(&it.name)).map(|it| (*it).clone()).collect_vec()
        };

        let found = matching(&|dataset| tails(dataset).any(|tail| tail == name));
        if !found.is_empty() {
            return self.only_one(written, found);
        }
        // Keys may hold brackets, so a malformed glob is only a name that matches nothing.
        if let Some(Ok(glob)) = is_glob(name).then(|| glob(name, false)) {
            let is_match = |path: &str| tails(path).any(|tail| glob.is_match(tail));
            let mut found = matching(&is_match);
            if found.is_empty() {
                found = matching(&|dataset| ancestors(dataset).any(is_match));
            }
            if found.is_empty() {
                found = self.folders_matching(moments, name, &|path| glob.is_match(path))?;
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }

        let mut found = Vec::new();
        let near = datasets
            .iter()
            .flat_map(|it| paths_through(&it.name, name).map(|path| (it.moment, path)));
        let near = near.unique_by(|(moment, path)| (&moment.source.name, path.clone()));
        for (moment, path) in near {
            found.extend(self.folders_at(&[moment], &path)?);
            if found.len() > MAX_OFFERS {
                break;
            }
        }
        match found.is_empty() {
            true => Err(self.unknown(written, moments, &datasets)),
            false => self.only_one(written, found),
        }
    }

    /// The folder `path` in each of these snapshots that has it in its index.
    fn folders_at<'m>(&self, moments: &[Moment<'m>], path: &str) -> Result<Vec<Target<'m>>> {
        self.targets_in(moments, path, |Moment { snapshot, .. }| match snapshot.indexed {
            true => self.catalog.index(snapshot)?.get(&as_folder(path)),
            false => Ok(None),
        })
    }

    fn targets_in<'m>(
        &self,
        moments: &[Moment<'m>],
        path: &str,
        look_up: impl Fn(Moment) -> crate::storage::Result<Option<Folder>> + Sync,
    ) -> Result<Vec<Target<'m>>> {
        let folders = self.catalog.in_parallel(moments.iter(), |moment| look_up(*moment))?;
        let target = |(&moment, folder): (&Moment<'m>, Option<Folder>)| {
            Some(Target { moment, name: name_of(path).to_owned(), folder: folder? })
        };
        Ok(moments.iter().zip(folders).filter_map(target).collect())
    }

    /// The folders with as many parts as the glob `pattern` whose whole paths match.
    fn folders_matching<'m>(
        &self,
        moments: &[Moment<'m>],
        pattern: &str,
        is_match: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Target<'m>>> {
        let start = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
        let depth = pattern.split('/').count() as u32;
        let mut found = Vec::new();
        for &moment in moments.iter().filter(|moment| moment.snapshot.indexed) {
            for folder in self.catalog.index(moment.snapshot)?.level(start, depth) {
                let folder = folder?;
                if is_match(name_of(&folder.path)) {
                    found.push(Target { moment, name: name_of(&folder.path).to_owned(), folder });
                }
            }
        }
        Ok(found)
    }

    /// A name that is not a glob means one thing. The default source settles which.
    fn only_one<'m>(&self, written: &str, mut found: Vec<Target<'m>>) -> Result<Vec<Target<'m>>> {
        let default = self.contents.default_source().map(|source| &source.name);
        let is_default = |target: &Target| Some(&target.moment.source.name) == default;
        if found.iter().any(is_default) {
            found.retain(is_default);
        }
        if found.len() > 1 {
            let place = |it: &Target| format!("{} in {}", it.name, it.moment.source.name);
            let choices = found.iter().take(MAX_OFFERS).map(place).join(", ");
            return Err(Invalid.because(format!(
                "{written:?} could be {choices}: give more of its name, or its source"
            )));
        }
        Ok(found)
    }

    fn unknown(&self, written: &str, moments: &[Moment], datasets: &[&Target]) -> Error {
        let name = name_of(split_url(written).1);
        let parent = &name[..name.rfind('/').map_or(0, |slash| slash + 1)];
        let mut known = datasets.iter().map(|it| it.name.clone()).collect_vec();
        // A suggestion is a courtesy, so an index that cannot be read only means fewer of them.
        for index in moments.iter().filter_map(|it| self.catalog.index(it.snapshot).ok()) {
            let neighbours = index.children(parent, None).take(MAX_NEIGHBOURS).flatten();
            known.extend(neighbours.map(|folder| name_of(&folder.path).to_owned()));
        }
        let mut message = format!("no dataset or folder is named {written:?}");
        match closest(name, known.iter().map(String::as_str)) {
            Some(likely) => message += &format!("; did you mean {likely:?}?"),
            None if datasets.is_empty() => {}
            None => {
                let examples = datasets.iter().take(MAX_OFFERS).map(|it| &it.name).join(", ");
                message += &format!("; datasets include {examples}");
            }
        }
        if moments.iter().any(|moment| !moment.snapshot.indexed) {
            message += " (the snapshot has only its datasets left, and no folder index)";
        }
        let copies = self.copies();
        if !moments.iter().any(|moment| copies.contains(&moment.source.name)) && !copies.is_empty()
        {
            message +=
                &format!(" (to look in a copy, name it as the source: {})", copies.join(", "));
        }
        NotFound.because(message)
    }
}

/// A name that picks this dataset even if another source has a namesake.
pub fn qualified_name(source: &str, dataset: &str) -> String {
    // A scanned folder's name has slashes, which would be taken for the start of the dataset's.
    format!("s3://{}/{dataset}", source.replace('%', "%25").replace('/', "%2F"))
}

/// The source and the dataset of a [`qualified_name`].
pub fn split_qualified_name(written: &str) -> Option<(String, &str)> {
    let (source, dataset) = split_url(written);
    Some((source?.replace("%2F", "/").replace("%25", "%"), dataset))
}

/// `a` and `a/b`, for `a/b/c`.
fn ancestors(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(slash, _)| &name[..slash])
}

/// The whole paths that `name` could stand for as a folder above or below `dataset`.
fn paths_through<'a>(dataset: &'a str, name: &'a str) -> impl Iterator<Item = String> + 'a {
    let is_within = |outer: &str, inner: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'))
    };
    let overlapping =
        tails(dataset).skip(1).filter(move |tail| is_within(name, tail) || is_within(tail, name));
    overlapping.map(move |tail| format!("{}{name}", &dataset[..dataset.len() - tail.len()]))
}
