//! The filter that every interface chooses executions with.

use std::str::FromStr;

use chrono::{DateTime, Utc};
use dandori_catalog::questions::When;
use dandori_engine::{ExecutionQuery, PageRequest, Scope, Status};
use dandori_interpreter::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Error;
use crate::App;
use crate::app::machine_arn;

/// A time such as `2026-06-01T01:00:00Z`, a day in UTC, or a span such as `2h` before now.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String)]
pub struct Moment(When);

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            // Those two are about the catalog's snapshots.
            Ok(When::Latest | When::Previous) | Err(_) => Err(format!(
                "{text:?} is not a time such as 2h, 2026-06-01 or 2026-06-01T01:00:00Z"
            )),
            Ok(when) => Ok(Self(when)),
        }
    }
}

impl TryFrom<String> for Moment {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Which executions are meant. By default: those of every machine, without Map Runs' children.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams, ToSchema)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// A machine's name or ARN.
    pub machine: Option<String>,
    /// A Map Run's ARN.
    pub map_run: Option<String>,
    /// The ARN of the execution that started them.
    pub parent: Option<String>,
    pub status: Option<String>,
    /// The start of their names.
    pub name: Option<String>,
    /// Text in their input, output, error or cause, in any case.
    pub search: Option<String>,
    /// The state that they ended in without success.
    pub state: Option<String>,
    /// The error that they ended with.
    pub error: Option<String>,
    /// Started at or after this time: a timestamp, a day in UTC, or a span such as `2h` ago.
    #[param(value_type = Option<String>)]
    pub since: Option<Moment>,
    /// Started at or before this time.
    #[param(value_type = Option<String>)]
    pub until: Option<Moment>,
    /// Ended at or after this time.
    #[param(value_type = Option<String>)]
    pub ended_since: Option<Moment>,
    /// In a listing at most 1,000, and by default 100. A stop or a redrive takes all by default.
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

impl Filter {
    /// The engine's form of it. A span such as `2h` counts back from `now`.
    pub(crate) async fn query(self, app: &App, now: Timestamp) -> Result<ExecutionQuery, Error> {
        let scope = match (self.machine, self.map_run, self.parent) {
            (None, None, None) => Scope::All,
            (Some(machine), None, None) => {
                let arn = machine_arn(app, machine);
                app.engine.machine(&arn).await?;
                Scope::Machine(arn)
            }
            (None, Some(arn), None) => Scope::MapRun(arn),
            (None, None, Some(arn)) => Scope::ChildrenOf(arn),
            _ => return Err(Error::invalid("give only one of machine, map_run and parent")),
        };
        let unknown = || {
            let statuses = Status::ALL.map(Status::as_str).join(", ");
            Error::invalid(format!("status is one of {statuses}"))
        };
        let status =
            self.status.map(|text| Status::parse(&text.replace('-', "_")).ok_or_else(unknown));
        let (now, instant) =
            (now.to_datetime(), |at: DateTime<Utc>| Timestamp(at.timestamp_millis()));
        let start = |Moment(when)| when.start(now).map(instant);
        Ok(ExecutionQuery {
            scope,
            status: status.transpose()?,
            name_prefix: self.name,
            since: self.since.and_then(start),
            until: self.until.and_then(|Moment(when)| when.end(now)).map(instant),
            ended_since: self.ended_since.and_then(start),
            redriven: None,
            state: self.state,
            error: self.error,
            search: self.search,
            page: PageRequest { size: self.limit, cursor: self.cursor },
        })
    }
}
