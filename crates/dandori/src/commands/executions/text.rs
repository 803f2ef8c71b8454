//! Executions as a terminal shows them.

use std::time::Duration;

use chrono::{DateTime, Local, Utc};
use comfy_table::{Table, presets};
use dandori_asl::Payload;
use dandori_server::rest::views::{Execution, Executions, Summary};
use serde_json::Value;

use crate::context::printable;

pub fn list(page: &Executions) -> String {
    if page.executions.is_empty() {
        return "No executions.".to_owned();
    }
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(["EXECUTION", "STATUS", "STARTED", "TOOK"]);
    for execution in &page.executions {
        let machine = execution.machine_arn.rsplit(':').next().unwrap_or_default();
        // A Map Run's child is found only by its ARN.
        let name = match execution.map_run_arn {
            Some(_) => execution.arn.clone(),
            None => format!("{machine}:{}", execution.name),
        };
        let status =
            execution.status.clone() + if execution.damage.is_some() { " (damaged)" } else { "" };
        let cells = [name, status, local(execution.started), took(execution)];
        table.add_row(cells.map(|cell| printable(&cell)));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    let more = if page.next.is_some() { "\nThere are more: raise --limit." } else { "" };
    table.trim_fmt() + more
}

pub fn detail(execution: &Execution) -> String {
    let summary = &execution.summary;
    let text = |payload: &Payload| payload.text().to_owned();
    let rows = [
        ("ARN", Some(summary.arn.clone())),
        ("Status", Some(summary.status.clone())),
        ("Damage", summary.damage.clone()),
        ("Started", Some(local(summary.started))),
        ("Took", summary.stopped.map(|_| took(summary))),
        ("Version", summary.version_arn.clone()),
        ("Map Run", summary.map_run_arn.clone()),
        ("Parent", summary.parent_arn.clone()),
        ("Redrives", (summary.redrive_count > 0).then(|| summary.redrive_count.to_string())),
        ("Events", Some(execution.event_count.to_string())),
        ("Input", execution.input.as_ref().map(text)),
        ("Output", execution.output.as_ref().map(text)),
        ("Error", execution.error.clone()),
        ("Cause", execution.cause.clone()),
    ];
    let line =
        |(label, value): (&str, Option<String>)| Some(format!("{label:9}{}\n", printable(&value?)));
    rows.into_iter().filter_map(line).collect()
}

/// The output alone, for the next command of a pipe, or else what went wrong.
pub fn outcome(execution: &Execution) -> String {
    match &execution.output {
        Some(output) => output.text().to_owned(),
        None => detail(execution),
    }
}

/// One line: id, time, type, and what the event is about.
pub fn event(event: &Value) -> String {
    let milliseconds = (event["timestamp"].as_f64().unwrap_or_default() * 1000.0).round() as i64;
    let time = DateTime::from_timestamp_millis(milliseconds).unwrap_or_default();
    let details = event.as_object().into_iter().flatten().find(|(key, _)| key.ends_with("Details"));
    let member = |name: &str| details?.1[name].as_str();
    let about: Vec<&str> = ["name", "resource", "mapRunArn", "error", "cause"]
        .into_iter()
        .filter_map(member)
        .collect();
    let line = format!(
        "{:>5}  {}  {:28}{}",
        event["id"].as_u64().unwrap_or_default(),
        time.with_timezone(&Local).format("%H:%M:%S%.3f"),
        event["type"].as_str().unwrap_or_default(),
        about.join(": "),
    );
    printable(line.trim_end()) + "\n"
}

pub fn local(time: DateTime<Utc>) -> String {
    time.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string()
}

fn took(execution: &Summary) -> String {
    let elapsed = execution.stopped.and_then(|stopped| (stopped - execution.started).to_std().ok());
    match elapsed {
        Some(time) if time.as_secs() < 60 => format!("{:.3}s", time.as_secs_f64()),
        Some(time) => humantime::format_duration(Duration::from_secs(time.as_secs())).to_string(),
        None => String::new(),
    }
}
