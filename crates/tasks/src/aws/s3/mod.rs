//! Objects in S3 or in a `[buckets]` folder, behind one set of operations.

mod download;
mod folder;
mod list;
mod local;
mod upload;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use dandori_inventory::Stores;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

pub use self::download::{Download, Opening};
use self::folder::Folder;
use super::client::back_off;
use super::model::{self, Action};
use super::names::Dialect;
use super::{Aws, Error};

/// Tries at a request that can safely be repeated.
const ATTEMPTS: u32 = 5;

/// An object to read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Source {
    pub bucket: String,
    pub key: String,
    pub version_id: Option<String>,
    pub expected_bucket_owner: Option<String>,
    pub request_payer: Option<String>,
    /// The ETag that it must have.
    pub if_match: Option<String>,
}

/// The objects to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Range {
    pub bucket: String,
    pub prefix: Option<String>,
    pub start_after: Option<String>,
    pub delimiter: Option<String>,
    pub expected_bucket_owner: Option<String>,
    pub request_payer: Option<String>,
}

/// An object in a listing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Entry {
    #[serde(default)]
    pub e_tag: String,
    pub key: String,
    pub last_modified: DateTime<Utc>,
    pub size: u64,
    pub storage_class: Option<String>,
}

/// Reads objects from a thread that may block.
#[derive(Clone)]
pub struct Blocking {
    aws: Aws,
    runtime: Handle,
}

/// Work under way. Dropping it stops it.
struct Pending<T>(AbortOnDropHandle<Result<T, Error>>);

impl Blocking {
    /// Must be called inside the runtime.
    pub fn new(aws: Aws) -> Self {
        Self { aws, runtime: Handle::current() }
    }

    /// The stores through which the `inventory` crate may read this bucket.
    pub fn stores_for(&self, bucket: &str) -> Result<&Stores, Error> {
        if self.aws.folder(bucket).is_none() {
            self.start(|aws| async move { aws.permit("s3", "S3").await }).wait()?;
        }
        Ok(&self.aws.shared.stores)
    }

    /// The work runs as a task, so that a runtime which shuts down ends it with an error.
    fn start<T: Send + 'static, F>(&self, work: impl FnOnce(Aws) -> F) -> Pending<T>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        Pending(AbortOnDropHandle::new(self.runtime.spawn(work(self.aws.clone()))))
    }
}

impl<T> Pending<T> {
    async fn result(self) -> Result<T, Error> {
        self.0.await.map_err(|error| Error::Client(error.to_string()))?
    }

    fn wait(self) -> Result<T, Error> {
        futures::executor::block_on(self.result())
    }
}

impl Aws {
    fn folder(&self, bucket: &str) -> Option<Folder> {
        Folder::of(&self.shared.stores, bucket)
    }

    fn s3_action(&self, name: &str) -> Result<Action, Error> {
        model::built_in("s3", name).ok_or_else(|| self.shared.library.missing("s3", name))
    }

    /// Makes a call whose effect is the same however often it is made.
    async fn repeatable(
        &self,
        name: &str,
        parameters: &Value,
        body: Option<Bytes>,
    ) -> Result<Value, Error> {
        let action = self.s3_action(name)?;
        let (result, _) =
            persevere(|| self.exchange(action, Dialect::Sdk, parameters, body.clone())).await?;
        Ok(result)
    }
}

async fn persevere<T, F: Future<Output = Result<T, Error>>>(
    work: impl Fn() -> F,
) -> Result<T, Error> {
    let mut attempt = 1;
    loop {
        match work().await {
            Err(error) if error.is_transient() && attempt < ATTEMPTS => back_off(attempt).await,
            result => return result,
        }
        attempt += 1;
    }
}

fn changed() -> Error {
    Error::refused(
        412,
        "PreconditionFailed",
        "At least one of the pre-conditions you specified did not hold",
    )
}
