//! A workflow's request, laid over the configuration's entry for that kind of job.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dandori_engine::Task;
use sha2::{Digest, Sha256};

use super::config::Definition;
use super::record::Submission;
use super::request::{Request, Resources, RetryStrategy};
use super::runners::Spec;

pub(super) struct Job {
    pub id: String,
    pub request: Request,
    /// A job that has been submitted is followed to its end even if its entry has gone since.
    pub definition: Option<Arc<Definition>>,
    /// The start of its ARNs: `arn:aws:batch:REGION:ACCOUNT`.
    pub arn_prefix: String,
}

/// A job's id follows from its attempt, so whoever takes that over looks for the same job.
pub(super) fn id_for(task: &Task) -> String {
    let digest =
        Sha256::new().chain_update(task.id.0.to_be_bytes()).chain_update(&task.execution_arn);
    let bytes = digest.finalize().first_chunk().copied().unwrap_or_default();
    uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
}

impl Job {
    pub fn arn(&self) -> String {
        format!("{}:job/{}", self.arn_prefix, self.id)
    }

    /// The entry, if it allows all that the request asks for.
    fn allowing_definition(&self) -> Result<&Arc<Definition>, String> {
        let Request { definition: name, variables, command, .. } = &self.request;
        let definition = self.definition.as_ref().ok_or_else(|| {
            format!("JobDefinition {name} does not exist: the configuration has no [jobs.{name}]")
        })?;
        if let Some(it) = variables.keys().find(|it| !definition.config.variables.contains(it)) {
            return Err(format!("A workflow may not set {it}: list it in [jobs.{name}] variables"));
        }
        if command.is_some() && !definition.config.replace_command {
            return Err(format!(
                "A workflow may not replace the command: use Parameters, or set replace_command in [jobs.{name}]"
            ));
        }
        Ok(definition)
    }

    /// The request's parameters, and the entry's defaults for the rest.
    pub fn parameters(&self) -> BTreeMap<String, String> {
        let defaults = self.definition.iter().flat_map(|it| it.config.parameters.clone());
        defaults.chain(self.request.parameters.clone()).collect()
    }

    /// Each parameter's value becomes one whole argument, whatever it holds.
    pub fn command(&self) -> Result<Vec<String>, String> {
        let own = &self.allowing_definition()?.config.command;
        let (parameters, mut command) = (self.parameters(), Vec::new());
        for word in self.request.command.as_ref().unwrap_or(own) {
            let value = match word.strip_prefix("Ref::") {
                Some(name) => parameters.get(name).ok_or_else(|| {
                    format!("The command has {word}, and Parameters has no value for {name}")
                })?,
                None => word,
            };
            command.push(value.clone());
        }
        Ok(command)
    }

    pub fn resources(&self) -> Resources {
        let asked = self.request.resources;
        let Some(Definition { config, .. }) = self.definition.as_deref() else { return asked };
        Resources {
            vcpus: asked.vcpus.or(config.vcpus),
            memory_mib: asked.memory_mib.or(config.memory.map(u32::from)),
            gpus: asked.gpus.or(config.gpus),
        }
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.request.timeout.or_else(|| self.definition.as_ref()?.config.timeout)
    }

    pub fn retry(&self) -> Option<RetryStrategy> {
        self.request.retry.clone().or_else(|| {
            let attempts = self.definition.as_ref()?.config.attempts?;
            Some(RetryStrategy { attempts, evaluate_on_exit: Vec::new() })
        })
    }

    /// All that a runner needs for one submission. The error says what the entry does not allow.
    pub fn spec(&self, submission: Submission) -> Result<Spec, String> {
        let definition = self.allowing_definition()?.clone();
        let Request { queue, array_size, .. } = &self.request;
        let mut variables = definition.env.clone();
        variables.extend(self.request.variables.clone());
        let of_batch = [
            ("AWS_BATCH_CE_NAME", Some(queue.clone())),
            ("AWS_BATCH_JQ_NAME", Some(queue.clone())),
            ("AWS_BATCH_JOB_ID", Some(self.id.clone())),
            ("AWS_BATCH_JOB_ATTEMPT", Some(submission.attempt.to_string())),
            ("AWS_BATCH_JOB_ARRAY_SIZE", array_size.map(|size| size.to_string())),
        ];
        variables.extend(of_batch.into_iter().filter_map(|(name, it)| Some((name.into(), it?))));
        Ok(Spec {
            name: submission.name(&self.id),
            job_name: self.request.name.clone(),
            first_index: array_size.map(|_| submission.first),
            count: submission.count,
            command: self.command()?,
            variables,
            resources: self.resources(),
            timeout_seconds: self.timeout().map(|it| it.as_secs_f64().ceil() as u64),
            definition,
        })
    }
}
