//! The machine that `run` starts, and the others that it may call.

use anyhow::{Context as _, bail};
use dandori_apps::{Ignored, Machine};

use crate::config::Config;
use crate::definition;
use crate::wiring::Site;
use crate::workload::{Entry, Loaded, Workload};

pub struct Subject {
    pub main: Machine,
    /// The main machine's app comes last, and lacks that machine.
    others: Workload,
}

impl Subject {
    pub fn read(
        entry: &Entry,
        as_express: bool,
        config: &Config,
        site: &Site,
    ) -> anyhow::Result<Self> {
        let mut entries = Entry::all_of(config);
        let entry = entry.in_place_of(&mut entries);
        entries.push(entry.clone());
        let mut others = Workload::examine(entries, site.place())?;
        let Loaded { app, .. } = others.0.last_mut().context("there is nothing to run")?;
        let mut main = app.machines.remove(choose(&app.machines, &entry)?);
        definition::check(&main, &entry.path)?;
        main.express |= as_express;
        // A fault in another of the app's machines matters only if this one calls it.
        for invalid in app.machines.extract_if(.., |it| it.source.definition.is_none()) {
            let reason = "it is not valid; `dandori validate` says why".to_owned();
            app.ignored.push(Ignored { subject: invalid.name, reason });
        }
        Ok(Self { main, others })
    }

    /// The main machine takes the place of any other of its name.
    pub fn into_workload(self) -> anyhow::Result<Workload> {
        let Self { mut main, mut others } = self;
        for Loaded { app, .. } in &mut others.0 {
            let name = main.name.clone();
            main.express |= app.machines.extract_if(.., |it| it.name == name).any(|it| it.express);
        }
        if let Some(Loaded { app, .. }) = others.0.last_mut() {
            app.machines.push(main);
        }
        others.check()?;
        Ok(others)
    }
}

/// The place of the machine that `--machine` picks, or else of the only one that no other starts.
fn choose(machines: &[Machine], entry: &Entry) -> anyhow::Result<usize> {
    let is_child = |machine: &Machine| {
        let ends = ['"', ':'].map(|end| format!(":stateMachine:{}{end}", machine.name));
        let mut others = machines.iter().filter(|other| other.name != machine.name);
        others.any(|other| ends.iter().any(|arn| other.source.text.contains(arn)))
    };
    let is_candidate = |machine: &Machine| match &entry.options.machine {
        Some(wanted) => machine.declared.is_none() || machine.is_called(wanted),
        None => !is_child(machine),
    };
    let candidates: Vec<usize> =
        (0..machines.len()).filter(|&it| is_candidate(&machines[it])).collect();
    match candidates[..] {
        [only] => Ok(only),
        _ if machines.is_empty() => bail!("{} creates no state machine", entry.path.display()),
        _ => bail!(
            "pick one of the state machines of {} with --machine: {}",
            entry.path.display(),
            definition::names(machines)
        ),
    }
}
