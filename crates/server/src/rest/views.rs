//! REST's requests and answers about workflows, which the command line shares.

use std::time::Duration;

use chrono::{DateTime, Utc};
use dandori_asl::Payload;
use dandori_engine::{ExecutionDetail, ExecutionSummary, Status};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

pub use super::filter::{Filter, Moment};

/// A state machine.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Machine {
    pub name: String,
    pub arn: String,
    pub express: bool,
    pub created: DateTime<Utc>,
    /// Left out of listings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<Value>,
}

/// A page of machines.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Machines {
    pub machines: Vec<Machine>,
    /// The `cursor` of the next page.
    pub next: Option<String>,
}

/// A machine to create, or to update if its name is taken.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Deploy {
    pub name: String,
    #[schema(value_type = Object)]
    pub definition: Box<RawValue>,
    /// By default the machine's type stays as it is, and a new one is Standard.
    pub express: Option<bool>,
    /// By default the machine's role stays as it is.
    pub role_arn: Option<String>,
    /// Also publish it as a version.
    #[serde(default)]
    pub publish: bool,
}

/// The outcome of a [`Deploy`].
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Deployed {
    pub name: String,
    pub arn: String,
    /// Whether there was no machine of this name.
    pub created: bool,
    /// False if the machine already had this definition.
    pub changed: bool,
    pub version_arn: Option<String>,
}

/// The region and account that a server's ARNs have.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub region: String,
    pub account: String,
}

impl Identity {
    /// The ARN of a `stateMachine` or an `activity` there.
    pub fn arn(&self, kind: &str, name: &str) -> String {
        format!("arn:aws:states:{}:{}:{kind}:{name}", self.region, self.account)
    }
}

/// An execution to start.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// By default a UUID.
    pub name: Option<String>,
    /// By default `{}`.
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub input: Option<Box<RawValue>>,
    /// Answer with the execution once it has ended, or after this many seconds: at most 300.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub wait: Option<Patience>,
}

/// How long a request waits for an execution to end. It is written in seconds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Patience(pub Duration);

impl Patience {
    /// As long as an Express execution may take.
    const MOST: Duration = Duration::from_secs(300);
}

impl TryFrom<f64> for Patience {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        match Duration::try_from_secs_f64(seconds) {
            Ok(patience) if patience <= Self::MOST => Ok(Self(patience)),
            _ => Err(format!(
                "one request waits from 0 to {} seconds; ask again to wait longer",
                Self::MOST.as_secs()
            )),
        }
    }
}

impl From<Patience> for f64 {
    fn from(patience: Patience) -> Self {
        patience.0.as_secs_f64()
    }
}

/// When to show an execution.
#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// Answer once it has ended, or after this many seconds: at most 300. By default at once.
    #[param(value_type = Option<f64>)]
    pub wait: Option<Patience>,
}

/// The answer to a [`Start`].
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Started {
    /// With `wait`.
    Awaited(Box<Execution>),
    /// Without `wait`.
    Accepted(Changed),
}

/// `null` is a payload like any other.
fn even_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

/// A payload's own text, since its parsed form has passed its numbers through a double.
fn as_written<S: Serializer>(payload: &Option<Payload>, to: S) -> Result<S::Ok, S::Error> {
    let raw = payload.as_ref().map(|payload| serde_json::from_str::<&RawValue>(payload.text()));
    raw.transpose().map_err(serde::ser::Error::custom)?.serialize(to)
}

/// An execution that was started, stopped or redriven, and when.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Changed {
    pub arn: String,
    pub at: DateTime<Utc>,
}

/// Why an execution is stopped.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    pub error: Option<String>,
    pub cause: Option<String>,
}

/// How to redrive.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Redrive {
    /// Go on under the machine's current definition, if the states that it stands in still fit.
    #[serde(default)]
    pub current_definition: bool,
}

/// An execution as listings show it.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub arn: String,
    pub name: String,
    pub machine_arn: String,
    pub version_arn: Option<String>,
    pub alias_arn: Option<String>,
    pub express: bool,
    /// `RUNNING`, `SUCCEEDED`, `FAILED`, `TIMED_OUT`, `ABORTED` or `PENDING_REDRIVE`.
    pub status: String,
    pub started: DateTime<Utc>,
    pub stopped: Option<DateTime<Utc>>,
    pub redrive_count: u32,
    /// The Map Run whose child it is.
    pub map_run_arn: Option<String>,
    /// The execution whose Task started it.
    pub parent_arn: Option<String>,
    /// If it did not succeed: the innermost state that failed, or that it was stopped in.
    pub ended_in: Option<String>,
    /// The error that it ended with. Listings cut it at 256 characters.
    pub error: Option<String>,
    /// Why some of what is stored of it cannot be read. A running one is set aside until it can.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub damage: Option<String>,
}

impl Summary {
    /// Whether it has yet to end.
    pub fn is_running(&self) -> bool {
        self.status == Status::Running.as_str()
    }
}

impl From<ExecutionSummary> for Summary {
    fn from(execution: ExecutionSummary) -> Self {
        Self {
            arn: execution.arn,
            name: execution.name,
            machine_arn: execution.machine_arn,
            version_arn: execution.version_arn,
            alias_arn: execution.alias_arn,
            express: execution.express,
            status: execution.status.as_str().to_owned(),
            started: execution.started.to_datetime(),
            stopped: execution.stopped.map(|time| time.to_datetime()),
            redrive_count: execution.redrive_count,
            map_run_arn: execution.map_run_arn,
            parent_arn: execution.parent_arn,
            ended_in: execution.ended_in,
            error: execution.error,
            damage: execution.damage,
        }
    }
}

/// An execution in full.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Execution {
    #[serde(flatten)]
    pub summary: Summary,
    /// Left out only if it is damaged.
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "as_written")]
    #[schema(value_type = Option<Value>)]
    pub input: Option<Payload>,
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "as_written")]
    #[schema(value_type = Option<Value>)]
    pub output: Option<Payload>,
    pub cause: Option<String>,
    pub event_count: u64,
    pub redrivable: bool,
}

impl From<ExecutionDetail> for Execution {
    fn from(execution: ExecutionDetail) -> Self {
        let failure = execution.failure.unwrap_or_default();
        Self {
            summary: Summary { error: failure.error, ..execution.summary.into() },
            input: execution.input,
            output: execution.output,
            cause: failure.cause,
            event_count: execution.event_count,
            redrivable: execution.not_redrivable.is_none(),
        }
    }
}

/// A page of executions, newest first.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Executions {
    pub executions: Vec<Summary>,
    /// The `cursor` of the next page. A page of a search may be short or empty and still have one.
    pub next: Option<String>,
}

/// Which events to read.
#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventRange {
    /// Start after the event with this id.
    pub after: Option<u64>,
    /// Newest first.
    pub reverse: Option<bool>,
    /// At most 1,000; by default 100.
    pub limit: Option<usize>,
}

/// Part of an execution's history.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct History {
    /// The execution's status.
    pub status: String,
    /// As GetExecutionHistory gives them.
    pub events: Vec<Value>,
    /// Whether the limit left some out.
    pub more: bool,
}
