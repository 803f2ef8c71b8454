//! Calls to AWS services, with the requests, results and errors of Step Functions.
//!
//! One client serves every service: `model` describes an operation, `wire` encodes and decodes it,
//! `address` decides whether and where it may go, and `client` signs and sends it. `optimized`,
//! `jobs` and a few modules named for services add what the optimized integrations do on top, and
//! `s3` lets a folder stand in for a bucket. `checks` holds definitions against the models.

mod address;
mod bedrock;
mod checks;
mod client;
mod config;
mod emr;
mod error;
mod gateway;
mod harness;
pub(crate) mod headers;
mod job_table;
mod jobs;
mod mock;
mod model;
mod names;
mod naming;
mod optimized;
mod rules;
pub(crate) mod s3;
#[cfg(test)]
mod table_of_integrations;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use dandori_asl::{Failure, Family, Pattern, Payload, ResourceKind, sdk};
use dandori_engine::{CallLog, Caller, Journal, Reply, Slots, Task, Tasks};
use dandori_storage::Stores;
use dandori_storage::aws::Role;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use self::checks::Models;
pub use self::config::Config;
pub(crate) use self::error::Error;
use self::job_table::Job;
use self::model::{Action, Library};
use self::names::Dialect;
pub(crate) use self::names::capitalize;
use self::naming::Naming;
pub(crate) use self::optimized::lambda_payload;
use crate::ConfigError;

const DEFAULT_CONCURRENCY: u16 = 256;

/// The client for all of AWS. Cheap to clone; it loads nothing until a call needs it.
#[derive(Clone)]
pub struct Aws {
    shared: Arc<Shared>,
    /// Limited to what workflows may call, and under the role of the call at hand.
    stores: Stores,
}

struct Shared {
    config: Config,
    library: Library,
    payload_bytes: usize,
    polling_slots: Mutex<HashMap<String, Arc<Semaphore>>>,
}

/// What a Task's resource asks for.
struct Target {
    service: String,
    action: String,
    dialect: Dialect,
    pattern: Pattern,
    /// The resource is a Lambda function's own ARN.
    is_function: bool,
}

impl Target {
    fn of(task: &Task) -> Result<Self, Failure> {
        let resource = &task.call.resource;
        match &resource.kind {
            ResourceKind::Function { .. } => {
                Ok(Self { is_function: true, ..Self::new("lambda", "invoke", Dialect::Optimized) })
            }
            ResourceKind::Integration(it) if it.family != Family::Dandori => {
                // AWS has S3 only as an SDK integration, so both forms answer alike here.
                let is_sdk = it.family == Family::AwsSdk || &*it.service == "s3";
                let dialect = if is_sdk { Dialect::Sdk } else { Dialect::Optimized };
                Ok(Self { pattern: it.pattern, ..Self::new(&it.service, &it.action, dialect) })
            }
            _ => Err(Failure::new(
                "States.Runtime",
                format!("{} is not an AWS service", resource.arn),
            )),
        }
    }

    fn new(service: &str, action: &str, dialect: Dialect) -> Self {
        let (service, action) = (names::service_key(service), action.to_owned());
        Self { service, action, dialect, pattern: Pattern::RequestResponse, is_function: false }
    }

    /// The action's name in the service's own API.
    fn operation(&self) -> &str {
        let is_renamed = self.dialect == Dialect::Optimized && self.service == emr::SERVICE;
        if is_renamed { emr::operation(&self.action) } else { &self.action }
    }

    /// Whether it runs with no model installed.
    fn is_built_in(&self) -> bool {
        match (self.dialect, self.service.as_str()) {
            (_, "stepfunctions") | (Dialect::Optimized, "apigateway" | "http") => true,
            (_, service) => model::built_in(service, self.operation()).is_some(),
        }
    }

    fn naming(&self, action: Option<Action>) -> Naming {
        Naming::new(&self.service, self.dialect, action.map(|action| action.model))
    }
}

impl Aws {
    /// `stores` must have been made with [`Config::settings`].
    /// Responses that could not fit in `payload_bytes` are abandoned unread.
    pub fn new(config: Config, stores: &Stores, payload_bytes: usize) -> Result<Self, ConfigError> {
        config.check().map_err(|problem| ConfigError::new("[aws]".to_owned(), problem))?;
        let stores = stores.with_aws(config.limit(stores.aws()));
        let shared = Shared {
            library: Library::new(config.models.clone()),
            config,
            payload_bytes,
            polling_slots: Mutex::default(),
        };
        Ok(Self { shared: Arc::new(shared), stores })
    }

    /// The folders, and as much of AWS as workflows may reach.
    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    /// The same under the role of `caller`'s machine, if machines run as their roles.
    pub(crate) fn stores_for(&self, caller: &Caller) -> Option<Stores> {
        self.shared.config.assume_roles.then(|| assuming(&self.stores, &caller.role_arn, caller))
    }

    /// Makes a call outside any execution, as an `aws-sdk:SERVICE:ACTION` task would.
    pub async fn request(
        &self,
        service: &str,
        action: &str,
        parameters: &Value,
    ) -> Result<Value, Failure> {
        let target = Target::new(service, action, Dialect::Sdk);
        let action =
            self.find(&target).await.map_err(|error| target.naming(None).failure(error))?;
        self.call_sdk(action, parameters)
            .await
            .map_err(|error| target.naming(Some(action)).failure(error))
    }

    fn for_task(&self, task: &Task) -> Self {
        let mut stores = self.stores_for(&task.caller).unwrap_or_else(|| self.stores.clone());
        if let Some(role) = &task.call.role_arn {
            stores = assuming(&stores, role, &task.caller);
        }
        Self { shared: self.shared.clone(), stores }
    }

    /// The optimized integrations behave the same on every machine, so they prefer the built-in
    /// models. SDK ones prefer the installed models, which are complete.
    async fn find(&self, target: &Target) -> Result<Action, Error> {
        let (service, action) = (&target.service, target.operation());
        let built_in = || model::built_in(service, action);
        if target.dialect == Dialect::Optimized
            && let Some(action) = built_in()
        {
            return Ok(action);
        }
        let library = &self.shared.library;
        let installed = match library.loaded(service) {
            Some(model) => model,
            None => {
                let (shared, service) = (self.shared.clone(), service.clone());
                blocking(move || shared.library.load(&service)).await?
            }
        };
        let found = installed.and_then(|model| model.action(action)).or_else(built_in);
        found.ok_or_else(|| library.missing(service, action))
    }

    async fn call_sdk(&self, action: Action, parameters: &Value) -> Result<Value, Error> {
        if let Some(reason) = action.obstacle() {
            return Err(Error::Unsupported(reason));
        }
        if action.is_s3() && self.touches_folder(parameters) {
            return self.call_folder(action, parameters).await;
        }
        self.exchange(action, Dialect::Sdk, parameters, None).await.map(|(result, _)| result)
    }

    fn concurrency(&self) -> usize {
        self.shared.config.concurrency.map_or(DEFAULT_CONCURRENCY, |limit| limit.get()).into()
    }

    /// Bounds the requests that follow a service's jobs. The engine bounds the calls themselves.
    fn polling_slots(&self, service: &str) -> Arc<Semaphore> {
        let new = || Arc::new(Semaphore::new(self.concurrency()));
        self.shared.polling_slots.lock().entry(service.to_owned()).or_insert_with(new).clone()
    }
}

#[async_trait]
impl Tasks for Aws {
    fn is_repeatable(&self, task: &Task) -> bool {
        Target::of(task).is_ok_and(|target| sdk::only_reads(&target.action))
    }

    fn lost_error(&self, task: &Task) -> String {
        let Ok(target) = Target::of(task) else { return "States.TaskFailed".to_owned() };
        // Asked only during recovery, so the wait for a model's file does no harm.
        let library = &self.shared.library;
        let model = model::built_in(&target.service, &target.action).map(|action| action.model);
        let model = model.or_else(|| library.load(&target.service).ok()?);
        Naming::new(&target.service, target.dialect, model).client_error()
    }

    fn slots(&self, task: &Task) -> Slots {
        let service = Target::of(task).map(|target| target.service).unwrap_or_default();
        Slots { pool: format!("service {service}"), limit: self.concurrency() }
    }

    async fn call(&self, task: &Task, _: &CallLog) -> Result<Reply, Failure> {
        let (aws, target) = (self.for_task(task), Target::of(task)?);
        let parameters = task.call.parameters.value();
        let unnamed = |error| target.naming(None).failure(error);
        if target.dialect == Dialect::Optimized
            && let Some(reason) = optimized::obstacle(&target.service, &target.action)
        {
            return Err(unnamed(Error::Unsupported(reason)));
        }
        if matches!(target.pattern, Pattern::Sync | Pattern::SyncJson) {
            // A job that could not be followed must not be started.
            Job::of(&target).map_err(unnamed)?;
        }
        let is_gateway = target.dialect == Dialect::Optimized && target.service == "apigateway";
        let action =
            if is_gateway { None } else { Some(aws.find(&target).await.map_err(unnamed)?) };

        let result = match (action, target.dialect) {
            (None, _) => aws.invoke_api(parameters).await,
            (Some(action), Dialect::Sdk) => aws.call_sdk(action, parameters).await,
            (Some(action), Dialect::Optimized) => aws.call_optimized(action, &target, task).await,
        };
        result
            .map(|value| Reply::Returned(value.into()))
            .map_err(|error| target.naming(action).failure(error))
    }

    async fn follow(
        &self,
        task: &Task,
        submitted: &Payload,
        _: &dyn Journal,
        abandoned: CancellationToken,
    ) -> Result<Payload, Failure> {
        let (aws, target) = (self.for_task(task), Target::of(task)?);
        let result = async {
            let job = Job::of(&target)?;
            job.follow(&aws, task.call.parameters.value(), submitted.value(), abandoned).await
        };
        match result.await {
            Ok(description) => Ok(description.into()),
            Err(error) => Err(target.naming(aws.find(&target).await.ok()).failure(error)),
        }
    }
}

/// As on AWS, a trust policy can tell machines apart by `sts:ExternalId`.
fn assuming(stores: &Stores, role_arn: &str, caller: &Caller) -> Stores {
    let role = Role { arn: role_arn.to_owned(), external_id: caller.machine_arn.clone() };
    stores.with_aws(stores.aws().assuming(role))
}

/// Runs work that reads or writes files off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Client(error.to_string()))?
}
