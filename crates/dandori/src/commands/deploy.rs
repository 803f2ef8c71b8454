//! `dandori deploy`.

use std::path::PathBuf;

use anyhow::bail;
use dandori_server::rest::views::Identity;
use serde_json::json;

use crate::Verdict;
use crate::client::Client;
use crate::context::Context;
use crate::definition;
use crate::deployment::Registry;
use crate::report::Report;
use crate::workload::{Entry, Workload};

const EXAMPLES: &str = "\
Examples:
  dandori deploy orders.asl.yaml                        A machine called `orders`
  dandori deploy quote.asl.json --express --set Table=quotes
  dandori deploy template.yaml --publish                Every machine of a SAM template, as versions";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Definitions, templates, or the folders of apps
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The machine's name [default: the file's]
    #[arg(long)]
    name: Option<String>,
    /// Make new machines Express
    #[arg(long)]
    express: bool,
    /// Also publish each as a version
    #[arg(long)]
    publish: bool,
    #[command(flatten)]
    definition: definition::Options,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    let options = definition::Options { as_express: args.express, ..args.definition };
    let entry = |file: &PathBuf| Entry {
        name: args.name.clone(),
        machines_only: true,
        ..Entry::app(file, options.clone())
    };
    let entries: Vec<Entry> = args.files.iter().map(entry).collect();
    let client = Client::new(context)?;
    let (registry, mut report) = (Registry::Remote(&client), Report::default());
    let machines = context.block_on(async {
        let server: Identity = client.get(&["server"], &json!({})).await?;
        // Every file is read first, so that one bad file deploys nothing.
        let workload = read(entries, &server, registry).await?;
        for activity in workload.apps().flat_map(|app| &app.activities) {
            registry
                .create_activity(activity, server.arn("activity", &activity.name), &mut report)
                .await?;
        }
        let mut machines = Vec::new();
        for machine in workload.machines() {
            machines.push(registry.deploy(machine, args.publish, &mut report).await?);
        }
        report.ignore(workload.apps().flat_map(|app| &app.ignored));
        Ok(machines)
    })?;
    context.print(&json!({"machines": machines, "report": report}), |_| report.to_string())?;
    Ok(Verdict::Yes)
}

/// Reads the files for this server. A machine gives way to one of its name from another stack.
async fn read(
    entries: Vec<Entry>,
    server: &Identity,
    registry: Registry<'_>,
) -> anyhow::Result<Workload> {
    let mut place = dandori_apps::Options {
        region: Some(server.region.clone()),
        account: Some(server.account.clone()),
        ..dandori_apps::Options::default()
    };
    let mut workload = Workload::examine(entries.clone(), place.clone())?;
    let stack_of = async |name: &str| registry.stack_of(&server.arn("stateMachine", name)).await;
    workload.check()?;
    for machine in workload.machines() {
        let Some(declared) = &machine.declared else { continue };
        let other = stack_of(&machine.name).await?.filter(|other| *other != declared.stack);
        match other {
            Some(other) if declared.is_named => bail!(
                "{} belongs to the stack {other}, and this one is {}. If they are the same, add \
                 --stack {other}; if not, give the machine another name",
                machine.name,
                declared.stack
            ),
            None if declared.is_named => {}
            // A machine that has given way once keeps its longer name.
            None if stack_of(&declared.qualified_name()).await?.is_none() => {}
            _ => _ = place.displaced.insert((declared.stack.clone(), declared.logical_id.clone())),
        }
    }
    if !place.displaced.is_empty() {
        workload = Workload::examine(entries, place)?;
        workload.check()?;
    }
    Ok(workload)
}
