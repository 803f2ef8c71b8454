//! Reads everything that is to run: `[[machines]]`, `[[apps]]`, and an app named on the command line.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail, ensure};
use dandori_apps::{App, Declared, Ignored, Machine, Surroundings};
use dandori_engine::registry::valid_name;

use crate::config::Config;
use crate::definition;

/// A file or folder to deploy, and how to read it.
#[derive(Clone)]
pub struct Entry {
    pub path: PathBuf,
    pub options: definition::Options,
    /// A name for its one machine.
    pub name: Option<String>,
    /// Leaves its functions, resources and routes alone, as `deploy` does.
    pub machines_only: bool,
}

/// An app and the entry that it was read from.
pub struct Loaded {
    pub entry: Entry,
    pub app: App,
}

/// The apps of one Dandori, no two of which have a machine or a function of the same name.
#[derive(Default)]
pub struct Workload(pub Vec<Loaded>);

impl Entry {
    /// The whole app at `path`.
    pub fn app(path: &Path, options: definition::Options) -> Self {
        Self { path: path.to_owned(), options, name: None, machines_only: false }
    }

    /// The configuration's `[[machines]]` and `[[apps]]`.
    pub fn all_of(config: &Config) -> Vec<Self> {
        let machines = config.machines.iter().map(|entry| {
            let mut options = definition::Options::with(entry.set.clone());
            options.as_express = entry.express;
            Self {
                name: entry.name.clone(),
                machines_only: true,
                ..Self::app(&entry.file, options)
            }
        });
        let apps = config.apps.iter().map(|entry| {
            let mut options = definition::Options::with(entry.set.clone());
            options.stack = entry.stack.clone();
            Self::app(&entry.path, options)
        });
        machines.chain(apps).collect()
    }

    /// Takes the entries that lead to the same app out of `entries`, and keeps their values.
    pub fn in_place_of(&self, entries: &mut Vec<Self>) -> Self {
        let real = |path: &Path| dandori_apps::find(path).ok()?.canonicalize().ok();
        let (mut merged, own) = (self.clone(), real(&self.path));
        // An entry with a name of its own is another machine, made from the same file.
        let is_same = |it: &mut Self| it.name.is_none() && own.is_some() && real(&it.path) == own;
        for Self { options, .. } in entries.extract_if(.., is_same) {
            merged.options.values.splice(..0, options.values);
            merged.options.as_express |= options.as_express;
            merged.options.stack = merged.options.stack.or(options.stack);
        }
        merged
    }

    /// The region that the app's own files name.
    pub fn region(&self) -> Option<String> {
        dandori_apps::region(&self.path, &self.options.within(Default::default()))
    }

    pub fn read(&self, place: &dandori_apps::Options) -> anyhow::Result<App> {
        let mut place = place.clone();
        if self.machines_only {
            place.surroundings = Surroundings::Deployed;
        }
        let mut app = self.options.read_app(&self.path, place)?;
        if self.machines_only {
            leave_all_but_machines(&mut app);
            // A template's conditions may rightly leave it no machine, and the report says so.
            if self.options.machine.is_some() || app.ignored.is_empty() && app.activities.is_empty()
            {
                app.machines = self.options.pick(app.machines, &self.path)?;
            }
        }
        if let Some(name) = &self.name {
            let [machine] = &mut app.machines[..] else {
                bail!("{} has several machines, which cannot share a name", self.path.display());
            };
            machine.name = name.clone();
            machine.declared.iter_mut().for_each(|declared| declared.is_named = true);
        }
        Ok(app)
    }
}

fn leave_all_but_machines(app: &mut App) {
    let functions = app.functions.drain(..).map(|it| it.name);
    let resources = app.resources.drain(..).map(|it| it.name);
    let reason = "only `dandori dev` and [[apps]] set up functions, resources and events";
    for subject in functions.chain(resources).chain(app.routes.drain(..).map(|it| it.name)) {
        app.ignored.push(Ignored { subject, reason: reason.to_owned() });
    }
}

impl Workload {
    /// Reads the entries as they are to run at `place`, and refuses any invalid machine.
    pub fn read(entries: Vec<Entry>, place: dandori_apps::Options) -> anyhow::Result<Self> {
        let workload = Self::examine(entries, place)?;
        workload.check()?;
        Ok(workload)
    }

    /// Reads the entries, and leaves it to [`Self::check`] to judge them.
    pub fn examine(entries: Vec<Entry>, mut place: dandori_apps::Options) -> anyhow::Result<Self> {
        let read_all = |place: &dandori_apps::Options| {
            let read = |entry: &Entry| Ok(Loaded { app: entry.read(place)?, entry: entry.clone() });
            entries.iter().map(read).collect::<anyhow::Result<_>>().map(Self)
        };
        let workload = read_all(&place)?;
        let clashing = workload.clashing_ids();
        if clashing.is_empty() {
            return Ok(workload);
        }
        place.displaced.extend(clashing);
        read_all(&place)
    }

    /// The stacks and logical ids of what is named after its logical id, and has a namesake.
    fn clashing_ids(&self) -> BTreeSet<(String, String)> {
        let mut namesakes: BTreeMap<_, Vec<Option<&Declared>>> = BTreeMap::new();
        for Loaded { app, .. } in &self.0 {
            for machine in &app.machines {
                namesakes
                    .entry(("machine", &machine.name))
                    .or_default()
                    .push(machine.declared.as_ref());
            }
            for function in &app.functions {
                namesakes
                    .entry(("function", &function.name))
                    .or_default()
                    .push(Some(&function.declared));
            }
        }
        let clashing = namesakes.into_values().filter(|all| all.len() > 1).flatten().flatten();
        let unnamed = clashing.filter(|declared| !declared.is_named);
        unnamed.map(|it| (it.stack.clone(), it.logical_id.clone())).collect()
    }

    /// Refuses invalid machines, and names that are used twice.
    pub fn check(&self) -> anyhow::Result<()> {
        let mut paths = BTreeMap::new();
        for Loaded { entry: Entry { path, .. }, app } in &self.0 {
            for machine in &app.machines {
                definition::check(machine, path)?;
                valid_name(&machine.name)
                    .with_context(|| format!("give {} another name", path.display()))?;
            }
            let machines = app.machines.iter().map(|it| ("machines", &it.name));
            for (kind, name) in
                machines.chain(app.functions.iter().map(|it| ("functions", &it.name)))
            {
                let first = paths.insert((kind, name), path);
                ensure!(
                    first.is_none(),
                    "two {kind} would be called {name}, in {} and {}: give one another name",
                    first.unwrap_or(path).display(),
                    path.display()
                );
            }
        }
        Ok(())
    }

    pub fn apps(&self) -> impl Iterator<Item = &App> {
        self.0.iter().map(|loaded| &loaded.app)
    }

    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.apps().flat_map(|app| &app.machines)
    }
}
