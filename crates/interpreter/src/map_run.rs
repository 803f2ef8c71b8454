//! What the engine needs to carry out a Distributed Map.

use std::cell::Cell;
use std::sync::Arc;

use dandori_asl::{Definition, Failure, Kind, Payload, ReaderConfig, Resource, WriterConfig};
use serde_json::Value;

use crate::random::Random;
use crate::thrown::RUNTIME;
use crate::visit::{MapItem, Moment, STATE_DATA, Scopes, Visit};
use crate::{Attempt, Identity, Variables, World};

/// A Distributed Map state with all its paths and expressions evaluated.
#[derive(Clone, Debug)]
pub struct MapPlan {
    pub attempt: Attempt,
    /// `arn:…:mapRun:MACHINE/LABEL:ID`.
    pub arn: String,
    pub state: String,
    pub label: String,
    pub express: bool,
    pub source: MapSource,
    /// Zero: no limit of its own.
    pub max_concurrency: u32,
    pub tolerated_failure_count: Option<u64>,
    pub tolerated_failure_percentage: Option<f64>,
    pub batcher: Option<Batcher>,
    pub writer: Option<ResultWriter>,
    pub selector: Option<Selector>,
    /// The state reads nothing of the result, so the children's outputs need not be gathered.
    pub discard_result: bool,
}

/// Where a Map Run's items come from.
#[derive(Clone, Debug)]
pub enum MapSource {
    /// A JSON array or object.
    Inline(Payload),
    Reader(ItemReader),
}

/// An `ItemReader`, evaluated.
#[derive(Clone, Debug)]
pub struct ItemReader {
    /// The Map state.
    pub state: Arc<str>,
    pub resource: Resource,
    pub parameters: Payload,
    pub config: ReaderConfig,
    /// The engine applies this; `None` means all.
    pub max_items: Option<u64>,
}

/// An `ItemBatcher`, evaluated.
#[derive(Clone, Debug)]
pub struct Batcher {
    pub max_items: Option<u64>,
    pub max_bytes: Option<u64>,
    pub batch_input: Option<Payload>,
}

/// A `ResultWriter`, evaluated.
#[derive(Clone, Debug)]
pub struct ResultWriter {
    /// `Bucket` and `Prefix`; none when only `WriterConfig` is given.
    pub parameters: Option<Payload>,
    pub config: WriterConfig,
}

/// One item of a Map Run: `$$.Map.Item`.
#[derive(Clone, Debug)]
pub struct Item {
    pub value: Payload,
    /// Its key, when the items are an object's members.
    pub key: Option<String>,
    /// `STATE_DATA`, or the `s3://` URL that it came from.
    pub source: Arc<str>,
}

impl Item {
    /// The elements of an array or the members of an object in a state's data, less the first
    /// `taken`.
    pub fn each_of(items: &Payload, taken: u64) -> Vec<Self> {
        let taken = taken.try_into().unwrap_or(usize::MAX);
        let source: Arc<str> = STATE_DATA.into();
        let item = |key: Option<&String>, value: &Value| Self {
            value: value.clone().into(),
            key: key.cloned(),
            source: source.clone(),
        };
        match items.value() {
            Value::Object(members) => {
                members.iter().skip(taken).map(|(key, value)| item(Some(key), value)).collect()
            }
            Value::Array(values) => values.iter().skip(taken).map(|it| item(None, it)).collect(),
            _ => Vec::new(),
        }
    }
}

/// All that a Distributed Map's `ItemSelector` can read, as it was when the state was entered.
#[derive(Clone, Debug)]
pub struct Selector {
    pub state: Arc<str>,
    pub moment: Moment,
    pub effective_input: Payload,
    pub variables: Variables,
}

impl Selector {
    /// Applies the `ItemSelector` to the item at `index`.
    pub fn select(
        &self,
        definition: &Definition,
        parent: &Identity,
        index: u64,
        item: &Item,
        world: &World<'_>,
    ) -> Result<Payload, Failure> {
        let lost = || Failure::new(RUNTIME, format!("no Map state is named '{}'", self.state));
        let state = definition.find(&self.state).ok_or_else(lost)?;
        let Kind::Map(map) = &state.kind else { return Err(lost()) };
        let visit = Visit {
            state,
            input: &self.effective_input,
            identity: parent,
            world,
            moment: self.moment,
            scopes: Scopes { own: &self.variables, outer: None },
            random: &Random::new(world.seed, index),
            work: &Cell::default(),
            attempt: None,
            item: None,
            inspector: None,
        };
        let item = MapItem::of(index, item);
        visit.select_item(map, &self.effective_input, item).map_err(|thrown| thrown.failure)
    }
}
