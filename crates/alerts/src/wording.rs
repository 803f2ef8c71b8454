//! An event as a sentence and a link, in the markup of Slack's `text`.

use dandori_catalog::questions::{counted, readable_count};
use dandori_console::link;
use serde_json::Value;

use crate::event::{self, field, machine_name};

/// How much of a cause, and how many of a summary's groups, a message shows.
const CAUSE_CHARS: usize = 300;
const GROUPS: usize = 5;

/// The `text` and the `link` of an event, for the console at the URL `console`.
pub(crate) fn message(event: &Value, console: &str) -> (String, String) {
    let (sentence, path) = match event["detail-type"].as_str() {
        Some(event::SUMMARY) => (summary(&event["detail"]), link::WORKFLOWS.to_owned()),
        Some(event::FINDING) => (finding(event), link::CHECKS.to_owned()),
        _ => (execution(event), link::execution(field(event, "executionArn").unwrap_or_default())),
    };
    let link = format!("{}{path}", console.trim_end_matches('/'));
    (format!("{}\n<{}|Open in Dandori>", escape(&sentence), escape(&link)), link)
}

/// Keeps users' text from becoming a link or a mention.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn execution(event: &Value) -> String {
    let text = |name| field(event, name).unwrap_or_default();
    let (name, machine) = (text("name"), machine_name(text("stateMachineArn")));
    let outcome = outcome(&event["detail"]);
    match field(event, "cause").map(gist).filter(|cause| !cause.is_empty()) {
        Some(cause) => format!("Execution {name} of {machine} {outcome}: {cause}"),
        None => format!("Execution {name} of {machine} {outcome}."),
    }
}

/// Such as `failed with Boom`, from an execution's detail or a summary's group.
fn outcome(detail: &Value) -> String {
    let verb = match detail["status"].as_str() {
        Some("SUCCEEDED") => "succeeded",
        Some("TIMED_OUT") => return "timed out".to_owned(),
        Some("ABORTED") => "got stopped",
        _ => "failed",
    };
    detail["error"].as_str().map_or(verb.to_owned(), |error| format!("{verb} with {error}"))
}

/// The start of a cause, on one line. A function's cause is a document, whose message says the most.
fn gist(cause: &str) -> String {
    let document: Value = serde_json::from_str(cause).unwrap_or_default();
    let cause = document["errorMessage"].as_str().unwrap_or(cause);
    let line = Vec::from_iter(cause.split_whitespace()).join(" ");
    let more = if line.chars().nth(CAUSE_CHARS).is_some() { "…" } else { "" };
    format!("{line:.CAUSE_CHARS$}{more}")
}

fn finding(event: &Value) -> String {
    let text = |name| field(event, name).unwrap_or_default();
    let owner = field(event, "owner").map(|owner| format!(" (owner: {owner})")).unwrap_or_default();
    let what = format!("{} {}", text("prefix"), text("message"));
    format!("New problem in {}{owner}: {}", place(&event["detail"]), what.trim())
}

/// The dataset of a finding or of a summary's group, or else its source.
fn place(detail: &Value) -> &str {
    detail["dataset"].as_str().or(detail["source"].as_str()).unwrap_or_default()
}

fn summary(detail: &Value) -> String {
    let mut left = detail["count"].as_u64().unwrap_or_default();
    let mut lines = vec![format!("A summary of {}:", counted(left, "event"))];
    for group in detail["groups"].as_array().into_iter().flatten().take(GROUPS) {
        let count = group["count"].as_u64().unwrap_or_default();
        left = left.saturating_sub(count);
        lines.push(match group["machine"].as_str() {
            Some(machine) => {
                format!("• {} of {machine} {}", counted(count, "execution"), outcome(group))
            }
            None => {
                let rule = group["rule"].as_str().unwrap_or_default();
                format!("• {} in {} ({rule})", counted(count, "new problem"), place(group))
            }
        });
    }
    if left > 0 {
        lines.push(format!("• and {} more", readable_count(left)));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cause_is_shown_by_its_message_and_stays_text() {
        let cause = json!({"errorMessage": "no\n<!channel> & more", "stackTrace": ["…"]});
        let detail = json!({
            "executionArn": "arn:x", "stateMachineArn": "arn:orders", "name": "4711",
            "status": "FAILED", "error": "Boom", "cause": cause.to_string(),
        });
        let (text, link) = message(&json!({"detail": detail}), "https://flows.test/");
        assert_eq!(link, "https://flows.test/execution?arn=arn%3Ax");
        let sentence = "Execution 4711 of orders failed with Boom: no &lt;!channel&gt; &amp; more";
        assert_eq!(text, format!("{sentence}\n<{link}|Open in Dandori>"));
    }

    #[test]
    fn a_summary_accounts_for_every_event() {
        let groups = json!([
            {"machine": "orders", "status": "TIMED_OUT", "count": 1200},
            {"source": "lake", "dataset": null, "rule": "stale", "count": 1},
        ]);
        assert_eq!(
            summary(&json!({"count": 1204, "groups": groups})),
            "A summary of 1,204 events:\n• 1,200 executions of orders timed out\n\
             • 1 new problem in lake (stale)\n• and 3 more"
        );
    }
}
