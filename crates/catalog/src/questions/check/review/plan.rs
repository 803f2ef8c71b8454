//! What datasets' settings ask of a review.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use globset::{GlobBuilder, GlobMatcher, GlobSet};
use itertools::Itertools;

use super::departure::{Departure, Weight};
use super::tree::{Node, Tree, lineage};
use crate::questions::check::expected::DatasetSettings;
use crate::questions::check::{Evidence, Rule, Unit, listed};
use crate::questions::view::{glob, is_glob};
use crate::questions::{ErrorKind, Result};
use crate::storage::checks::digest;
use crate::storage::listing::name::Form;
use crate::storage::listing::{Family, Grain};

/// The settings of one source's datasets, ready for use.
pub struct Plan {
    /// Changes when a review's outcome may.
    pub digest: String,
    /// Over whole keys, and folders' paths without their last slash.
    ignored: GlobSet,
    required: Vec<Requirement>,
    /// Prefixes, each with the snapshot that it must stay like.
    pub(super) frozen: Vec<(String, DateTime<Utc>)>,
}

/// That folders which match must have something.
struct Requirement {
    folders: GlobMatcher,
    /// The subfolders on the way, and then its name.
    way: Vec<String>,
    name: GlobMatcher,
    text: String,
}

impl Plan {
    /// From settings by prefix.
    pub fn new(all: &BTreeMap<String, DatasetSettings>) -> Result<Self> {
        let invalid = |error| ErrorKind::Invalid.because(error);
        let (mut ignored, mut required, mut frozen, mut said) =
            (GlobSet::builder(), Vec::new(), Vec::new(), Vec::new());
        for (prefix, settings) in all {
            for pattern in &settings.ignore {
                let pattern = pattern.trim_end_matches('/');
                let anywhere = if pattern.contains('/') { "" } else { "**/" };
                let whole = format!("{}{anywhere}{pattern}", globset::escape(prefix));
                ignored.add(
                    GlobBuilder::new(&whole).literal_separator(true).build().map_err(invalid)?,
                );
                said.push(format!("ignore {whole}"));
            }
            for pattern in &settings.require {
                required.push(Requirement::new(prefix, pattern)?);
                said.push(format!("require {prefix} {pattern}"));
            }
            if let Some(since) = settings.frozen {
                frozen.push((prefix.clone(), since));
                said.push(format!("frozen {prefix} {since}"));
            }
        }
        let (ignored, digest) =
            (ignored.build().map_err(invalid)?, digest(said.join("\n").as_bytes()));
        Ok(Self { digest, ignored, required, frozen })
    }

    pub(super) fn ignores_any(&self) -> bool {
        !self.ignored.is_empty()
    }

    /// Whether this key or folder is itself ignored.
    pub(super) fn ignores(&self, key: &str) -> bool {
        self.ignores_any() && self.ignored.is_match(key.strip_suffix('/').unwrap_or(key))
    }

    /// Whether it is ignored, or is in a folder that is.
    pub(super) fn ignores_within(&self, key: &str) -> bool {
        self.ignores_any() && lineage(key).any(|path| self.ignores(path))
    }

    /// The folders that lack what is required of them.
    pub(super) fn unmet(&self, tree: &Tree) -> Vec<Departure> {
        let mut found = Vec::new();
        for node in tree.nodes.iter().filter(|node| node.exists() && !self.required.is_empty()) {
            let applies = |it: &&Requirement| {
                it.folders.is_match(node.path.strip_suffix('/').unwrap_or(&node.path))
            };
            let lacked = self.required.iter().filter(applies).filter(|it| !it.is_met(tree, node));
            let names = lacked.map(|it| it.text.clone()).collect_vec();
            if !names.is_empty() {
                let message =
                    format!("lacks {}, which the dataset's settings require", listed(&names));
                let evidence = Evidence::shortfall(Unit::Members, names.len() as u64, 0, message)
                    .with_examples(names.iter().map(|name| node.key(name)));
                found.push(tree.departure(node, Rule::Required, Weight::Strong, evidence));
            }
        }
        found
    }
}

impl Requirement {
    /// In `*/labels/*.json`, the last wildcard before the name picks the folders.
    fn new(prefix: &str, pattern: &str) -> Result<Self> {
        let mut way = pattern.trim_end_matches('/').split('/').map(str::to_owned).collect_vec();
        let name = way.pop().filter(|name| !name.is_empty());
        let name =
            name.ok_or_else(|| ErrorKind::Invalid.because("a required member needs a name"))?;
        let picking = way.iter().rposition(|part| is_glob(part)).map_or(0, |last| last + 1);
        let folders = format!("{}{}", globset::escape(prefix), way.drain(..picking).join("/"));
        let slash = if pattern.ends_with('/') { "/" } else { "" };
        Ok(Self {
            folders: glob(folders.trim_end_matches('/'), false)?,
            text: format!("{}{slash}", way.iter().chain([&name]).join("/")),
            name: glob(&name, false)?,
            way,
        })
    }

    /// True also if the listing cannot tell.
    fn is_met<'t>(&self, tree: &'t Tree, mut node: &'t Node) -> bool {
        let is_whole = tree.is_whole(node);
        for name in &self.way {
            let Some(child) = tree.children(node).find(|it| it.name() == name) else {
                return !is_whole;
            };
            node = child;
        }
        let files = &node.now.files;
        let has_file = match files.listed.is_empty() {
            true => files.families.iter().any(|family| self.may_be_in(family)),
            false => files.listed.iter().any(|file| self.name.is_match(&file.name)),
        };
        let has_folder = tree.children(node).any(|child| self.name.is_match(child.name()));
        has_folder || has_file && !self.text.ends_with('/') || !tree.is_whole(node)
    }

    fn may_be_in(&self, family: &Family) -> bool {
        let name = self.name.glob().glob().as_bytes();
        let form = Form::of(name, Grain::Shape);
        let has_number =
            |number| family.numbers.as_ref().is_none_or(|all| all.iter().contains(&number));
        let is_mixed = family.files > 2
            && [Grain::Extension, Grain::Nothing]
                .iter()
                .any(|it| Form::of(name, *it).shape == family.shape);
        [&family.smallest, &family.last]
            .iter()
            .any(|it| it.name.is_empty() || self.name.is_match(&it.name))
            || form.shape == family.shape && form.pack(name).is_none_or(has_number)
            || is_mixed
    }
}
