//! The catalog's questions as tasks, `arn:dandori:states:::catalog:NAME`, and `find` as an item reader.
//!
//! Parameters and results are the JSON of the REST API.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use dandori_asl::{Failure, Pattern, Payload, Resource};
use dandori_catalog::questions::find::{FindRequest, Position, Selection};
use dandori_catalog::questions::{self, ErrorKind, Question, Service, Visitor, visit_all};
use dandori_engine::{CallLog, Caller, ItemStream, Items, Reply, Resume, Task, Tasks};
use dandori_interpreter::{Item, ItemReader};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::aws::Aws;
use crate::markers::Markers;
use crate::{blocking_read, reader_failure};

const ITEMS_PER_CHUNK: usize = 1000;

/// Serves the catalog's tasks and its item reader.
pub struct CatalogTasks {
    service: Service,
    aws: Aws,
    markers: Markers,
    handlers: HashMap<&'static str, Handler>,
}

type Handler = fn(Service, Payload) -> BoxFuture<'static, questions::Result<Payload>>;

impl CatalogTasks {
    /// Tasks that reach reports and buckets on the same terms as any other task of `aws`.
    pub fn new(service: Service, aws: Aws, markers: Markers) -> Self {
        let service = service.with_stores(aws.stores().clone());
        let mut tasks = Self { service, aws, markers, handlers: HashMap::new() };
        visit_all(&mut tasks);
        tasks
    }

    fn service_for(&self, caller: &Caller) -> Service {
        match self.aws.stores_for(caller) {
            Some(stores) => self.service.clone().with_stores(stores),
            None => self.service.clone(),
        }
    }
}

impl Visitor for CatalogTasks {
    fn visit<Q: Question>(&mut self) {
        self.handlers.insert(Q::NAME, |service, parameters| {
            async move { payload(&service.ask(request::<Q>(&parameters)?).await?) }.boxed()
        });
    }
}

/// The name of the question that one of Dandori's own resources asks.
fn question(resource: &Resource) -> Option<&str> {
    let it = resource.integration()?;
    (&*it.service == "catalog" && it.pattern == Pattern::RequestResponse).then_some(&it.action)
}

#[async_trait]
impl Tasks for CatalogTasks {
    fn is_repeatable(&self, _task: &Task) -> bool {
        true
    }

    async fn call(&self, task: &Task, _: &CallLog) -> Result<Reply, Failure> {
        let resource = &task.call.resource.arn;
        let handler = question(&task.call.resource).and_then(|name| self.handlers.get(name));
        let handler = handler.ok_or_else(|| {
            failure(
                ErrorKind::Invalid.because(format!("{resource} is not a task that Dandori has")),
            )
        })?;
        let answer = handler(self.service_for(&task.caller), task.call.parameters.clone()).await;
        answer.map(Reply::Returned).map_err(failure)
    }
}

#[async_trait]
impl Items for CatalogTasks {
    async fn read(
        &self,
        caller: &Caller,
        execution_arn: &str,
        reader: &ItemReader,
        resume: Option<Resume>,
    ) -> Result<ItemStream, Failure> {
        if question(&reader.resource) != Some(FindRequest::NAME) {
            return Err(reader_failure(format!("{} is not an item reader", reader.resource.arn)));
        }
        let mut parameters = reader.parameters.value().clone();
        let marker = parameters.as_object_mut().and_then(|fields| fields.remove("marker"));
        let marker: Option<String> =
            request(&marker.unwrap_or_default().into()).map_err(reader_failure)?;
        let find: FindRequest = request(&parameters.into()).map_err(reader_failure)?;
        if marker.is_some() && reader.max_items.is_some() {
            return Err(reader_failure(
                "a marker would move past the items that MaxItems leaves out",
            ));
        }
        if find.limit.is_some() || find.cursor.is_some() {
            return Err(reader_failure("an item reader has no pages: use ReaderConfig.MaxItems"));
        }
        if find.format.is_some() {
            return Err(reader_failure("an item reader gives items, and has no format"));
        }
        let from = resume.map(|Resume { pin, taken, last }| {
            let last_key =
                last.and_then(|item| Some(item.value().get("key")?.as_str()?.to_owned()));
            Position { anchor: pin, taken, last_key }
        });
        let service = self.service_for(caller);
        let selection = match marker {
            Some(name) => {
                let claimant = self.markers.admit(execution_arn).await?;
                blocking_read(move || {
                    find.select_from_marker(&service, (&name, &claimant), from.as_ref())
                })
                .await
            }
            None => blocking_read(move || find.select(&service, from.as_ref())).await,
        };
        let Selection { anchor: pin, objects, bucket, prefix, note, .. } = selection?;

        note.inspect(|note| tracing::warn!("{note}"));
        let source: Arc<str> = format!("s3://{bucket}/{prefix}").into();
        let items = objects.map(move |object| {
            Ok(Item { value: payload(&object?)?, key: None, source: source.clone() })
        });
        let chunks = stream::try_unfold(items, |mut items| {
            blocking_read(move || {
                let chunk: questions::Result<Vec<Item>> =
                    items.by_ref().take(ITEMS_PER_CHUNK).collect();
                Ok(Some((chunk?, items)).filter(|(chunk, _)| !chunk.is_empty()))
            })
        });
        Ok(ItemStream { pin, chunks: chunks.boxed() })
    }

    async fn write(
        &self,
        _: &Caller,
        _: &str,
        _: &str,
        _: BoxStream<'static, Result<Vec<u8>, Failure>>,
    ) -> Result<(), Failure> {
        Err(Failure::new("States.ResultWriterFailed", "results cannot be written to the catalog"))
    }
}

fn request<Q: DeserializeOwned>(parameters: &Payload) -> questions::Result<Q> {
    Q::deserialize(parameters.value())
        .map_err(|error| ErrorKind::Invalid.because(format!("invalid parameters: {error}")))
}

fn payload(value: &impl Serialize) -> questions::Result<Payload> {
    serde_json::to_string(value)
        .map(Payload::trusted)
        .map_err(|error| ErrorKind::Failed.because(error))
}

fn failure(error: questions::Error) -> Failure {
    Failure::new(error.kind().code(), error.to_string())
}
