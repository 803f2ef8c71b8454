//! What a check covers in one source, and which of the review's cases are about that.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::expected::DatasetSettings;
use super::review::{Case, Plan, Standing, lineage};
use super::reviews::{self, Review};
use super::settings::AllSettings;
use super::{Dated, Finding, Rule, Severity};
use crate::questions::view::{Moment, Target, View, as_folder, split_url};
use crate::questions::{ErrorKind, Result};
use crate::storage::Folder;

pub(super) struct Scope<'m> {
    pub moment: Moment<'m>,
    /// The datasets and folders that were asked about.
    pub targets: Vec<Target<'m>>,
    /// By prefix.
    pub settings: BTreeMap<String, DatasetSettings>,
    /// Every dataset, and every target that is in none, by prefix.
    holders: HashMap<String, Target<'m>>,
    plan: Plan,
    review: Arc<Review>,
}

impl<'m> Scope<'m> {
    /// One for each source that has some of what `names` mean. Without names, all datasets are meant.
    pub fn of(view: &View, moments: &[Moment<'m>], names: &[String]) -> Result<Vec<Self>> {
        let mut settings = AllSettings::of(view)?;
        let mut scopes = Vec::new();
        let datasets = view.datasets(moments)?;
        // Mostly the names are of what exists, and then other sources need no review.
        let named = match view.select(names, moments, &datasets) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            named => Some(named?)
                .filter(|_| !names.is_empty() && !names.iter().any(|it| it.contains('*'))),
        };
        let is_in =
            |moment: Moment, target: &Target| target.moment.source.name == moment.source.name;
        for &moment in moments {
            if named.as_ref().is_some_and(|all| !all.iter().any(|it| is_in(moment, it))) {
                continue;
            }
            let settings = settings.take(&moment.source.name);
            let plan = Plan::new(&settings)?;
            let review = reviews::review(view, moment, &plan)?;
            let own = datasets.iter().filter(|it| is_in(moment, it));
            let mut holders: HashMap<_, _> =
                own.map(|it| (it.folder.path.clone(), it.clone())).collect();
            for root in &review.roots {
                holders.entry(root.clone()).or_insert_with(|| Target::vanished(moment, root));
            }
            scopes.push(Self { moment, targets: Vec::new(), settings, holders, plan, review });
        }

        let all = || {
            scopes.iter().flat_map(|it| it.holders.values().sorted_by_key(|it| &it.name)).cloned()
        };
        let targets = match named {
            Some(named) => named,
            None if names.is_empty() => all().collect(),
            None => {
                let lost = scopes.iter().flat_map(|scope| scope.lost_folders(names));
                view.select(names, moments, &all().chain(lost).collect_vec())?
            }
        };
        for target in targets {
            if let Some(scope) = scopes.iter_mut().find(|scope| is_in(scope.moment, &target)) {
                if scope.holder(&target.folder.path).is_none() {
                    scope.holders.insert(target.folder.path.clone(), target.clone());
                }
                scope.targets.push(target);
            }
        }
        scopes.retain(|scope| names.is_empty() || !scope.targets.is_empty());
        Ok(scopes)
    }

    /// The innermost dataset that a folder is in, or else the target that it is in.
    pub fn holder(&self, folder: &str) -> Option<&Target<'m>> {
        lineage(folder).find_map(|path| self.holders.get(path))
    }

    /// Fills in whose finding it is.
    pub fn attribute(&self, finding: Finding) -> Finding {
        let holder = self.holder(&finding.prefix).filter(|_| finding.rule != Rule::Stale);
        let owner =
            lineage(&finding.prefix).find_map(|path| self.settings.get(path)?.owner.clone());
        Finding { dataset: holder.map(|it| it.name.clone()), owner, ..finding }
    }

    /// What the review says of the targets.
    pub fn reviewed(&self, view: &View) -> Result<Vec<Dated>> {
        let paths: HashSet<&str> = self.targets.iter().map(|it| &*it.folder.path).collect();
        let roots: HashSet<&str> = self.review.roots.iter().map(String::as_str).collect();
        let (inner, outside): (Vec<&str>, Vec<&str>) = (paths.iter().copied())
            .filter(|path| !roots.contains(path))
            .partition(|path| lineage(path).any(|it| roots.contains(it)));

        let is_above = |case: &Case| inner.iter().any(|path| path.starts_with(&case.prefix));
        let is_loss = |case: &Case| matches!(case.rule, Rule::Drop | Rule::Archived);
        let needs_memory = self.review.cases.iter().any(|case| is_loss(case) && is_above(case));
        let memory = if needs_memory { reviews::memory(view, self.moment)? } else { None };
        let reaches = |case: &Case, folder: &str| match &memory {
            Some(memory) if is_loss(case) => memory.has_lost_within(&case.id, folder),
            None if is_loss(case) => true,
            _ if case.rule == Rule::Duplicate => true,
            _ if case.rule == Rule::Frozen => case.places.iter().any(|it| it.starts_with(folder)),
            _ => case.places.iter().any(|it| it.starts_with(folder) || folder.starts_with(it)),
        };
        let is_asked = |case: &&Case| {
            lineage(&case.prefix).any(|path| paths.contains(path))
                || inner
                    .iter()
                    .any(|folder| folder.starts_with(&case.prefix) && reaches(case, folder))
        };
        let mut cases = self.review.cases.iter().filter(is_asked).cloned().collect_vec();
        for folder in outside.into_iter().sorted() {
            // What lies within a dataset is for that dataset's review to say.
            let own = reviews::review_folder(view, self.moment, &self.plan, folder)?.into_iter();
            let is_said = |case: &Case| {
                let is_below = |known: &Case| {
                    known.rule == case.rule && known.prefix.starts_with(&case.prefix)
                };
                lineage(&case.prefix).skip(1).any(|it| roots.contains(it))
                    || self.review.cases.iter().any(is_below)
            };
            cases.extend(own.filter(|case| !is_said(case)));
        }
        let dated = |case: Case| Dated {
            finding: finding_of(&case, &self.moment.source.name),
            raised: case.raised,
            worsened: case.worsened,
        };
        Ok(cases.into_iter().unique_by(|case| case.id.clone()).map(dated).collect())
    }

    /// Those of the named folders that a loss has taken away.
    fn lost_folders(&self, names: &[String]) -> Vec<Target<'m>> {
        let losses = self.review.cases.iter().filter(|case| case.rule == Rule::Drop);
        let is_lost = |path: &String| {
            !self.holders.contains_key(path)
                && losses
                    .clone()
                    .any(|case| case.prefix == *path || case.evidence.examples.contains(path))
        };
        let paths = names.iter().map(|name| as_folder(split_url(name).1));
        paths.filter(is_lost).map(|path| Target::vanished(self.moment, &path)).collect()
    }
}

impl<'m> Target<'m> {
    /// A folder that holds nothing any more.
    pub(super) fn vanished(moment: Moment<'m>, path: &str) -> Self {
        let name = path.strip_suffix('/').unwrap_or(path).to_owned();
        Self { moment, name, folder: Folder { path: path.to_owned(), ..Folder::default() } }
    }
}

fn finding_of(case: &Case, source: &str) -> Finding {
    let mut evidence = case.evidence.clone();
    if matches!(case.standing, Standing::Waiting(_)) {
        evidence.message.push_str(" (it may still be arriving)");
    }
    Finding {
        id: case.id.clone(),
        rule: case.rule,
        severity: if case.standing == Standing::Problem {
            Severity::Problem
        } else {
            Severity::Note
        },
        source: source.to_owned(),
        dataset: None,
        owner: None,
        prefix: case.prefix.clone(),
        first_seen: case.first_seen,
        evidence,
        accepted: None,
    }
}
