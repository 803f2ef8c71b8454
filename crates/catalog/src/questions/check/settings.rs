//! `configure` and `settings`: what a team says of a dataset once, for every check to use.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use super::expected::{Bounds, DatasetSettings};
use super::review::Plan;
use crate::questions::ErrorKind::{Invalid, NotFound};
use crate::questions::view::{Moment, Target, View, as_folder, require};
use crate::questions::{Answer, Cell, Question, Result, Service, Size, Table};
use crate::storage;

const DOCUMENT: &str = "datasets";
/// The catalog's head holds all settings, and every question reads it.
const MAX_BYTES: usize = 8 << 10;

/// By source, then by prefix.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct AllSettings(BTreeMap<String, BTreeMap<String, DatasetSettings>>);

/// Set a dataset's owner, description, and what `check` expects of it
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigureRequest {
    /// Datasets' names, or globs over them
    #[arg(value_name = "DATASET", required = true)]
    pub datasets: Vec<String>,
    /// Only this source, when several are known
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Who answers for it; findings and metrics carry this
    #[arg(long, value_name = "TEXT")]
    pub owner: Option<String>,
    /// What it is
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    /// Leave these files or folders out of the check, such as '*.tmp'; may be repeated, and replaces the list
    #[arg(long, value_name = "GLOB")]
    pub ignore: Vec<String>,
    /// What its units must have, such as 'train/*/meta.json'; may be repeated, and replaces the list
    #[arg(long, value_name = "GLOB")]
    pub require: Vec<String>,
    /// Expect at least this many objects
    #[arg(long, value_name = "N")]
    pub min_objects: Option<u64>,
    /// Expect at most this many objects
    #[arg(long, value_name = "N")]
    pub max_objects: Option<u64>,
    /// Expect it to be at least this large
    #[arg(long, value_name = "SIZE")]
    pub min_size: Option<Size>,
    /// Expect it to be at most this large
    #[arg(long, value_name = "SIZE")]
    pub max_size: Option<Size>,
    /// Make any change after the latest snapshot a problem
    #[arg(long)]
    pub frozen: bool,
    /// Remove these settings first
    #[arg(long, value_name = "SETTING", value_delimiter = ',')]
    pub clear: Vec<Setting>,
}

/// What can be cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    Owner,
    Description,
    Ignore,
    Require,
    Bounds,
    Frozen,
    All,
}

/// Show datasets' settings
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct SettingsRequest {
    /// Datasets' names, or globs over them [default: all that have settings]
    #[arg(value_name = "DATASET")]
    pub datasets: Vec<String>,
    /// Only this source, when several are known
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
}

/// Datasets with their settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SettingsAnswer {
    pub snapshot: DateTime<Utc>,
    pub datasets: Vec<Configured>,
}

/// One of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Configured {
    pub source: String,
    pub name: String,
    pub prefix: String,
    #[serde(flatten)]
    pub settings: DatasetSettings,
}

impl AllSettings {
    pub fn of(view: &View) -> Result<Self> {
        Ok(view.contents.document(DOCUMENT)?)
    }

    /// Takes out those of one source, by prefix.
    pub fn take(&mut self, source: &str) -> BTreeMap<String, DatasetSettings> {
        self.0.remove(source).unwrap_or_default()
    }

    fn get(&self, (source, prefix): (&str, &str)) -> DatasetSettings {
        self.0.get(source).and_then(|all| all.get(prefix)).cloned().unwrap_or_default()
    }

    /// The datasets that have settings, also those that no longer exist.
    fn configured<'m>(&self, moments: &[Moment<'m>]) -> Vec<Target<'m>> {
        let of_source = |&moment: &Moment<'m>| {
            let prefixes = self.0.get(&moment.source.name).into_iter().flat_map(BTreeMap::keys);
            prefixes.map(move |prefix| Target::vanished(moment, prefix))
        };
        moments.iter().flat_map(of_source).collect()
    }

    /// The datasets that `names` mean. A folder that is none is refused.
    fn select<'m>(
        &self,
        view: &View,
        moments: &[Moment<'m>],
        names: &[String],
    ) -> Result<Vec<Target<'m>>> {
        let mut known = view.datasets(moments)?;
        known.extend(self.configured(moments));
        let known = known
            .into_iter()
            .unique_by(|it| (&it.moment.source.name, it.name.clone()))
            .collect_vec();
        let targets = view.select(names, moments, &known)?;
        let places: foldhash::HashSet<_> = known.iter().map(Target::place).collect();
        match targets.iter().find(|target| !places.contains(&target.place())) {
            Some(Target { name, .. }) => Err(NotFound.because(format!(
                "{} is a folder, and only datasets have settings; see the patterns in `sources`",
                as_folder(name)
            ))),
            None => Ok(targets),
        }
    }

    fn answer(&self, view: &View, moments: &[Moment], targets: &[Target]) -> SettingsAnswer {
        let configured = |target: &Target| Configured {
            source: target.moment.source.name.clone(),
            name: target.name.clone(),
            prefix: target.folder.path.clone(),
            settings: self.get(target.place()),
        };
        SettingsAnswer {
            snapshot: view.oldest(moments),
            datasets: targets.iter().map(configured).collect(),
        }
    }
}

impl Question for SettingsRequest {
    const NAME: &'static str = "settings";
    type Answer = SettingsAnswer;

    fn answer(self, service: &Service) -> Result<SettingsAnswer> {
        let view = View::open(service)?;
        let (all, moments) = (AllSettings::of(&view)?, view.moments(self.source.as_deref(), None)?);
        let targets = match self.datasets.is_empty() {
            true => all.configured(&moments),
            false => all.select(&view, &moments, &self.datasets)?,
        };
        Ok(all.answer(&view, &moments, &targets))
    }
}

impl Question for ConfigureRequest {
    const NAME: &'static str = "configure";
    const WRITES: bool = true;
    type Answer = SettingsAnswer;

    fn answer(self, service: &Service) -> Result<SettingsAnswer> {
        if self.datasets.is_empty() {
            return Err(Invalid.because("name at least one dataset"));
        }
        let view = View::open(service)?;
        let moments = view.moments(self.source.as_deref(), None)?;
        let targets = AllSettings::of(&view)?.select(&view, &moments, &self.datasets)?;
        Ok(service.catalog.update_document(DOCUMENT, |all: &mut AllSettings| {
            for target in &targets {
                let settings = self.applied_to(all.get(target.place()), target.moment);
                admit(&settings, target)
                    .map_err(|error| storage::Error::Refused(error.to_string()))?;
                let own = all.0.entry(target.moment.source.name.clone()).or_default();
                own.insert(target.folder.path.clone(), settings);
                own.retain(|_, settings| *settings != DatasetSettings::default());
            }
            Ok(all.answer(&view, &moments, &targets))
        })?)
    }
}

impl ConfigureRequest {
    fn applied_to(&self, old: DatasetSettings, moment: Moment) -> DatasetSettings {
        let keeps = |setting| !self.clear.contains(&setting) && !self.clear.contains(&Setting::All);
        let text = |new: &Option<String>, old: Option<String>, setting| {
            new.clone().or(old.filter(|_| keeps(setting))).filter(|text| !text.trim().is_empty())
        };
        let list = |new: &Vec<String>, old, setting| {
            if new.is_empty() && keeps(setting) { old } else { new.clone() }
        };
        let Self { min_objects, max_objects, min_size, max_size, .. } = *self;
        let old_bounds = if keeps(Setting::Bounds) { old.bounds } else { Bounds::default() };
        DatasetSettings {
            owner: text(&self.owner, old.owner, Setting::Owner),
            description: text(&self.description, old.description, Setting::Description),
            ignore: list(&self.ignore, old.ignore, Setting::Ignore),
            require: list(&self.require, old.require, Setting::Require),
            bounds: Bounds { min_objects, max_objects, min_size, max_size }.or(old_bounds),
            // A script that sets the same again must not forgive what has changed meanwhile.
            frozen: old
                .frozen
                .filter(|_| keeps(Setting::Frozen))
                .or(self.frozen.then_some(moment.snapshot.time)),
        }
    }
}

/// Refuses settings that no check could work with.
fn admit(settings: &DatasetSettings, target: &Target) -> Result<()> {
    let (snapshot, bounds) = (target.moment.snapshot, settings.bounds);
    require(snapshot.has_sizes || !bounds.needs_sizes(), snapshot, "Size")?;
    let are_crossed =
        bounds.min_objects.zip(bounds.max_objects).is_some_and(|(min, max)| min > max)
            || bounds.min_size.zip(bounds.max_size).is_some_and(|(min, max)| min > max);
    if are_crossed {
        return Err(
            Invalid.because(format!("{} would have a minimum above its maximum", target.name))
        );
    }
    let texts = settings
        .ignore
        .iter()
        .chain(&settings.require)
        .chain(&settings.owner)
        .chain(&settings.description);
    if texts.map(|text| text.len() + 1).sum::<usize>() > MAX_BYTES {
        return Err(Invalid
            .because(format!("a dataset's settings may have {MAX_BYTES} bytes of text at most")));
    }
    Plan::new(&[(target.folder.path.clone(), settings.clone())].into()).map(drop)
}

impl Answer for SettingsAnswer {
    fn table(&self) -> Table {
        let columns = [
            "source",
            "name",
            "owner",
            "description",
            "ignore",
            "require",
            "min_objects",
            "max_objects",
            "min_size",
            "max_size",
            "frozen",
        ];
        Table::of(columns, &self.datasets, |Configured { source, name, settings, .. }| {
            let list = |globs: &[String]| {
                Cell::maybe((!globs.is_empty()).then(|| globs.join(" ")), Cell::text)
            };
            [
                Cell::text(source),
                Cell::text(name),
                Cell::maybe(settings.owner.as_ref(), Cell::text),
                Cell::maybe(settings.description.as_ref(), Cell::text),
                list(&settings.ignore),
                list(&settings.require),
                Cell::maybe(settings.bounds.min_objects, Cell::Count),
                Cell::maybe(settings.bounds.max_objects, Cell::Count),
                Cell::maybe(settings.bounds.min_size, |it| Cell::Bytes(it.0)),
                Cell::maybe(settings.bounds.max_size, |it| Cell::Bytes(it.0)),
                Cell::maybe(settings.frozen, Cell::Time),
            ]
        })
    }
}
