//! Brings a running engine into line with the configuration and its apps: at the start, and again
//! at each reload.

mod registry;

use std::collections::BTreeMap;

use anyhow::{Context as _, ensure};
use dandori_apps::{Resource, Route, Source, Surroundings};
use dandori_tasks::emulator::Emulator;
use dandori_tasks::triggers::{Setting, TriggerConfig, Triggers};

pub use self::registry::Registry;
use crate::config::Config;
use crate::report::{Report, Verb};
use crate::wiring::{Parts, Purpose};
use crate::workload::{Loaded, Workload};

const NEEDS_EMULATOR: &str = "start an emulator such as moto, and name it with --emulator URL";

/// What has been deployed on an engine. Dropping it stops the triggers.
pub struct Deployment<'a> {
    parts: &'a Parts,
    pub triggers: Triggers,
    /// What the emulator was last set up with, so that an edit elsewhere need not wait for it.
    emulated: (Vec<Resource>, Vec<Route>),
    /// The machines that came from files, with those files.
    owned: BTreeMap<String, String>,
}

impl<'a> Deployment<'a> {
    pub fn new(parts: &'a Parts) -> Self {
        Self {
            parts,
            triggers: Triggers::default(),
            emulated: Default::default(),
            owned: BTreeMap::new(),
        }
    }

    /// Whatever can be refused is checked first, so that a mistake leaves all as it was.
    pub async fn apply(&mut self, config: &Config, workload: &Workload) -> anyhow::Result<Report> {
        let parts = self.parts;
        let calls = parts.prepare_calls(config, workload)?;
        let retyped = self.retyped_machines(workload).await?;
        let (mut report, mut notes) = (Report::default(), calls.notes.clone());
        let (triggers, routes) = self.select_triggers(config, workload, &mut notes);
        let setting = Setting {
            engine: &parts.engine,
            buckets: &config.buckets,
            aws: &calls.aws,
            aws_description: format!("{:?}", config.aws),
            router: &parts.router,
            emulator: parts.site.emulator.as_ref(),
        };
        let plan = self.triggers.plan(triggers, &routes, &setting).await?;
        let resources: Vec<Resource> =
            workload.apps().flat_map(|app| app.resources.clone()).collect();
        self.provide(resources, &routes, &mut report, &mut notes).await?;

        parts.install(calls);
        for arn in retyped {
            parts.engine.stop_and_delete_machine(&arn).await?;
        }
        self.register(workload, &mut report).await?;
        self.triggers.apply(plan);
        for route in &routes {
            report.add(Verb::Ready, format!("{}: {} → {}", route.name, route.source, route.target));
        }
        notes.ignore(workload.apps().flat_map(|app| &app.ignored));
        notes.0.sort_by_key(|line| (line.outcome != Verb::Ready, line.outcome == Verb::Missing));
        report.0.extend(notes.0);
        Ok(report)
    }

    /// The ARNs of the machines whose type is to change, which only deleting them can do.
    async fn retyped_machines(&self, workload: &Workload) -> anyhow::Result<Vec<String>> {
        let (engine, mut retyped) = (&self.parts.engine, Vec::new());
        for machine in workload.machines() {
            let arn = engine.arn("stateMachine", &machine.name);
            if engine.machine(&arn).await.is_ok_and(|it| it.machine.express != machine.express) {
                ensure!(
                    self.parts.site.purpose == Purpose::Develop && self.parts.is_in_memory,
                    "cannot deploy {0}: a machine's type cannot change; delete it with \
                     `dandori machines delete {0}`, or give the new one another name",
                    machine.name
                );
                retyped.push(arn);
            }
        }
        Ok(retyped)
    }

    /// The triggers and routes that can and should run here.
    fn select_triggers<'c>(
        &self,
        config: &'c Config,
        workload: &Workload,
        notes: &mut Report,
    ) -> (&'c [TriggerConfig], Vec<Route>) {
        let site = &self.parts.site;
        let mut routes = Vec::new();
        for route in workload.apps().flat_map(|app| &app.routes) {
            let is_schedule = matches!(route.source, Source::Schedule { .. });
            if is_schedule && site.purpose == Purpose::RunOnce {
                notes.explain(Verb::Ignored, &route.name, "`run` follows no schedule");
            } else if !is_schedule && site.emulator.is_none() {
                notes.explain(Verb::Missing, &format!("route {}", route.name), NEEDS_EMULATOR);
            } else {
                routes.push(route.clone());
            }
        }
        (if site.purpose == Purpose::RunOnce { &[] } else { &config.triggers }, routes)
    }

    /// Creates the resources in the emulator, or says that there is none.
    async fn provide(
        &mut self,
        resources: Vec<Resource>,
        routes: &[Route],
        report: &mut Report,
        notes: &mut Report,
    ) -> anyhow::Result<()> {
        let site = &self.parts.site;
        let Some(emulator) = &site.emulator else {
            for resource in &resources {
                match site.place().surroundings {
                    Surroundings::Deployed => {
                        notes.explain(Verb::Ignored, &label(resource), "nothing is created on AWS");
                    }
                    _ => notes.explain(Verb::Missing, &label(resource), NEEDS_EMULATOR),
                }
            }
            return Ok(());
        };
        let wanted = (resources, routes.to_vec());
        if wanted != self.emulated {
            emulate(emulator, &wanted.0, routes, report).await?;
            self.emulated = wanted;
        }
        Ok(())
    }

    async fn register(&mut self, workload: &Workload, report: &mut Report) -> anyhow::Result<()> {
        let (app, mut owned) = (&self.parts.app, BTreeMap::new());
        let registry = Registry::Local(app);
        for Loaded { entry, app: read } in &workload.0 {
            for activity in &read.activities {
                registry
                    .create_activity(activity, app.engine.arn("activity", &activity.name), report)
                    .await?;
            }
            for machine in &read.machines {
                registry.deploy(machine, false, report).await?;
                owned.insert(machine.name.clone(), entry.path.display().to_string());
            }
        }
        for name in self.owned.keys().filter(|name| !owned.contains_key(*name)) {
            let reason = "no file has it any more, and it stays until `dandori machines delete`";
            report.explain(Verb::Ignored, name, reason);
        }
        app.owned.replace(owned.clone());
        self.owned = owned;
        Ok(())
    }
}

fn label(resource: &Resource) -> String {
    format!("{} {}", resource.kind.noun(), resource.name)
}

async fn emulate(
    emulator: &Emulator,
    resources: &[Resource],
    routes: &[Route],
    report: &mut Report,
) -> anyhow::Result<()> {
    let failed = |resource| format!("cannot create the {}", label(resource));
    for resource in resources {
        let is_new = emulator.create(resource).await.with_context(|| failed(resource))?;
        report.add(Verb::of(is_new, false), label(resource));
    }
    for resource in resources {
        emulator.configure(resource).await.with_context(|| failed(resource))?;
    }
    for route in routes {
        emulator.connect(route).await.with_context(|| format!("cannot set up {}", route.name))?;
    }
    emulator.notify(resources, routes).await.context("cannot set up a bucket's notifications")
}
