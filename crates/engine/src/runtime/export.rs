//! Makes a finished Map Run's result: an array of its children's outputs, or files in a bucket.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dandori_asl::{Failure, OutputType, Payload, Transformation};
use dandori_store::{ExecutionId, Group, Listing, Session, Ticket, Time};
use futures::stream::{self, BoxStream, Peekable};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::calls::survive;
use super::{Shared, items};
use crate::lookup::Source;
use crate::message::{Export, RunPlace};
use crate::stored::{Entry, Halt};
use crate::{Caller, Result, Status, descriptions};

/// How many children are read at a time. Each may hold two whole payloads.
const PAGE: usize = 128;

/// AWS starts a new file at 5 GB.
const FILE_BYTES: u64 = 5_000_000_000;

const ENDED: [Status; 4] = [Status::Succeeded, Status::Failed, Status::TimedOut, Status::Aborted];

/// Results as JSON texts, a page at a time. No page is empty.
type Pages = BoxStream<'static, Result<Vec<String>, Failure>>;

pub(super) async fn gather(
    shared: &Arc<Shared>,
    ticket: Ticket,
    place: RunPlace,
    halt: Option<Halt>,
    redrive_count: u32,
) -> Export {
    let source = match &halt {
        // A stop must take effect even if the run's records are never mended.
        Some(halt @ Halt::Abandoned) => match items::read_source(shared, &place).await {
            Ok(source) => source,
            Err(_) => return Export { result: Err(halt.failure()), is_written: false },
        },
        _ => items::await_source(shared, ticket, &place).await,
    };
    let plan = source.plan.clone();
    let config = plan.writer.as_ref().map(|writer| writer.config);
    let transformation = config.map_or(Transformation::Compact, |config| config.transformation);
    let lines = config.is_some_and(|config| config.output_type == OutputType::Jsonl);
    let results = Results { shared, source, transformation, lines };
    let failure = halt.as_ref().map(Halt::failure);
    let destination = plan.writer.as_ref().and_then(|writer| writer.parameters.as_ref());
    let result = match destination {
        Some(destination) if !matches!(halt, Some(Halt::Unreadable(_))) => {
            survive(results.write(destination.value(), halt.is_some(), redrive_count)).await
        }
        _ if halt.is_some() || plan.discard_result => Ok(Payload::trusted("[]")),
        _ => survive(results.collect()).await,
    };
    // With no destination, AWS counts a result as written once its child has ended.
    let is_written =
        destination.is_none() || (result.is_ok() && !matches!(halt, Some(Halt::Unreadable(_))));
    Export { result: failure.map_or(result, Err), is_written }
}

impl Halt {
    pub(crate) fn failure(&self) -> Failure {
        match self {
            Self::Unreadable(failure) => failure.clone(),
            Self::Abandoned | Self::Redriving | Self::TooManyFailures => Failure::new(
                "States.ExceedToleratedFailureThreshold",
                "The specified tolerated failure threshold was exceeded",
            ),
        }
    }
}

/// The results of the children in `listing`, and the id of the last child.
fn page(
    db: &mut Session,
    shared: &Shared,
    listing: &Listing<'_>,
    transformation: Transformation,
) -> Result<(Vec<String>, Option<ExecutionId>)> {
    let rows = db.list_executions(listing)?;
    let last = rows.last().map(|row| row.id);
    let mut results = Vec::with_capacity(rows.len());
    for row in rows {
        let options = &shared.context.options;
        let gives_only_output = row.status == Status::Succeeded
            && matches!(transformation, Transformation::Flatten | Transformation::Compact);
        let read = if gives_only_output { Entry::read_outcome } else { Entry::read };
        let child = read(db, row, options)?.detail(shared.clock.now(), options)?;
        match (&child.output, transformation) {
            (Some(output), Transformation::Flatten) if output.value().is_array() => {
                results
                    .extend(output.value().as_array().into_iter().flatten().map(Value::to_string));
            }
            // JSON Lines needs each on one line, which the text of a passed-through input may not be.
            (Some(output), Transformation::Flatten | Transformation::Compact) => {
                results.push(output.value().to_string())
            }
            _ => results.push(descriptions::map_child(&child).to_string()),
        }
    }
    Ok((results, last))
}

struct Results<'a> {
    shared: &'a Arc<Shared>,
    source: Source,
    transformation: Transformation,
    /// JSON Lines rather than an array.
    lines: bool,
}

impl Results<'_> {
    /// The results of the children with these statuses, in the order of their items.
    fn of(&self, statuses: &'static [Status]) -> Pages {
        let (shared, run, transformation) =
            (self.shared.clone(), self.source.run, self.transformation);
        let pages = stream::try_unfold(ExecutionId(0), move |after| {
            let (shared, reader) = (shared.clone(), shared.clone());
            let read = move |db: &mut Session| {
                let groups = [Group::Run(run)];
                let listing = Listing {
                    after: Some((Time(0), after)),
                    ..Listing::oldest(&groups, statuses, PAGE)
                };
                page(db, &reader, &listing, transformation)
            };
            async move {
                let page = shared.read_patiently(read).await;
                let (results, last) =
                    page.map_err(|damage| Failure::new("States.Runtime", damage.to_string()))?;
                Ok(last.map(|last| (results, last)))
            }
        });
        without_empty(pages.boxed())
    }

    /// The children that a halted run never got to.
    async fn pending(&self) -> Result<Pages, Failure> {
        let describe = |input: &Payload| {
            json!({"Input": input.text(), "InputDetails": {"Included": true}, "Status": "PENDING"})
                .to_string()
        };
        let children = items::children(self.shared, self.source.clone()).await?;
        let unstarted = children
            .map_ok(move |chunk| chunk.iter().map(|child| describe(&child.input)).collect());
        Ok(self.of(&[Status::PendingRedrive]).chain(without_empty(unstarted.boxed())).boxed())
    }

    /// All results as the state's own.
    async fn collect(&self) -> Result<Payload, Failure> {
        let (mut pages, mut results, mut bytes) = (self.of(&ENDED), Vec::new(), 1);
        while let Some(page) = pages.try_next().await? {
            bytes += page.iter().map(|result| result.len() + 1).sum::<usize>();
            if bytes > self.shared.context.options.limits.payload_bytes {
                return Err(dandori_asl::data_limit_exceeded(&self.source.plan.state));
            }
            results.extend(page);
        }
        match self.lines {
            true => Ok(Value::from(results.join("\n")).into()),
            false => Payload::parse(format!("[{}]", results.join(",")))
                .map_err(|error| Failure::new("States.DataLimitExceeded", error.to_string())),
        }
    }

    /// Writes the results and then their manifest, and returns where that is.
    async fn write(
        &self,
        destination: &Value,
        is_halted: bool,
        redrive_count: u32,
    ) -> Result<Payload, Failure> {
        let bucket = destination["Bucket"].as_str().ok_or_else(|| {
            Failure::new("States.ResultWriterFailed", "The field 'Bucket' must be a string")
        })?;
        let arn = &self.source.plan.arn;
        let prefix = destination["Prefix"].as_str().unwrap_or_default().trim_end_matches('/');
        let redrive =
            if redrive_count == 0 { String::new() } else { format!("Redrive-{redrive_count}") };
        let parts = [prefix, arn.rsplit(':').next().unwrap_or_default(), &redrive];
        let folder =
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");

        let pending = if is_halted { self.pending().await? } else { stream::empty().boxed() };
        let mut files = serde_json::Map::new();
        for (name, pages) in [
            ("FAILED", self.of(&Status::UNSUCCESSFUL)),
            ("PENDING", pending),
            ("SUCCEEDED", self.of(&[Status::Succeeded])),
        ] {
            files.insert(
                name.to_owned(),
                self.write_files(bucket, &format!("{folder}/{name}"), pages).await?.into(),
            );
        }
        let key = format!("{folder}/manifest.json");
        let manifest = json!({"DestinationBucket": bucket, "MapRunArn": arn, "ResultFiles": files})
            .to_string();
        self.shared
            .items
            .write(
                &Caller::of(&self.source.parent),
                bucket,
                &key,
                stream::iter([Ok(manifest.into_bytes())]).boxed(),
            )
            .await?;
        Ok(json!({"MapRunArn": arn, "ResultWriterDetails": {"Bucket": bucket, "Key": key}}).into())
    }

    /// Writes `STEM_0.json`, `STEM_1.json` and so on, and returns their entries for the manifest.
    async fn write_files(
        &self,
        bucket: &str,
        stem: &str,
        pages: Pages,
    ) -> Result<Vec<Value>, Failure> {
        let pages = Arc::new(Mutex::new(pages.peekable()));
        let mut files = Vec::new();
        while Pin::new(&mut *pages.lock().await).peek().await.is_some() {
            let key =
                format!("{stem}_{}.{}", files.len(), if self.lines { "jsonl" } else { "json" });
            let size = Arc::new(AtomicU64::new(0));
            self.shared
                .items
                .write(
                    &Caller::of(&self.source.parent),
                    bucket,
                    &key,
                    file(pages.clone(), self.lines, size.clone()),
                )
                .await?;
            files.push(json!({"Key": key, "Size": size.load(Relaxed)}));
        }
        Ok(files)
    }
}

fn without_empty(pages: Pages) -> Pages {
    pages.try_filter(|page| std::future::ready(!page.is_empty())).boxed()
}

/// The bytes of one file, which takes pages until it is full. `size` counts them.
fn file(
    pages: Arc<Mutex<Peekable<Pages>>>,
    lines: bool,
    size: Arc<AtomicU64>,
) -> BoxStream<'static, Result<Vec<u8>, Failure>> {
    let (opening, separator, closing) = if lines { ("", "\n", "\n") } else { ("[", ",", "]") };
    let parts = stream::try_unfold(Some(opening), move |lead| {
        let (pages, size) = (pages.clone(), size.clone());
        async move {
            let Some(lead) = lead else { return Ok(None) };
            let page = if size.load(Relaxed) < FILE_BYTES {
                pages.lock().await.try_next().await?
            } else {
                None
            };
            let (text, next) = match page {
                Some(page) => (lead.to_owned() + &page.join(separator), Some(separator)),
                None => (closing.to_owned(), None),
            };
            size.fetch_add(text.len() as u64, Relaxed);
            Ok(Some((text.into_bytes(), next)))
        }
    });
    parts.boxed()
}
