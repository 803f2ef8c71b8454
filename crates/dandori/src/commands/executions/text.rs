//! Executions as a terminal shows them.

use std::time::Duration;

use chrono::{DateTime, Local};
use comfy_table::{Table, presets};
use dandori_asl::Payload;
use dandori_catalog::questions::{counted, readable_count};
use dandori_server::rest::map_runs::MapRuns;
use dandori_server::rest::recovery::{Failures, Tally};
use dandori_server::rest::views::{Execution, Executions, Summary};
use serde_json::Value;

use crate::context::{local_time, printable};

pub fn list(page: &Executions) -> String {
    if page.executions.is_empty() {
        return "No executions.".to_owned();
    }
    let mut rows = Vec::new();
    for execution in &page.executions {
        let machine = execution.machine_arn.rsplit(':').next().unwrap_or_default();
        // A Map Run's child is found only by its ARN.
        let name = match execution.map_run_arn {
            Some(_) => execution.arn.clone(),
            None => format!("{machine}:{}", execution.name),
        };
        let status =
            execution.status.clone() + if execution.damage.is_some() { " (damaged)" } else { "" };
        let [state, error] =
            [&execution.ended_in, &execution.error].map(|it| it.clone().unwrap_or_default());
        rows.push([name, status, local_time(execution.started), took(execution), state, error]);
    }
    let has_failures = page.executions.iter().any(|it| it.ended_in.is_some() || it.error.is_some());
    let [state, error] = if has_failures { ["ENDED IN", "ERROR"] } else { ["", ""] };
    table(["EXECUTION", "STATUS", "STARTED", "TOOK", state, error], rows, page.next.is_some())
}

fn table<const N: usize>(header: [&str; N], rows: Vec<[String; N]>, has_more: bool) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header);
    for row in rows {
        table.add_row(row.map(|cell| printable(&cell)));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + if has_more { "\nThere are more: raise --limit." } else { "" }
}

pub fn failures(failures: &Failures) -> String {
    if failures.groups.is_empty() {
        return "No failures.".to_owned();
    }
    let mut rows = Vec::new();
    for group in &failures.groups {
        let [machine, state, error, status] =
            [&group.machine, &group.state, &group.error, &group.status].map(String::clone);
        let last = group.last.map(local_time).unwrap_or_default();
        rows.push([readable_count(group.count), machine, state, error, status, last]);
    }
    table(["COUNT", "MACHINE", "STATE", "ERROR", "STATUS", "LAST"], rows, failures.more)
}

/// How many can be, or were, "stopped" or "redriven", and why the others are not.
pub fn tally(tally: &Tally, participle: &str) -> String {
    let tense = if tally.done { "" } else { "can be " };
    let mut text = format!("{} {tense}{participle}.\n", counted(tally.count, "execution"));
    for skipped in &tally.skipped {
        let (reason, example) = (printable(&skipped.reason), printable(&skipped.example));
        text += &format!(
            "{} left alone: {reason}\n  such as {example}\n",
            readable_count(skipped.count)
        );
    }
    text
}

pub fn map_runs(runs: &MapRuns) -> String {
    let mut text = String::new();
    for run in &runs.map_runs {
        let (arn, succeeded) = (printable(&run.arn), run.items.succeeded);
        let rest = counted(run.items.total() - succeeded, "item");
        let fate = if run.status == "RUNNING" { "running again" } else { "did not" };
        text += &format!("{arn}\n{} succeeded, {rest} {fate}.\n", counted(succeeded, "item"));
    }
    text
}

pub fn detail(execution: &Execution) -> String {
    let summary = &execution.summary;
    let text = |payload: &Payload| payload.text().to_owned();
    let rows = [
        ("ARN", Some(summary.arn.clone())),
        ("Status", Some(summary.status.clone())),
        ("Damage", summary.damage.clone()),
        ("Started", Some(local_time(summary.started))),
        ("Took", summary.stopped.map(|_| took(summary))),
        ("Version", summary.version_arn.clone()),
        ("Map Run", summary.map_run_arn.clone()),
        ("Parent", summary.parent_arn.clone()),
        ("Redrives", (summary.redrive_count > 0).then(|| summary.redrive_count.to_string())),
        ("Events", Some(execution.event_count.to_string())),
        ("Input", execution.input.as_ref().map(text)),
        ("Output", execution.output.as_ref().map(text)),
        ("Ended in", summary.ended_in.clone()),
        ("Error", summary.error.clone()),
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
    let mut about: Vec<&str> = ["name", "resource", "mapRunArn", "error", "cause"]
        .into_iter()
        .filter_map(member)
        .collect();
    if let Some(revision) = member("revisionId") {
        about.extend(["under a new definition", revision]);
    }
    let line = format!(
        "{:>5}  {}  {:28}{}",
        event["id"].as_u64().unwrap_or_default(),
        time.with_timezone(&Local).format("%H:%M:%S%.3f"),
        event["type"].as_str().unwrap_or_default(),
        about.join(": "),
    );
    printable(line.trim_end()) + "\n"
}

fn took(execution: &Summary) -> String {
    let elapsed = execution.stopped.and_then(|stopped| (stopped - execution.started).to_std().ok());
    match elapsed {
        Some(time) if time.as_secs() < 60 => format!("{:.3}s", time.as_secs_f64()),
        Some(time) => humantime::format_duration(Duration::from_secs(time.as_secs())).to_string(),
        None => String::new(),
    }
}
