//! Data between the steps of a state, and the limits that it meets when it is kept.

use dandori_asl::{Data, MAX_DEPTH, PathFilter, Payload, Scope, Template, data_limit_exceeded};

use super::Visit;
use crate::thrown::{Origin, Thrown};

/// What the outputs of all branches may add up to beyond one payload. `ResultSelector`, `Output`
/// or `ResultPath` may yet make them fit.
const JOIN_SLACK_BYTES: usize = 16 << 20;

impl Visit<'_> {
    /// Applies `InputPath` or `OutputPath`.
    pub(super) fn filter(&self, filter: &PathFilter, data: Data) -> Result<Data, Thrown> {
        if matches!(filter, PathFilter::Whole) {
            return Ok(data);
        }
        let scope = Scope::new(&data, self);
        filter.apply(&scope).map_err(|error| self.throw(error))
    }

    /// Evaluates a template in which `input` is `$` or `$states.input`.
    pub(super) fn render(&self, template: &Template, input: &Data) -> Result<Data, Thrown> {
        if template.is_input() {
            return Ok(input.clone());
        }
        template.render(&Scope::new(input, self)).map_err(|error| self.throw(error))
    }

    /// The input after `InputPath`.
    pub fn effective_input(&self) -> Result<Data, Thrown> {
        self.filter(&self.state.input_path, self.input.into())
    }

    /// Makes data a payload, whatever its size.
    pub(super) fn keep(&self, data: Data) -> Result<Payload, Thrown> {
        data.into_payload().ok_or_else(|| self.too_deep())
    }

    /// Makes data a payload that may leave the state.
    pub(super) fn seal(&self, data: Data) -> Result<Payload, Thrown> {
        let payload = self.keep(data)?;
        self.check_size(payload.size(), self.world.limits.payload_bytes)?;
        Ok(payload)
    }

    /// The outputs of branches or iterations as one array.
    pub fn join(&self, outputs: &[&Payload]) -> Result<Payload, Thrown> {
        let texts: Vec<&str> = outputs.iter().map(|output| output.text()).collect();
        self.check_joined_size(texts.iter().map(|text| text.len()).sum())?;
        let text = format!("[{}]", texts.join(","));
        // Each level takes two bytes, so only a long part can be at the depth limit already.
        if texts.iter().all(|text| text.len() < 2 * MAX_DEPTH) {
            return Ok(Payload::trusted(text));
        }
        Payload::parse(text).map_err(|_| self.too_deep())
    }

    /// Fails if parts of this total size are too much to join.
    pub fn check_joined_size(&self, size: usize) -> Result<(), Thrown> {
        self.check_size(size, self.world.limits.payload_bytes.saturating_add(JOIN_SLACK_BYTES))
    }

    pub(super) fn check_size(&self, size: usize, limit: usize) -> Result<(), Thrown> {
        if size <= limit {
            return Ok(());
        }
        Err(Thrown { failure: data_limit_exceeded(&self.state.name), origin: Origin::Oversize })
    }

    fn too_deep(&self) -> Thrown {
        self.throw_runtime(format!("The data is nested more than {MAX_DEPTH} levels deep."))
    }
}
