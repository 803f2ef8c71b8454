//! The parameters of `batch:submitJob`, held to Batch's own rules.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use dandori_asl::Payload;
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub(super) const MAX_ATTEMPTS: u32 = 10;
pub(super) const MAX_ARRAY_SIZE: u32 = 10_000;
const MAX_BYTES: usize = 30 * 1024;
const MAX_EXIT_RULES: usize = 5;
const MIN_TIMEOUT_SECONDS: u32 = 60;

/// What a workflow asks for.
#[derive(Debug)]
pub(super) struct Request {
    pub name: String,
    pub queue: String,
    pub definition: String,
    pub parameters: BTreeMap<String, String>,
    pub command: Option<Vec<String>>,
    pub variables: BTreeMap<String, String>,
    pub resources: Resources,
    pub array_size: Option<u32>,
    pub timeout: Option<Duration>,
    pub retry: Option<RetryStrategy>,
    pub tags: BTreeMap<String, String>,
}

/// What a job, or each child of an array, needs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Resources {
    pub vcpus: Option<f64>,
    pub memory_mib: Option<u32>,
    pub gpus: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct RetryStrategy {
    pub attempts: u32,
    pub evaluate_on_exit: Vec<ExitRule>,
}

/// Says whether a failed attempt that fits all its patterns is made again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct ExitRule {
    action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_exit_code: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_reason: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_status_reason: Option<Text>,
}

impl RetryStrategy {
    /// Whether the failed attempt number `attempt` is followed by another.
    pub fn retries(
        &self,
        attempt: u32,
        exit_code: Option<i32>,
        reason: Option<&str>,
        status_reason: &str,
    ) -> bool {
        let exit_code = exit_code.map(|code| code.to_string());
        let rule = self.evaluate_on_exit.iter().find(|rule| {
            fits(&rule.on_exit_code, exit_code.as_deref())
                && fits(&rule.on_reason, reason)
                && fits(&rule.on_status_reason, Some(status_reason))
        });
        attempt < self.attempts && rule.is_none_or(|rule| rule.action.eq_ignore_ascii_case("retry"))
    }
}

/// A pattern is the whole text or, with a final `*`, its start. So `*` fits even a missing text.
fn fits(pattern: &Option<Text>, text: Option<&str>) -> bool {
    let Some(Text(pattern)) = pattern else { return true };
    let text = text.unwrap_or_default();
    pattern.strip_suffix('*').map_or(text == pattern, |start| text.starts_with(start))
}

/// Step Functions takes a number or a boolean where Batch wants text, and the reverse.
#[derive(Clone, Debug, Serialize)]
struct Text(String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            // No argument or variable can hold one, and in Slurm's list of variables it ends one.
            Value::String(text) if text.contains('\0') => {
                Err(D::Error::custom("text must not hold a NUL character"))
            }
            Value::String(text) => Ok(Self(text)),
            value @ (Value::Number(_) | Value::Bool(_)) => Ok(Self(value.to_string())),
            _ => Err(D::Error::custom("expected text or a number")),
        }
    }
}

impl Text {
    fn within(&self, what: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
        self.0.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let bounds = match range.into_inner() {
                (least, u32::MAX) => format!("of at least {least}"),
                (least, most) => format!("from {least} to {most}"),
            };
            format!("{what} must be a whole number {bounds}, and is {}", self.0)
        })
    }
}

/// The parameters as they are written.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct SubmitJob {
    job_name: Text,
    job_queue: String,
    job_definition: String,
    parameters: Option<BTreeMap<String, Text>>,
    container_overrides: Option<ContainerOverrides>,
    array_properties: Option<ArrayProperties>,
    timeout: Option<Timeout>,
    retry_strategy: Option<WrittenRetryStrategy>,
    tags: Option<BTreeMap<String, Text>>,
    depends_on: Option<Vec<IgnoredAny>>,
    // These concern only AWS's own bills and order of service.
    #[serde(rename = "PropagateTags")]
    _propagate_tags: Option<IgnoredAny>,
    #[serde(rename = "ShareIdentifier")]
    _share_identifier: Option<IgnoredAny>,
    #[serde(rename = "SchedulingPriorityOverride")]
    _scheduling_priority_override: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct ContainerOverrides {
    command: Option<Vec<Text>>,
    environment: Option<Vec<Variable>>,
    resource_requirements: Option<Vec<Requirement>>,
    vcpus: Option<Text>,
    memory: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Variable {
    name: String,
    value: Option<Text>,
}

#[derive(Deserialize)]
#[serde(tag = "Type", content = "Value", rename_all = "UPPERCASE")]
enum Requirement {
    Vcpu(Text),
    Memory(Text),
    Gpu(Text),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct ArrayProperties {
    size: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Timeout {
    attempt_duration_seconds: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct WrittenRetryStrategy {
    attempts: Option<Text>,
    evaluate_on_exit: Option<Vec<ExitRule>>,
}

impl Request {
    /// The error says what is wrong, for the cause of a `Batch.ClientException`.
    pub fn parse(parameters: &Payload) -> Result<Self, String> {
        if parameters.size() > MAX_BYTES {
            return Err(format!("A job's parameters must be at most {MAX_BYTES} bytes"));
        }
        let given: SubmitJob = serde_path_to_error::deserialize(parameters.value())
            .map_err(|error| format!("A queue of this server cannot take these: {error}"))?;
        if given.depends_on.is_some_and(|jobs| !jobs.is_empty()) {
            return Err("A queue of this server has no DependsOn: use one state for each".into());
        }
        if !is_batch_name(&given.job_name.0) {
            let rule = "up to 128 letters, digits, hyphens and underscores, the first not a sign";
            return Err(format!("JobName must be {rule}, and is {:?}", given.job_name.0));
        }
        let overrides = given.container_overrides.unwrap_or_default();
        let resources = overrides.resources()?;
        let command = overrides.command.filter(|words| !words.is_empty());
        let variable = |it: Variable| (it.name, it.value.map(|text| text.0).unwrap_or_default());
        let size = given.array_properties.and_then(|array| array.size);
        let size = size.map(|size| size.within("ArrayProperties.Size", 2..=MAX_ARRAY_SIZE));
        let seconds = given.timeout.and_then(|timeout| timeout.attempt_duration_seconds);
        let seconds = seconds
            .map(|it| it.within("Timeout.AttemptDurationSeconds", MIN_TIMEOUT_SECONDS..=u32::MAX));
        Ok(Self {
            name: given.job_name.0,
            queue: queue_name(&given.job_queue).to_owned(),
            definition: definition_name(&given.job_definition).to_owned(),
            parameters: texts(given.parameters),
            command: command.map(|words| words.into_iter().map(|word| word.0).collect()),
            variables: overrides.environment.into_iter().flatten().map(variable).collect(),
            resources,
            array_size: size.transpose()?,
            timeout: seconds.transpose()?.map(|seconds| Duration::from_secs(seconds.into())),
            retry: given.retry_strategy.map(WrittenRetryStrategy::check).transpose()?,
            tags: texts(given.tags),
        })
    }
}

impl ContainerOverrides {
    fn resources(&self) -> Result<Resources, String> {
        let (mut vcpus, mut memory, mut gpus) = (self.vcpus.as_ref(), self.memory.as_ref(), None);
        for requirement in self.resource_requirements.iter().flatten() {
            match requirement {
                Requirement::Vcpu(amount) => vcpus = Some(amount),
                Requirement::Memory(amount) => memory = Some(amount),
                Requirement::Gpu(amount) => gpus = Some(amount),
            }
        }
        let fraction = |Text(text): &Text| {
            let amount = text.parse::<f64>().ok().filter(|it| *it > 0.0 && it.is_finite());
            amount.ok_or_else(|| format!("VCPU must be a number above zero, and is {text}"))
        };
        Ok(Resources {
            vcpus: vcpus.map(fraction).transpose()?,
            memory_mib: memory.map(|it| it.within("MEMORY, in MiB,", 4..=u32::MAX)).transpose()?,
            gpus: gpus.map(|it| it.within("GPU", 0..=u32::MAX)).transpose()?,
        })
    }
}

impl WrittenRetryStrategy {
    fn check(self) -> Result<RetryStrategy, String> {
        let rules = self.evaluate_on_exit.unwrap_or_default();
        if rules.len() > MAX_EXIT_RULES {
            return Err(format!("EvaluateOnExit has at most {MAX_EXIT_RULES} conditions"));
        }
        for ExitRule { action, .. } in &rules {
            if !["retry", "exit"].iter().any(|known| action.eq_ignore_ascii_case(known)) {
                return Err(format!("An Action must be RETRY or EXIT, and is {action}"));
            }
        }
        let attempts = match self.attempts {
            Some(attempts) => attempts.within("RetryStrategy.Attempts", 1..=MAX_ATTEMPTS)?,
            None if rules.is_empty() => 1,
            None => return Err("EvaluateOnExit needs Attempts beside it".to_owned()),
        };
        Ok(RetryStrategy { attempts, evaluate_on_exit: rules })
    }
}

fn texts(given: Option<BTreeMap<String, Text>>) -> BTreeMap<String, String> {
    given.into_iter().flatten().map(|(name, text)| (name, text.0)).collect()
}

/// From a name or an ARN.
pub(super) fn queue_name(given: &str) -> &str {
    given.split_once(":job-queue/").map_or(given, |(_, name)| name)
}

/// From a name or an ARN, with or without a revision.
fn definition_name(given: &str) -> &str {
    let name = given.split_once(":job-definition/").map_or(given, |(_, name)| name);
    name.split_once(':').map_or(name, |(name, _revision)| name)
}

pub(super) fn is_batch_name(name: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(more: Value) -> Result<Request, String> {
        let mut all = json!({"JobName": "a", "JobQueue": "q", "JobDefinition": "d"});
        all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        Request::parse(&all.into())
    }

    #[test]
    fn arns_revisions_and_numbers_are_read_as_batch_reads_them() {
        let request = parse(json!({
            "JobQueue": "arn:aws:batch:eu-west-1:1:job-queue/gpu",
            "JobDefinition": "arn:aws:batch:eu-west-1:1:job-definition/train:7",
            "Parameters": {"epochs": 3},
            "ArrayProperties": {"Size": "4"},
            "ContainerOverrides": {"Vcpus": 8, "Memory": 100, "ResourceRequirements": [
                {"Value": "0.25", "Type": "VCPU"}, {"Type": "GPU", "Value": 2}
            ]},
        }))
        .unwrap();
        assert_eq!([&request.queue, &request.definition], ["gpu", "train"]);
        assert_eq!((&*request.parameters["epochs"], request.array_size), ("3", Some(4)));
        let expected = Resources { vcpus: Some(0.25), memory_mib: Some(100), gpus: Some(2) };
        assert_eq!(request.resources, expected);
    }

    #[test]
    fn a_refusal_names_what_is_wrong() {
        for (more, named) in [
            (json!({"JobName": "-rf"}), "JobName"),
            (json!({"ArrayProperties": {"Size": 1}}), "from 2 to 10000"),
            (json!({"Timeout": {"AttemptDurationSeconds": 59}}), "at least 60"),
            (json!({"RetryStrategy": {"Attempts": 11}}), "from 1 to 10"),
            (json!({"RetryStrategy": {"EvaluateOnExit": [{"Action": "EXIT"}]}}), "needs Attempts"),
            (json!({"Parameters": {"a": "b\0PATH=c"}}), "Parameters.a: text must not hold a NUL"),
            (json!({"Parameters": {"a": "b".repeat(40_000)}}), "at most 30720 bytes"),
            (json!({"ContainerOverrides": {"Vcpus": "NaN"}}), "VCPU"),
            (json!({"DependsOn": [{"JobId": "x"}]}), "DependsOn"),
            (json!({"NodeOverrides": {}}), "NodeOverrides"),
        ] {
            let refusal = parse(more).unwrap_err();
            assert!(refusal.contains(named), "{refusal}");
        }
    }

    #[test]
    fn the_first_rule_that_fits_decides_and_none_means_retry() {
        let rules = json!([
            {"OnStatusReason": "Host EC2*", "Action": "retry"},
            {"OnExitCode": "13*", "OnReason": "OutOf*", "Action": "RETRY"},
            {"OnExitCode": 7, "Action": "EXIT"},
            {"OnExitCode": "1*", "OnReason": "*", "Action": "Exit"},
        ]);
        let given = json!({"RetryStrategy": {"Attempts": 3, "EvaluateOnExit": rules}});
        let strategy = parse(given).unwrap().retry.unwrap();
        assert!(strategy.retries(2, Some(143), None, "Host EC2 (instance a) terminated."));
        assert!(!strategy.retries(3, Some(143), None, "Host EC2 (instance a) terminated."));
        assert!(strategy.retries(1, Some(137), Some("OutOfMemoryError"), "exited"));
        assert!(!strategy.retries(1, Some(137), None, "exited"));
        assert!(!strategy.retries(1, Some(7), None, "exited"));
        assert!(strategy.retries(1, Some(70), None, "exited"));
    }
}
