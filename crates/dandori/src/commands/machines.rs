//! `dandori machines`.

use anyhow::ensure;
use dandori_server::rest::views::{Executions, Machine, Machines};
use serde_json::{Value, json};

use crate::Verdict;
use crate::client::Client;
use crate::context::{self, Context, printable};

const EXAMPLES: &str = "\
Examples:
  dandori machines list
  dandori machines show orders:3        Version 3, with its definition
  dandori machines delete orders";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List state machines by name
    List,
    /// Show a machine with its definition
    Show {
        /// A name or an ARN, perhaps with :VERSION
        machine: String,
    },
    /// Delete a machine, with its executions
    Delete {
        /// A name or an ARN
        machine: String,
    },
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<Verdict> {
    let client = Client::new(context)?;
    context.block_on(async {
        match args.action {
            Action::List => {
                let machines = list(&client).await?;
                context.print(&json!({"machines": machines}), |_| table(&machines))
            }
            Action::Show { machine } => {
                context.print(&client.get(&["machines", &machine], &json!({})).await?, detail)
            }
            Action::Delete { machine } => {
                // Asking first turns a misspelt name into an error, which the API does not.
                let found: Machine = client.get(&["machines", &machine], &json!({})).await?;
                ensure!(
                    [&found.name, &found.arn].contains(&&machine),
                    "{machine} is a version or an alias; to delete the whole machine, name {}",
                    found.name
                );
                delete(&client, &found.arn).await?;
                context.print(&json!({"arn": found.arn}), |_| {
                    format!("deleted {}", printable(&found.arn))
                })
            }
        }
    })?;
    Ok(Verdict::Yes)
}

/// The API alone would wait for each running execution's next transition, which may never come.
async fn delete(client: &Client, arn: &str) -> anyhow::Result<()> {
    let query = json!({"machine": arn, "status": "running"});
    loop {
        let running: Executions = client.get(&["executions"], &query).await?;
        for execution in &running.executions {
            let _: Value = client.post(&["executions", &execution.arn, "stop"], &json!({})).await?;
        }
        let _: Value = client.call("DeleteStateMachine", &json!({"stateMachineArn": arn})).await?;
        if running.next.is_none() {
            return Ok(());
        }
    }
}

async fn list(client: &Client) -> anyhow::Result<Vec<Machine>> {
    let (mut machines, mut query) = (Vec::new(), json!({"limit": 1000}));
    loop {
        let page: Machines = client.get(&["machines"], &query).await?;
        machines.extend(page.machines);
        let Some(cursor) = page.next else { return Ok(machines) };
        query["cursor"] = cursor.into();
    }
}

fn kind(machine: &Machine) -> &'static str {
    if machine.express { "Express" } else { "Standard" }
}

fn table(machines: &[Machine]) -> String {
    if machines.is_empty() {
        return "No state machines.".to_owned();
    }
    let row = |it: &Machine| [it.name.clone(), kind(it).to_owned(), it.arn.clone()];
    context::table(["MACHINE", "TYPE", "ARN"], machines.iter().map(row))
}

fn detail(machine: &Machine) -> String {
    let definition = format!("{:#}", machine.definition.as_ref().unwrap_or(&Value::Null));
    let definition: Vec<String> = definition.lines().map(printable).collect();
    let (arn, created) = (printable(&machine.arn), machine.created.format("%F %T UTC"));
    format!(
        "ARN      {arn}\nType     {}\nCreated  {created}\n\n{}",
        kind(machine),
        definition.join("\n")
    )
}
