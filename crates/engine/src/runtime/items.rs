//! Reads a Map Run's items and shapes them into its children's inputs.

use std::sync::Arc;
use std::time::Duration;

use dandori_asl::{Failure, Payload};
use dandori_interpreter::{Batch, Budget, Item, MapSource, Misfit, Timestamp, World};
use dandori_store::Ticket;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::Shared;
use super::calls::survive;
use crate::context::Context;
use crate::error::internal_failure;
use crate::lookup::Source;
use crate::message::{Child, Command, Feed, RunPlace, TotalIs};
use crate::stored::{Cursor, INLINE_BYTES, record};
use crate::{Caller, ItemStream, Result, Resume};

/// How many inline items are shaped at a time.
const CHUNK: usize = 1000;
/// Shaping pauses after this much, since an `ItemSelector` can make each small item a large input.
const SHAPED_BYTES: usize = 2 << 20;

/// How long a Map Run whose own records are damaged waits before it reads them again.
const DAMAGE_RETRY: Duration = Duration::from_secs(5);

pub(super) async fn read_source(shared: &Shared, place: &RunPlace) -> Result<Source> {
    let (context, place) = (shared.context.clone(), place.clone());
    shared.read_patiently(move |db| Source::read(db, &context, place)).await
}

/// The same, for as long as it takes until the records are mended.
pub(super) async fn await_source(shared: &Shared, ticket: Ticket, place: &RunPlace) -> Source {
    loop {
        if let Ok(source) = read_source(shared, place).await {
            return source;
        }
        shared.tell(Command::Feed { run: place.run, ticket, feed: Feed::Damaged });
        tokio::time::sleep(DAMAGE_RETRY).await;
    }
}

/// Feeds the node with children for as long as it asks for more, and returns how the source ended.
pub(super) async fn feed(
    shared: &Arc<Shared>,
    ticket: Ticket,
    place: RunPlace,
    total: TotalIs,
) -> Option<Feed> {
    let mut source = await_source(shared, ticket, &place).await;
    let (run, template) = (source.run, source.template.clone());
    let is_free = matches!(source.plan.source, MapSource::Inline(_));
    let count = total == TotalIs::Needed || (total == TotalIs::Welcome && is_free);
    let work = async {
        if count {
            let ItemStream { pin, chunks } = open(shared, &source).await?;
            let total = chunks
                .try_fold(source.cursor.taken, async |sum, chunk| Ok(sum + chunk.len() as u64))
                .await?;
            source.cursor.pin = Some(pin);
            shared.tell(Command::Feed { run, ticket, feed: Feed::Total(total) });
        }
        let mut taken = source.cursor.taken;
        let mut chunks = children(shared, source).await?;
        while let Some(children) = chunks.try_next().await? {
            let Some(last) = children.last() else { continue };
            taken = last.cursor.taken;
            let template = template.clone();
            let feed = |more| Command::Feed {
                run,
                ticket,
                feed: Feed::Children { template, children, more },
            };
            if shared.ask(feed).await.is_err() {
                return Ok(None);
            }
        }
        Ok(Some(taken))
    };
    Some(survive(work).await.transpose()?.map_or_else(Feed::Failed, Feed::Total))
}

/// The children that come after the source's cursor.
pub(super) async fn children(
    shared: &Arc<Shared>,
    source: Source,
) -> Result<BoxStream<'static, Result<Vec<Child>, Failure>>, Failure> {
    let ItemStream { pin, chunks } = open(shared, &source).await?;
    let shared = shared.clone();
    let shaper = Box::new(Shaper::new(source, pin, shared.context.clone()));
    let start = (chunks, Vec::new().into_iter(), shaper);
    let shaped = stream::try_unfold(Some(start), move |state| {
        let now = shared.clock.now();
        async move {
            let Some((mut chunks, mut items, mut shaper)) = state else { return Ok(None) };
            if items.as_slice().is_empty() {
                let Some(chunk) = chunks.try_next().await? else {
                    return Ok(Some((Vec::from_iter(shaper.finish_batch()), None)));
                };
                items = chunk.into_iter();
            }
            // An ItemSelector may be slow.
            let shape = move || (shaper.shape(&mut items, now), items, shaper);
            let (children, items, shaper) =
                tokio::task::spawn_blocking(shape).await.map_err(|_| internal_failure())?;
            Ok(Some((children?, Some((chunks, items, shaper)))))
        }
    });
    Ok(shaped.boxed())
}

/// The items that come after the source's cursor, up to `MaxItems`.
async fn open(shared: &Shared, source: &Source) -> Result<ItemStream, Failure> {
    let Cursor { pin, taken, last } = source.cursor.clone();
    let reader = match &source.plan.source {
        MapSource::Reader(reader) => reader,
        MapSource::Inline(items) => {
            let chunks = stream::iter(Item::each_of(items, taken)).chunks(CHUNK).map(Ok).boxed();
            return Ok(ItemStream { pin: String::new(), chunks });
        }
    };
    let ItemStream { pin, chunks } = shared
        .items
        .read(
            &Caller::of(&source.parent),
            &source.parent.arn,
            reader,
            pin.map(|pin| Resume { pin, taken, last }),
        )
        .await?;
    let allowed = reader.max_items.map_or(u64::MAX, |limit| limit.saturating_sub(taken));
    let limited = stream::try_unfold((chunks, allowed), async |(mut chunks, allowed)| {
        let Some(mut chunk) = (if allowed == 0 { None } else { chunks.try_next().await? }) else {
            return Ok(None);
        };
        chunk.truncate(allowed.try_into().unwrap_or(usize::MAX));
        let allowed = allowed - chunk.len() as u64;
        Ok(Some((chunk, (chunks, allowed))))
    });
    Ok(ItemStream { pin, chunks: limited.boxed() })
}

/// Applies `ItemSelector` and `ItemBatcher`.
pub(crate) struct Shaper {
    source: Source,
    context: Arc<Context>,
    batch: Batch,
}

impl Shaper {
    pub(crate) fn new(mut source: Source, pin: String, context: Arc<Context>) -> Self {
        source.cursor.pin = Some(pin);
        Self { source, context, batch: Batch::default() }
    }

    /// Takes as many items as make a few megabytes of input.
    pub(crate) fn shape(
        &mut self,
        items: &mut impl Iterator<Item = Item>,
        now: Timestamp,
    ) -> Result<Vec<Child>, Failure> {
        let plan = self.source.plan.clone();
        let (mut children, mut bytes) = (Vec::new(), 0);
        while bytes < SHAPED_BYTES
            && let Some(item) = items.next()
        {
            let input = self.select(&item, now)?;
            bytes += input.size();
            let limit_bytes = self.context.options.limits.payload_bytes;
            let full = match &plan.batcher {
                Some(batcher) => self.batch.add(batcher, &input, limit_bytes),
                None if input.size() > limit_bytes => Err(Misfit::TooLarge { limit_bytes }),
                None => Ok(None),
            };
            let full = full.map_err(|it| it.failure(&plan.state, self.source.cursor.taken))?;
            children.extend(full.map(|batch| self.child(batch)));
            let cursor = &mut self.source.cursor;
            cursor.taken += 1;
            cursor.last = Some(item.value).filter(|value| value.size() <= INLINE_BYTES);
            if plan.batcher.is_none() {
                children.push(Child { input, items: 1, cursor: cursor.clone() });
            }
        }
        children.iter().for_each(|child| record::hash_ahead(&child.input));
        Ok(children)
    }

    fn select(&self, item: &Item, now: Timestamp) -> Result<Payload, Failure> {
        let Source { plan, template, parent, cursor, seed, .. } = &self.source;
        let Some(selector) = &plan.selector else { return Ok(item.value.clone()) };
        let world = World {
            now,
            seed: seed.wrapping_add(cursor.taken),
            limits: self.context.options.limits,
            budget: Budget::FULL,
            wait_scale: self.context.options.wait_scale,
            token: &|_| String::new(),
            activity_exists: &|_| true,
        };
        selector.select(&template.program.definition, parent, cursor.taken, item, &world)
    }

    pub(crate) fn finish_batch(&mut self) -> Option<Child> {
        self.batch.finish().map(|batch| self.child(batch))
    }

    fn child(&self, (input, items): (Payload, u64)) -> Child {
        Child { input, items, cursor: self.source.cursor.clone() }
    }
}
