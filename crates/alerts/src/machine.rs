//! Starts a state machine for an event, unless that machine has led to the event.

use std::collections::BTreeSet;

use dandori_engine::triggers::Trigger;
use dandori_engine::{Engine, Result};
use serde_json::Value;

use crate::Receivers;
use crate::event::{self, machine_name, unless_gone};

/// The field of an event that lists the notified machines which led to it. It is absent if none did.
pub(crate) const CAUSED_BY: &str = "caused-by";

/// Starts the event's execution, unless it exists.
pub(crate) async fn start(engine: &Engine, machine: &str, event: Value) -> Result<()> {
    let trigger = Trigger::new(engine.clone(), "notification", machine, None, "");
    let id = event["id"].as_str().unwrap_or_default().to_owned();
    trigger.start(&id, event).await
}

/// The machines in an event's [`CAUSED_BY`].
pub(crate) fn causes_in(event: &Value) -> impl Iterator<Item = String> {
    event[CAUSED_BY].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned)
}

/// The notified machines that led to an event: those of its execution and of the executions above
/// that, those that redrove any of them, and those that led to the event which started the topmost.
pub(crate) async fn causes(
    engine: &Engine,
    receivers: &Receivers,
    event: &Value,
) -> Result<BTreeSet<String>> {
    let own = event::field(event, "stateMachineArn").map(machine_name);
    let mut machines = BTreeSet::from_iter(own.map(str::to_owned));
    let (mut next, mut visited) = (event::execution(engine, event).await?, BTreeSet::new());
    while let Some(execution) = next {
        let summary = execution.summary;
        let machine = machine_name(&summary.machine_arn);
        machines.insert(machine.to_owned());
        if let Some(input) = execution.input.filter(|_| receivers.has_machine(machine)) {
            machines.extend(causes_in(input.value()));
        }
        if summary.redrive_count > 0 {
            machines.extend(redriver(engine, &summary.arn, event).await?);
        }
        let above = match summary.map_run_arn {
            Some(run) => unless_gone(engine.map_run(&run).await)?.map(|run| run.execution_arn),
            None => summary.parent_arn,
        };
        // A deleted parent's name may have been taken by one of its descendants.
        let Some(above) = above.filter(|arn| visited.insert(arn.clone())) else { break };
        next = unless_gone(engine.outcome(&above).await)?;
    }
    machines.retain(|machine| receivers.has_machine(machine));
    Ok(machines)
}

/// The machine that made an execution's last redrive before an event, if a workflow made it.
async fn redriver(engine: &Engine, arn: &str, event: &Value) -> Result<Option<String>> {
    let ended = event["detail"]["stopDate"].as_i64().unwrap_or(i64::MAX);
    let (entries, _) = unless_gone(engine.audit_of(arn).await)?.unwrap_or_default();
    let last = entries.iter().rfind(|it| it.action == "RedriveExecution" && it.at.0 <= ended);
    let workflow = last.and_then(|entry| entry.who.strip_prefix("workflow:"));
    Ok(workflow.map(|name| machine_name(name).to_owned()))
}
