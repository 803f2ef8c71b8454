//! The right that each operation and each route requires. Whatever is not here is refused.
//!
//! A rule says nothing of scopes. The engine that a route is given keeps within the caller's.

use dandori_catalog::questions::{Question, Visitor, visit_all};
use dandori_console::link;
use http::Method;

use super::Right::{self, Administer, Answer, Anyone, Operate, Read, Work};

/// What a request needs, and what the audit trail calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rule {
    pub action: &'static str,
    pub right: Right,
}

/// Step Functions' operations, the most frequent first.
const OPERATIONS: &[(&str, Right)] = &[
    ("StartExecution", Operate),
    ("StartSyncExecution", Operate),
    ("DescribeExecution", Read),
    ("GetActivityTask", Work),
    ("SendTaskSuccess", Answer),
    ("SendTaskFailure", Answer),
    ("SendTaskHeartbeat", Answer),
    ("StopExecution", Operate),
    ("RedriveExecution", Operate),
    ("ListExecutions", Read),
    ("GetExecutionHistory", Read),
    ("CreateStateMachine", Administer),
    ("UpdateStateMachine", Administer),
    ("DeleteStateMachine", Administer),
    ("DescribeStateMachine", Read),
    ("DescribeStateMachineForExecution", Read),
    ("ListStateMachines", Read),
    ("ValidateStateMachineDefinition", Read),
    // It calls whatever a deployed state could.
    ("TestState", Administer),
    ("PublishStateMachineVersion", Administer),
    ("DeleteStateMachineVersion", Administer),
    ("ListStateMachineVersions", Read),
    ("CreateStateMachineAlias", Administer),
    ("UpdateStateMachineAlias", Administer),
    ("DeleteStateMachineAlias", Administer),
    ("DescribeStateMachineAlias", Read),
    ("ListStateMachineAliases", Read),
    ("CreateActivity", Administer),
    ("DeleteActivity", Administer),
    ("DescribeActivity", Anyone),
    ("ListActivities", Read),
    ("DescribeMapRun", Read),
    ("ListMapRuns", Read),
    ("UpdateMapRun", Operate),
    ("TagResource", Administer),
    ("UntagResource", Administer),
    ("ListTagsForResource", Read),
];

/// A method, a path as the router has it, an action and a right.
#[rustfmt::skip]
const ROUTES: &[(&str, &str, &str, Right)] = &[
    ("POST", "/api/v1/machines/{machine}/run", "StartSyncExecution", Operate),
    ("POST", "/api/v1/machines/{machine}/executions", "StartExecution", Operate),
    ("GET", "/api/v1/machines", "ListStateMachines", Read),
    ("POST", "/api/v1/machines", "DeployStateMachine", Administer),
    ("GET", "/api/v1/machines/{machine}", "DescribeStateMachine", Read),
    ("DELETE", "/api/v1/machines/{machine}", "DeleteStateMachine", Administer),

    ("GET", "/api/v1/executions", "ListExecutions", Read),
    ("GET", "/api/v1/executions/{arn}", "DescribeExecution", Read),
    ("GET", "/api/v1/executions/{arn}/history", "GetExecutionHistory", Read),
    ("GET", "/api/v1/executions/{arn}/graph", "GetExecutionHistory", Read),
    ("GET", "/api/v1/executions/{arn}/definition", "DescribeStateMachineForExecution", Read),
    ("GET", "/api/v1/executions/{arn}/audit", "DescribeExecution", Read),
    ("POST", "/api/v1/executions/{arn}/stop", "StopExecution", Operate),
    ("POST", "/api/v1/executions/{arn}/redrive", "RedriveExecution", Operate),
    ("GET", "/api/v1/failures", "ListExecutions", Read),
    ("POST", "/api/v1/executions/stop", "StopExecution", Operate),
    ("POST", "/api/v1/executions/redrive", "RedriveExecution", Operate),

    ("GET", "/api/v1/executions/{arn}/map-runs", "ListMapRuns", Read),
    ("GET", "/api/v1/jobs", "ListJobs", Read),
    ("GET", "/api/v1/map-runs/{*arn}", "DescribeMapRun", Read),
    ("PATCH", "/api/v1/map-runs/{*arn}", "UpdateMapRun", Operate),
    ("POST", "/api/v1/map-runs/redrive", "RerunFailedItems", Operate),
    ("GET", "/api/v1/workers", "ListWorkers", Read),
    ("POST", "/api/v1/workers", "JoinAsWorker", Work),

    ("GET", "/api/v1/audit", "ReadAudit", Administer),
    ("GET", "/api/v1/server", "DescribeServer", Anyone),
    ("GET", "/api/v1/openapi.json", "DescribeServer", Anyone),
    ("GET", "/metrics", "ReadMetrics", Read),

    ("GET", link::WORKFLOWS, "ListStateMachines", Read),
    ("GET", link::WORKFLOW, "DescribeStateMachine", Read),
    ("POST", link::START, "StartExecution", Operate),
    ("GET", link::EDITOR, "DescribeStateMachine", Read),
    ("POST", link::EDITOR, "DeployStateMachine", Administer),
    ("POST", link::COMPARE, "DescribeStateMachine", Read),
    ("POST", link::TRY, "TestState", Administer),
    ("POST", link::PREVIEW, "ValidateStateMachineDefinition", Read),

    ("GET", link::JOBS, "ListJobs", Read),
    ("GET", link::EXECUTIONS, "ListExecutions", Read),
    ("GET", link::EXECUTION, "DescribeExecution", Read),
    ("POST", link::STOP, "StopExecution", Operate),
    ("POST", link::REDRIVE, "RedriveExecution", Operate),
    ("POST", link::ANSWER, "AnswerTask", Operate),
    ("GET", link::MAP_RUN, "DescribeMapRun", Read),
    ("POST", link::MAP_RUN, "UpdateMapRun", Operate),
    ("GET", link::FAILURES, "ListExecutions", Read),
    ("GET", link::STOP_ALL, "ListExecutions", Read),
    ("POST", link::STOP_ALL, "StopExecution", Operate),
    ("GET", link::REDRIVE_ALL, "ListExecutions", Read),
    ("POST", link::REDRIVE_ALL, "RedriveExecution", Operate),
    ("POST", link::REVISE, "RedriveExecution", Operate),
    ("POST", link::REDRIVE_ITEMS, "RerunFailedItems", Operate),
    ("GET", link::WORKERS, "ListWorkers", Read),

    ("GET", link::AUDIT, "ReadAudit", Administer),
    ("POST", link::SIGN_OUT, "SignOut", Anyone),

    ("GET", link::DATASETS, READ_CATALOG, Read),
    ("GET", link::DATASET, READ_CATALOG, Read),
    ("GET", link::FOLDERS, READ_CATALOG, Read),
    ("GET", link::CHANGES, READ_CATALOG, Read),
    ("GET", link::CHECKS, READ_CATALOG, Read),
    ("GET", link::FIT, READ_CATALOG, Read),
    ("GET", link::COST, READ_CATALOG, Read),
    ("GET", link::SQL, READ_CATALOG, Read),
    ("GET", link::FRESHNESS, READ_CATALOG, Read),
    ("GET", link::BREAKDOWN, READ_CATALOG, Read),
    ("GET", link::PINS, READ_CATALOG, Read),
    ("GET", link::SYNCS, READ_CATALOG, Read),
    ("GET", link::SOURCES, READ_CATALOG, Read),
    // A plan looks into the server's folders.
    ("GET", link::SYNC, "PlanSync", Administer),
    ("POST", link::SYNC, CHANGE_CATALOG, Administer),
    ("POST", link::DATASET, CHANGE_CATALOG, Administer),
    ("POST", link::SOURCES, CHANGE_CATALOG, Administer),
    ("POST", link::UNPIN, CHANGE_CATALOG, Administer),
    ("POST", link::PINS, CHANGE_CATALOG, Operate),
    ("POST", link::STOP_SYNC, CHANGE_CATALOG, Operate),
    ("POST", link::ACCEPT, CHANGE_CATALOG, Operate),
    ("POST", link::REFRESH, CHANGE_CATALOG, Operate),
];

const READ_CATALOG: &str = "ReadCatalog";
const CHANGE_CATALOG: &str = "ChangeCatalog";
/// The questions that change the catalog and that an operator may ask. The others take an admin.
const OPERATORS_QUESTIONS: [&str; 4] = ["refresh", "accept", "pin", "stop-sync"];

impl Rule {
    pub fn of_operation(name: &str) -> Option<Self> {
        let &(action, right) = OPERATIONS.iter().find(|(known, _)| *known == name)?;
        Some(Self { action, right })
    }

    /// `path` is the router's own, with its `{placeholders}`.
    pub fn of_route(method: &Method, path: &str) -> Option<Self> {
        let method = if method == Method::HEAD { "GET" } else { method.as_str() };
        if let Some(&(.., action, right)) = ROUTES.iter().find(|it| (it.0, it.1) == (method, path))
        {
            return Some(Self { action, right });
        }
        if let Some(name) = path.strip_prefix("/api/v1/catalog/") {
            return Self::of_question(name.trim_end_matches(".csv"));
        }
        path.starts_with("/assets/").then_some(Self { action: "DescribeServer", right: Anyone })
    }

    /// Whether any method has a rule at this path.
    pub fn knows_path(path: &str) -> bool {
        ROUTES.iter().any(|(_, known, ..)| *known == path)
            || Self::of_route(&Method::GET, path).is_some()
    }

    fn of_question(name: &str) -> Option<Self> {
        struct Find<'a>(&'a str, Option<Rule>);

        impl Visitor for Find<'_> {
            fn visit<Q: Question>(&mut self) {
                let (action, right) = match Q::WRITES {
                    false => (READ_CATALOG, Read),
                    true if OPERATORS_QUESTIONS.contains(&Q::NAME) => (CHANGE_CATALOG, Operate),
                    true => (CHANGE_CATALOG, Administer),
                };
                if Q::NAME == self.0 {
                    self.1 = Some(Rule { action, right });
                }
            }
        }

        let mut find = Find(name, None);
        visit_all(&mut find);
        find.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A router tells its paths only when it is printed for debugging.
    fn routed_paths() -> Vec<String> {
        let printed = format!("{:?}", crate::routes::routes());
        let quoted = printed.split('"').skip(1).step_by(2);
        let paths = quoted.filter(|text| text.starts_with('/') && !text.contains("__private"));
        // These two are where the fallbacks are.
        paths.filter(|path| !["/api/v1", "/api/v1/"].contains(path)).map(str::to_owned).collect()
    }

    #[test]
    fn every_operation_and_route_has_a_rule() {
        for operation in crate::protocol::OPERATIONS {
            assert!(Rule::of_operation(operation).is_some(), "{operation} has no rule");
        }
        for path in routed_paths() {
            assert!(Rule::knows_path(&path), "{path} has no rule");
        }
    }

    #[test]
    fn every_rule_has_a_route() {
        let paths = routed_paths();
        for (_, path, ..) in ROUTES {
            assert!(paths.iter().any(|routed| routed == path), "nothing is routed at {path}");
        }
    }
}
