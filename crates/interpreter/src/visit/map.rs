//! A Map state's fields: its items, its bounds, and the plan of a Map Run.

use dandori_asl::{
    self as asl, Data, EvalError, ExecutionType, Failure, Map, MapMode, PathFilter, Payload, Scope,
    Template,
};
use serde_json::Value;

use super::{MapItem, Visit};
use crate::thrown::{QUERY, Thrown};
use crate::{Attempt, Batcher, ItemReader, MapPlan, MapSource, ResultWriter, Selector};

/// What AWS evaluates before it writes `MapStateStarted`.
pub(crate) struct MapStart {
    /// After `InputPath`.
    pub input: Payload,
    /// `None` when an `ItemReader` supplies them.
    pub items: Option<Payload>,
    pub length: u64,
    /// Zero means no limit of the author's.
    pub max_concurrency: u64,
}

/// How many items may fail.
pub(crate) struct Tolerance {
    pub count: Option<u64>,
    pub percentage: Option<f64>,
}

impl Visit<'_> {
    pub(super) fn start_map(&self, map: &Map) -> Result<MapStart, Thrown> {
        let input = self.keep(self.shown_input()?)?;
        let (items, length) = match map.item_reader {
            Some(_) => (None, 0),
            None => self.items(map, &input).map(|(items, length)| (Some(items), length as u64))?,
        };
        let max_concurrency =
            self.count("MaxConcurrency", &map.max_concurrency, &(&input).into())?.unwrap_or(0);
        self.inspect("maxConcurrency", || max_concurrency.into());
        Ok(MapStart { input, items, length, max_concurrency })
    }

    fn items(&self, map: &Map, input: &Payload) -> Result<(Payload, usize), Thrown> {
        let items = match &map.items {
            Some(template) => self.render(template, &input.into())?,
            None if matches!(map.items_path, PathFilter::Whole) => input.into(),
            None => {
                let scope = Scope::new(input, self);
                map.items_path.apply_as_reference(&scope).map_err(|error| self.throw(error))?
            }
        };
        let length = match items.value() {
            Value::Array(items) => items.len(),
            Value::Object(members) if map.mode != MapMode::Inline => members.len(),
            other => return Err(self.throw(self.not_items(map, other))),
        };
        self.inspect_step("afterItemsPath", &items);
        Ok((self.keep(items)?, length))
    }

    fn not_items(&self, map: &Map, value: &Value) -> EvalError {
        if let Some(computed) = map.items.as_ref().and_then(Template::as_computed) {
            return computed.unexpected_type("array", value);
        }
        if self.is_jsonata() {
            let message = format!("Map state input must be an array but was: {value}");
            return EvalError { error: QUERY, message, location: None };
        }
        let path = match &map.items_path {
            PathFilter::Path(path) => path.within_document(),
            _ => "$",
        };
        EvalError::runtime(format!("Reference path \"{path}\" must point to array."))
    }

    /// One iteration's input.
    pub fn select_item(
        &self,
        map: &Map,
        input: &Payload,
        item: MapItem<'_>,
    ) -> Result<Payload, Thrown> {
        self.seal(match &map.item_selector {
            Some(template) => {
                Visit { item: Some(item), ..*self }.render(template, &input.into())?
            }
            None => Data::Built(item.value.clone()),
        })
    }

    pub fn tolerance(&self, map: &Map, start: &MapStart) -> Result<Tolerance, Thrown> {
        let input = Data::from(&start.input);
        let count = self.count("ToleratedFailureCount", &map.tolerated_failure_count, &input)?;
        let percentage = self.percentage(
            "ToleratedFailurePercentage",
            map.tolerated_failure_percentage.as_ref(),
            &input,
        )?;
        self.inspect("toleratedFailureCount", || count.into());
        self.inspect("toleratedFailurePercentage", || percentage.into());
        Ok(Tolerance { count, percentage })
    }

    /// A new Map Run's ARN and label.
    pub fn name_map_run(&self, map: &Map) -> (String, String) {
        let machine_arn = &self.identity.machine_arn;
        let prefix = machine_arn.split(":stateMachine:").next().unwrap_or_default();
        // A child's machine already ends in the label of its own Map Run.
        let machine = self.identity.machine_name().split('/').next().unwrap_or_default();
        let label = map.label.clone().unwrap_or_else(|| self.random.uuid());
        (format!("{prefix}:mapRun:{machine}/{label}:{}", self.random.uuid()), label)
    }

    /// Evaluates the rest of a Distributed Map. The inner error is a Map Run that starts and fails
    /// at once.
    pub fn plan_map_run(
        &self,
        map: &Map,
        start: MapStart,
        attempt: Attempt,
        (arn, label): (String, String),
    ) -> Result<Result<MapPlan, Failure>, Thrown> {
        let tolerance = self.tolerance(map, &start)?;
        let input = Data::from(&start.input);
        let source = match &map.item_reader {
            None => MapSource::Inline(start.items.unwrap_or_else(Payload::empty)),
            Some(reader) => {
                let max_items = reader.max_items.as_ref().map(|it| self.integer(it, &input));
                let Ok(max_items) = u64::try_from(max_items.transpose()?.unwrap_or(0)) else {
                    return Ok(Err(Failure::new(
                        "States.ItemReaderFailed",
                        "field MaxItems must be positive",
                    )));
                };
                MapSource::Reader(ItemReader {
                    state: self.state.name.clone(),
                    resource: reader.resource.clone(),
                    parameters: self
                        .optional(&reader.arguments, &input)?
                        .unwrap_or_else(Payload::empty),
                    config: reader.config.clone(),
                    max_items: Some(max_items).filter(|&it| it > 0),
                })
            }
        };
        Ok(Ok(MapPlan {
            attempt,
            arn,
            state: self.state.name.to_string(),
            label,
            express: map.mode == MapMode::Distributed(ExecutionType::Express),
            source,
            max_concurrency: u32::try_from(start.max_concurrency).unwrap_or(u32::MAX),
            tolerated_failure_count: tolerance.count,
            tolerated_failure_percentage: tolerance.percentage,
            batcher: map.item_batcher.as_ref().map(|it| self.batcher(it, &input)).transpose()?,
            writer: map.result_writer.as_ref().map(|it| self.writer(it, &input)).transpose()?,
            selector: map.item_selector.as_ref().map(|_| self.selector(start.input)),
            discard_result: !self.reads_result(),
        }))
    }

    fn optional(
        &self,
        template: &Option<Template>,
        input: &Data,
    ) -> Result<Option<Payload>, Thrown> {
        template.as_ref().map(|template| self.seal(self.render(template, input)?)).transpose()
    }

    fn batcher(&self, batcher: &asl::ItemBatcher, input: &Data) -> Result<Batcher, Thrown> {
        Ok(Batcher {
            max_items: self.positive("MaxItemsPerBatch", &batcher.max_items, input)?,
            max_bytes: self.positive("MaxInputBytesPerBatch", &batcher.max_input_bytes, input)?,
            batch_input: self.optional(&batcher.batch_input, input)?,
        })
    }

    fn writer(&self, writer: &asl::ResultWriter, input: &Data) -> Result<ResultWriter, Thrown> {
        Ok(ResultWriter {
            parameters: self.optional(&writer.arguments, input)?,
            config: writer.config,
        })
    }

    fn selector(&self, effective_input: Payload) -> Selector {
        let read = |name: &String| Some((name.as_str().into(), self.scopes.find(name)?.clone()));
        let variables = self.state.variable_references.iter().filter_map(read).collect();
        Selector { state: self.state.name.clone(), moment: self.moment, effective_input, variables }
    }
}
