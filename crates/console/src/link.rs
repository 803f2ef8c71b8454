//! The console's addresses. All state is in the query string, so that any view can be shared.
//!
//! Names and ARNs go there too: in a path, browsers would rewrite one such as `..`.

use serde::Serialize;
use serde_json::{Value, json};

pub const WORKFLOWS: &str = "/";
pub const WORKFLOW: &str = "/workflow";
pub const START: &str = "/workflow/start";
pub const EDITOR: &str = "/editor";
pub const PREVIEW: &str = "/editor/preview";
pub const COMPARE: &str = "/editor/compare";
pub const TRY: &str = "/editor/try";
pub const EXECUTIONS: &str = "/executions";
pub const FAILURES: &str = "/failures";
pub const STOP_ALL: &str = "/executions/stop";
pub const REDRIVE_ALL: &str = "/executions/redrive";
pub const EXECUTION: &str = "/execution";
pub const STOP: &str = "/execution/stop";
pub const REDRIVE: &str = "/execution/redrive";
pub const REVISE: &str = "/execution/revise";
pub const ANSWER: &str = "/execution/answer";
pub const MAP_RUN: &str = "/map-run";
pub const REDRIVE_ITEMS: &str = "/map-run/redrive";
pub const JOBS: &str = "/jobs";
pub const AUDIT: &str = "/audit";
pub const SIGN_OUT: &str = "/sign-out";
pub const WORKERS: &str = "/workers";
pub const DATASETS: &str = "/datasets";
pub const DATASET: &str = "/dataset";
pub const FOLDERS: &str = "/folders";
pub const CHANGES: &str = "/changes";
pub const CHECKS: &str = "/checks";
pub const FIT: &str = "/fit";
pub const COST: &str = "/cost";
pub const SQL: &str = "/sql";
pub const BREAKDOWN: &str = "/breakdown";
pub const PINS: &str = "/pins";
pub const UNPIN: &str = "/pins/remove";
pub const SYNC: &str = "/sync";
pub const SYNCS: &str = "/syncs";
pub const STOP_SYNC: &str = "/syncs/stop";
pub const SOURCES: &str = "/sources";
pub const FRESHNESS: &str = "/freshness";
pub const ACCEPT: &str = "/checks/accept";
pub const REFRESH: &str = "/refresh";

/// The page of the machine with this ARN, or of one of its versions or aliases.
pub fn workflow(arn: &str) -> String {
    to(WORKFLOW, &json!({ "arn": arn }))
}

/// An execution's page.
pub fn execution(arn: &str) -> String {
    to(EXECUTION, &json!({ "arn": arn }))
}

/// A Map Run's page.
pub fn map_run(arn: &str) -> String {
    to(MAP_RUN, &json!({ "arn": arn }))
}

/// The table of one source's datasets.
pub fn datasets_of(source: &str) -> String {
    to(DATASETS, &json!({ "source": source }))
}

/// `path`, asked with `request`.
pub(crate) fn to(path: &str, request: &impl Serialize) -> String {
    Address::new(path, request).href()
}

/// A page's address in parts, from which links to its neighbours are made.
#[derive(Clone)]
pub(crate) struct Address<'a> {
    pub path: &'a str,
    pub fields: Vec<(String, String)>,
}

impl<'a> Address<'a> {
    /// Fields that are absent or false are left out, which keeps links short.
    pub fn new(path: &'a str, request: &impl Serialize) -> Self {
        let mut fields = Vec::new();
        let Ok(Value::Object(request)) = serde_json::to_value(request) else {
            return Self { path, fields };
        };
        for (name, value) in request {
            for value in if let Value::Array(values) = value { values } else { vec![value] } {
                match value {
                    Value::Null | Value::Bool(false) => {}
                    Value::String(text) => fields.push((name.clone(), text)),
                    other => fields.push((name.clone(), other.to_string())),
                }
            }
        }
        Self { path, fields }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(field, _)| field == name).map(|(_, value)| value.as_str())
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut address = self.without(&[name]);
        address.fields.push((name.into(), value.to_string()));
        address
    }

    pub fn without(&self, names: &[&str]) -> Self {
        self.keeping(|name| !names.contains(&name))
    }

    /// Another page, with only the fields `names` carried over.
    pub fn carry(&self, path: &'a str, names: &[&str]) -> Self {
        Self { path, ..self.keeping(|name| names.contains(&name)) }
    }

    fn keeping(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self {
            path: self.path,
            fields: self.fields.iter().filter(|(name, _)| keep(name)).cloned().collect(),
        }
    }

    pub fn href(&self) -> String {
        match serde_html_form::to_string(&self.fields) {
            Ok(query) if !query.is_empty() => format!("{}?{query}", self.path),
            _ => self.path.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_was_asked_and_nothing_else() {
        let request = json!({"search": "false", "changed": false, "at": null, "datasets": ["a&b", "c d"], "limit": 5});
        let address = Address::new(FIT, &request);
        assert_eq!(address.href(), "/fit?search=false&datasets=a%26b&datasets=c+d&limit=5");
        assert_eq!(address.carry(SQL, &["limit"]).with("limit", 9).href(), "/sql?limit=9");
    }
}
